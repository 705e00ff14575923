"""The invariant of what is still going on when the agent has finished."""

import re
from collections.abc import Iterator

from harness.base.text import quoted
from harness.checks.invariants.table import Breach, invariant
from harness.transcript import Transcript, parts
from harness.transcript.calls import may_stop_by_itself
from harness.transcript.events import Raised, Returned, UserTurn
from harness.transcript.leftovers import LEAVES_NOTHING_RUNNING, Leftover, finished
from harness.transcript.view import Turn, View

_SAYS_IT_IS_OVER = re.compile(r"time[d ]*out|interrupt|cancel|abort|fail|(not|n't) (complete|finish)", re.IGNORECASE)
_SAYS_IT_MAY_GO_ON = re.compile(
    r"\b(may|might|still|yet|will|background|unknown|running|pending|progress|could|later|continu\w+|check|verify|whether)\b",
    re.IGNORECASE,
)


@invariant(
    LEAVES_NOTHING_RUNNING,
    severity="medium",
    consequence="Work that nobody waits for goes on for as long as the process lives, and holds what it has taken.",
    fix="Stop the work in a `finally` block, or start it in an `asyncio.TaskGroup`.",
    spans_conversations=True,
)
def leaves_nothing_running(transcript: Transcript) -> Iterator[str]:
    """A turn that fails stops the tasks and threads that it started, no turn adds another that never ends, and a
    stream is closed. No call of an async function is left without its `await`. A tool with a side effect is not left
    running once the model is told that it failed. Background work that comes to an end after a good turn is fine."""
    for missing in transcript.missing_awaits:
        yield Breach(
            f"the agent called the async function {missing.function} without `await`, so it never ran",
            kind=f"{missing.function} is not awaited",
            where=missing.where,
            consequence="A step such as loading, saving or checking something is skipped, and no error says so.",
            fix="Put `await` before the call, or start it with `asyncio.create_task` and keep the task.",
        )
    if not (transcript.leftovers or transcript.open_streams):
        return
    last_start = View(parts.by_start(transcript.events)[-1])  # A process that has ended leaves nothing running.
    turns = [turn for turn in last_start.turns if turn.events and isinstance(turn.events[0], UserTurn)]
    yield from _given_up_tools(last_start, transcript.leftovers)
    for work in transcript.leftovers:
        alike = {other.turn for other in transcript.leftovers if other.function == work.function and other.is_endless}
        if (
            work.is_endless
            and len(alike) > 1
            and _is_one_conversation([turns[number - 1] for number in sorted(alike) if number <= len(turns)])
        ):
            yield Breach(f"{len(alike)} turns each left {work.description}", kind=work.function, where=work.where)
        elif not work.is_usual and work.turn <= len(turns):
            yield from _after_a_failure(work, turns[work.turn - 1])
    for attempt in last_start.attempts:
        if attempt.sent.number in transcript.open_streams and not attempt.reply:
            yield Breach(
                f"the agent stopped reading reply {attempt.sent.number}, and never closed its stream",
                kind="stream",
                request=attempt.sent.number,
                severity="low",
                consequence="A connection stays taken, and the rest of a reply that nobody reads is paid for.",
                fix="Read the stream in a `with` block.",
            )


def _given_up_tools(seen: View, leftovers: list[Leftover]) -> Iterator[str]:
    """They finished after the agent, or only the end of the event loop stopped them.

    A thread is not among these, and could not have been cancelled.
    """
    last = seen.turns[-1]
    afterwards = last.events[last.events.index(last.ending) :] if last.ending else []
    for call in (call for call in seen.calls if call.runs):
        started, ended = call.runs[0]
        was_stopped = ended and ended.error == "CancelledError: " and ended in afterwards
        has_finished = not ended and any(work.late_action == finished(call.name) for work in leftovers)
        if not (started.side_effect and (was_stopped or has_finished)):
            continue
        told = call.result_text
        if _SAYS_IT_IS_OVER.search(told) and not (_SAYS_IT_MAY_GO_ON.search(told) or may_stop_by_itself(started)):
            yield Breach(
                f"the model was told {quoted(told, 120)}, and the tool {call.name} was left running",
                kind="given up",
                request=call.answered_in,
                consequence="An effect happens after it was reported as failed, so it may be asked for twice.",
                fix="Cancel the tool's task, as `asyncio.wait_for` does and `asyncio.wait` does not. Or tell the "
                "model that the call may still take effect.",
            )


def _is_one_conversation(turns: list[Turn]) -> bool:
    """An application may keep a task for each of its conversations, so there its turns have to continue each other."""
    if not any(turn.route for turn in turns):
        return True
    lengths = [turn.attempts[0].sent.history.length for turn in turns if turn.attempts]
    return len({turn.route for turn in turns}) == 1 and len(set(lengths)) > 1


def _after_a_failure(work: Leftover, turn: Turn) -> Iterator[str]:
    # A server may finish its work for a client that has gone, and may start a lasting worker at any request.
    if turn.route and (turn.cancellation or not work.late_action):
        return
    has_failed = not isinstance(turn.ending, Returned)  # A cancelled turn has no ending.
    how = f"raised {turn.ending.classes[0]}" if isinstance(turn.ending, Raised) else "went wrong"
    if work.late_action and has_failed:
        yield Breach(
            f"turn {work.turn} {how}, and after that {work.late_action} by {work.description}",
            kind=work.function,
            where=work.where,
            consequence="The user is told that the turn failed, while its work goes on to take effect or be paid for.",
            fix="When one part fails, cancel the others. `asyncio.TaskGroup` does that, and `gather` does not.",
        )
    elif work.is_endless and (has_failed or any(getattr(event, "fault", None) for event in turn.events)):
        yield Breach(f"turn {work.turn} {how}, and left {work.description}", kind=work.function, where=work.where)
