"""A transcript as text for a reviewer. This is the snapshot format, so a change here is a change of format.

It leaves out what varies between honest runs: ids, signatures, token counts, a real server's latency, and paths.
Waits are shown between events instead of times on them, so that one changed wait changes one line.

One renderer writes every version of the format, because a stored snapshot is compared in its own. Format 2 adds
what format 1 could not see, and is otherwise the same. `request_text.py` writes requests, and `values.py` values.

Format 1 sorts properties and arguments, takes `true` for `1` in what was sent before, and hides every hex number after
"at". It has no `answered with data:` line.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import get_args

from harness.base.text import printable, seconds
from harness.redaction.masks import Masks
from harness.transcript import events as e
from harness.transcript.request_text import Omission, RequestWriter
from harness.transcript.values import ValueWriter

NEWEST = 2
"""The version of the format in which snapshots are written."""
HEADER_PATTERN = re.compile(r"# harness transcript, format ([1-9][0-9]{0,8})\b")

OMISSIONS: tuple[Omission, ...] = get_args(Omission)

_OMITTED = "# omitted: "
_PROVIDER_ID = re.compile(r"\b(?:msg|req)_[0-9A-Za-z]{16,}\b")
_CANCELLATIONS = {
    "task": "with its task",
    "closing": "by a caller that stops reading",
    "disconnect": "by a client that disconnects",
    "Ctrl-C": "with Ctrl-C",
}
BREAKAGES = {
    "timeout": "timed out",
    "disconnect": "lost its connection",
    "stream_cut": "ended early",
    "abandoned": "was abandoned by the agent",
}


def render(
    events: Sequence[e.Event],
    masks: Masks,
    *,
    folders: Sequence[str] = (),
    version: int = NEWEST,
    omitted: Sequence[Omission] = (),
) -> str:
    """`folders` are the user's own, whose names differ between machines."""
    headers = [header(version), _OMITTED + ", ".join(omitted)] if omitted else [header(version)]
    return portable("\n".join([*headers, *Renderer(masks, version, omitted).lines(events), ""]), folders)


def omitted_from(snapshot: str) -> list[Omission]:
    """Returns the parts that a snapshot's second line says it leaves out."""
    line = snapshot.partition("\n")[2].partition("\n")[0]
    named = line.removeprefix(_OMITTED).split(", ") if line.startswith(_OMITTED) else []
    return [part for part in OMISSIONS if part in named]


def header(version: int = NEWEST) -> str:
    return f"# harness transcript, format {version}"


def version_of(snapshot: str) -> int | None:
    """Returns the version that a snapshot's first line names, or None if that line is not a header."""
    match = HEADER_PATTERN.fullmatch(snapshot.partition("\n")[0])
    return int(match[1]) if match else None


def says_more(newest: str, older: str) -> bool:
    """Whether two renderings of one run differ in more than their headers."""
    return newest.partition("\n")[2] != older.partition("\n")[2]


def portable(text: str, folders: Sequence[str]) -> str:
    """Replaces the paths that differ between machines with labels."""
    labels = {sys.prefix: "<python>", os.path.expanduser("~"): "<home>", tempfile.gettempdir(): "<tmp>"}
    labels |= dict.fromkeys(folders, "<project>")
    for folder in sorted(labels, key=len, reverse=True):
        # A short name such as /tmp or /app also turns up in prompts, and must read the same on every machine.
        if folder.count(os.sep) > 1 and folder in text:
            text = re.sub(rf"{re.escape(folder)}(?![\w-])", labels[folder], text)
    return text


def wait_before(event: e.Event, since: float) -> float:
    """The seconds that passed before an event, without a real server's latency. Under half a millisecond is none."""
    waited = event.at - since
    if isinstance(event, e.Received | e.ToolEnded | e.ServiceAnswered):
        waited -= event.latency
    return waited if waited >= 0.0005 else 0


class Renderer:
    """Shows of each request only what is new in it, so it must see the events in order."""

    def __init__(self, masks: Masks, version: int = NEWEST, omitted: Sequence[Omission] = ()) -> None:
        self._version = version
        self._values = ValueWriter(masks, version)
        self._requests = RequestWriter(self._values, version, omitted)

    def lines(self, events: Sequence[e.Event]) -> Iterator[str]:
        before = 0.0
        for event in events:
            if waited := wait_before(event, before):
                yield from ("", f"... {seconds(waited)} pass")
            before = event.at
            if lines := self.event(event):
                yield from ("", *lines)

    def event(self, event: e.Event) -> list[str]:
        lines = [printable(line) for line in self._event(event)]
        if lines and event.session:
            lines[0] = f"[{event.session}] {lines[0]}"
        return lines

    def _event(self, event: e.Event) -> Iterator[str]:
        match event:
            case e.UserTurn():
                yield from self._values.field("user", event.text)
            case e.Sent():
                yield f"request {event.number}"
                yield from _indented(self._requests.lines(event))
            case e.Received():
                yield from self._response(event)
            case e.TokensCounted(rejected_by=None):
                yield "tokens counted"
            case e.TokensCounted():
                yield f"tokens not counted, breaking {event.rejected_by}"
            case e.Embedded(error=None):
                yield f"embedded by {event.model}"
                if event.settings:
                    yield f"  with: {self._values.data(event.settings)}"
                for text in event.texts:
                    yield from _indented(self._values.field("text", text))
            case e.Embedded():
                yield "not embedded, since the request is not valid"
            case e.ToolStarted():
                yield f"tool {event.name} starts: {self._values.data(event.arguments)}"
            case e.ToolEnded(error=None):
                yield from self._values.field(f"tool {event.name} returns", event.result or "")
            case e.ToolEnded():
                yield from self._values.field(f"tool {event.name} fails{_injected(event.fault)}", event.error or "")
            case e.ServiceCalled() if self._version > 1:
                yield f"service {event.service} is called: {self._values.text(event.request)}"
                yield from _indented(self._values.body(event.body))
            case e.ServiceAnswered() if self._version > 1:
                ending = BREAKAGES[event.breakage] if event.breakage else f"answers {event.status}"
                effect = ", after it took effect" if event.fault and event.committed else ""
                yield f"service {event.service} {ending}{effect}{_injected(event.fault)}"
                yield from _indented(self._values.body(event.body))
            case e.Printed():
                yield from self._values.field("printed", event.text)
            case e.Yielded():
                yield from self._values.field("yielded", event.text)
            case e.Responded():
                yield f"status {event.status}"
            case e.Returned():
                yield from self._returned(event)
            case e.Raised():
                yield from self._values.field(f"raised {event.classes[0]}", _PROVIDER_ID.sub("<id>", event.message))
            case e.Cancelled():
                yield f"cancelled {_CANCELLATIONS[event.by]}{_injected(event.fault)}"
            case e.Crashed():
                ended = "shut down" if event.is_clean else "killed"
                yield f"{ended} {event.place}, and started again{_injected(event.fault)}"
            case e.Stopped():
                yield from self._values.field("stopped", event.failure.message)

    def _returned(self, returned: e.Returned) -> Iterator[str]:
        has_data = self._version > 1 and returned.value is not None
        if returned.text is not None:
            yield from self._values.field(returned.outcome, returned.text)
        elif not has_data:
            yield returned.outcome
        if has_data:
            yield f"{returned.outcome} with data: {self._values.data(returned.value)}"

    def _response(self, received: e.Received) -> Iterator[str]:
        head = f"reply {received.number}"
        reply = received.reply
        if error := received.error:
            kind = "broke off with an error" if received.breakage == "stream_error" else f"is error {error.status}"
            wait = "" if received.retry_after is None else f", retry after {seconds(received.retry_after)}"
            rule = f", breaking {received.rejected_by}" if received.rejected_by else ""
            yield f"{head} {kind}{wait}{rule}{_injected(received.fault)}"
        elif received.breakage:
            yield f"{head} {BREAKAGES[received.breakage]}{_injected(received.fault)}"
        elif reply:
            yield f"{head}: {reply.stop_reason}{_injected(received.fault)}"
            self._requests.note_reply(received.number, reply)
        if reply and reply.content:
            self._values.note_signatures(reply.content)
            yield from _indented(self._values.blocks("assistant", reply.content))


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _injected(fault: str | None) -> str:
    return f" [fault: {fault}]" if fault else ""
