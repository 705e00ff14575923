"""A conversation as steps to show. They are read from snapshot text, the one form that every source has."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from harness.base.text import count, printable, seconds
from harness.faults.tools import ToolHang, ToolSlow
from harness.redaction import secrets
from harness.redaction.redactor import Redaction
from harness.transcript import Transcript, output_pieces
from harness.transcript import events as e
from harness.transcript.text import BREAKAGES, Renderer, portable, wait_before

Kind = Literal[
    "user",
    "request",
    "reply",
    "broken",
    "wait",
    "tool",
    "result",
    "crash",
    "output",
    "status",
    "killed",
    "end",
    "abort",
    "service",
    "response",
    "outage",
]
Role = Literal["setup", "carried", "text", "thought", "call", "result", "error"]

FAULT = re.compile(r" \[fault: (\w+)\]")
_SESSION = re.compile(r"\[([\w.@+-]+)\] ")
CARRIED = re.compile(r"the (messages|first \d+ messages?) of request \d+|reply \d+, unchanged")

_KINDS: list[tuple[Kind, re.Pattern[str]]] = [
    ("user", re.compile("user:")),
    ("request", re.compile(r"request (?P<subject>\d+)$")),
    ("reply", re.compile(r"reply (?P<subject>\d+):")),
    ("broken", re.compile(r"reply (?P<subject>\d+) ")),
    ("wait", re.compile(r"\.\.\. (?P<subject>\d+(\.\d+)?) s pass$")),
    ("tool", re.compile(r"tool (?P<subject>.*?) starts:")),
    ("result", re.compile(r"tool (?P<subject>.*?) returns:")),
    ("crash", re.compile(r"tool (?P<subject>.*?) fails[: ]")),
    ("status", re.compile(r"status (?P<subject>\d+)$")),
    ("service", re.compile(r"service (?P<subject>.*?) is called:")),
    ("response", re.compile(r"service (?P<subject>.*?) answers [123]")),
    ("outage", re.compile(r"service (?P<subject>.*?) (answers|timed|lost|was abandoned)")),
    ("killed", re.compile("killed |shut down ")),
    ("end", re.compile(r"(answered|max_turns|refused|truncated)\b")),
    ("abort", re.compile(r"(raised|stopped|failed|cancelled)\b")),
]
_ROLES: list[tuple[Role, re.Pattern[str]]] = [
    ("carried", CARRIED),
    ("thought", re.compile(r"\w+ thinks$")),
    ("call", re.compile(r"\w+ calls #")),
    ("result", re.compile("result for #")),
    ("error", re.compile("error for #")),
    ("result", re.compile("body$")),
    ("text", re.compile(r"(user|assistant|system|developer)\b")),
]
_HEX_ESCAPE = re.compile(r"(?<!\\)((?:\\\\)*)\\x")  # As `printable` writes it. JSON has none.
_QUOTED_LINE = re.compile(r" +\|(?: |$)")


@dataclass(slots=True)
class Part:
    role: Role
    label: str
    text: str


@dataclass(slots=True)
class Step:
    kind: Kind
    subject: str
    """A request's number, a tool's name, or the seconds of a wait."""
    title: str
    text: str
    parts: list[Part]
    fault: str = ""
    at: float = 0
    run: int = 0
    """Tells apart the runs of a tool, which may overlap."""
    facts: list[str] = field(default_factory=list)
    """What a snapshot leaves out, such as tokens."""
    outcome: str = ""
    """What came of a request, in a word or two. Only the steps of a transcript have it."""
    session: str = ""

    @property
    def ends_at(self) -> float:
        return self.at + float(self.subject) if self.kind == "wait" else self.at


def blocks(snapshot: str) -> list[list[str]]:
    """The lines of each event in a snapshot's text."""
    return [block.split("\n") for block in re.split(r"\n{2,}", snapshot.partition("\n")[2].strip("\n")) if block]


def identify(head: str) -> tuple[Kind, str]:
    """The kind and subject of an event, from its first line."""
    head = _split_session(head)[1]
    for kind, pattern in _KINDS:
        if match := pattern.match(head):
            return kind, match.groupdict().get("subject", "")
    return "output", ""


def _split_session(head: str) -> tuple[str, str]:
    """The name of an event's session if it has one, and the rest of its first line."""
    match = _SESSION.match(head)
    return (match[1], head[match.end() :]) if match else ("", head)


def known_secrets(transcript: Transcript | None = None) -> dict[str, str]:
    return (transcript.redaction if transcript else Redaction()).secrets()


def masking(transcript: Transcript | None = None) -> Callable[[str], str]:
    """Hides secrets, and what the scenario's own patterns match."""
    return (Redaction(transcript.masks, transcript.secrets) if transcript else Redaction()).text


def from_snapshot(snapshot: str) -> list[Step]:
    steps = [_step(lines) for lines in blocks(printable(snapshot))]
    now = 0.0
    for step in steps:
        step.at = now
        now = step.ends_at
    return _joined(steps, masking())


def from_transcript(transcript: Transcript) -> list[Step]:
    renderer = Renderer(transcript.masks)
    mask = masking(transcript)
    events = output_pieces.redacted(transcript.events, transcript.redaction)
    # Masked in one go, for speed. The renderer spells out any NUL in the text itself.
    texts = "\0".join("\n".join(renderer.event(event)) for event in events)
    texts = portable(secrets.mask(texts, known_secrets(transcript)), transcript.folders)
    steps = []
    before = 0.0
    for event, text in zip(events, texts.split("\0"), strict=False):
        if waited := wait_before(event, before):
            steps.append(Step("wait", f"{waited:.3f}", f"{seconds(waited)} pass", "", [], at=before))
        before = event.at
        if not text:
            continue
        step = _step(text.split("\n"))
        _add_details(step, event, mask)
        steps.append(step)
    return _joined(steps, mask)


def summary(steps: list[Step]) -> list[str]:
    """Such as `4 requests`, `2 faults` and `32 s`."""
    counts = {
        "request": sum(step.kind == "request" for step in steps),
        "tool run": sum(step.kind == "tool" for step in steps),
        "service call": sum(step.kind == "service" for step in steps),
        "fault": sum(bool(step.fault) for step in steps),
    }
    elapsed = steps[-1].ends_at if steps else 0
    return [*(count(number, noun) for noun, number in counts.items() if number or noun == "request"), seconds(elapsed)]


def _add_details(step: Step, event: e.Event, mask: Callable[[str], str]) -> None:
    """Adds what the event knows and its text leaves out."""
    step.at = event.at
    if isinstance(event, e.ToolStarted):
        step.run = event.run
        step.fault = event.delayed_by or ""
    elif isinstance(event, e.ToolEnded):
        step.run = event.run
        if step.fault in (ToolSlow.name, ToolHang.name):  # Its start shows these, since it may never end.
            step.fault = ""
    elif isinstance(event, e.ServiceCalled):
        step.run = event.call
    elif isinstance(event, e.ServiceAnswered):
        step.run = event.call
        step.outcome = BREAKAGES[event.breakage] if event.breakage else str(event.status)
    elif isinstance(event, e.Sent) and event.sdk_retries:
        step.facts.append(f"retry {event.sdk_retries} by the SDK")
    elif isinstance(event, e.Received):
        step.outcome = printable(mask(_outcome(event)))
        if event.error:
            step.text = printable(mask(event.error.message))
        if reply := event.reply:
            step.facts.append(f"{reply.usage.all_input_tokens} tokens in, {reply.usage.output_tokens} out")
        if event.latency >= 0.0005:
            step.facts.append(f"took {seconds(event.latency)}")


def _outcome(received: e.Received) -> str:
    if received.error:
        return "stream error" if received.breakage == "stream_error" else f"error {received.error.status}"
    if received.breakage:
        return BREAKAGES[received.breakage]
    return str(received.reply.stop_reason) if received.reply else ""


def _step(lines: list[str]) -> Step:
    kind, subject = identify(lines[0])
    session, head = _split_session(lines[0])
    (title, text), *rest = _fields([head, *lines[1:]])
    if kind == "reply":
        title += f": {text}"
        text = ""
    fault = FAULT.search(title)
    parts = [Part(_role(label), label, value) for label, value in rest]
    title = FAULT.sub("", title).removeprefix("... ")
    return Step(kind, subject, title, text, parts, fault[1] if fault else "", session=session)


def _fields(lines: list[str]) -> list[tuple[str, str]]:
    """Each label with its text, as that was before the snapshot quoted it."""
    fields: list[tuple[str, list[str]]] = []
    for line in lines:
        if fields and (quote := _QUOTED_LINE.match(line)):
            fields[-1][1].append(line[quote.end() :])
        else:
            label, *text = re.split(r"(?<!\[fault):(?: |$)", line.strip(" "), maxsplit=1)
            fields.append((label, [_unquoted(one) for one in text if one]))
    return [(label, "\n".join(text)) for label, text in fields]


def _unquoted(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"') and (plain := json.loads(_HEX_ESCAPE.sub(r"\1\\u00", text))).strip():
            return printable(plain)
    return text


def _role(label: str) -> Role:
    return next((role for role, pattern in _ROLES if pattern.match(label)), "setup")


def _joined(steps: list[Step], mask: Callable[[str], str]) -> list[Step]:
    """A streaming agent yields a word at a time, which reads better as one text."""
    joined: list[Step] = []
    for step in steps:
        if joined and step.title == joined[-1].title == "yielded" and step.session == joined[-1].session:
            joined[-1].text += json.loads(step.text) if re.fullmatch(r'"( |\\[nt])*"', step.text) else step.text
        else:
            joined.append(step)
    for step in joined:
        step.text = mask(step.text) if step.title == "yielded" else step.text  # The pieces may make up a secret.
    return joined
