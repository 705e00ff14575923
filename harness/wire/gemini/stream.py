"""A streamed reply. Each event is a whole response object with the next parts, and no event marks the end."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from harness.base.json_data import Json, encode, mapping, mappings, whole_number, without
from harness.wire import sse
from harness.wire.gemini.parts import SIGNATURE, parts_of
from harness.wire.gemini.replies import is_blocked
from harness.wire.gemini.spelling import generation

_TEXT_FIELDS = {"text", "thought", SIGNATURE}


def write_event(data: Any) -> bytes:
    return b"data: " + encode(data) + b"\r\n\r\n"


def write(body: Json) -> list[bytes]:
    return list(map(write_event, split(body)))


def split(body: Json) -> list[Json]:
    """Cuts a reply's body into chunks. The last has the finish reason and the whole usage."""
    candidates = mappings(body.get("candidates"))
    if not candidates and is_blocked(body):
        return [body]
    # Only a finish reason shows that a stream is whole.
    candidates = [one | {"finishReason": one.get("finishReason") or "OTHER"} for one in candidates or [{}]]
    common: Json = {name: body[name] for name in ("modelVersion", "responseId") if name in body}
    prompt_tokens = whole_number(mapping(body.get("usageMetadata")).get("promptTokenCount"))
    common["usageMetadata"] = {"promptTokenCount": prompt_tokens, "totalTokenCount": prompt_tokens}
    ends_apart = (generation(str(body.get("modelVersion"))) or 0) >= 3
    chunks = []
    endings = []
    for candidate in candidates:
        pieces = list(_pieces(parts_of(candidate.get("content"))))
        if pieces and ends_apart:
            pieces.append([{"text": ""}])
        numbered = {"index": candidate["index"]} if "index" in candidate else {}
        for piece in pieces[:-1]:
            early = {"content": {"parts": piece, "role": "model"}} | numbered
            chunks.append({"candidates": [early]} | common)
        if pieces:
            endings.append(candidate | {"content": candidate["content"] | {"parts": pieces[-1]}})
        else:
            endings.append(candidate)
    return [*chunks, body | {"candidates": endings}]


def _pieces(parts: list[Json]) -> Iterator[list[Json]]:
    """Yields the parts of each event. Text comes in pieces, and calls come whole and together."""
    for is_text, group in groupby(parts, _is_plain_text):
        if not is_text:
            yield list(group)
            continue
        for part in group:
            first, *others = sse.deltas(part["text"]) or [""]
            yield [part | {"text": first}]
            yield from ([without(part, SIGNATURE) | {"text": text}] for text in others)


def _is_plain_text(part: Json) -> bool:
    return isinstance(part.get("text"), str) and part.keys() <= _TEXT_FIELDS


class Reader:
    """Joins the events of a stream into the body of a plain reply."""

    def __init__(self) -> None:
        self.whole = False
        self.ended = False
        self.error: Json | None = None
        self._is_damaged = False
        self._fields: Json = {}
        self._candidates: dict[int, Json] = {}
        self._parts: dict[int, list[Json]] = {}

    def feed(self, event: sse.Event) -> None:
        chunk = mapping(event.json())
        if event.data and not chunk:  # A keep-alive does no harm, but a lost chunk does.
            self._is_damaged = True
        if "error" in chunk:
            self.error = chunk
            self.ended = True
            return
        self._fields |= without(chunk, "candidates")
        for candidate in mappings(chunk.get("candidates")):
            index = whole_number(candidate.get("index"))
            self._candidates.setdefault(index, {}).update(candidate)
            for part in parts_of(candidate.get("content")):
                _append(self._parts.setdefault(index, []), part)
        finished = [candidate.get("finishReason") for candidate in self._candidates.values()]
        self.ended = is_blocked(self._fields) or (bool(finished) and all(finished))
        self.whole = self.ended and not self._is_damaged

    def body(self) -> Json:
        candidates = []
        for index, candidate in sorted(self._candidates.items()):
            if parts := self._parts.get(index):
                candidates.append(candidate | {"content": {"parts": list(parts), "role": "model"}})
            else:
                candidates.append(candidate)
        return self._fields | {"candidates": candidates} if candidates else dict(self._fields)


def _append(parts: list[Json], part: Json) -> None:
    """Adds a part, or joins it to the text that it continues."""
    if part == {"text": ""}:
        return
    if parts and _continues(parts[-1], part):
        parts[-1] = parts[-1] | part | {"text": parts[-1]["text"] + part["text"]}
    else:
        parts.append(part)


def _continues(earlier: Json, part: Json) -> bool:
    if not (_is_plain_text(earlier) and _is_plain_text(part)) or (SIGNATURE in earlier and SIGNATURE in part):
        return False
    return bool(earlier.get("thought")) == bool(part.get("thought"))
