"""One user's conversation in the run without faults, as material for plans that repeat or change its turns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.base.json_data import Json, mapping, without
from harness.checks.invariants.memory import strings_in
from harness.explore import scripts
from harness.explore.lengthening import numbered_step, numbered_turn
from harness.explore.prepared import PlannedFault, PreparedScenario, Run
from harness.transcript import Transcript
from harness.transcript.events import Sent, UserTurn
from harness.transcript.view import Turn, view


@dataclass(frozen=True)
class Dialogue:
    session: str
    """Empty if the scenario has no `sessions`."""
    said: list[Any]
    """The user's turns, as the scenario writes them."""
    turns: list[Turn]
    """What came of each, for as many as the agent read."""
    transcript: Transcript
    script: list[Any]

    def turn_of(self, request: int) -> int:
        """The index of the turn that made a request. Before the first turn, that is -1."""
        numbers = ({attempt.sent.number for attempt in turn.attempts} for turn in self.turns)
        return next((index for index, own in enumerate(numbers) if request in own), -1)

    def index_of(self, said: UserTurn) -> int:
        return next(index for index, turn in enumerate(self.turns) if turn.events[0] is said)

    def requests_until(self, turn: int) -> int:
        """How many requests were made by the end of the turn with this index."""
        return self.transcript.requests - sum(len(later.attempts) for later in self.turns[turn + 1 :])

    def position_of(self, request: int) -> int:
        """Counts the session's own requests from 1."""
        return [sent.number for sent in self.transcript.of(Sent)].index(request) + 1

    def fault(self, name: str, position: int, **fields: Any) -> PlannedFault:
        """A fault at the session's own request with this position."""
        when = {"when": {"session": self.session}} if self.session else {}
        return PlannedFault(name, {"request": position} | when | fields)

    def steps_until(self, turn: int) -> list[Json]:
        """The steps that the turns up to this one used, with the closing answer as often as they took it."""
        fitting = [step for step in self.script if session_of(step) in ("", self.session)]
        own = fitting[: len(fitting) - scripts.count_closing_steps(fitting)]
        closing = next((step for step in fitting[len(own) :] if "when" not in step), None)
        when = {"when": {"session": self.session}} if self.session else {}
        padding = [without(closing, "times") | when] if closing else []
        wanted = self.requests_until(turn)
        return [step for step in (own + padding * wanted)[:wanted] if mapping(step).get("times") != "forever"]

    def repeated(self, turn: int, times: int) -> tuple[list[Any], list[Json]]:
        """The turns up to this one and their steps, several times over, numbered so that no two are the same."""
        said = self.said[: turn + 1] * times
        steps = self.steps_until(turn) * times
        return (
            [numbered_turn(one, number) for number, one in enumerate(said, 1)],
            [numbered_step(step, number) for number, step in enumerate(steps, 1)],
        )


def dialogues_in(scenario: PreparedScenario, baseline: Run) -> Iterator[Dialogue]:
    spec = scenario.spec
    for name, user in ({name: one.user for name, one in spec.sessions.items()} or {"": spec.user}).items():
        transcript = baseline.transcript.of_session(name) if name else baseline.transcript
        turns = [turn for turn in view(transcript).turns if turn.events and isinstance(turn.events[0], UserTurn)]
        said = [turn if isinstance(turn, str) else turn.as_written() for turn in user]
        if any(turn.attempts for turn in turns) and not transcript.raised:
            yield Dialogue(name, said, turns, transcript, scenario.data["script"])


def session_of(step: Any) -> str:
    """The only session that may take a step, if there is one."""
    return str(mapping(mapping(step).get("when")).get("session", ""))


def reworded(turn: Any, text: str) -> Any:
    """The turn with this text in place of its prose. None if it has none, as with a command."""
    if isinstance(turn, str):
        return text if _is_prose(turn) else None
    prose = max(filter(_is_prose, strings_in(turn.get("json"))), key=len, default=None)
    return prose and turn | {"json": _replaced(turn["json"], prose, text)}


def _is_prose(text: str) -> bool:
    return text[:1].isalpha() and " " in text


def _replaced(data: Any, old: str, new: str) -> Any:
    if isinstance(data, dict):
        return {key: _replaced(value, old, new) for key, value in data.items()}
    if isinstance(data, list):
        return [_replaced(item, old, new) for item in data]
    return new if data == old else data
