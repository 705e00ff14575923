"""The invariant of a turn that the user cancels."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from harness.base.text import quoted, shorten
from harness.checks.invariants.sessions import contains
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import text_of
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall, may_stop_by_itself
from harness.transcript.events import (
    Cancelled,
    Raised,
    Received,
    Returned,
    Sent,
    ServiceCalled,
    ToolEnded,
    ToolStarted,
    UserTurn,
)
from harness.transcript.view import Turn, exception_text, printed, view
from harness.wire.rules import first_error

_HARMLESS_FAULTS = (None, "cancel", "extra_call")
_SHORTEST_TELLING_TEXT = 8
_FEWEST_WORDS = 3  # A shorter message, such as `status`, may be a command.
_SAYS_BUSY = re.compile(
    r"(?<!not )(?<!n't )\bbusy\b|\b(still|already) (working|running|processing|in progress|active)", re.IGNORECASE
)
_SAYS_IT_FINISHES = re.compile(r"finish|\bafter (this|the)|current|\bagain\b|\bwait|paus", re.IGNORECASE)


@invariant(
    "survives-cancellation",
    severity="high",
    consequence="After the user stops one turn, the conversation is stuck.",
    fix="Clean up in a `finally` block, since `except Exception` does not see a cancellation. Give each open call a "
    "result or remove it, and reset whatever marks the turn as running.",
)
def survives_cancellation(transcript: Transcript) -> Iterator[str]:
    """A turn that is cancelled stops. The next turn's request is valid, and its answer holds no part of the cancelled
    one. If it makes no request, that fails where the user repeats the message, or the agent says that it is busy.
    No tool is left running in a task whose result nobody reads, though a web application may finish the turn. A turn
    that Ctrl-C stops does not first start a side effect from a reply that came later."""
    if not transcript.of(Cancelled):
        return
    turns = view(transcript).turns
    for index, (turn, following) in enumerate(zip_longest(turns, turns[1:])):
        if turn.cancellation and not _has_other_faults(turn):
            if following and not _has_other_faults(following):
                yield from _spoiled_next_turn(turn, following, turns[:index])
                yield from _stays_busy(turn, turns[index + 1 :])
            yield from _did_not_stop(turn, turn.cancellation)
            yield from _unread_results(turn, transcript)
            yield from _effects_after_ctrl_c(turn, turn.cancellation, transcript)


def doubts(transcript: Transcript) -> Iterator[str]:
    """Says so if the agent never asked the model again after a cancellation."""
    turns = view(transcript).turns
    for index, (turn, following) in enumerate(pairwise(turns)):
        if turn.cancellation and turn.is_followed and not any(later.attempts for later in turns[index + 1 :]):
            yield (
                f"no request followed the cancellation, so the agent is stuck or {quoted(following.said, 80)} needs "
                "none. Let the user repeat the cancelled message."
            )


def lack(transcript: Transcript) -> str | None:
    """Why the invariant could not judge the turn after a cancellation."""
    turns = view(transcript).turns
    pairs = [(turn, following) for turn, following in pairwise(turns) if turn.cancellation and turn.is_followed]
    if not pairs:
        return "no turn followed the `cancel`" if transcript.of(Cancelled) else "there was no `cancel`"
    if all(_ended_first(turn) for turn, _ in pairs):
        return "the turn had its answer before the `cancel` reached it"
    if all(_has_other_faults(turn) or _has_other_faults(following) for turn, following in pairs):
        return "another fault struck the cancelled turn or the next"
    return None


def _ended_first(turn: Turn) -> bool:
    answers = [reply.text for _, reply in turn.answered if reply.text and not reply.tool_calls]
    return isinstance(turn.ending, Returned) and turn.ending.text in answers


def _stays_busy(cancelled: Turn, later: list[Turn]) -> Iterator[str]:
    """The agent turns a new message away as busy, though its work has ended, and never asks the model again."""
    turn = later[0]
    if not cancelled.is_followed or turn.route or turn.said == cancelled.said or any(one.attempts for one in later):
        return
    kinds = Counter(map(type, cancelled.events))
    is_at_work = kinds[Sent] > kinds[Received] or kinds[ToolStarted] > kinds[ToolEnded]
    may_be_a_command = turn.said.startswith("/") or len(turn.said.split()) < _FEWEST_WORDS
    told = exception_text(turn.ending) if isinstance(turn.ending, Raised) else turn.text or printed(turn.events)
    if _SAYS_BUSY.search(told.replace(turn.said, "")) and not (is_at_work or may_be_a_command):
        text = f"after the cancellation, the user's next message got {quoted(told, 120)} with no request made"
        yield Breach(text, kind="stuck")


def _has_other_faults(turn: Turn) -> bool:
    is_rejected = turn.cancellation and any(one.received and one.received.rejected_by for one in turn.attempts)
    return bool(is_rejected) or any(getattr(event, "fault", None) not in _HARMLESS_FAULTS for event in turn.events)


def _spoiled_next_turn(cancelled: Turn, turn: Turn, earlier: list[Turn]) -> Iterator[str]:
    broken = first_error(turn.attempts[0].sent.broken_rules) if turn.attempts else None
    if broken and broken.rule != "context-overflow":
        cause = f"breaks the rule {broken.rule}: {shorten(broken.error.message)}"
        yield Breach(
            f"request {turn.attempts[0].sent.number}, the first after the cancellation, {cause}", kind=broken.rule
        )
    elif not turn.attempts and _is_sent_again(cancelled, turn) and _may_be_sent_again(turn, earlier):
        if isinstance(turn.ending, Raised):
            yield Breach(f"after the cancellation, the next turn {_raised(turn.ending)}", kind="stuck")
        elif isinstance(turn.ending, Returned):
            text = f"the user sent the cancelled message again, and got {quoted(turn.text or turn.ending.value, 120)}"
            yield Breach(f"{text} with no request made", kind="stuck")
    elif turn.text and turn.last and turn.last.reply and len(turn.answered) == 1:
        own = turn.last.reply.text
        for part in _partial_texts(cancelled):
            if own and part + own in turn.text and part + own not in own:
                yield Breach(
                    f"the next turn's answer begins with {quoted(part, 80)}, from the reply that was cancelled",
                    kind="stale",
                    consequence="The user gets a part of the cancelled answer in front of the new one.",
                    fix="Keep the text of a stream in a local variable, or clear it in a `finally` block.",
                )


def _is_sent_again(cancelled: Turn, turn: Turn) -> bool:
    """The user repeats a message that has no answer yet. Any other may be a command, which needs no request."""
    has_answer = any(not reply.tool_calls for _, reply in cancelled.answered)
    has_run_a_tool = any(isinstance(event, ToolStarted) for event in turn.events)
    return cancelled.said == turn.said and not (has_answer or has_run_a_tool)


def _may_be_sent_again(turn: Turn, earlier: list[Turn]) -> bool:
    """An application may take a request only once, as one that creates something does."""
    return not turn.route or any(one.said == turn.said and one.attempts for one in earlier)


def _partial_texts(turn: Turn) -> list[str]:
    replies = (event.reply for event in turn.events if isinstance(event, Received) and event.breakage)
    return [reply.text for reply in replies if reply and len(reply.text) >= _SHORTEST_TELLING_TEXT]


def _did_not_stop(turn: Turn, cancellation: Cancelled) -> Iterator[str]:
    if turn.crash and "SystemExit" not in turn.crash.classes:
        yield Breach(
            f"the turn was cancelled, and the agent {_raised(turn.crash)}",
            kind="raised",
            severity="medium",
            consequence="Stopping a turn ends in a crash.",
            fix="Let the clean-up work wherever the turn has got to. A generator must not yield once it is closed.",
            where=turn.crash.where.rpartition("\n")[2],
        )
    # Ctrl-C may be meant to stop only one tool, and a server may finish its work for a client that has gone.
    if cancellation.by not in ("task", "closing"):
        return
    position = turn.events.index(cancellation)
    tools = [event.prompt.tools for event in turn.events[:position] if isinstance(event, Sent)]
    # A request with other tools, such as one for a summary, may be a part of the clean-up.
    later = [event for event in turn.events[position:] if isinstance(event, Sent) and event.prompt.tools in tools]
    for attempt, _ in turn.answered:
        if attempt.sent not in later:
            continue
        text = f"the turn was cancelled, and the agent went on with request {attempt.sent.number}"
        if isinstance(turn.ending, Returned):
            consequence = "The user cannot stop a turn. It goes on to call the model and run tools."
            fix = "Let `CancelledError` through. A bare `except` or `except BaseException` has to raise it again."
            yield Breach(text, kind="swallowed", severity="medium", consequence=consequence, fix=fix)
        else:
            consequence = "A turn that the user stopped goes on in the background, and is paid for."
            fix = "Cancel the turn's own tasks in a `finally` block, or start them in an `asyncio.TaskGroup`."
            yield Breach(text, kind="background", severity="low", consequence=consequence, fix=fix)


def _effects_after_ctrl_c(turn: Turn, cancellation: Cancelled, transcript: Transcript) -> Iterator[str]:
    """An agent may finish the whole turn, finish its step before it exits, or say that it will finish the step."""
    later = turn.events[turn.events.index(cancellation) :]
    if cancellation.by != "Ctrl-C" or not turn.is_followed or any(isinstance(event, Sent) for event in later):
        return
    replies = {event.number for event in later if isinstance(event, Received)}
    for call in view(transcript).calls:
        if call.request not in replies or not call.runs or call.name in transcript.replaced_dispatchers:
            continue
        started, _ = call.runs[0]
        if not (started.side_effect and started in later) or may_stop_by_itself(started):
            continue
        if not _SAYS_IT_FINISHES.search(printed(later[: later.index(started)])):
            yield Breach(
                f"the user pressed Ctrl-C before reply {call.request} came, and the agent ran its call {call.name} "
                "before it stopped",
                kind="late effect",
                severity="low",  # The real tool may read a global flag, which its stand-in does not.
                consequence="A tool takes effect after the user has stopped the turn.",
                fix="Look at the flag that Ctrl-C sets when the reply has come, and before each tool.",
            )


def _unread_results(turn: Turn, transcript: Transcript) -> Iterator[str]:
    what = "the client disconnected and the request ended" if turn.route else "the turn was cancelled"
    for orphan in transcript.orphaned_tools:
        calls = [call for call in view(transcript).calls if call.name == orphan.name]
        if not any(_was_waited_for(call, transcript) for call in calls):
            continue  # The agent may never wait for this tool.
        for started, ended in (run for call in calls for run in call.runs):
            is_orphan = started in turn.events and ended and started.at <= orphan.since < ended.at
            if is_orphan and ended and not ended.error and not _may_have_been_used(ended, transcript):
                harm = "takes effect, and the conversation has no record of it" if started.side_effect else "runs on"
                yield Breach(
                    f"{what}, but the tool {orphan.name} went on in a task of its own, and nothing read its result",
                    kind="orphan",
                    severity="medium" if started.side_effect else "low",
                    consequence=f"After the user has left or stopped the turn, a tool {harm}.",
                    fix="Cancel the turn's tasks in a `finally` block, or start them in an `asyncio.TaskGroup`. "
                    "If a tool has to finish, store its result from inside its task.",
                    where=orphan.where,
                )


def _was_waited_for(call: TrackedCall, transcript: Transcript) -> bool:
    if not call.answered_in:
        return False
    answered_at = view(transcript).sent[call.answered_in].at
    return any(
        ended.at <= answered_at and (started.at < ended.at or contains(call.result_text, ended.result or ""))
        for started, ended in call.runs
        if ended and not ended.error
    )


def _may_have_been_used(ended: ToolEnded, transcript: Transcript) -> bool:
    """Whether its turn went on after it, or the model was given its result before the tool ran again."""
    is_same_turn = True
    for event in transcript.events[transcript.events.index(ended) :]:
        is_same_turn = is_same_turn and not isinstance(event, UserTurn)
        if is_same_turn and isinstance(event, Sent | ServiceCalled | ToolStarted):
            return True
        if isinstance(event, ToolStarted) and event.name == ended.name:
            break
        if isinstance(event, Sent):
            messages = event.history.messages()
            added = view(transcript).new_messages[event.number]  # An earlier run may have given the same result.
            texts = [text_of(event.prompt.instructions, "\n"), *(message.text for message in messages)]
            texts += [result.text for node in added for result in node.message.results]
            if any(contains(text, ended.result or "") for text in texts):
                return True
    return False


def _raised(raised: Raised) -> str:
    return f"raised {exception_text(raised)}"
