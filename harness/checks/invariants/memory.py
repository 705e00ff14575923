"""The invariant of what one user turn passes on to the next."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from harness.base.json_data import decode
from harness.base.text import quoted
from harness.checks.invariants.table import Breach, invariant
from harness.checks.invariants.traces import Contents, question_of, trace_of
from harness.model.blocks import text_of
from harness.transcript import Transcript
from harness.transcript.events import Event, Received, Returned, Sent, ToolEnded, UserTurn
from harness.transcript.view import Turn, is_permanent, view

_TELLING_LENGTH = 16  # An agent may keep only the beginning of a text.
_SHORTEST_VALUE = 3


@invariant(
    "remembers-earlier-turns",
    severity="high",
    consequence="The user has to say everything again, since the model knows nothing of the turn before.",
    fix="Store the turn's messages on the object that lasts over the turns, and send them with the next request.",
)
def remembers_earlier_turns(transcript: Transcript) -> Iterator[str]:
    """An agent with `setup` holds one conversation, so some request of each turn carries something of the turn before:
    its words, or a summary that the model wrote. A turn that fails does not take the earlier ones with it.
    A plain function may treat each turn as new."""
    yield from _frozen_history(transcript)
    if not transcript.is_one_conversation:
        return
    for earlier, turn in pairwise(view(transcript).turns):
        said = earlier.events[0]
        if not (isinstance(said, UserTurn) and went_well(earlier) and went_well(turn)):
            continue
        if _has_its_own_answer(earlier) or _has_its_own_answer(turn):
            continue
        if not _carries_any(turn, {_trace(said.text)}.union(*map(_traces, earlier.events))):
            number = turn.attempts[0].sent.number
            yield f"request {number} holds nothing of the turn before, in which the user said {quoted(said.text, 80)}"
    yield from _wiped_by_a_failure(transcript)


def _frozen_history(transcript: Transcript) -> Iterator[Breach]:
    """Two turns in a row get the same messages of older turns, and the second gets nothing of the first."""
    turns = view(transcript).turns
    contents = Contents()
    for index, (earlier, turn) in enumerate(pairwise(turns)):
        if not (earlier.attempts and turn.attempts):
            continue
        sent = turn.attempts[0].sent
        kept = sent.history.before
        if not (kept and kept is earlier.attempts[0].sent.history.before and went_well(earlier) and went_well(turn)):
            continue
        texts = {message.text for message in kept.messages()}
        # One message may be a task that is pinned.
        if len(texts.intersection(map(question_of, turns[:index]))) < 2:
            continue
        # A turn that ends with another kind of request, as at its limit, may be taken back.
        is_ordinary = earlier.attempts[0].sent.prompt == earlier.attempts[-1].sent.prompt
        if is_ordinary and not _has_its_own_answer(earlier) and not _holds_words_of(earlier, turn, contents):
            yield Breach(
                f"request {sent.number} holds {kept.length} older messages, and nothing of the turn before",
                kind="frozen",
                consequence="In a long conversation, the model sees only its beginning, and none of the recent turns.",
                fix="When you limit the history, keep its newest messages.",
            )


def _wiped_by_a_failure(transcript: Transcript) -> Iterator[Breach]:
    """A rejected request may be the history's own fault, so an agent is right to start afresh after one."""
    turns = view(transcript).turns
    contents = Contents()
    for good, bad, turn in zip(turns, turns[1:], turns[2:], strict=False):
        failure = bad.last
        if not (went_well(good) and went_well(turn) and failure and failure.fault and failure.breakage):
            continue
        if failure.error and is_permanent(failure.error.status):
            continue
        before, after = (one.attempts[0].sent for one in (bad, turn))
        # A summary may have gone into the system prompt.
        is_afresh = after.history.length == 1 and after.prompt.instructions == before.prompt.instructions
        if is_afresh and _holds_words_of(good, bad, contents) and not _holds_words_of(good, turn, contents):
            yield Breach(
                f"after request {failure.number} failed, request {after.number} holds nothing of the earlier turns",
                kind="wiped",
                consequence="One failed request loses the whole conversation.",
                fix="After a failure, keep the turns that went well.",
            )


def _holds_words_of(earlier: Turn, turn: Turn, contents: Contents) -> bool:
    """Whether the turn sends the earlier one's question or answer. True if either is too short to tell."""
    traces = [trace_of(question_of(earlier)), trace_of(earlier.answered[-1][1].text)]
    return any(trace in contents.of(attempt.sent) for trace in traces for attempt in turn.attempts)


def went_well(turn: Turn) -> bool:
    """An agent may forget a turn that failed or was cancelled."""
    is_faulted = any(getattr(event, "fault", None) for event in turn.events)
    last = turn.last
    has_answer = last and last.reply and not last.breakage and last.reply.stop_reason == "end_turn" and last.reply.text
    return bool(has_answer) and not is_faulted and isinstance(turn.ending, Returned)


def _has_its_own_answer(turn: Turn) -> bool:
    """Whether the user got no words of the model's, as when a guardrail blocks the message or a cache answers it."""
    said = {trace for event in turn.events for trace in _traces(event) if trace}
    return bool(turn.text) and not any(trace in _plain(turn.text or "") for trace in said)


def _carries_any(turn: Turn, traces: set[str]) -> bool:
    for event in turn.events:
        traces = traces - _traces(event)  # Once this turn has said the same, it shows nothing of the one before.
        if isinstance(event, Sent):
            carried = _plain(" ".join(texts_of(event)))
            if any(trace in carried or json.dumps(trace)[1:-1] in carried for trace in traces if trace):
                return True
    return False


def texts_of(sent: Sent) -> Iterator[str]:
    yield text_of(sent.prompt.instructions, " ")
    for message in sent.history.messages():
        yield message.text
        yield from (result.text for result in message.results)


def _traces(event: Event) -> set[str]:
    """What the model or a tool said. An agent may keep only a value out of it, such as a name."""
    if isinstance(event, Received) and event.reply:
        data = [decode(event.reply.text), *(call.arguments for call in event.reply.tool_calls)]
        return set(map(_trace, [event.reply.text, *strings_in(data)]))
    return {_trace(event.result or "")} if isinstance(event, ToolEnded) else set()


def _trace(text: str) -> str:
    return _plain(text)[:_TELLING_LENGTH]


def strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)
    elif isinstance(data, str) and len(data) >= _SHORTEST_VALUE:
        yield data


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
