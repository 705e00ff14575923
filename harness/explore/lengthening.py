"""How a plan makes a scenario's conversation longer, written out as the scenario's own keys."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.base.json_data import Json, mapping
from harness.base.text import count
from harness.explore import scripts
from harness.model import react
from harness.transcript import Transcript

_FEWEST_WORDS = 3
_FAREWELLS = ("exit", "quit", "q", "bye", "goodbye", "")
_NEVER_CACHED = {"*": {"min_cache_tokens": 1_000_000_000}}


@dataclass(frozen=True)
class Growth:
    rounds: int = 1
    """How often the user's turns and the script are gone through."""
    replies: int = 0
    """How many the run without faults got, which is one round."""
    tokens_per_message: int = 0
    """`api.extra_tokens_per_message`."""
    without_cache: bool = False
    window: int | None = None
    """The context window. Without one nothing overflows, since an agent need not be built for a long conversation."""
    keeps_going: bool = False
    """`agent.keep_going`."""
    is_numbered: bool = False
    """Each sentence of the user's and each answer ends in a number, so that the rounds can be told apart."""
    repeated_steps: int = 0
    """This many of the script's first steps come twice, so that a loop within one turn goes round once more."""
    changing_tools: frozenset[str] = frozenset()
    """The tools that only some requests offer. After a handoff, a later round may begin with another agent."""

    @classmethod
    def of(cls, baseline: Transcript) -> "Growth":
        """One round of the run without faults."""
        offers = [({tool.name for tool in one.sent.prompt.tools}, one.reply) for one in baseline.attempts]
        changing = {name for names, _ in offers for name in names if any(name not in other for other, _ in offers)}
        # A script may call a tool that is not offered on purpose.
        changing -= {
            call.name for names, reply in offers if reply for call in reply.tool_calls if call.name not in names
        }
        return cls(replies=len(baseline.replies), changing_tools=frozenset(changing))

    def applied_to(self, data: Json) -> Json:
        """The keys of the scenario that change."""
        api = dict(data.get("api", {}))
        if self.window:
            api["context_window"] = self.window
        else:
            api["rules"] = api.get("rules", {}) | {"context-overflow": "off"}
        if self.tokens_per_message:
            api["extra_tokens_per_message"] = self.tokens_per_message
        if self.without_cache:
            api["models"] = api.get("models", {}) | _NEVER_CACHED
        changed: Json = {"api": api}
        if self.keeps_going:
            changed["agent"] = data["agent"] | {"keep_going": True}
        if self.repeated_steps:
            changed["script"] = data["script"][: self.repeated_steps] + data["script"]
        if self.rounds > 1:
            user = data["user"] if isinstance(data["user"], list) else [data["user"]]
            going_on = [turn for turn in user if str(turn).strip().lower().lstrip("/:") not in _FAREWELLS]
            changed["user"] = going_on * (self.rounds - 1) + user
            changed["script"] = self._one_round(data["script"]) * (self.rounds - 1) + data["script"]
            changed["script"] = list(map(self._only_where_offered, changed["script"]))
            if self.is_numbered:
                changed["script"] = self._with_numbered_answers(changed["script"], len(changed["user"]))
                changed["user"] = [numbered_turn(turn, number) for number, turn in enumerate(changed["user"], 1)]
        return changed

    def _only_where_offered(self, step: Any) -> Any:
        tool = next((name for name, _ in scripts.calls_in(step) if name in self.changing_tools), None)
        return step | {"when": {"tool": tool}} if tool and "when" not in step else step

    def _with_numbered_answers(self, script: list[Any], turns: int) -> list[Any]:
        """An endless answer cannot be numbered, so copies of it come first, with some to spare for summaries."""
        *steps, closing = script
        if _is_sentence(mapping(closing).get("say")):
            answer = {key: value for key, value in closing.items() if key != "times"}
            steps += [answer] * (max(0, self.rounds * self.replies - len(steps)) + turns // 2)
        return [*(numbered_step(step, number) for number, step in enumerate(steps, 1)), closing]

    def _one_round(self, script: list[Any]) -> list[Any]:
        """The steps that run out, and then the closing answer as often as a round took it."""
        steps = script[: len(script) - scripts.count_closing_steps(script)]
        repeats = [mapping(step).get("times", 1) for step in steps]
        if not steps or "forever" in repeats:
            return []
        closing = next((step for step in script[len(steps) :] if "when" not in step), None)
        if not closing or self.replies <= sum(repeats):
            return steps
        answer = {key: value for key, value in closing.items() if key != "times"}
        if all("tool" in mapping(mapping(step).get("when")) for step in steps):  # Other requests pass these over.
            return [*steps, answer | {"when": steps[-1]["when"]}]
        return steps + [answer] * (self.replies - sum(repeats))

    def described(self, turns: int) -> Iterator[str]:
        """Lines for a finding's report."""
        if self.rounds > 1:
            yield f"the conversation goes on for {count(turns, 'user turn')}"
        if self.repeated_steps:
            yield f"the script's first {self.repeated_steps} steps come twice"
        if self.tokens_per_message:
            yield f"each message counts as {self.tokens_per_message:,} more tokens"

    def simpler(self) -> Iterator["Growth | None"]:
        yield None
        for rounds in sorted({1, self.rounds // 2, self.rounds * 3 // 4, self.rounds - 1} - {0, self.rounds}):
            yield replace(self, rounds=rounds)
        if self.tokens_per_message:
            yield replace(self, tokens_per_message=0, without_cache=False)
        if self.without_cache:
            yield replace(self, without_cache=False)


def numbered_turn(turn: Any, number: int) -> Any:
    """A command or a short reply, such as `yes`, has to stay as it is."""
    is_prose = isinstance(turn, str) and turn[:1].isalpha() and len(turn.split()) >= _FEWEST_WORDS
    return f"{turn} (Message {number:02})" if is_prose else turn


def numbered_step(step: Any, number: int) -> Any:
    said = mapping(step).get("say")
    return step | {"say": f"{said} Reply {number:02}."} if _is_sentence(said) else step


def _is_sentence(said: Any) -> bool:
    """The agent may parse anything else."""
    if not isinstance(said, str) or react.has_action(said):
        return False
    return len(said.split()) >= _FEWEST_WORDS and said.endswith((".", "!", "?"))
