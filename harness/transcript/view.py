"""Relates the events of a transcript to each other. Checks, exploration, import and drift all read this one view.

It divides a run into user turns, pairs attempts into retries, and says which earlier request each one continues.
Its part that matches calls with their results and runs is in `calls.py`. Each part is worked out when first asked for.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from harness.base.text import shorten
from harness.model import react
from harness.model.blocks import Call
from harness.model.history import History
from harness.model.messages import Message, Reply
from harness.transcript.calls import TrackedCall, add_runs, track_calls
from harness.transcript.events import Cancelled, Event, Printed, Raised, Received, Returned, Sent, Stopped, UserTurn
from harness.wire.quirks import UPSTREAM_ERROR

if TYPE_CHECKING:
    from harness.transcript import Transcript

_WEB_REQUEST = re.compile(r"(GET|POST|PUT|PATCH|DELETE) /\S*")
UNUSABLE_CALLS = ("unknown_tool", "wrong_arguments")
FINISHING_TOOL = re.compile(r"final_?(answer|result|output).*|finish|submit(_answer)?|done|(task|attempt)_complet\w+")
"""A tool through which a model gives its answer. Nothing is sent back for it."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """A request, and what came of it."""

    sent: Sent
    received: Received | None

    @property
    def reply(self) -> Reply | None:
        """The reply, if it was delivered whole."""
        return self.received.reply if self.received and not self.received.breakage else None

    @property
    def reply_as_read(self) -> Reply | None:
        """The reply, or the part of its stream after which the agent chose to stop reading."""
        received = self.received
        return received.reply if received and received.breakage in (None, "abandoned") else None

    @property
    def failure(self) -> Received | None:
        return self.received if self.received and self.received.breakage else None


@dataclass(frozen=True, slots=True)
class Retry:
    """A failed request, and the one that the agent sent after it."""

    failed: Sent
    failure: Received
    following: Sent

    @property
    def wait(self) -> float:
        return round(self.following.at - self.failure.at, 3)


class Continuation(NamedTuple):
    """The answered requests that a request may continue. There are several where conversations look alike."""

    candidates: list[Sent]
    echo: History | None
    """The message that sends their reply back. None if the request only begins as they do."""


@dataclass
class Turn:
    """From one thing that the user said to the next."""

    events: list[Event] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    is_followed: bool = False
    """The user said something after it."""

    @cached_property
    def answered(self) -> list[tuple[Attempt, Reply]]:
        return [(attempt, attempt.reply) for attempt in self.attempts if attempt.reply]

    @cached_property
    def ending(self) -> Returned | Raised | Stopped | None:
        return next((e for e in self.events if isinstance(e, Returned | Raised | Stopped)), None)

    @property
    def said(self) -> str:
        """What the user said."""
        return next((event.text for event in self.events[:1] if type(event) is UserTurn), "")

    @property
    def route(self) -> str:
        """The method and the path, if the turn is a request to a web application."""
        found = _WEB_REQUEST.match(self.said)
        return found[0] if found else ""

    @cached_property
    def cancellation(self) -> Cancelled | None:
        return next((event for event in self.events if type(event) is Cancelled), None)

    @cached_property
    def last(self) -> Received | None:
        """What came of the last request, unless the harness or the user ended the turn, or a request was still open."""
        if (
            isinstance(self.ending, Stopped)
            or self.cancellation
            or self._may_be_cut_short
            or not all(attempt.received for attempt in self.attempts)
        ):
            return None
        return self.attempts[-1].received if self.attempts else None

    @property
    def _may_be_cut_short(self) -> bool:
        """An application answered first and worked afterwards, so the next turn or a crash may have come amid that."""
        if not (self.route and self.ending and self.attempts):
            return False
        is_in_the_background = self.events.index(self.ending) < self._position(self.attempts[-1].sent)
        return is_in_the_background and (self.is_followed or any(type(event) is Stopped for event in self.events))

    @cached_property
    def after_last(self) -> list[Event]:
        return self.events[self._position(self.last) + 1 :] if self.last else []

    def between(self, one: Received, other: Sent) -> list[Event]:
        return self.events[self._position(one) + 1 : self._position(other)]

    @property
    def crash(self) -> Raised | None:
        """The exception that ended the turn, unless the agent raised it on purpose."""
        if not isinstance(self.ending, Raised) or self.ending.deliberate:
            return None
        # A library may pass on the server's error in a built-in exception, as LangChain does in a `ValueError`.
        is_passed_on = UPSTREAM_ERROR in self.ending.message and "ValueError" in self.ending.classes[:1]
        return None if is_passed_on else self.ending

    @property
    def text(self) -> str | None:
        """What the agent returned as an answer."""
        ending = None if self.cancellation else self.ending
        return ending.text if isinstance(ending, Returned) and ending.outcome == "answered" else None

    @property
    def may_be_at_its_limit(self) -> bool:
        """We cannot see an agent's limits, and retries may count, so we assume only that it allows a second request."""
        return len(self.attempts) > 1 or (isinstance(self.ending, Returned) and self.ending.outcome != "answered")

    @cached_property
    def chains(self) -> list[list[Attempt]]:
        """The attempts at each request: all but the last one failed."""
        chains: list[list[Attempt]] = []
        unanswered: dict[tuple[History, str, str, bool], list[Attempt]] = {}
        for attempt in self.attempts:
            sent = attempt.sent
            # A fallback may ask another server for the same model.
            key = (sent.history, sent.prompt.model, sent.provider, sent.is_for_compatible_server)
            chain = unanswered.pop(key, None)
            # The same question may also be asked twice at once.
            if not chain or not chain[-1].failure or self._position(chain[-1].failure) > self._position(attempt.sent):
                chain = []
                chains.append(chain)
            chain.append(attempt)
            unanswered[key] = chain
            if attempt.reply:  # What the model asks for next may lead to the same question, as with a sub-agent.
                unanswered.clear()
        return chains

    @cached_property
    def _positions(self) -> dict[tuple[type, int], int]:
        return {(type(e), e.number): index for index, e in enumerate(self.events) if isinstance(e, Sent | Received)}

    def _position(self, event: Sent | Received) -> int:
        """A reply that arrived in a later turn comes after every event of this one."""
        return self._positions.get((type(event), event.number), len(self.events))

    @property
    def retries(self) -> Iterator[Retry]:
        """Each failure in a chain, with the request that tried again."""
        for chain in self.chains:
            for failed, again in pairwise(chain):
                if failed.failure:
                    yield Retry(failed.sent, failed.failure, again.sent)


class View:
    """A transcript's events, as they were when the view was made."""

    def __init__(self, events: list[Event]) -> None:
        self.events = list(events)
        self.sent = {event.number: event for event in events if type(event) is Sent}

    @cached_property
    def attempts(self) -> list[Attempt]:
        received = {event.number: event for event in self.events if type(event) is Received}
        return [Attempt(sent, received.get(number)) for number, sent in self.sent.items()]

    @cached_property
    def turns(self) -> list[Turn]:
        """In order. If there are sessions, all the turns of one come before those of the next."""
        by_session: dict[str, list[Turn]] = defaultdict(lambda: [Turn()])
        attempts = iter(self.attempts)
        for event in self.events:
            turns = by_session[event.session]
            if type(event) is UserTurn and turns[-1].events:
                turns[-1].is_followed = True
                turns.append(Turn())
            turns[-1].events.append(event)
            if type(event) is Sent:
                turns[-1].attempts.append(next(attempts))
        return [turn for turns in by_session.values() for turn in turns] or [Turn()]

    @cached_property
    def retries(self) -> list[Retry]:
        """Each failure with the next request that has the same messages, or else with the next of any kind.

        This is what `waits` measures. An invariant judges only the certain retries, which `Turn.retries` gives.
        """
        retries = []
        next_in: dict[str, Sent] = {}
        next_with: dict[tuple[str, History], Sent] = {}
        for event in reversed(self.events):
            if type(event) is Sent:
                next_in[event.session] = next_with[event.session, event.history] = event
            elif type(event) is Received and event.breakage and next_in:
                failed = self.sent[event.number]
                if following := next_with.get((failed.session, failed.history), next_in.get(failed.session)):
                    retries.append(Retry(failed, event, following))
        return sorted(retries, key=lambda retry: retry.failed.number)

    @cached_property
    def new_messages(self) -> dict[int, list[History]]:
        """For each request, the messages that no earlier one sent in that place."""
        seen: set[History] = set()
        found: dict[int, list[History]] = {}
        for number, sent in self.sent.items():
            added = []
            node = sent.history
            while node.before and node not in seen:
                seen.add(node)
                added.append(node)
                node = node.before
            found[number] = added[::-1]
        return found

    @cached_property
    def calls_without_runs(self) -> list[TrackedCall]:
        """The same objects as `calls`, for a reader that does not need the slower matching of runs."""
        return track_calls(self.events, self.new_messages)

    @cached_property
    def calls(self) -> list[TrackedCall]:
        """Every call in a reply, whole or broken, with its result and its runs."""
        add_runs(self.calls_without_runs, self.events)
        return self.calls_without_runs

    @cached_property
    def continuations(self) -> dict[int, Continuation]:
        """What each request continues, unless it starts a conversation.

        A request continues the one whose reply it sends back last. If it sends none back as it came, it continues
        the longest shorter request that has the same first message.
        """
        found = {}
        by_reply: dict[str, list[Sent]] = {}
        by_opening: dict[str, dict[int, list[Sent]]] = {}
        for event in self.events:
            if type(event) is Received and event.reply and not event.breakage:
                sent = self.sent[event.number]
                by_reply.setdefault(fingerprint(event.reply), []).append(sent)
                lengths = by_opening.setdefault(self.openings[sent.history], {})
                lengths.setdefault(sent.history.length, []).append(sent)
            elif type(event) is Sent:
                echo = next((node for node in event.history.backwards() if node.message.role == "assistant"), None)
                lengths = by_opening.get(self.openings[event.history], {})
                if echo and (sources := by_reply.get(fingerprint(echo.message))):
                    in_place = [sent for sent in sources if sent.history.length == echo.length - 1]
                    found[event.number] = Continuation(in_place or sources[-1:], echo)
                elif shorter := [length for length in lengths if length < event.history.length]:
                    found[event.number] = Continuation(list(lengths[max(shorter)]), None)
        return found

    @cached_property
    def conversations(self) -> list[list[Attempt]]:
        """The attempts, sorted into conversations that do not branch.

        A request joins the one whose failed request it repeats, or whose last reply it sends back.
        """
        conversations: list[list[Attempt]] = []
        ending_in: dict[int, list[Attempt]] = {}
        repeated = {retry.following.number: retry.failed for retry in self.retries if _may_succeed_again(retry)}
        for attempt in self.attempts:
            number = attempt.sent.number
            earlier = [repeated[number]] if number in repeated else self._sent_back_by(attempt.sent)
            last = next((sent.number for sent in earlier if sent.number in ending_in), None)
            if last is None:
                conversation: list[Attempt] = []
                conversations.append(conversation)
            else:
                conversation = ending_in.pop(last)
            conversation.append(attempt)
            ending_in[number] = conversation
        return conversations

    def _sent_back_by(self, sent: Sent) -> list[Sent]:
        """The requests whose reply this one surely sends back, the most likely first."""
        found = []
        candidates, echo = self.continuations.get(sent.number, ([], None))
        for earlier in reversed(candidates):
            reply = self._replies[earlier.number]
            if earlier.api != sent.api or not (node := echo_of(reply, sent)):
                continue
            # Many conversations can say "OK", so text alone does not tell them apart.
            opens_alike = self.openings[earlier.history] == self.openings[sent.history]
            if any(isinstance(block, Call) for block in reply.content) or (node is echo and opens_alike):
                found.append(earlier)
        return sorted(found, key=lambda earlier: earlier.history.shared_with(sent.history) is not earlier.history)

    @cached_property
    def _replies(self) -> dict[int, Reply]:
        return {attempt.sent.number: attempt.reply for attempt in self.attempts if attempt.reply}

    @cached_property
    def openings(self) -> dict[History | None, str]:
        """The text of the first message of each history."""
        openings: dict[History | None, str] = defaultdict(str)
        for nodes in self.new_messages.values():
            for node in nodes:
                openings[node] = node.message.text if node.length == 1 else openings[node.before]
        return openings

    @cached_property
    def reported_a_failure(self) -> bool:
        """The model was told of a bad call or a failed tool. An agent that does so may allow only so many."""
        unusable = {event.number for event in self.events if type(event) is Received and event.fault in UNUSABLE_CALLS}
        answered = (call for call in self.calls if call.result)
        return any(call.request in unusable or any(end and end.error for _, end in call.runs) for call in answered)


def printed(events: Iterable[Event]) -> str:
    return "".join(event.text for event in events if type(event) is Printed)


def exception_text(raised: Raised) -> str:
    """An exception as a finding shows it. The message of a group says nothing, so it shows the one inside."""
    shown = raised.inner or raised
    return f"{shown.classes[0]}: {shorten(shown.message, 200)}"


def is_overflow(failure: Received) -> bool:
    pattern = "too long|context.(length|window|size)|input token count.* exceeds"
    return bool(failure.error and re.search(pattern, failure.error.message))


def is_permanent(status: int) -> bool:
    """Whether an error with this HTTP status would only come again."""
    return status < 500 and status not in (408, 409, 429)


def has_working_notes(text: str) -> bool:
    """Whether a text has a ReAct thought or action, which is not meant for the user."""
    return any(section.kind in ("thought", "action") for section in react.sections(text))


def fingerprint(said: Message | Reply) -> str:
    """What a reply is recognised by when it is sent back: the id of its first call, or else its words."""
    return next((block.id for block in said.content if isinstance(block, Call)), " ".join(said.text.split()))


def echo_of(reply: Reply, sent: Sent) -> History | None:
    """The last message of a request that sends this reply back."""
    wanted = fingerprint(reply)
    said = (node for node in sent.history.backwards() if node.message.role == "assistant")
    return next((node for node in said if wanted and fingerprint(node.message) == wanted), None)


def _may_succeed_again(retry: Retry) -> bool:
    """Whether the same request followed a failure that may pass."""
    is_same = (retry.failed.history, retry.failed.prompt) == (retry.following.history, retry.following.prompt)
    error = retry.failure.error if retry.failure.breakage == "error" else None
    return is_same and not (error and is_permanent(error.status))


def view(transcript: "Transcript") -> View:
    """The view of a transcript, which keeps it until its events change."""
    if transcript._view is None or transcript._view.events != transcript.events:
        transcript._view = View(transcript.events)
    return transcript._view
