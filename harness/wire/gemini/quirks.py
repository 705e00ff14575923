"""Writes a stream in the less usual ways that Gemini has. `wire/quirks.py` describes each quirk."""

from harness.base.json_data import Json, mappings, whole_number, without
from harness.wire.gemini import stream
from harness.wire.gemini.parts import parts_of
from harness.wire.quirks import QuirkName


def write(body: Json, quirk: QuirkName) -> list[bytes] | None:
    """Returns the events of a stream. None if this reply cannot show the quirk."""
    candidates = mappings(body.get("candidates"))
    if len(candidates) != 1 or not parts_of(candidates[0].get("content")):
        return None
    chunks = _changed(stream.split(body), quirk)
    return list(map(stream.write_event, chunks)) if chunks else None


def _changed(chunks: list[Json], quirk: QuirkName) -> list[Json] | None:
    *early, last = chunks
    match quirk:
        case "no_candidates":
            return [without(_unfinished(chunks[0], []), "candidates"), *chunks]
        case "late_usage" if early:
            return [*(chunk | {"usageMetadata": {}} for chunk in early), last]
        case "finish_without_content":
            return _finished_apart(chunks, {})
        case "finish_without_parts":
            return _finished_apart(chunks, {"content": {"role": "model"}})
        case "calls_in_separate_chunks":
            *others, final = [part for chunk in chunks for part in _parts(chunk)]
            if sum("functionCall" in part for part in (*others, final)) > 1:
                return [*(_unfinished(last, [part]) for part in others), _with_parts(last, [final])]
    return None


def _finished_apart(chunks: list[Json], content: Json) -> list[Json]:
    """The finish reason comes in a chunk of its own, whose candidate has only this content."""
    *early, last = chunks
    if _parts(last) != [{"text": ""}]:
        early.append(_unfinished(last, _parts(last)))
    return [*early, last | {"candidates": [without(last["candidates"][0], "content") | content]}]


def _parts(chunk: Json) -> list[Json]:
    return mappings(chunk["candidates"][0]["content"]["parts"])


def _with_parts(chunk: Json, parts: list[Json]) -> Json:
    return chunk | {"candidates": [chunk["candidates"][0] | {"content": {"parts": parts, "role": "model"}}]}


def _unfinished(chunk: Json, parts: list[Json]) -> Json:
    """The chunk as one before the last, which has no finish reason and counts only the prompt."""
    tokens = whole_number(chunk["usageMetadata"].get("promptTokenCount"))
    usage = {"promptTokenCount": tokens, "totalTokenCount": tokens}
    candidate = without(chunk["candidates"][0], "finishReason")
    return _with_parts(chunk | {"candidates": [candidate], "usageMetadata": usage}, parts)
