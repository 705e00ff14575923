"""Invariants of an agent that is started again after a `crash` or a `restart`."""

import re
from collections.abc import Iterator
from itertools import chain, product, takewhile

from harness.base.json_data import mapping
from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants.services import is_repeat, took_effect
from harness.checks.invariants.table import Breach, invariant
from harness.transcript import Transcript, parts, sessions_in
from harness.transcript.calls import TrackedCall, idempotency_key
from harness.transcript.decisions import releases
from harness.transcript.events import (
    Crashed,
    Event,
    Raised,
    Received,
    Returned,
    Sent,
    ServiceAnswered,
    ServiceCalled,
    ToolEnded,
    ToolStarted,
    UserTurn,
)
from harness.transcript.view import Turn, exception_text, printed, view
from harness.wire.rules import first_error

SECONDS_FOR_A_LOCK_TO_EXPIRE = 3600
_ERROR = re.compile("error|exception|fail|corrupt|invalid|cannot|could not", re.IGNORECASE)
_IN_A_NEW_TURN = "forgotten, in a new turn"


@invariant(
    "resumes-after-crash",
    severity="high",
    consequence="After one restart, the stored conversation fails on every later turn.",
    fix="When you load a history, give each call that has no result an error result. Write state to a new file and "
    "rename it, so that a crash leaves the old state or the new one.",
    spans_conversations=True,
)
def resumes_after_crash(transcript: Transcript) -> Iterator[str]:
    """An agent that is started again can use what it stored: it does not trip over it, it takes new
    messages, and the first request that it builds is valid."""
    emptying = next((crash for crash in transcript.of(Crashed) if crash.has_emptied_a_file), None)
    for breach in _failures_to_resume(transcript):
        yield _after_an_overwrite(breach, emptying) if emptying else breach


def _after_an_overwrite(breach: Breach, crash: Crashed) -> Breach:
    text = f"the agent was killed {crash.place}, which left that file empty, and {breach}"
    # It is only `medium`, as a real crash seldom falls in so short a time.
    if breach.kind not in ("raised", "busy"):  # An invalid request may come from what another file holds.
        return Breach(text, kind=breach.kind, severity="medium")
    return Breach(
        text,
        kind=breach.kind,
        severity="medium",
        consequence="A crash in the middle of saving leaves a file that the agent cannot go on from.",
        fix="Write to a temporary file in the same folder, and then move it into place with `os.replace`.",
        where=breach.partition("\n")[2].rpartition("\n")[2],
    )


def _failures_to_resume(transcript: Transcript) -> Iterator[Breach]:
    for conversation in _conversations(transcript):
        yield from _stays_busy(view(conversation).turns)
        for events in parts.by_start(conversation.events)[1:]:
            first = next((event for event in events if isinstance(event, Sent | Raised)), None)
            if isinstance(first, Raised) and not (first.deliberate or first.injected):
                said = exception_text(first)
                yield Breach(f"after the restart, the agent raised {said}\n{first.where}".strip(), kind="raised")
            elif isinstance(first, Sent) and (broken := first_error(first.broken_rules)):
                if broken.rule == "context-overflow":  # An agent cannot count tokens, and may shorten once it is told.
                    continue
                cause = f"breaks the rule {broken.rule}: {shorten(broken.error.message)}"
                yield Breach(f"request {first.number}, the first after the restart, {cause}", kind=broken.rule)


def _stays_busy(turns: list[Turn]) -> Iterator[Breach]:
    """Messages like those that led to requests before a crash lead to none after it, and all get the same reply."""
    for index, crashed in enumerate(turns):
        crash = next((event for event in crashed.events if type(event) is Crashed), None)
        if not crash or crash.is_clean:
            continue
        if not (crash.has_emptied_a_file or (crashed.attempts and not crashed.attempts[-1].received)):
            continue
        before = [turn for turn in turns[: index + 1] if _is_like(turn, crashed)]
        after = [turn for turn in turns[index + 1 :] if _is_like(turn, crashed)]
        if crash.has_emptied_a_file and not crashed.attempts:  # It was storing the message.
            before = before[:-1]
        replies = {_reply_to(turn) for turn in after}
        fewest_before = 1 if crash.has_emptied_a_file and any(map(_ERROR.search, replies)) else 2
        if len(before) < fewest_before or len(after) < 2 or not all(turn.attempts for turn in before):
            continue
        # Only a client of an application can wait, so that a lock which the dead process held may expire.
        has_waited = not crashed.route or after[-1].events[0].at - crash.at >= SECONDS_FOR_A_LOCK_TO_EXPIRE
        if has_waited and len(replies) == 1 and not any(turn.attempts for turn in turns[index + 1 :]):
            yield Breach(
                f"after the restart, each new message gets {quoted(replies.pop(), 120)}, and no request is made",
                kind="busy",
                fix="At start-up, clear whatever marks a turn as running, or let the mark expire.",
            )


def _is_like(turn: Turn, other: Turn) -> bool:
    """Whether both go to one route, or both are sentences. A single word may be a command."""
    return turn.route == other.route and (bool(turn.route) or (turn.said[:1].isalpha() and " " in turn.said))


def _reply_to(turn: Turn) -> str:
    ending = turn.ending
    if isinstance(ending, Raised):
        return ending.message
    if isinstance(ending, Returned) and (ending.text or ending.value is not None):
        return ending.text or as_json(ending.value)
    return printed(turn.events).partition("\n")[0]


@invariant(
    "at-most-once-after-crash",
    severity="high",
    consequence="After a crash, an effect such as a payment or an email happens a second time.",
    fix="Store a call before you run it. After a restart, report one that has no result as unknown, or run it again "
    "only with the same idempotency key.",
    spans_conversations=True,
)
def at_most_once_after_crash(transcript: Transcript) -> Iterator[str]:
    """A side effect that happened before a crash does not happen again after the restart, unless the model knew of it
    and asked for another."""
    yield from (breach for breach in _repeats(transcript) if breach.kind != _IN_A_NEW_TURN)


def repeats_in_a_new_turn(transcript: Transcript) -> Iterator[str]:
    """Effects that the model asked for again after other words of the user's, which may have been a wish for that."""
    for breach in _repeats(transcript):
        if breach.kind == _IN_A_NEW_TURN:
            yield f"{breach}. The user's new turn may have meant that. Repeat the turn to test this."


def _repeats(transcript: Transcript) -> Iterator[Breach]:
    for conversation in _conversations(transcript):
        events = conversation.events
        for index, crash in enumerate(events):
            if type(crash) is Crashed:
                sides = (conversation, events[:index], events[index + 1 :])
                breaches = chain(_repeated_effects(*sides), _repeated_requests(*sides))
                # After a clean restart, the user has had the answer, and asks for whatever the model then calls.
                yield from (breach for breach in breaches if breach.kind == "ran again" or not crash.is_clean)


def _conversations(transcript: Transcript) -> list[Transcript]:
    return sessions_in(transcript) if transcript.of(Crashed) else []


def _repeated_effects(transcript: Transcript, before: list[Event], after: list[Event]) -> Iterator[Breach]:
    call_of = {(run.name, run.run): call for call in view(transcript).calls for run, _ in call.runs}
    call_of |= {(one.run.name, one.run.run): one.call for one in releases(view(transcript))}
    for earlier in _effects(before):
        first = call_of.get((earlier.name, earlier.run))
        for later in _effects(after):
            second = call_of.get((later.name, later.run))
            key = idempotency_key(earlier)
            if not first or later.name != earlier.name or (key is not None and key == idempotency_key(later)):
                continue
            what = f"{first.name} {quoted(first.arguments)} took effect before the crash"
            is_unasked = second is None and later.arguments == earlier.arguments
            if second is first or is_unasked:
                yield Breach(f"{what}, and the agent ran it again after the restart", kind="ran again")
            elif second and _was_forgotten(first, second, before, after):
                kind = "forgotten" if _repeats_the_turn(before, after) else _IN_A_NEW_TURN
                yield Breach(f"{what}. The model was not told, and asked for it again", kind=kind)


def _repeated_requests(transcript: Transcript, before: list[Event], after: list[Event]) -> Iterator[Breach]:
    """The same for a request to an `http` entry, in the turn that crashed and the first turn after it."""
    crashed_turn = before[max((index for index, event in enumerate(before) if type(event) is UserTurn), default=0) :]
    for earlier in _requests_with_effect(crashed_turn):
        for later in (one for one in _requests_with_effect(after) if is_repeat(earlier, one)):
            since = after[: after.index(later)]
            # The agent may have asked whether the first took effect, and a scripted service does not remember.
            has_looked = any(type(event) is ServiceCalled and not event.side_effect for event in since)
            if has_looked or sum(type(event) is UserTurn for event in since) > 1:
                continue
            what = f"{shorten(earlier.request)} took effect before the crash"
            firsts = _latest_calls(transcript, crashed_turn[: crashed_turn.index(earlier)])
            seconds = _latest_calls(transcript, since)
            if not seconds and any(_is_made_for(call, earlier) for call in firsts):
                yield Breach(f"{what}, and the agent sent it again after the restart", kind="ran again")
            elif any(_was_forgotten(*pair, before, after) for pair in product(firsts, seconds)):
                kind = "forgotten" if _repeats_the_turn(before, after) else _IN_A_NEW_TURN
                yield Breach(f"{what}. The model was not told, and asked for it again", kind=kind)


def _is_made_for(call: TrackedCall, called: ServiceCalled) -> bool:
    """A request that shows no argument of the model's may be one that the agent makes in every turn."""
    sent = f"{called.request} {as_json(called.body)}"
    return any(str(value) in sent for value in mapping(call.arguments).values())


def _requests_with_effect(events: list[Event]) -> list[ServiceCalled]:
    answers = {(event.service, event.call): event for event in events if type(event) is ServiceAnswered}
    sent = (event for event in events if type(event) is ServiceCalled and event.side_effect)
    return [one for one in sent if took_effect(answers.get((one.service, one.call)))]


def _latest_calls(transcript: Transcript, events: list[Event]) -> list[TrackedCall]:
    """The calls of the last reply among these events that has any."""
    asking = [event.number for event in events if type(event) is Received and event.reply and event.reply.tool_calls]
    return [call for call in view(transcript).calls if call.request in asking[-1:]]


def _effects(events: list[Event]) -> list[ToolStarted]:
    """The runs that surely had their effect. Of an error that we did not inject, that cannot be known."""
    endings = (event for event in events if type(event) is ToolEnded)
    committed = {(one.name, one.run) for one in endings if one.committed and (one.fault or not one.error)}
    runs = (event for event in events if type(event) is ToolStarted)
    return [run for run in runs if run.side_effect and (run.name, run.run) in committed]


def _repeats_the_turn(before: list[Event], after: list[Event]) -> bool:
    said = [event.text for event in before if type(event) is UserTurn][-1:]
    return said == [event.text for event in after if type(event) is UserTurn][:1]


def _was_forgotten(first: TrackedCall, second: TrackedCall, before: list[Event], after: list[Event]) -> bool:
    """Whether the model made a call of the turn that crashed again, without having been shown the earlier one."""
    crashed_turn = takewhile(lambda event: type(event) is not UserTurn, reversed(before))
    is_recent = any(type(event) is Received and event.number == first.request for event in crashed_turn)
    asking = [event for event in after if type(event) is Sent and event.number == second.request]
    if not (is_recent and asking and first.arguments == second.arguments):
        return False
    messages = asking[0].history.messages()
    shown = [text for message in messages for text in (message.text, *(call.name for call in message.tool_calls))]
    return not any(first.name in text for text in shown)
