"""Reads a turn's result as data, whether the agent returned an object, JSON text or server-sent events."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.base.json_data import decode
from harness.transcript.events import Responded, Returned
from harness.transcript.view import Turn

_FIRST_ERROR_STATUS = 400


class Leaf(NamedTuple):
    """A plain value in a result."""

    path: tuple[str, ...]
    """The keys that lead to it. Positions in lists are left out."""
    value: Any

    @property
    def key(self) -> str:
        return self.path[-1] if self.path else ""


def result_of(turn: Turn) -> Any:
    """Text, a dict or a list. None if the turn failed openly, or if its result cannot be seen whole."""
    ending = turn.ending
    if not isinstance(ending, Returned) or ending.outcome != "answered":
        return None
    if any(isinstance(event, Responded) and event.status >= _FIRST_ERROR_STATUS for event in turn.events):
        return None
    if ending.text is None:
        # Of a framework's result only the answer is recorded, and its other attributes may say how the turn ended.
        return ending.value if isinstance(ending.value, dict | list) else None
    if isinstance(data := decode(ending.text), dict | list):
        return data
    payloads = [line.removeprefix("data:").strip() for line in ending.text.splitlines() if line.startswith("data:")]
    if payloads:
        names = [line.removeprefix("event:").strip() for line in ending.text.splitlines() if line.startswith("event:")]
        return [*names, *(decode(payload) or payload for payload in payloads if payload != "[DONE]")]
    return ending.text


def leaves(data: Any, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    """The plain values of a result, without those of a conversation that it holds."""
    if isinstance(data, dict):
        for key, item in data.items():
            yield from leaves(item, (*path, key))
    elif isinstance(data, list):
        if not any(isinstance(item, dict) and "role" in item for item in data):
            for item in data:
                yield from leaves(item, path)
    else:
        yield Leaf(path, data)
