"""The invariant of two messages that reach one session at the same time."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from harness.base.text import quoted, shorten
from harness.checks.invariants.sessions import holds, words_of
from harness.checks.invariants.table import Breach, invariant
from harness.transcript import Transcript
from harness.transcript.events import Returned, UserTurn
from harness.transcript.view import Turn, view
from harness.wire.rules import first_error


class _Message(NamedTuple):
    """A user's turn, and its place among the events of the run."""

    turn: Turn
    words: list[str]
    start: int
    end: int


@invariant(
    "keeps-overlapping-messages",
    severity="medium",
    consequence="If a user sends a second message before the first is answered, one of them is lost.",
    fix="Hold a lock for the session from loading its history to storing it, or refuse a message while a turn runs.",
    spans_conversations=True,
)
def keeps_overlapping_messages(transcript: Transcript) -> Iterator[str]:
    """When two clients of one session send messages at once, requests stay valid, and a later turn holds both of the
    messages that were answered. The agent may queue, merge or refuse them. Waive it if its caller does that."""
    if not transcript.joined_sessions or _has_faults(transcript):
        return
    for one, other, in_order in _overlaps(transcript):
        yield from _failures([one, other, *(later for later in in_order if later.start > one.start)])
        yield from _lost(one, other, _after_both(one, other, in_order))


def lack(transcript: Transcript) -> str | None:
    """Why the invariant could not have seen a lost message in this run."""
    if not transcript.joined_sessions:
        return "no session `joins` another"
    if _has_faults(transcript):
        return "it judges only a run with no fault but `tool_slow`"
    if not (overlaps := list(_overlaps(transcript))):
        return "no two messages overlapped"
    if not any(later.turn.attempts for overlap in overlaps for later in _after_both(*overlap)):
        return "no turn began after both messages were answered, so a lost one would not show"
    if all(set(one.words) == set(other.words) for one, other, _ in overlaps):
        return "the two messages have the same words"
    return None


def _has_faults(transcript: Transcript) -> bool:
    return any(getattr(event, "fault", None) not in (None, "tool_slow") for event in transcript.events)


def _after_both(one: _Message, other: _Message, in_order: list[_Message]) -> list[_Message]:
    return [later for later in in_order if later.start > max(one.end, other.end)]


def _overlaps(transcript: Transcript) -> Iterator[tuple[_Message, _Message, list[_Message]]]:
    """Each two messages that overlap, with all the messages of their session."""
    for second_name, first_name in transcript.joined_sessions.items():
        firsts, seconds = _messages(first_name, transcript), _messages(second_name, transcript)
        in_order = sorted(firsts + seconds, key=lambda message: message.start)
        for one, other in product(firsts, seconds):
            if one.start < other.end and other.start < one.end:
                yield one, other, in_order


def _messages(name: str, transcript: Transcript) -> list[_Message]:
    positions = {id(event): index for index, event in enumerate(transcript.events)}
    messages = []
    for turn in view(transcript).turns:
        if turn.events and isinstance(said := turn.events[0], UserTurn) and said.session == name:
            end = positions[id(turn.ending or turn.events[-1])]
            messages.append(_Message(turn, words_of(said, transcript), positions[id(said)], end))
    return messages


def _failures(messages: list[_Message]) -> Iterator[str]:
    for message in messages:
        for sent in (attempt.sent for attempt in message.turn.attempts):
            if (broken := first_error(sent.broken_rules)) and broken.rule != "context-overflow":
                cause = f"breaks the rule {broken.rule}: {shorten(broken.error.message)}"
                consequence = "If a user sends a second message before the first is answered, requests are rejected."
                yield Breach(f"two messages overlapped, and request {sent.number} {cause}", consequence=consequence)


def _lost(one: _Message, other: _Message, later: list[_Message]) -> Iterator[str]:
    both = (one, other)
    if not all(_is_answered(message) for message in both) or set(one.words) == set(other.words):
        return
    for following in [message for message in later if message.turn.attempts][:1]:
        for lost, kept in (both, both[::-1]):
            # If the other turn saw it, it is the older one, and a window may since have dropped it.
            if _is_carried(kept, lost, following) and not any(_is_carried(lost, kept, by) for by in (kept, following)):
                words = quoted(max(lost.words, key=len), 80)
                number = following.turn.attempts[0].sent.number
                yield f"two messages overlapped and both were answered, but request {number} lacks {words}"


def _is_answered(message: _Message) -> bool:
    turn = message.turn
    return bool(message.words and turn.answered) and isinstance(turn.ending, Returned)


def _is_carried(message: _Message, rival: _Message, by: _Message) -> bool:
    """Whether a request of the turn `by` holds words that tell the message from its rival."""
    own = [text for text in message.words if text not in rival.words]
    return any(holds(attempt.sent, text) for attempt in by.turn.attempts for text in own)
