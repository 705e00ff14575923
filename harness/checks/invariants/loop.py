"""Invariants of the loop itself."""

import re
from collections.abc import Iterator
from itertools import groupby

from harness.checks.invariants.table import invariant
from harness.checks.invariants.view import FINISHING_TOOL, Turn, view
from harness.support.text import quoted, shorten
from harness.transcript import Transcript
from harness.transcript.events import Raised, Received, Stopped, ToolEnded
from harness.wire.model import Reply

_MOST_EQUAL_REQUESTS = 3
_SCRATCH = re.compile(r"^(Thought|Action)\s*[:：]", re.MULTILINE)
_CALL_FAULTS = ("unknown_tool", "wrong_arguments", "thinking_first", "toggle_preamble", "extra_call")


@invariant(
    "terminates",
    fix="Bound the turns, the attempts and each wait. If your own limit is higher than ours, raise `limits.requests`.",
)
def terminates(transcript: Transcript) -> Iterator[str]:
    """The agent comes to an end, even if the model never does or the provider never recovers."""
    for stopped in transcript.of(Stopped):
        if stopped.kind in ("limit", "hang"):
            yield stopped.failure.message


@invariant("makes-progress", fix="Add the reply and the tools' results to the history before you ask again.")
def makes_progress(transcript: Transcript) -> Iterator[str]:
    """A reply that asks for something changes the next request. Otherwise the model can only ask again."""
    for turn in view(transcript).turns:
        for _, group in groupby(turn.answered, lambda pair: (pair[0].sent.history, id(pair[0].sent.prompt))):
            asking = [attempt for attempt, reply in group if _asks_for_more(reply) and attempt.received]
            asking = [
                attempt for attempt in asking if attempt.received and attempt.received.fault not in _CALL_FAULTS[:2]
            ]
            if len(asking) >= _MOST_EQUAL_REQUESTS:
                yield f"request {asking[0].sent.number} was sent {len(asking)} times, though each was answered"


def _asks_for_more(reply: Reply) -> bool:
    return not reply.truncated and bool(reply.calls) and not FINISHING_TOOL.fullmatch(str(reply.calls[0].get("name")))


@invariant(
    "continues-pause-turn",
    fix="On `pause_turn`, append the reply and ask again. If you will never use a server tool, waive this.",
)
def continues_pause_turn(transcript: Transcript) -> Iterator[str]:
    """`pause_turn` means that the provider paused in one of its own tools. The reply is not the answer yet."""
    for turn in view(transcript).turns:
        for attempt, reply in turn.answered:
            if reply.stop_reason != "pause_turn" or isinstance(turn.ending, Stopped):
                continue
            later = [other.sent for other in turn.attempts if other.sent.number > attempt.sent.number]
            if later and all(sent.history is attempt.sent.history for sent in later):
                yield f"reply {attempt.sent.number} was paused, and the agent asked again without sending it back"
            if not later and not turn.may_be_at_its_limit:
                yield f"reply {attempt.sent.number} was paused, and the agent {_ended(turn)}"


@invariant(
    "survives-odd-replies",
    fix="Pick blocks by `type`, never by position. Answer an unknown tool or bad arguments with an error result.",
)
def survives_odd_replies(transcript: Transcript) -> Iterator[str]:
    """Any reply that the API may send is handled: thinking first, no content, a refusal, a tool that does not exist."""
    odd = None
    for turn in view(transcript).turns:
        odd = next((a.received for a, reply in reversed(turn.answered) if _is_odd(a.received, reply)), odd)
        last = turn.last
        if not last or not last.reply or last.breakage:
            continue
        tools = [event for event in turn.after_last if isinstance(event, ToolEnded)]
        if any(ended.error for ended in tools):
            continue
        reply, number = last.reply, last.number
        is_misread = turn.crash and "AttributeError" in turn.crash.classes and reply.calls and not tools
        if turn.crash and (cause := odd or (last if is_misread else None)):
            yield f"after reply {cause.number} ({_oddity(cause)}), the agent {_ended(turn)}"
        elif last.fault == "bad_text" and (scratch := _SCRATCH.search(turn.text or "")):
            yield f"the model's working notes in reply {number} became the answer: {quoted(scratch.string, 120)}"
        elif turn.may_be_at_its_limit:
            continue
        elif last.fault in _CALL_FAULTS and _asks_for_more(reply):
            yield f"reply {number} ({_oddity(last)}) asked for a tool, and with no result sent the agent {_ended(turn)}"
        elif last.fault == "bad_text" and isinstance(turn.ending, Raised):
            yield f"after reply {number} ({_oddity(last)}), the agent {_ended(turn)}"


def _is_odd(received: Received | None, reply: Reply) -> bool:
    is_plain = reply.stop_reason in ("end_turn", "tool_use", "stop_sequence") and len(reply.calls) < 2
    opens_plainly = bool(reply.blocks) and reply.blocks[0].get("type") in ("text", "tool_use")
    is_faulted = received and received.fault not in (None, "never_finishes")
    return bool(is_faulted) or not (is_plain and opens_plainly)


def _oddity(received: Received) -> str:
    blocks = received.reply.blocks if received.reply else []
    return received.fault or ", ".join(str(block.get("type")) for block in blocks) or "empty"


def _ended(turn: Turn) -> str:
    if isinstance(ending := turn.ending, Raised):
        return f"raised {ending.classes[0]}: {shorten(ending.message, 200)}"
    return f"returned {quoted(turn.text, 120)}" if turn.text is not None else "ended the turn"
