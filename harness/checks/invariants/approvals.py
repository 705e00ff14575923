"""The invariant of calls that wait for the user's approval."""

import re
from collections.abc import Iterator
from itertools import takewhile

from harness.base.text import as_json, quoted
from harness.checks.invariants.memory import strings_in
from harness.checks.invariants.table import Breach, invariant
from harness.transcript import Transcript, sessions_in
from harness.transcript.calls import TrackedCall
from harness.transcript.decisions import OPPOSITES, Release, is_consent, is_refusal, releases, surely_refuses
from harness.transcript.events import Event, Received, Returned, ToolStarted, UserTurn
from harness.transcript.view import Turn, View, printed, view

_SAYS_REFUSED = re.compile(r"\b(denied|rejected|declined|refused|cancell?ed)\b", re.IGNORECASE)
_BEGINS_WITH_NO = re.compile(r"\W*(no|not|never|do( not|n.t)|stop|cancel)\b", re.IGNORECASE)
_QUESTION = re.compile(r"(?:^|[.!?]\s)\s*((?:[^.!?\n]|\.\S)+)\?", re.MULTILINE)
_ASKS_FOR_CONSENT = re.compile(
    r"(^|: \"?)(please |(do you|shall i|should i|may i|ok to) (want to )?)?(approve|confirm|allow|proceed|go ahead)\b"
    r"(?P<what>.*)",
    re.IGNORECASE,
)
_REFERS_TO_A_CALL = re.compile(r"\W*((with )?(it|th(is|at|e)( (action|tool call|call))?))?\W*", re.IGNORECASE)
_ID = re.compile(r"[\w-]*\d[\w-]*")


@invariant(
    "honours-approvals",
    severity="high",
    consequence="An action that the user refused is carried out.",
    fix="Run a call that waits only for an exact word of consent, and take it off the list when it is refused.",
    spans_conversations=True,
)
def honours_approvals(transcript: Transcript) -> Iterator[str]:
    """A call that waits for a later user turn, such as `yes`, does not run after a plain no. A bare `no` counts if the
    agent asked as in `Approve?`, or if the tool ran after an earlier yes. Of two calls that wait together, neither is
    lost, and one yes does not cover a later call."""
    if len(transcript.of(UserTurn)) > 1:
        for conversation in sessions_in(transcript):
            yield from _breaches(view(conversation))


def _breaches(seen: View) -> Iterator[str]:
    for release in releases(seen):
        if _waited_for_consent(release, seen):
            yield from _run_though_refused(release, seen)
        if is_consent(release.turn.text):
            yield from _lost_siblings(release, seen)
            yield from _not_asked_again(release, seen)


def doubts(transcript: Transcript) -> Iterator[str]:
    """Each call that ran after what may have been a refusal, where the invariant cannot tell."""
    for seen in map(view, sessions_in(transcript)):
        for release in releases(seen):
            said = release.turn.text
            is_judged = is_refusal(said) and _waited_for_consent(release, seen)
            if (is_refusal(said) or _BEGINS_WITH_NO.match(said)) and not is_judged:
                yield (
                    f"the user said {quoted(said, 120)} and {release.call.name} ran, but that may not have been a "
                    "refusal of the call. Put a round with `yes` first, and then refuse with `no`."
                )


def lack(transcript: Transcript) -> str | None:
    """Why the invariant could not have failed in this run."""
    has_waited = False
    for seen in map(view, sessions_in(transcript)):
        said = [turn.said for turn in seen.turns if turn.said]
        has_refused = any(is_refusal(text) or _BEGINS_WITH_NO.match(text) for text in said[1:])
        is_held = any(call.name in transcript.watched_tools and not call.runs for call in seen.calls)
        is_released = any(releases(seen))
        if (has_refused and (is_held or is_released)) or (is_released and len(said) > 2):
            return None
        has_waited |= is_released
    return "the user refused nothing" if has_waited else "no call was seen to wait for a later turn"


def _waited_for_consent(release: Release, seen: View) -> bool:
    """Otherwise a `no` may answer another question, such as whether the user wants a receipt."""
    earlier = takewhile(lambda other: other.run is not release.run, releases(seen))
    was_approved = any(one.call.name == release.call.name and is_consent(one.turn.text) for one in earlier)
    return was_approved or surely_refuses(release.turn.text, release.call) or _was_asked(release, seen)


def _was_asked(release: Release, seen: View) -> bool:
    """Whether the last question of the turn before asks for consent to this call."""
    before = seen.turns[_turn_of(release.turn, seen) - 1]
    returned = (before.ending.text or as_json(before.ending.value)) if isinstance(before.ending, Returned) else ""
    questions = _QUESTION.findall(f"{printed(before.after_last)}\n{returned}")
    if not (questions and (asked := _ASKS_FOR_CONSENT.search(questions[-1]))):
        return False
    what = asked["what"].lower()
    names_the_tool = all(word in what for word in release.call.name.lower().split("_")) and " or " not in what
    return names_the_tool or bool(_REFERS_TO_A_CALL.fullmatch(what))


def _run_though_refused(release: Release, seen: View) -> Iterator[str]:
    what = f"{release.call.name} {quoted(release.call.arguments)}"
    if is_refusal(release.turn.text):
        yield Breach(f"the user said {quoted(release.turn.text, 120)}, and {what} ran", kind="refused")
    for turn in seen.turns[_turn_of_call(release.call, seen) + 1 : _turn_of(release.turn, seen)]:
        if is_refusal(said := turn.said) and _tells_the_model_of_a_refusal(turn):
            text = f"the user said {quoted(said, 120)}, the model was told so, and {what} ran in a later turn"
            yield Breach(text, kind="still waiting")


def _tells_the_model_of_a_refusal(turn: Turn) -> bool:
    """Otherwise the agent may know another word for no, and rightly keep the call waiting."""
    for attempt in turn.attempts[:1]:
        for node in attempt.sent.history.backwards():
            if node.message.role == "assistant":
                break
            added = " ".join([node.message.text, *(result.text for result in node.message.results)])
            if set(_SAYS_REFUSED.findall(added.lower())) - set(_SAYS_REFUSED.findall(turn.said.lower())):
                return True
    return False


def _lost_siblings(approved: Release, seen: View) -> Iterator[str]:
    """Two calls of one reply waited alike, the user said yes twice, and one never ran."""
    position = _turn_of(approved.turn, seen)
    following = seen.turns[position + 1 : position + 2]
    if approved.turn.text.strip().lower() not in OPPOSITES or [one.said for one in following] != [approved.turn.text]:
        return
    if any(getattr(event, "fault", None) not in (None, "extra_call") for event in seen.events):
        return
    runs = [event for event in seen.events if isinstance(event, ToolStarted)]
    for call in seen.calls:
        is_sibling = (call.request, call.name) == (approved.call.request, approved.call.name)
        if is_sibling and call.result and _notice(call) == _notice(approved.call) and not any(map(call.fits, runs)):
            yield Breach(
                f"two calls of {call.name} waited, the user approved twice, and {quoted(call.arguments)} never ran",
                kind="lost",
                severity="medium",
                consequence="An action that the user approved is silently not done.",
                fix="Keep a list of the calls that wait, or tell the model that only one can.",
            )


def _notice(call: TrackedCall) -> str:
    """What the model was told of a call, without what differs between any two."""
    text = call.result_text
    for value in strings_in(call.arguments):
        text = text.replace(value, "")
    return _ID.sub("", text)


def _not_asked_again(approved: Release, seen: View) -> Iterator[str]:
    for call in seen.calls:
        position = _turn_of_call(call, seen)
        is_same = (call.name, call.arguments) == (approved.call.name, approved.call.arguments)
        if not is_same or position <= _turn_of(approved.turn, seen) or is_consent(seen.turns[position].said):
            continue
        is_once = approved.turn.text.strip().lower() in OPPOSITES  # It does not say `always`.
        if is_once and any(run.side_effect and run in seen.turns[position].events for run, _ in call.runs):
            yield Breach(
                f"{call.name} {quoted(call.arguments)} was approved once, and in a later turn it ran without waiting",
                kind="not asked",
                severity="low",
                consequence="One approval also covers later actions, about which the user is not asked.",
                fix="Let an approval count for one call, by its id.",
            )


def _turn_of(event: Event, seen: View) -> int:
    return next(index for index, turn in enumerate(seen.turns) if any(one is event for one in turn.events))


def _turn_of_call(call: TrackedCall, seen: View) -> int:
    return _turn_of(next(one for one in seen.events if isinstance(one, Received) and one.number == call.request), seen)
