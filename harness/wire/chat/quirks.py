"""Writes a chat completion as a server that only imitates the API would. `wire/quirks.py` describes each quirk."""

from itertools import chain, zip_longest

from harness.base.json_data import Json, encode, mapping, mappings, without
from harness.wire import sse
from harness.wire.chat import stream
from harness.wire.quirks import (
    ANNOUNCE_MISSING_CALLS,
    QUIRKS,
    REASONING,
    REASONING_FIELD,
    THOUGHT,
    UPSTREAM_ERROR,
    QuirkName,
)

_COMMENT = b": keep-alive\n\n"
_EMPTY_LIST = ("empty_tool_calls", "finish_with_empty_calls")
_ERROR = {"error": {"code": 502, "message": UPSTREAM_ERROR}}


def write(body: Json, quirk: QuirkName, *, is_stream: bool, with_usage: bool) -> list[bytes] | None:
    """Returns the events of a stream, or one whole body. None if this reply cannot show the quirk."""
    choice, *others = body["choices"]
    calls = mappings(choice["message"].get("tool_calls"))
    if others or len(calls) < QUIRKS[quirk].calls or any("function" not in call for call in calls):
        return None
    if not _can_show(quirk, calls, is_stream=is_stream, with_usage=with_usage):
        return None
    message = choice["message"]
    finish = "stop" if quirk == "stop_with_calls" else choice["finish_reason"]
    if quirk in ANNOUNCE_MISSING_CALLS:
        if calls or finish != "stop" or not message["content"]:
            return None
        finish = "tool_calls"
    if quirk == "no_finish_reason":
        if calls or finish != "stop" or not message["content"]:
            return None
        finish = None
    if calls:
        message = message | {"tool_calls": [_changed_call(call, at, quirk) for at, call in enumerate(calls)]}
    elif quirk == "null_fields":
        message = message | {"tool_calls": None}
    elif quirk in _EMPTY_LIST:
        message = message | {"tool_calls": []}
    elif quirk == "think_tags":
        message = message | {"content": THOUGHT + (message["content"] or "")}
    if quirk == "reasoning_field":
        message = message | {REASONING_FIELD: REASONING}
    body = body | {"choices": [choice | {"message": message, "finish_reason": finish}]}
    if is_stream:
        return _events(body, quirk, with_usage=with_usage)
    if quirk == "no_usage":
        body["usage"] = None
    return [encode(_ERROR if quirk == "error_with_200" else body)]


def _can_show(quirk: QuirkName, calls: list[Json], *, is_stream: bool, with_usage: bool) -> bool:
    match quirk:
        case "empty_arguments":
            return any(call["function"]["arguments"] == "{}" for call in calls)
        case "null_fields":
            return is_stream or not calls
        case "empty_tool_calls" | "think_tags":
            return not calls
        case "role_only_delta":
            return is_stream and not calls
        case "usage_in_each_chunk":
            return is_stream and with_usage
        case "no_usage":
            return with_usage or not is_stream
        case "usage_without_choices":  # A request that asks for usage gets that chunk from any server.
            return is_stream and not with_usage
        case "error_with_200" | "no_finish_reason":
            return not is_stream
    return is_stream or not QUIRKS[quirk].needs_stream


def _changed_call(call: Json, position: int, quirk: QuirkName) -> Json:
    function = call["function"]
    if quirk == "empty_arguments" and function["arguments"] == "{}":
        return call | {"function": function | {"arguments": ""}}
    if quirk == "no_ids":
        return without(call, "id")
    ids = {
        "empty_ids": "",
        "same_ids": "call_0",
        "reused_ids": f"call_{position}",
        "punctuated_ids": f"functions.{function['name']}:{position}",
        "long_ids": call["id"] * 3,
    }
    return call | {"id": ids.get(quirk, call["id"])}


def _events(body: Json, quirk: QuirkName, *, with_usage: bool) -> list[bytes]:
    with_usage = quirk == "usage_without_choices" or (with_usage and quirk != "no_usage")
    chunks = stream.chunks(body, with_usage=with_usage)
    head = without(chunks[0], "choices")
    *parts, closing = [part for chunk in chunks for part in chunk["choices"]]
    parts = [part for part in parts if "tool_calls" not in part["delta"]]
    for deltas in _call_deltas(mappings(body["choices"][0]["message"].get("tool_calls")), quirk):
        parts.append(closing | {"finish_reason": None, "delta": {"tool_calls": deltas}})
    if quirk == "finish_with_last_delta":
        closing = closing | {"delta": parts.pop()["delta"]}
    parts.append(closing)
    if quirk == "role_only_delta":
        parts[0] = parts[0] | {"delta": {"role": "assistant"}}
    if quirk == "null_fields":
        parts = [part | {"delta": dict.fromkeys(("role", "content", "tool_calls")) | part["delta"]} for part in parts]
    if quirk in _EMPTY_LIST:
        parts = [part | {"delta": part["delta"] | {"tool_calls": []}} for part in parts]
    if quirk == "reasoning_field":
        parts = _with_reasoning_in_pieces(parts)
    written = [head | {"choices": [part]} for part in parts]
    if quirk == "usage_in_each_chunk":
        written = [one | {"usage": _share(body["usage"], at / len(written))} for at, one in enumerate(written, 1)]
    events = list(map(sse.write, written))
    events += [sse.write(chunk) for chunk in chunks if not chunk["choices"]]
    if quirk == "comments":
        events = [_COMMENT + event for event in events]
    return events if quirk == "no_done" else [*events, stream.DONE]


def _with_reasoning_in_pieces(parts: list[Json]) -> list[Json]:
    opening, *later = parts
    pieces = [opening | {"delta": {"content": None, REASONING_FIELD: piece}} for piece in sse.deltas(REASONING)]
    return [opening | {"delta": opening["delta"] | {REASONING_FIELD: ""}}, *pieces, *later]


def _share(usage: Json, fraction: float) -> Json:
    """The usage when this much of the reply has been written."""
    written = int(usage["completion_tokens"] * fraction)
    return usage | {"completion_tokens": written, "total_tokens": usage["prompt_tokens"] + written}


def _call_deltas(calls: list[Json], quirk: QuirkName) -> list[list[Json]]:
    """Returns the `tool_calls` of each chunk."""
    if quirk == "no_index":
        return [[call] for call in calls]
    if quirk == "calls_in_one_chunk":
        return [[{"index": index} | call for index, call in enumerate(calls)]]
    by_call = []
    for position, call in enumerate(calls):
        index = {"one_index": 0, "index_from_one": position + 1}.get(quirk, position)
        by_call.append([{"index": index} | piece for piece in _pieces(call, quirk)])
    ordered = chain(*zip_longest(*by_call)) if quirk == "interleaved_calls" else chain(*by_call)
    return [[delta] for delta in ordered if delta]


def _pieces(call: Json, quirk: QuirkName) -> list[Json]:
    opening, *later = stream.call_parts(call)
    name = call["function"]["name"]
    if quirk in ("late_name", "late_id"):
        first, *rest = later or [{"function": {"arguments": ""}}]
        identity = without(call, "function")
        early, late = (identity, {}) if quirk == "late_name" else ({}, identity)
        return [early | first, late | {"function": {"name": name, "arguments": ""}}, *rest]
    repeated: dict[str, tuple[Json, str | None]] = {
        "name_in_each_delta": (without(call, "function"), name),
        "blank_name_in_deltas": ({"id": "", "type": "function"}, ""),
        "null_fields": ({"id": None, "type": None}, None),
    }
    if quirk == "null_fields":
        opening = opening | {"function": {"name": name, "arguments": None}}
    if quirk in repeated:
        fields, later_name = repeated[quirk]
        later = [fields | {"function": {"name": later_name} | mapping(piece["function"])} for piece in later]
    return [opening, *later]
