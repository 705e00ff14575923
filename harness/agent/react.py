"""ReAct: tool use written as plain text. Recorded requests hold this wording, so a change breaks users' cassettes.

- An Observation before any Final Answer is dropped, with everything after it.
- Of an Action and then a Final Answer or another Action, the first Action runs, and the model is told of the rest.
- The model is asked again, which uses a turn, after text that does not parse, `Action: None` with no answer, or a Final
  Answer that ends with a complete Action that is not fenced and follows no colon.
- The server also cuts an answer at a line that starts with `Observation:`, since that is the stop sequence.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from harness.agent.events import ToolCall
from harness.agent.reply import STRICT_JSON, Json, parse_arguments
from harness.agent.tools import Tool

STOP_SEQUENCE = "\nObservation:"

_FORMAT = """\
To use a tool, reply in this form and then stop:

Thought: what you need to find out
Action: the name of one tool
Action Input: its arguments, as one JSON object

The result comes back to you as an Observation. Never write one yourself.
When you can answer, reply in this form:

Thought: why you can answer now
Final Answer: your answer to the user"""
_UNREADABLE = (
    'Your reply was not in the required form. Write either an "Action:" line and an "Action Input:" line, '
    'or a "Final Answer:" line.'
)
_AMBIGUOUS = (
    "Your reply had a Final Answer and then an Action, so neither was used. Send only one of them. "
    "To quote an Action in an answer, put it in a code fence."
)
_REST_IGNORED = "\n\nOnly your first Action was taken. The Action or Final Answer after it was ignored."

_LABEL = r"^[ \t]*\**(?P<label>Thought|Action[ ]Input|Action|Observation|Final[ ]Answer)\**[ \t]*[:：](?:\*\*(?=\s))?"
_FLAGS = re.MULTILINE | re.IGNORECASE | re.DOTALL
_ANY_LABEL = re.compile(_LABEL, _FLAGS)
_FENCE_OR_LABEL = re.compile(rf"(?P<fence>`{{3,}}|^~{{3,}}).*?(?:(?P=fence)|\Z)|{_LABEL}", _FLAGS)
_NO_ACTION = re.compile(r"(none|null|n/a|no action|无)(\W.*)?|\W*", re.IGNORECASE)
_OPENING_FENCE = re.compile(r"\s*(?:(?:`+|~{3,})\w*\s*)?")


@dataclass(frozen=True, slots=True)
class ParsedReply:
    """What a ReAct reply holds: a call, an answer, or neither."""

    said: str
    """The reply, without anything from a made-up Observation on."""
    call: ToolCall | None = None
    answer: str | None = None
    note: str = ""
    """What the model must be told: after the Observation of a call, or else by itself."""


def prompt(system: str | None, tools: Mapping[str, Tool]) -> str:
    described = [
        f"{tool.name}: {tool.description}".rstrip()
        + f"\nParameters: {json.dumps(tool.input_schema, ensure_ascii=False)}"
        for tool in tools.values()
    ]
    heading = "You have these tools:" if tools else "You have no tools."
    return "\n\n".join(filter(None, [system, heading, *described, _FORMAT]))


def observation(content: str) -> str:
    return f"Observation: {content}"


def parse(text: str, tools: Mapping[str, Tool]) -> ParsedReply:
    """The first Action or Final Answer decides. A label counts only at the start of a line, outside code fences."""
    labels = [found for found in _FENCE_OR_LABEL.finditer(text) if found["label"]]
    for index, label in enumerate(labels):
        later = labels[index + 1 :]
        match _kind(label):
            case "observation":  # The server ignored the stop sequence. The model made up what follows.
                return ParsedReply(_before(label), note=_UNREADABLE)
            case "final answer":
                return _answer(label, later, tools)
            case "action" if _name(label) in tools or not _NO_ACTION.fullmatch(_name(label)):
                return _action(label, later, tools)
    return ParsedReply(text, note=_UNREADABLE)


def _action(action: re.Match[str], later: list[re.Match[str]], tools: Mapping[str, Tool]) -> ParsedReply:
    text = action.string
    name = _name(action)
    # Fences are not heeded from here on, as the one around the input may never be closed.
    made_up = next((found for found in _ANY_LABEL.finditer(text, action.end()) if _kind(found) == "observation"), None)
    said = _before(made_up) if made_up else text
    later = [label for label in later if label.start() < len(said)]
    arguments: Json | None = {}
    if later and _kind(later[0]) == "action input":
        end = later[1].start() if len(later) > 1 else None
        arguments, _ = _leading_object(said[later[0].end() : end])
    elif name not in tools or tools[name].input_schema.get("properties"):
        return ParsedReply(said, note=_UNREADABLE)
    has_more = any(_kind(label) in ("action", "final answer") for label in later)
    return ParsedReply(said, ToolCall("", name, arguments), note=_REST_IGNORED if has_more else "")


def _answer(label: re.Match[str], later: list[re.Match[str]], tools: Mapping[str, Tool]) -> ParsedReply:
    text = label.string
    for index, action in enumerate(later):
        if _kind(action) == "action" and _name(action) in tools:
            parsed = _action(action, later[index + 1 :], tools)
            if parsed.call and not _is_quoted(action, parsed.said):
                return ParsedReply(parsed.said, note=_AMBIGUOUS)
    answer = text[label.end() :].strip()
    return ParsedReply(text, answer=answer) if answer else ParsedReply(text, note=_UNREADABLE)


def _is_quoted(action: re.Match[str], said: str) -> bool:
    """Whether an Action inside an answer is a part of its prose: a colon leads up to it, or words follow it."""
    if _before(action).rstrip().endswith((":", "：")):
        return True
    given = next((found for found in _ANY_LABEL.finditer(said, action.end()) if _kind(found) == "action input"), None)
    rest = _leading_object(said[given.end() :])[1] if given else said[action.end() :].partition("\n")[2]
    return bool(rest.strip("`~ \t\r\n"))


def _leading_object(text: str) -> tuple[Json | None, str]:
    """The JSON object that `text` starts with, fenced or not, and what follows it."""
    text = _OPENING_FENCE.sub("", text, count=1)
    if not text.strip("`~ \t\r\n"):
        return {}, ""
    try:
        _, end = STRICT_JSON.raw_decode(text)
    except (ValueError, RecursionError):
        return None, text
    return parse_arguments(text[:end]), text[end:]


def _kind(label: re.Match[str]) -> str:
    return label["label"].lower()


def _name(action: re.Match[str]) -> str:
    return action.string[action.end() :].partition("\n")[0].strip().strip("`*\"'[].。 ")


def _before(label: re.Match[str]) -> str:
    return label.string[: label.start()].removesuffix("\n")
