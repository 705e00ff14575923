"""The append-only record of a run: the only thing that checks, snapshots and reports read.

`events.py` has what it holds, `view.py` relates the events to each other, and `text.py` writes them as a snapshot.
"""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from harness.base.errors import InvalidInput
from harness.base.text import suggest
from harness.model.messages import ApiError, Reply
from harness.redaction import secrets
from harness.redaction.masks import Masks
from harness.redaction.redactor import Redaction
from harness.transcript import answers, output_pieces, parts
from harness.transcript.events import (
    Crashed,
    Embedded,
    Event,
    Outcome,
    Raised,
    Received,
    Returned,
    Sent,
    ServiceCalled,
    TokensCounted,
    ToolStarted,
)
from harness.transcript.leftovers import Leftover, MissingAwait, OrphanedTool
from harness.transcript.overwrites import StaleOverwrite
from harness.transcript.request_text import Omission
from harness.transcript.text import NEWEST, OMISSIONS, render
from harness.transcript.view import Attempt, Retry, View, printed, view

__all__ = ["Attempt", "CallRecord", "Transcript"]

E = TypeVar("E", bound=Event)


@dataclass(frozen=True, slots=True)
class CallRecord:
    """An item of `Transcript.tool_calls`."""

    name: str
    arguments: Any
    turn: int
    """The number of the request whose reply asked for it."""


class TranscriptText(str):
    """The text of a transcript. It keeps its source, so that it can be compared with a snapshot in an older format."""

    _source: "Transcript"

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def conversations_in(transcript: "Transcript") -> "list[Transcript]":
    """Returns a transcript for each session and each start of the agent. Most runs have only one."""
    return transcript._conversations()


def sessions_in(transcript: "Transcript") -> "list[Transcript]":
    """Returns a transcript for each session, over all starts of the agent. Without `sessions` there is one."""
    return [transcript.of_session(name) for name in parts.session_names(transcript.events)] or [transcript]


def in_format(value: "Transcript | TranscriptText", version: int) -> "Transcript | str":
    """Returns a transcript, or a transcript's text, as this version of the snapshot format shows it."""
    if isinstance(value, TranscriptText):
        return value._source._in_format(version).text
    return value._in_format(version)


class Transcript:
    """The events of one run, and the figures that a scenario can expect of them."""

    def __init__(self, masks: Masks | None = None, folders: Sequence[str] = ()) -> None:
        self.events: list[Event] = []
        self.is_one_shot = False
        """The agent is a program that was given arguments, and ended without reading its input."""
        self.watched_tools: set[str] = set()
        """The tools whose every run is seen."""
        self.replaced_dispatchers: set[str] = set()
        """The tools whose stand-in takes the place of a whole dispatcher, and so of its checks of the arguments."""
        self.tools_that_expect_failures: set[str] = set()
        """The tools that a fault made raise, though they catch the failures of a file, process or service."""
        self.unparsed_arguments: set[str] = set()
        """Invalid JSON that went to a stand-in, in place of code that may have rejected it."""
        self.scripted_services: list[str] = []
        """The names under `http`."""
        self.masks = Masks() if masks is None else masks
        self.folders = folders
        """The user's own, which the text names in the same way on every machine."""
        self.secrets: dict[str, str] = {}
        """Those that only the agent knew, by name. Whatever shows the run must mask them."""
        self.redact_masks = Masks()
        """The `redact` patterns alone. `masks` also has the placeholders, which hide nothing private."""
        self.session_names: list[str] = []
        """The scenario's `sessions`. One that never began has no events."""
        self.is_one_conversation = False
        """The agent keeps an object over the user's turns, so it should remember them."""
        self.is_awaited = self.is_iterated = False
        """Some turn of the agent was a coroutine, or a generator. Its caller can cancel such a turn."""
        self.joined_sessions: dict[str, str] = {}
        """For each session that `joins` another, the name of that one."""
        self.has_extra_tokens = False
        """`api.extra_tokens_per_message` makes its conversation count as a long one."""
        self.leftovers: list[Leftover] = []
        self.orphaned_tools: list[OrphanedTool] = []
        self.missing_awaits: list[MissingAwait] = []
        self.open_streams: list[int] = []
        """The requests whose streams were still open when the agent had finished."""
        self.stale_overwrites: list[StaleOverwrite] = []
        self.in_real_time = False
        """Its times differ from run to run, so the text leaves them out."""
        self._view: View | None = None
        self._parts: tuple[View, list[Transcript]] | None = None
        self._version = NEWEST
        self._omitted: list[Omission] = []

    @property
    def redaction(self) -> Redaction:
        """What every output of this run goes through."""
        return Redaction(self.redact_masks, self.secrets)

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if type(event) is kind]

    def of_session(self, name: str) -> "Transcript":
        """Returns the transcript of one of the scenario's `sessions`. Requests keep their numbers."""
        names = self.session_names or parts.session_names(self.events)
        if name not in names:
            raise InvalidInput(f"there is no session `{name}`. {suggest(name, names)}")
        return self._with_events(parts.of_session(self.events, name))

    def without(self, *omitted: Omission) -> "Transcript":
        """Returns a copy whose text leaves out the `system` prompt, the definitions of the `tools`, or both."""
        for part in omitted:
            if part not in OMISSIONS:
                raise InvalidInput(f"a snapshot cannot omit `{part}`. {suggest(str(part), OMISSIONS)}")
        other = self._with_events(list(self.events))
        other._omitted = [part for part in OMISSIONS if part in omitted or part in self._omitted]
        return other

    def _conversations(self) -> "list[Transcript]":
        if not (self._parts and self._parts[0] is view(self)):
            names = parts.session_names(self.events)
            if not (names or self.of(Crashed)):
                return [self]
            sessions = [parts.of_session(self.events, name) for name in names] or [self.events]
            self._parts = view(self), [self._with_events(one) for events in sessions for one in parts.by_start(events)]
        return self._parts[1]

    def _with_events(self, events: list[Event]) -> "Transcript":
        other = copy(self)
        other.events = events
        other._view = other._parts = None
        return other

    @property
    def attempts(self) -> list[Attempt]:
        return list(view(self).attempts)

    @property
    def replies(self) -> list[Reply]:
        return [event.reply for event in self.of(Received) if event.reply and not event.breakage]

    @property
    def requests(self) -> int:
        return len(self.of(Sent))

    @property
    def turns(self) -> int:
        return len(self.replies)

    @property
    def retries(self) -> list[Retry]:
        """Each failed request with the next one. Among concurrent conversations that is the next of its own."""
        return list(view(self).retries)

    @property
    def waits(self) -> list[float]:
        return [retry.wait for retry in self.retries]

    @property
    def elapsed(self) -> float:
        return round(self.events[-1].at, 3) if self.events else 0

    @property
    def tool_calls(self) -> list[CallRecord]:
        """The calls whose result the agent sent to the model. If the model made none, the tools that ran."""
        if calls := view(self).calls_without_runs:
            answered = sorted((call for call in calls if call.result), key=lambda call: call.request)
            return [CallRecord(call.name, call.arguments, call.request) for call in answered]
        return self._tools_run()

    def _tools_run(self) -> list[CallRecord]:
        calls = []
        turn = 0
        for event in self.events:
            if type(event) is Received:
                turn = event.number
            elif type(event) is ToolStarted:
                calls.append(CallRecord(event.name, event.arguments, turn))
        return calls

    @property
    def tool_runs(self) -> dict[str, int]:
        return dict.fromkeys(sorted(self.watched_tools), 0) | Counter(run.name for run in self.of(ToolStarted))

    @property
    def http_calls(self) -> dict[str, int]:
        """How often each `http` entry was called, with or without a fault."""
        calls = Counter(event.service for event in self.of(ServiceCalled))
        return {name: calls[name] for name in self.scripted_services}

    @property
    def raised(self) -> Raised | None:
        return next(iter(self.of(Raised)), None)

    @property
    def outcome(self) -> Outcome:
        """Over several user turns, the first outcome that is not `answered`: a later answer hides no brake."""
        if self.raised:
            return "failed"
        return next((event.outcome for event in self.of(Returned) if event.outcome != "answered"), "answered")

    @property
    def answer(self) -> str | None:
        """What the agent returned, as text. See `answers.py`. An agent that raised has none."""
        if self.raised:
            return None
        replies = self.replies
        last = next(reversed(self.of(Returned)), None)
        return answers.answer(last, replies[-1].text if replies else None, self.events)

    @property
    def printed(self) -> str:
        return printed(self.events)

    @property
    def rejected(self) -> list[str]:
        return [rule for _, rule, _ in self.rejections()]

    def rejections(self) -> list[tuple[str, str, ApiError | None]]:
        """Each request that was rejected: its name in words, the rule that it broke, and the API's answer."""
        return [
            (_request_name(event), event.rejected_by, event.error)
            for event in self.events
            if isinstance(event, Received | TokensCounted | Embedded) and event.rejected_by
        ]

    @property
    def input_tokens(self) -> int:
        """Over every billed attempt, broken streams included, cached or not."""
        return sum(event.reply.usage.all_input_tokens for event in self.of(Received) if event.reply)

    @property
    def output_tokens(self) -> int:
        return sum(event.reply.usage.output_tokens for event in self.of(Received) if event.reply)

    @property
    def text(self) -> str:
        """What a snapshot stores."""
        events = [replace(event, at=0) for event in self.events] if self.in_real_time else self.events
        if self._version > 1:  # Format 1 stores each piece as it came.
            events = output_pieces.redacted(events, self.redaction)
        rendered = render(events, self.masks, folders=self.folders, version=self._version, omitted=self._omitted)
        text = TranscriptText(rendered)
        text._source = self._in_format(self._version)
        return text

    def _in_format(self, version: int) -> "Transcript":
        """Returns a copy of the events so far, whose text is in this version of the snapshot format."""
        other = self._with_events(list(self.events))
        other._version = version
        return other

    def __str__(self) -> str:
        """The text, with a label in place of each secret, since this is what gets printed."""
        text = self.text
        known = self.redaction.secrets()
        return secrets.mask(text, known) if secrets.find(text, known) else text

    def __repr__(self) -> str:
        # This is what syrupy stores for `transcript == snapshot`, where we get no chance to refuse the write.
        return secrets.mask(self.text, self.redaction.secrets()).rstrip("\n")

    def __eq__(self, other: object) -> bool:
        return self.text == other.text if isinstance(other, Transcript) else NotImplemented


def _request_name(event: Received | TokensCounted | Embedded) -> str:
    if isinstance(event, Embedded):
        return "a request for embeddings"
    if isinstance(event, TokensCounted):
        return "a request to count tokens"
    return f"request {event.number}"
