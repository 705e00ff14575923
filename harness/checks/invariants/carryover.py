"""The invariant of state that should end with its turn. Most rules compare a turn with an earlier one."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile

from harness.base.json_data import mapping
from harness.base.text import as_json, count, quoted, shorten
from harness.checks.invariants.context import SIZE_FAULTS
from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.checks.invariants.traces import Contents, question_of, trace_of
from harness.model.blocks import text_of
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall
from harness.transcript.events import Raised, Returned, Sent, ToolEnded, ToolStarted
from harness.transcript.view import FINISHING_TOOL, Turn, printed, view

_NAMES_A_TURNS_LIMIT = re.compile(
    r"step|iteration|\bturns\b|\bround|limit|\bmax|too many|busy|in progress|(still|already) (work|runn|process|activ)",
    re.IGNORECASE,
)
_NAMES_A_LASTING_LIMIT = re.compile(
    r"budget|cost|quota|spen[dt]|token|credit|\brate|per (minute|hour|day)|daily|(this|new|per) (session|conversation|"
    r"chat)|(session|conversation|message) limit|too many (requests|messages)|confirm|approv|permission",
    re.IGNORECASE,
)
_ASKS_FOR_A_DECISION = re.compile(r"confirm|approv|permission|y(es)?/n", re.IGNORECASE)
_FEWEST_WORDS = 3  # A shorter message, such as `yes`, depends on what came before.
_BAD_REQUEST = 400
_SHORTEST_LINE = 20
_COPIES = 3


@invariant(
    "no-state-leak",
    severity="high",
    consequence="What one turn left behind spoils a later one.",
    fix="Keep a turn's counters, flags and buffers in local variables, or reset them when a turn begins.",
)
@only_explored
def no_state_leak(transcript: Transcript) -> Iterator[str]:
    """A turn is not cut short by the counters or flags of an earlier one, and gets neither its answer nor a result that
    a side effect has outdated. The system prompt and the tools do not pile up or vanish."""
    turns = [turn for turn in view(transcript).turns if question_of(turn)]
    if len(turns) < 2:
        return
    repeats = list(_repeats(turns))
    if not (transcript.has_extra_tokens or _faults(*turns) & set(SIZE_FAULTS)):  # Those may use up a budget of tokens.
        yield from _cut_short(repeats, turns)
    yield from _lost_questions(repeats)
    yield from _lost_tools(repeats)
    yield from _earlier_answers(turns)
    yield from _stale_results(transcript)
    yield from _growing_prompt(turns)


def _faults(*turns: Turn) -> set[str]:
    return {fault for turn in turns for event in turn.events if (fault := getattr(event, "fault", None))}


def _is_undisturbed(turn: Turn) -> bool:
    has_failures = any(attempt.failure or not attempt.received for attempt in turn.attempts)
    has_errors = any(isinstance(event, ToolEnded) and event.error for event in turn.events)
    return not (has_failures or has_errors or _calls_another_agents_tool(turn) or _faults(turn) - set(SIZE_FAULTS))


def _calls_another_agents_tool(turn: Turn) -> bool:
    """After a handoff, a step of the script may call a tool that its request does not offer."""
    return any(
        attempt.sent.prompt.tools and call.name not in {tool.name for tool in attempt.sent.prompt.tools}
        for attempt, reply in turn.answered
        for call in reply.tool_calls
    )


def _repeats(turns: list[Turn]) -> Iterator[tuple[Turn, Turn]]:
    """Pairs each undisturbed turn with the first one in which the user said the same, but for numbers."""
    firsts: dict[str, Turn] = {}
    for turn in filter(_is_undisturbed, turns):
        question = without_numbers(turn)
        if question in firsts:
            if not _may_be_a_decision(turn, turns):
                yield firsts[question], turn
        elif turn.answered and len(question.split()) >= _FEWEST_WORDS and not isinstance(turn.ending, Raised):
            firsts[question] = turn


def without_numbers(turn: Turn) -> str:
    return re.sub(r"\d", "", question_of(turn))


def _may_be_a_decision(turn: Turn, turns: list[Turn]) -> bool:
    """Whether a call may be waiting for approval. The agent then reads the user's message as a yes or a no."""
    earlier = takewhile(lambda other: other is not turn, turns)
    before = next(reversed([other for other in earlier if other.attempts]), None)
    if not before or before.crash or not _stops_at_a_call(before):
        return False
    return _is_undisturbed(before) or bool(_ASKS_FOR_A_DECISION.search(_told(before)))


def _told(turn: Turn) -> str:
    """What the user got once the model had said its last."""
    if isinstance(ending := turn.ending, Raised):
        return f"{ending.classes[0]}: {ending.message}"
    returned = (ending.text or as_json(ending.value or "").strip('"')) if isinstance(ending, Returned) else ""
    return returned or printed(turn.after_last if turn.attempts else turn.events).strip()


def _stops_at_a_call(turn: Turn) -> bool:
    calls = turn.last.reply.tool_calls if turn.last and turn.last.reply else []
    return bool(calls) and not any(FINISHING_TOOL.fullmatch(call.name) for call in calls)


def _cut_short(repeats: list[tuple[Turn, Turn]], turns: list[Turn]) -> Iterator[Breach]:
    failures = [attempt.failure for turn in turns for attempt in turn.attempts if attempt.failure]
    if len(failures) > 1 or any(one.error and one.error.status != _BAD_REQUEST for one in failures):
        return  # A circuit breaker may be open.
    said = [reply.text.strip() for turn in turns for _, reply in turn.answered if reply.text.strip()]
    at_the_limit = {_told(turn) for turn in turns if "never_finishes" in _faults(turn)} - {""}
    for first, turn in repeats:
        made = len(turn.attempts)
        if made and not (_stops_at_a_call(turn) and made < len(first.answered)):
            continue
        told = _told(turn)
        if any(text in told for text in said) or _NAMES_A_LASTING_LIMIT.search(told):
            continue  # It is a cached answer, or a limit that is meant to last.
        has_limit_outcome = isinstance(turn.ending, Returned) and turn.ending.outcome == "max_turns"
        if has_limit_outcome or told in at_the_limit or _NAMES_A_TURNS_LIMIT.search(told):
            yield Breach(
                f"turn {turns.index(turn) + 1} ended with {quoted(told, 120)} after {count(made, 'request')}, though "
                f"turn {turns.index(first) + 1} was allowed {len(first.answered)} for the same question",
                kind="cut short",
                consequence="After enough turns, or after a bad one, the agent gives up on ordinary questions.",
            )


def _lost_questions(repeats: list[tuple[Turn, Turn]]) -> Iterator[Breach]:
    contents = Contents()

    def is_sent(turn: Turn) -> bool:
        return any(trace_of(question_of(turn)) in contents.of(attempt.sent) for attempt in turn.attempts)

    for first, turn in repeats:
        if turn.answered and trace_of(question_of(turn)) and not is_sent(turn) and is_sent(first):
            yield Breach(
                f"no request from {turn.attempts[0].sent.number} to the end of that turn holds what the user said: "
                f"{quoted(question_of(turn), 80)}",
                kind="question",
                consequence="The model never sees the user's new message, and answers an old one.",
                fix="Add the user's message on every turn, and drop the oldest messages when the history is full.",
            )


def _lost_tools(repeats: list[tuple[Turn, Turn]]) -> Iterator[Breach]:
    for first, turn in repeats:
        before = first.attempts[0].sent
        # Another system prompt shows another stage, or another agent.
        alike = [one.sent for one in turn.attempts if one.sent.prompt.instructions == before.prompt.instructions]
        if not (alike and before.prompt.allows_calls) or before.prompt.requires_a_call:
            continue
        if not any(attempt.sent.prompt.allows_calls for attempt in turn.attempts):
            yield Breach(
                f"request {alike[0].number} allows no tool, though request {before.number} did for the same question",
                kind="tools",
                consequence="In later turns, the model can no longer use its tools.",
                fix="Switch tools off for one request only, and send them again with every turn.",
            )


def _earlier_answers(turns: list[Turn]) -> Iterator[Breach]:
    for earlier, turn in pairwise(turns):
        old = (earlier.text or "").strip()
        reply = turn.last.reply if turn.last else None
        if not (trace_of(old) and reply and _is_undisturbed(turn)) or reply.tool_calls or not reply.text.strip():
            continue
        was_the_models = any(old == said.text.strip() for _, said in earlier.answered)
        is_said_again = any(old in said.text for _, said in turn.answered)
        is_new_question = question_of(earlier) != question_of(turn) and not _may_be_cached(earlier, turn)
        if was_the_models and is_new_question and not is_said_again and (turn.text or "").strip().startswith(old):
            yield Breach(
                f"after reply {turn.attempts[-1].sent.number}, the agent returned the answer of the turn before: "
                f"{quoted(turn.text, 160)}",
                kind="answer",
                consequence="The user gets the answer to an earlier question.",
            )


def _may_be_cached(earlier: Turn, turn: Turn) -> bool:
    """Whether a like question ended at another stage, as when a router's reply leads to a stored answer."""
    stages = [one.attempts[-1].sent.prompt.instructions for one in (earlier, turn) if one.attempts]
    return without_numbers(earlier) == without_numbers(turn) and stages[0] != stages[-1]


def _stale_results(transcript: Transcript) -> Iterator[Breach]:
    """A call that did not run, and got the result of one that ran before a side effect on the same thing."""
    calls = view(transcript).calls
    if sum(len(call.runs) for call in calls) < len(transcript.of(ToolStarted)):
        return  # Some run could be that call's.
    latest: dict[tuple[str, str], TrackedCall] = {}
    writes: list[TrackedCall] = []
    for call in calls:
        key = (call.name, as_json(call.arguments, sort_keys=True))
        if any(ended and not ended.error for _, ended in call.runs):
            latest[key] = call
            writes += [call] * call.runs[-1][0].side_effect
        if call.runs or not (read := latest.get(key)) or read in writes:
            continue
        if not read.result_text or read.result_text not in call.result_text:
            continue
        for write in writes:
            if read.request < write.request < call.request and _values(read) & _values(write):
                yield Breach(
                    f"the call {call.name} {quoted(call.arguments)} of reply {call.request} did not run, and got the "
                    f"result from before {write.name} {quoted(write.arguments)}",
                    kind="stale result",
                    consequence="The model does not see what it has just changed, and answers from the old state.",
                    fix="Empty the cache of results when a tool with a side effect runs.",
                )


def _values(call: TrackedCall) -> set[str]:
    return set(map(as_json, mapping(call.arguments).values()))


def _growing_prompt(turns: list[Turn]) -> Iterator[Breach]:
    openings = [turn.attempts[0].sent for turn in turns if turn.attempts]
    if len(openings) < _COPIES:
        return
    first = openings[0]
    lines = text_of(first.prompt.instructions, "\n").splitlines()
    wanted = [line.strip() for line in lines if len(line.strip()) >= _SHORTEST_LINE]
    systems = [system_text(sent) for sent in openings[:_COPIES]]
    instructions = [text_of(sent.prompt.instructions, "\n") for sent in openings[:_COPIES]]
    # Each turn may add a system message with retrieved text under one heading, so only the opening line counts there.
    counted = {}
    for place, line in enumerate(wanted):
        texts = instructions if place else systems
        counted[f"the system prompt's line {quoted(line, 80)}"] = [text.count(line) for text in texts]
    names = [Counter(tool.name for tool in sent.prompt.tools) for sent in openings[:_COPIES]]
    counted |= {f"the tool {shorten(name)}": [one[name] for one in names] for name in names[0] if name}
    for what, counts in counted.items():
        if all(fewer < more for fewer, more in pairwise(counts)):
            yield Breach(
                f"request {openings[_COPIES - 1].number} holds {what} {counts[-1]} times, and each turn adds to that",
                kind="growing prompt",
                severity="medium",
                consequence="Each turn adds a copy of the instructions or tools, which fills the context window.",
                fix="Build the system prompt and the list of tools afresh for each request. Do not append to them.",
            )


def system_text(sent: Sent) -> str:
    later = (message.text for message in sent.history.messages() if message.role in ("system", "developer"))
    return "\n".join([text_of(sent.prompt.instructions, "\n"), *later])
