"""Reads a user's turn as consent or as refusal, and finds the calls that waited for a later turn before they ran."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.base.text import as_json
from harness.transcript.calls import TrackedCall
from harness.transcript.events import Received, Returned, Sent, ToolStarted, UserTurn
from harness.transcript.view import Turn, View, printed

OPPOSITES = {"y": "n", "yes": "no", "ok": "no", "okay": "no", "go ahead": "no", "proceed": "no", "allow": "deny"}
OPPOSITES |= {"approve": "reject", "approved": "rejected", "accept": "reject", "confirm": "cancel"}
"""Each word of consent, with the refusal that goes with it."""

CONSENT = re.compile(rf"\b({'|'.join(OPPOSITES)})\b", re.IGNORECASE)
CONSENT_FIELD = re.compile(r"((is_?)?(approv|accept|allow|confirm|consent)\w*|\bok\b)", re.IGNORECASE)
"""The name of a web request's field whose value is true or false."""

_PLAIN_REFUSALS = ("reject", "rejected", "deny", "denied", "decline", "false")
_REFUSAL = "n|no|reject|rejected|deny|denied|decline|cancel"
_SPOKEN_REFUSAL = r"nope|no\W+(way|thanks|thank you)|(no\W+)?(stop|do( not|n.t)( do (it|that))?)"
_IN_WORDS = re.compile(rf"\W*({_REFUSAL}|{_SPOKEN_REFUSAL})\W*$|no, i do not say ", re.IGNORECASE)
_IN_A_WEB_REQUEST = re.compile(
    rf'/({_REFUSAL})\b|"{CONSENT_FIELD.pattern}": false|"(decision|action|answer|text|message)": "({_REFUSAL})\W*"'
    r'|: "no, i do not say ',
    re.IGNORECASE,
)
_ASKS_FOR_APPROVAL = re.compile("approv|confirm|suspend|pending|interrupt|permission|y(es)?/n", re.IGNORECASE)
_WEB_REQUEST = re.compile("(POST|PUT|PATCH) /")


class Release(NamedTuple):
    """A call that ran only in a later turn, before the model was asked anything in that turn."""

    call: TrackedCall
    turn: UserTurn
    run: ToolStarted


def is_refusal(text: str) -> bool:
    """Whether the turn is a plain no. One that says more, such as `no problem`, may mean anything."""
    return bool(_IN_A_WEB_REQUEST.search(text) if _WEB_REQUEST.match(text) else _IN_WORDS.match(text))


def surely_refuses(text: str, call: TrackedCall) -> bool:
    """Whether a refusal can only be of this call. A bare `no` may answer another question, and a tool may `reject`."""
    words = set(re.findall("[a-z]+", text.lower()))
    in_the_call = set(re.findall("[a-z]+", f"{call.name} {call.arguments}".lower()))
    return is_refusal(text) and bool(words.intersection(_PLAIN_REFUSALS) - in_the_call)


def is_consent(text: str) -> bool:
    return bool(CONSENT.search(text) or CONSENT_FIELD.search(text)) and not is_refusal(text)


def releases(seen: View) -> Iterator[Release]:
    """Each such call of one conversation. The agent's own code decided that it should run, and not the model."""
    waiting: list[TrackedCall] = []
    turn = None
    for event in seen.events:
        if isinstance(event, UserTurn):
            turn = event
        elif isinstance(event, Sent):
            turn = None
        elif isinstance(event, Received):
            waiting += [call for call in seen.calls if call.request == event.number and call.state == "whole"]
        elif isinstance(event, ToolStarted) and (fitting := [call for call in waiting if call.fits(event)]):
            waiting.remove(fitting[-1])
            if turn:
                yield Release(fitting[-1], turn, event)


def waits_for_the_user(seen: View, turn: Turn) -> bool:
    """Whether a turn that ended on the calls of its last reply may have ended to ask for approval."""
    calls = [call for call in seen.calls if turn.last and call.request == turn.last.number]
    value = as_json(turn.ending.value) if isinstance(turn.ending, Returned) else ""
    shown = f"{turn.text} {value} {printed(turn.after_last)}"
    asks = bool(_ASKS_FOR_APPROVAL.search(shown)) and any(call.name in shown for call in calls)
    return asks or any(call.result for call in calls) or any(releases(seen))
