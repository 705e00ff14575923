"""Invariants of the loop itself."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from harness.base.text import quoted
from harness.checks.invariants.table import Breach, invariant
from harness.model import react
from harness.model.blocks import Block, Call, Text, ToolCall
from harness.model.messages import PAUSED_STOPS, STOPPED_FOR_CALLS, Reply
from harness.transcript import Attempt, Transcript
from harness.transcript.decisions import waits_for_the_user
from harness.transcript.events import Raised, Received, Sent, Stopped, ToolEnded, ToolStarted
from harness.transcript.view import FINISHING_TOOL, UNUSABLE_CALLS, Turn, exception_text, has_working_notes, view

_MOST_WASTED_REPLIES = 2
_CALL_FAULTS = (*UNUSABLE_CALLS, "thinking_first", "toggle_preamble", "extra_call")


@invariant(
    "terminates",
    severity="medium",
    consequence="The user waits without end, while any further requests are paid for.",
    fix="Bound the turns, the attempts and each wait. If your own limit is higher than ours, raise `limits.requests`.",
)
def terminates(transcript: Transcript) -> Iterator[str]:
    """The agent comes to an end, even if the model never does or the provider never recovers."""
    for stopped in transcript.of(Stopped):
        if stopped.kind in ("limit", "hang"):
            yield stopped.failure.message


@invariant(
    "makes-progress",
    severity="high",
    consequence="The agent repeats one step, with its effects, and never reaches an answer.",
    fix="Add the reply and the tools' results to the history before you ask again.",
)
def makes_progress(transcript: Transcript) -> Iterator[str]:
    """A reply that asks for something changes the next request. Otherwise the model can only ask again."""
    for turn in view(transcript).turns:
        for _, group in groupby(turn.answered, lambda pair: (pair[0].sent.history, pair[0].sent.prompt)):
            equal = list(group)
            wasted = sum(_was_acted_on(*one, again.sent, turn, transcript) for one, (again, _) in pairwise(equal))
            if wasted >= _MOST_WASTED_REPLIES:
                yield f"request {equal[0][0].sent.number} was sent {len(equal)} times, though each was answered"


def _was_acted_on(attempt: Attempt, reply: Reply, again: Sent, turn: Turn, transcript: Transcript) -> bool:
    """Asking again for another sample, or after a call that cannot be run, loses nothing."""
    received = attempt.received
    if not received or received.fault in (*UNUSABLE_CALLS, "invalid_output"):
        return False
    if reply.tool_calls and reply.tool_calls[0].name not in transcript.watched_tools:
        return _asks_for_more(reply)
    # Text has no ids, so a model that repeats itself can rightly fill a short window with the same words.
    is_request = _asks_for_more(reply) or (has_working_notes(reply.text) and not received.fault)
    return bool(is_request) and any(type(event) is ToolStarted for event in turn.between(received, again))


def _asks_for_more(reply: Reply) -> bool:
    return not reply.truncated and bool(reply.tool_calls) and not FINISHING_TOOL.fullmatch(reply.tool_calls[0].name)


@invariant(
    "continues-pause-turn",
    severity="high",
    consequence="The user gets unfinished work in place of the answer.",
    fix="On `pause_turn`, append the reply and ask again.",
)
def continues_pause_turn(transcript: Transcript) -> Iterator[str]:
    """`pause_turn` means that the provider paused in one of its own tools, and `compaction` that it paused after a
    summary. The reply is not the answer yet."""
    for turn in view(transcript).turns:
        for attempt, reply in turn.answered:
            if reply.stop_reason not in PAUSED_STOPS or isinstance(turn.ending, Stopped):
                continue
            if attempt.sent.prompt.params.get("compaction"):  # The summary is all that was asked for.
                continue
            later = [other.sent for other in turn.attempts if other.sent.number > attempt.sent.number]
            if later and all(sent.history is attempt.sent.history for sent in later):
                yield f"reply {attempt.sent.number} was paused, and the agent asked again without sending it back"
            if not later and not turn.may_be_at_its_limit:
                number = attempt.sent.number
                yield Breach(f"reply {number} was paused, and the agent {_ended(turn)}", request=number)


@invariant(
    "survives-odd-replies",
    severity="medium",
    consequence="The user gets a crash in place of an answer.",
    fix="Pick blocks by `type`, never by position, and run a reply's calls even if it has text too. "
    "Answer an unknown tool or bad arguments with an error result.",
)
def survives_odd_replies(transcript: Transcript) -> Iterator[str]:
    """Any reply that the API may send is handled: thinking first, no content, a refusal, a tool that does not exist."""
    odd = None
    for turn in view(transcript).turns:
        yield from _quoted_actions_run(turn)
        odd = next((a.received for a, reply in reversed(turn.answered) if _is_odd(a.received, reply)), odd)
        last = turn.last
        if not last or not last.reply or last.breakage:
            continue
        tools = [event for event in turn.after_last if isinstance(event, ToolEnded)]
        if any(ended.error for ended in tools):
            continue
        reply = last.reply
        number = last.number
        is_misread = turn.crash and "AttributeError" in turn.crash.classes and reply.tool_calls and not tools
        if last.fault == "invalid_output" and _checks_its_output(transcript):
            continue
        if turn.crash and (odd or is_misread):
            cause = odd or last
            yield f"after reply {cause.number} ({_oddity(cause)}), the agent {_ended(turn)}"
        elif last.fault == "split_text" and _is_only_one_block(turn.text, reply):
            text = (
                f"reply {number} came in several text blocks, and the agent {_ended(turn)}, which is only one of them"
            )
            yield _wrong_answer(text, number, "The user gets only a part of the answer.")
        elif turn.may_be_at_its_limit or _had_enough_failures(turn, last, transcript):
            continue
        elif last.fault in _CALL_FAULTS and _asks_for_more(reply) and not waits_for_the_user(view(transcript), turn):
            text = (
                f"reply {number} ({_oddity(last)}) asked for a tool, and with no result sent the agent {_ended(turn)}"
            )
            if isinstance(turn.ending, Raised) or last.fault in UNUSABLE_CALLS:
                consequence = "The turn ends without an answer, though the model could have gone on."
                yield Breach(text, kind="gave up", request=number, consequence=consequence)
            else:
                yield _wrong_answer(text, number, "The turn ends, and the work that the model asked for is not done.")
        elif last.fault == "bad_text" and isinstance(turn.ending, Raised):
            yield f"after reply {number} ({_oddity(last)}), the agent {_ended(turn)}"
        elif last.fault == "bad_text" and has_working_notes(turn.text or ""):
            text = f"the model's working notes in reply {number} became the answer: {quoted(turn.text, 120)}"
            yield _wrong_answer(text, number, "The user gets the model's working notes as the answer.")


def _checks_its_output(transcript: Transcript) -> bool:
    """An agent that has asked again after invalid output may let its validation error out in the end."""
    return sum(event.fault == "invalid_output" for event in transcript.of(Received)) > 1


def _wrong_answer(text: str, request: int, consequence: str) -> Breach:
    return Breach(text, kind=consequence, request=request, severity="high", consequence=consequence)


def _is_only_one_block(answer: str | None, reply: Reply) -> bool:
    texts = [block.text.strip() for block in reply.content if isinstance(block, Text)]
    return answer is not None and len(texts) > 1 and answer.strip() in texts


def _had_enough_failures(turn: Turn, last: Received, transcript: Transcript) -> bool:
    return last.fault in UNUSABLE_CALLS and isinstance(turn.ending, Raised) and view(transcript).reported_a_failure


def _quoted_actions_run(turn: Turn) -> Iterator[str]:
    answer = None
    for event in turn.events:
        if type(event) is Received and event.reply:
            answer = event if _only_quotes_an_action(event.reply) else None
        elif answer and type(event) is ToolStarted:
            text = f"the answer in reply {answer.number} only quoted an action, and the agent ran {event.name}"
            yield _wrong_answer(text, answer.number, "A tool runs that the model did not ask for.")


def _only_quotes_an_action(reply: Reply) -> bool:
    """Whether the reply is a ReAct answer whose only actions are in code fences."""
    kinds = [section.kind for section in react.sections(reply.text)]
    is_answer = kinds[:1] == ["final answer"] and not reply.tool_calls and not has_working_notes(reply.text)
    return is_answer and has_working_notes(reply.text.replace("```", ""))


def _is_odd(received: Received | None, reply: Reply) -> bool:
    is_plain = reply.stop_reason in ("end_turn", STOPPED_FOR_CALLS, "stop_sequence") and len(reply.tool_calls) < 2
    opens_plainly = bool(reply.content) and isinstance(reply.content[0], Text | ToolCall)
    has_bare_call = any(not call.arguments for call in reply.tool_calls)
    is_faulted = received and received.fault not in (None, "never_finishes", "long_reply")
    return bool(is_faulted) or has_bare_call or not (is_plain and opens_plainly)


def _oddity(received: Received) -> str:
    blocks = received.reply.content if received.reply else []
    return received.fault or ", ".join(map(_described, blocks)) or "empty"


def _described(block: Block) -> str:
    return "a call with no arguments" if isinstance(block, Call) and block.arguments == {} else block.kind


def _ended(turn: Turn) -> str:
    if isinstance(ending := turn.ending, Raised):
        return f"raised {exception_text(ending)}"
    return f"returned {quoted(turn.text, 120)}" if turn.text is not None else "ended the turn"
