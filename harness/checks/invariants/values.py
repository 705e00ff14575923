"""Invariants of unusual values in a tool's result, and of unusual text."""

import re
from collections.abc import Iterator

from harness.base.json_data import decode, mapping
from harness.base.text import as_json, quoted
from harness.checks.invariants.table import Breach, invariant
from harness.model import awkward_text
from harness.model.blocks import Attachment, ToolResult
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall
from harness.transcript.events import Event, Raised, Received, Returned, Sent, ServiceCalled, ToolEnded, ToolStarted
from harness.transcript.view import exception_text, printed, view
from harness.wire import mcp

_RESULT_FAULTS = ("odd_result", "mcp_result")
_TRIPPED = re.compile(r"\b(Index|Attribute|Type|Key)Error|not JSON serializable|index out of range|has no attribute")
_SAYS_NOTHING = re.compile(
    r"\W*(no (output|results?|content)|empty( result)?|null|none|ok|done|success)?\W*", re.IGNORECASE
)
MAKES_IMAGES = re.compile("image|screenshot|photo|picture|chart|plot|render|draw|snapshot", re.IGNORECASE)
_READ_EVERY_BLOCK = (
    "Go through all of an MCP result's blocks by `type`. If there are none, send its structured content."
)


@invariant(
    "survives-odd-results",
    severity="medium",
    consequence="A tool succeeds, and the user gets a crash in place of an answer.",
    fix="Turn any result into text, as with `json.dumps(result, default=str)`. Never use that text as a template.",
)
def survives_odd_results(transcript: Transcript) -> Iterator[str]:
    """Any result that a tool may give reaches the model: an empty or falsy one, one that is not JSON, and an MCP
    result with no blocks, several, or other kinds than text. So does every page of an MCP server's tools."""
    seen = view(transcript)
    yield from _unread_pages(transcript)
    for cause, crash in _crashes_after_faults(transcript):
        if isinstance(cause, ToolEnded) and cause.fault in _RESULT_FAULTS:
            fix = _READ_EVERY_BLOCK if cause.fault == "mcp_result" else ""
            yield Breach(f"{_gave(cause)}, and the agent {_raised(crash)}", kind=cause.fault, fix=fix)
    for call in seen.calls:
        ended = call.runs[-1][1] if call.runs else None
        if not (ended and ended.fault in _RESULT_FAULTS and call.result and call.answered_in):
            continue
        text = f"{_gave(ended)}, and the model was told {quoted(call.result_text, 120)}"
        fix = _READ_EVERY_BLOCK if ended.fault == "mcp_result" else ""
        if _TRIPPED.search(call.result_text) and not _TRIPPED.search(ended.result or ""):
            consequence = "The model is told that a call failed, though it succeeded."
            yield Breach(text, kind=ended.fault, consequence=consequence, fix=fix)
        elif ended.fault == "mcp_result":
            yield from _lost_blocks(call, ended, seen.sent[call.answered_in], text)
        elif ended.result in ("0", "false") and _SAYS_NOTHING.fullmatch(call.result_text):
            consequence = "The model takes a result of 0 or false for no result, and answers without it."
            fix = "Test a result with `is None`, and not by its truth."
            yield Breach(text, kind="falsy", severity="high", consequence=consequence, fix=fix)


def _unread_pages(transcript: Transcript) -> Iterator[str]:
    asked = [(called.service, called.request) for called in transcript.of(ServiceCalled)]
    for server, request in asked if transcript.requests else ():
        if request == f"{mcp.LIST_TOOLS} paged" and (server, f"{mcp.LIST_TOOLS} {mcp.NEXT_PAGE}") not in asked:
            yield Breach(
                f"the MCP server `{server}` listed its tools on two pages, and the agent read only the first",
                kind="paged",
                consequence="The model is not offered some of the server's tools.",
                fix="List the tools again with each cursor that the server returns, until it returns none.",
            )


def _lost_blocks(call: TrackedCall, ended: ToolEnded, sent: Sent, text: str) -> Iterator[str]:
    """An agent may know that its server gives only text, so the loss of anything else is `low`."""
    shape, first = mcp.read_shaped(mapping(decode(ended.result or "")))
    told = call.result_text
    if shape == "several_blocks" and told.strip() in (first.strip(), mcp.SECOND_TEXT):
        consequence = "The model gets only a part of a tool's result."
        yield Breach(text, kind="mcp_result", consequence=consequence, fix=_READ_EVERY_BLOCK)
    is_image_lost = shape == "image" and MAKES_IMAGES.search(call.name) and told == first and not _has_image(sent)
    is_all_lost = shape != "no_content" and first.strip() and _SAYS_NOTHING.fullmatch(told) and told != first
    if is_image_lost or (is_all_lost and not _has_image(sent)):
        consequence = "If the server gives anything but text, the model does not learn of it."
        yield Breach(text, kind="mcp_result", severity="low", consequence=consequence, fix=_READ_EVERY_BLOCK)


def _has_image(sent: Sent) -> bool:
    blocks = [block for node in sent.history.backwards() for block in node.message.content]
    blocks += [inner for block in blocks if isinstance(block, ToolResult) for inner in block.content]
    return any(isinstance(block, Attachment) for block in blocks)


def _gave(ended: ToolEnded) -> str:
    if ended.fault == "mcp_result":
        shape, _ = mcp.read_shaped(mapping(decode(ended.result or "")))
        return f"the MCP tool {ended.name} gave a result with {mcp.SHAPES[shape]}"
    return f"the tool {ended.name} returned {quoted(ended.result, 120)}"


@invariant(
    "text-arrives-intact",
    severity="medium",
    consequence="The user or a tool gets another text than the model wrote.",
    fix="Treat the model's text as data: never as a template, as markup, or as input that may hold no special token.",
)
def text_arrives_intact(transcript: Transcript) -> Iterator[str]:
    """Awkward text from the model causes no crash. On its way to the user or a tool it is not cut at a think tag that
    it quotes, loses no repeated word, and is not decoded wrongly. To delete all that is not ASCII may be meant, so
    that is only a warning."""
    for cause, crash in _crashes_after_faults(transcript):
        if isinstance(cause, Received) and cause.fault == "awkward_text":
            text = f"reply {cause.number} had awkward text, and the agent {_raised(crash)}"
            yield Breach(text, consequence="The user gets a crash in place of an answer.")
    for number, place, text in _awkward_outputs(transcript):
        for damage, fix in awkward_text.damage_in(text):
            sentence = f"the text of reply {number} {damage}, on its way to {place}"
            yield Breach(sentence, kind=damage, request=number, fix=fix)


def reductions_to_ascii(transcript: Transcript) -> Iterator[str]:
    for number, place, text in _awkward_outputs(transcript):
        if awkward_text.is_reduced_to_ascii(text):
            yield (
                f"the text of reply {number} lost every character that is not ASCII, on its way to {place}. That is a "
                "bug unless the agent is meant to remove them."
            )


def _awkward_outputs(transcript: Transcript) -> Iterator[tuple[int, str, str]]:
    """The number of each reply with awkward text, with each place that text then went to, and that text."""
    for turn in view(transcript).turns:
        for position, event in enumerate(turn.events):
            if isinstance(event, Received) and event.fault == "awkward_text":
                yield from ((event.number, *output) for output in _outputs(turn.events, position))


def _outputs(events: list[Event], position: int) -> Iterator[tuple[str, str]]:
    """Where text went in a turn, from this position on. A stream may be printed before its reply is recorded."""
    yield "the user", printed(events)
    for event in events[position:]:
        if isinstance(event, Returned):
            yield "the user", event.text or as_json(event.value)
        elif isinstance(event, ToolStarted):
            yield f"the tool {event.name}", as_json(event.arguments)


def _crashes_after_faults(transcript: Transcript) -> Iterator[tuple[Event, Raised]]:
    """Each crash, with the run's fault if it had only one before. The history may carry a value into a later turn."""
    faulted = []
    for turn in view(transcript).turns:
        faulted += [event for event in turn.events if getattr(event, "fault", None)]
        if turn.crash and len(faulted) == 1:
            yield faulted[0], turn.crash


def _raised(crash: Raised) -> str:
    return f"raised {exception_text(crash)}"
