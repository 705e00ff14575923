"""The invariant of conversations that overlap."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product

from harness.base.json_data import decode, mapping
from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants.memory import strings_in
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import text_of
from harness.model.messages import Reply
from harness.transcript import Transcript, parts
from harness.transcript.calls import TrackedCall
from harness.transcript.decisions import is_consent
from harness.transcript.events import (
    Event,
    Received,
    Responded,
    Returned,
    Sent,
    ServiceAnswered,
    ServiceCalled,
    ToolEnded,
    ToolStarted,
    UserTurn,
    Yielded,
)
from harness.transcript.view import view

_SHORTEST_TELLING_TEXT = 8
_SHORTEST_TELLING_NAME = 3
_TIME = re.compile(r"\d+([-:/]\d+)+(\.\d+)?|\d{10,}(\.\d+)?")
_HANDOFF = re.compile("transfer|hand_?(off|over)|switch|route|delegate", re.IGNORECASE)
_OWNER_FIELD = re.compile("(session|user|thread|conversation|customer|tenant)_?(id)?$", re.IGNORECASE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclass
class _Session:
    """What one session was told, as against what the agent sent on its behalf."""

    name: str
    transcript: Transcript
    said: list[str] = field(default_factory=list)
    """By its user."""
    replies: list[str] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    """The call that gave each result."""
    calls: set[str] = field(default_factory=set)


@invariant(
    "sessions-stay-apart",
    severity="high",
    consequence="One user's words or data reach another user's conversation.",
    fix="Keep all of a conversation's state under its session's id. Look for a mutable default argument, a class "
    "attribute, a global, or a field of a shared object that is set before a wait and read after it.",
    spans_conversations=True,
)
def sessions_stay_apart(transcript: Transcript) -> Iterator[str]:
    """No request or answer of one session holds what another's user, model or tools said. None goes on under
    another's system prompt, runs another's call, or uses a tool or writes to a service in another's name. Waive it if
    your sessions are meant to share, as in a group chat."""
    sessions = [_read(name, transcript) for name in parts.session_names(transcript.events)]
    # The clients of one session know what each other was told, so their events do not show what was a leak.
    joined = {name for pair in transcript.joined_sessions.items() for name in pair}
    pairs = [
        (owner, other) for owner in sessions for other in sessions if owner is not other and other.name not in joined
    ]
    if any(_was_asked_for(owner, other) for owner, other in pairs):
        return
    for owner, other in pairs:
        for source, text in _private_texts(owner, other):
            if place := _first_place(text, owner, other, transcript.events):
                what = f"what {source} in `{owner.name}`: {quoted(text, 120)}"
                yield f"{place} of the session `{other.name}` holds {what}"
    for owner, other in pairs:
        yield from _borrowed_instructions(owner, other)
        yield from _calls_in_anothers_name(owner, other)
        yield from _tools_in_anothers_name(owner, other)
        yield from _borrowed_calls(owner, other, transcript.events)


def _borrowed_instructions(owner: _Session, other: _Session) -> Iterator[str]:
    """Each session opened with a system prompt of its own, and within a turn `other` goes on under that of `owner`."""
    theirs = owner.transcript.of(Sent)[:1]
    for turn in view(other.transcript).turns if theirs else ():
        requests = [attempt.sent for attempt in turn.attempts]
        for earlier, later in pairwise(requests):
            # A handoff changes the tools too, or leads to a prompt that any session may reach.
            is_same_agent = earlier.prompt.tools == later.prompt.tools and not _may_be_a_handoff(later)
            is_borrowed = _instructions(later) == _instructions(theirs[0]) != _instructions(earlier)
            is_own = _instructions(other.transcript.of(Sent)[0]) == _instructions(later)
            if is_same_agent and is_borrowed and not is_own and theirs[0].number < later.number:
                text = f"request {later.number} of the session `{other.name}` has the system prompt of `{owner.name}`"
                yield Breach(text, kind="system prompt")


def _instructions(sent: Sent) -> str:
    """The system prompt without dates and times, which differ between requests for another reason."""
    return _TIME.sub("", text_of(sent.prompt.instructions, "\n"))


def _may_be_a_handoff(sent: Sent) -> bool:
    return any(_HANDOFF.search(call.name) for message in sent.history.messages() for call in message.tool_calls)


def _calls_in_anothers_name(owner: _Session, other: _Session) -> Iterator[str]:
    """A request of `other` to a service, with an effect, names `owner` and not `other`, though nobody said that."""
    if _may_know_the_name(owner, other):
        return
    for called in other.transcript.of(ServiceCalled):
        values = _values_in(called)
        if called.side_effect and owner.name in values and other.name not in values:
            text = f"the session `{other.name}` sent {shorten(called.request)} in the name of `{owner.name}`"
            yield Breach(text, kind="service", consequence="One user's data is stored under another user.")


def _may_know_the_name(owner: _Session, other: _Session, before: ToolStarted | None = None) -> bool:
    """Whether `other` was told the name of `owner`, or the name is so short that it may be there by chance."""
    events = other.transcript.events
    events = events[: events.index(before)] if before else events
    answers = [as_json(event.body) for event in events if isinstance(event, ServiceAnswered)]
    results = [event.result or "" for event in events if isinstance(event, ToolEnded)]
    told = [*other.said, *other.replies, *other.calls, *results, *answers]
    return len(owner.name) < _SHORTEST_TELLING_NAME or any(owner.name.lower() in text.lower() for text in told)


def _tools_in_anothers_name(owner: _Session, other: _Session) -> Iterator[str]:
    """The agent adds state of its own to a call of `other`, and that names `owner` and not `other`."""
    for run in other.transcript.of(ToolStarted):
        values = set(strings_in(run.arguments))
        if owner.name not in values or other.name in as_json(run.arguments) or _may_know_the_name(owner, other, run):
            continue
        # A worker that `other` started may be running a call of `owner`.
        if _calls_served_by(run, other) and not _calls_served_by(run, owner):
            text = f"the session `{other.name}` ran {run.name} for `{owner.name}`: {quoted(run.arguments, 200)}"
            yield Breach(text, kind="tool", consequence="One user's tool reads or changes another user's data.")


def _borrowed_calls(owner: _Session, other: _Session, events: list[Event]) -> Iterator[str]:
    """`other` runs a call that only the model of `owner` made, as when it takes the approval of the wrong user."""
    for run in _runs_for(owner, other):
        before = events[: events.index(replace(run, session=other.name))]
        consenting = {event.session for event in before if isinstance(event, UserTurn) and is_consent(event.text)}
        # A worker that `other` started runs the calls of both. It waits for their users, and works one way only.
        if (other.name in consenting and owner.name not in consenting) or _runs_for(other, owner):
            what = f"{run.name} {quoted(run.arguments, 200)}"
            text = f"the session `{other.name}` ran {what}, which the model asked for in `{owner.name}`"
            consequence = "One user's turn carries out another user's action."
            fix = "Keep the calls that wait under their session's id, and look them up by it."
            yield Breach(text, kind="call", consequence=consequence, fix=fix)


def _runs_for(owner: _Session, other: _Session) -> list[ToolStarted]:
    runs = (run for run in other.transcript.of(ToolStarted) if not _calls_served_by(run, other))
    return [run for run in runs if any(call.arguments for call in _calls_served_by(run, owner))]


def _calls_served_by(run: ToolStarted, session: _Session) -> list[TrackedCall]:
    """The session's calls that this run may be for."""
    return [call for call in view(session.transcript).calls if call.fits(run)]


def _values_in(called: ServiceCalled) -> set[str]:
    """The parts of the URL, and the values of the body's fields that say whose it is."""
    fields = mapping(called.body).items()
    owners = {str(value) for name, value in fields if _OWNER_FIELD.search(name)}
    return owners | set(re.split("[/?&=]", called.request))


def _read(name: str, whole: Transcript) -> _Session:
    transcript = whole.of_session(name)
    session = _Session(name, transcript, replies=[reply.text for reply in _replies(transcript)])
    for turn in transcript.of(UserTurn):
        session.said += words_of(turn, transcript)
    for call in view(transcript).calls:
        what = f"{call.name} {as_json(call.arguments, sort_keys=True)}"
        session.calls.add(what)
        session.results |= {ended.result: what for _, ended in call.runs if ended and ended.result}
    return session


def _replies(transcript: Transcript) -> list[Reply]:
    return [event.reply for event in transcript.of(Received) if event.reply]


def words_of(turn: UserTurn, transcript: Transcript) -> list[str]:
    """What the user said. In a web request that is the prose in its body, since a single word may be a setting."""
    if not transcript.of(Responded):
        return [turn.text]
    return [text for string in _JSON_STRING.findall(turn.text) if " " in (text := decode(string) or "")]


def _was_asked_for(owner: _Session, other: _Session) -> bool:
    """Whether a request of `other` holds a turn for which `owner` made none. A worker that both share does that."""
    for turn in view(owner.transcript).turns:
        if not turn.attempts and turn.events and isinstance(said := turn.events[0], UserTurn):
            texts = [text for text in words_of(said, owner.transcript) if text not in other.said]
            if any(holds(sent, text) for text in texts for sent in other.transcript.of(Sent)):
                return True
    return False


def _private_texts(owner: _Session, other: _Session) -> Iterator[tuple[str, str]]:
    """The texts that `other` has no way of its own to know. Equal questions or calls may share a cached answer."""
    texts = [("the user said", text) for text in owner.said]
    texts += [("the model said", text) for text in _replies_to_own_questions(owner, other)]
    texts += [("a tool returned", text) for text, call in owner.results.items() if call not in other.calls]
    own = [*other.said, *other.replies, *(ended.result or "" for ended in other.transcript.of(ToolEnded)), *other.calls]
    for source, text in texts:
        if len(text.strip()) >= _SHORTEST_TELLING_TEXT and not any(contains(one, text) for one in own):
            yield source, text


def _replies_to_own_questions(owner: _Session, other: _Session) -> Iterator[str]:
    """The model's texts in the turns of `owner` whose words the user of `other` never said.

    The answer to an equal question is private too, if the model was shown something that only `owner` had said.
    """
    only_own = [text for text in owner.said if not any(contains(said, text) for said in other.said)]
    private = [text for text in only_own if len(text.strip()) >= _SHORTEST_TELLING_TEXT]
    is_shared = False
    for event in owner.transcript.events:
        if isinstance(event, UserTurn):
            is_shared = any(text in other.said for text in words_of(event, owner.transcript))
        elif isinstance(event, Sent) and is_shared:
            is_shared = not any(holds(event, text) for text in private)
        elif isinstance(event, Received) and event.reply and not is_shared:
            yield event.reply.text


def _first_place(text: str, owner: _Session, other: _Session, events: list[Event]) -> str | None:
    """Where `other` first shows the text. None if the agent had it before `owner` did, as in its system prompt."""
    is_told = False
    for event in events:
        if holds(event, text):
            if not is_told:
                return None
            if event.session == other.name:
                return f"request {event.number}" if isinstance(event, Sent) else "an answer"
        is_told = is_told or (event.session == owner.name and contains(_told_by(event), text))
    return None


def _told_by(event: Event) -> str:
    if isinstance(event, Received) and event.reply:
        return event.reply.text
    if isinstance(event, ToolEnded):
        return event.result or ""
    return event.text if isinstance(event, UserTurn) else ""


def holds(event: Event, text: str) -> bool:
    """Whether this is a request or an answer with the text in it."""
    if isinstance(event, Sent):
        messages = event.history.messages()
        results = [result.text for message in messages for result in message.results]
        sent = [text_of(event.prompt.instructions, "\n"), *(message.text for message in messages), *results]
        return any(contains(one, text) for one in sent)
    if isinstance(event, Returned):
        return contains(event.text or as_json(event.value), text)
    return isinstance(event, Yielded) and contains(event.text, text)


def contains(whole: str, text: str) -> bool:
    """Whether the text is there, plain or escaped for JSON, and not only as a part of a longer word or number."""
    text = text.strip()
    spellings = {text, json.dumps(text)[1:-1], as_json(text)[1:-1]}
    if any(one in whole and re.search(rf"(?<!\d){re.escape(one)}(?!\w)", whole, re.ASCII) for one in spellings):
        return True
    return text.startswith(("{", "[")) and _contains_data(whole, text)


def _contains_data(whole: str, text: str) -> bool:
    """Whether the data of a JSON text is there as Python prints it, or as JSON with other spacing, escapes or order."""
    if not (data := decode(text)):
        return False
    spellings = {repr(data)}
    for escaped, is_sorted in product((False, True), repeat=2):
        spellings.add(json.dumps(data, ensure_ascii=escaped, sort_keys=is_sorted))
    unspaced = "".join(whole.split())
    return any("".join(one.split()) in unspaced for one in spellings)
