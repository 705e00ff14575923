"""Works out an agent's answer from its `Returned` event, for `Transcript.answer` and `expect.answer`.

The model's last text counts as the answer only if the agent passed it on, or if there is no return value to see.

If the agent returned data, the model's last text is the answer if it is one of the data's values. A mapping with one of
`_ANSWER_KEYS` is searched only there, and a conversation only in its last message. A mapping whose error is set is not
searched, nor are diagnostics. An agent that returned None answers with that text only if it printed or yielded it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from harness.base import json_data
from harness.transcript.events import Event, Printed, Returned, UserTurn, Yielded

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[*`#\u2500-\u257f]")
"""Colours, Markdown's marks and the borders of a panel, which a terminal's renderer adds or removes."""
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
_ANSWER_KEYS = frozenset(("answer", "final_answer", "output", "final_output", "reply"))
_ERROR_KEYS = ("error", "exception")
_DIAGNOSTIC_KEYS = frozenset(("debug", "log", "logs", "trace"))


def answer(returned: Returned | None, model_text: str | None, events: Sequence[Event]) -> str | None:
    """Returns the agent's answer, or None if it gave none."""
    if returned and returned.text is not None:
        return returned.text
    if not (returned and returned.from_function):
        return model_text
    if returned.answer is not None:
        return returned.answer
    if model_text and _was_passed_on(model_text, returned.value, events):
        return model_text
    return value_text(returned)


def value_text(returned: Returned) -> str | None:
    """Returns a value other than text as JSON text, or None if there is no such value."""
    if returned.value is None or isinstance(returned.value, str):
        return returned.value
    return json.dumps(returned.value, ensure_ascii=False)


def shown(events: Sequence[Event], kind: type[Printed | Yielded]) -> str:
    """Returns all that the agent printed, or yielded, in the last user turn."""
    pieces = []
    for event in reversed(events):
        if isinstance(event, UserTurn):
            break
        if isinstance(event, kind):
            pieces.append(event.text)
    return "".join(reversed(pieces))


def was_printed(text: str, events: Sequence[Event]) -> bool:
    """Says whether the agent printed the whole of a text, in any turn."""
    wanted = _undecorated(text)
    output = "".join(event.text for event in events if isinstance(event, Printed))
    return not wanted or _has_whole(_undecorated(output), wanted)


def _was_passed_on(text: str, value: Any, events: Sequence[Event]) -> bool:
    """Says whether the whole of the model's text is in what the agent returned or yielded, or else in its output."""
    wanted = _undecorated(text)
    places = [shown(events, Yielded)]
    if value is None:
        places.append(shown(events, Printed))
    parsed = json_data.decode(_FENCE.sub("", text))
    streams: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for path, part in _parts(value, ()):
        if parsed is not None and json_data.is_same(parsed, part):
            return True
        if isinstance(part, str):
            if part == text or (wanted and _undecorated(part) == wanted):
                return True
            streams[path].append(part)
    # A stream's text comes in pieces, each under the same keys.
    places += ["".join(pieces) for pieces in streams.values() if len(pieces) > 1]
    if not wanted:
        return text in places
    return any(_has_whole(_undecorated(place), wanted) for place in places)


def _parts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields JSON data and each part of it that could be the answer, with the keys that lead to it."""
    yield path, value
    for key in _keys_to_search(json_data.mapping(value)):
        yield from _parts(value[key], (*path, key))
    items = json_data.items(value)
    if any(json_data.mapping(item).get("role") == "user" for item in items):
        items = items[-1:]  # Only the end of a conversation answers it.
    for item in items:
        yield from _parts(item, path)


def _keys_to_search(fields: json_data.Json) -> list[str]:
    """Returns the keys that may hold the answer. A record of an error, or the user's own message, has none."""
    if any(map(fields.get, _ERROR_KEYS)) or fields.get("role") == "user":
        return []
    named = [key for key in fields if key in _ANSWER_KEYS]
    return named or [key for key in fields if key not in _DIAGNOSTIC_KEYS]


def _undecorated(text: str) -> str:
    return " ".join(_DECORATION.sub("", text).split())


def _has_whole(text: str, wanted: str) -> bool:
    """Says whether `wanted` is in the text, and not only as a part of a longer word or number."""
    if wanted not in text:
        return False
    before = r"(?<!\w)" if wanted[0].isalnum() else ""
    after = r"(?!\w)" if wanted[-1].isalnum() else ""
    return bool(re.search(before + re.escape(wanted) + after, text, re.ASCII))
