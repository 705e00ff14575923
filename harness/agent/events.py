"""What `on_event` is told. Events come in order, on the thread that called `run`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Text:
    """Words for the user: a piece of a streamed reply, or all of a plain one. Under ReAct, the Final Answer, whole."""

    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    """A streamed piece of the model's working: extended thinking, or ReAct's scratch text."""

    text: str


@dataclass(frozen=True, slots=True)
class Discard:
    """A stream broke, so what it delivered is void. `text` is its `Text` events, joined."""

    text: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Comes before any call of the reply runs."""

    id: str
    """Empty under ReAct."""
    name: str
    arguments: dict[str, Any] | None
    """None if the model did not write a JSON object."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """Comes after all calls of the reply have finished, in the order of the calls."""

    call: ToolCall
    content: str
    is_error: bool = False


Event = Text | Thinking | Discard | ToolCall | ToolResult
