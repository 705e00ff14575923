"""How the loop writes requests and reads replies on OpenAI's chat completions API. Implements `dialect.Dialect`."""

import json
import uuid
from collections.abc import Sequence
from typing import Any

from harness.agent.events import Text, ToolCall, ToolResult
from harness.agent.reply import Json, Reply, Stop, Usage, encodable, parse_arguments
from harness.agent.tools import Tool

STOP_FIELD = "stop"

_STOPS: dict[str | None, Stop] = {"content_filter": "refused", "length": "truncated"}
_NOT_SENT_BACK = ("annotations", "refusal")
_SAID_ONCE = ("role", "id", "type", "name")


def endpoint(client: Any) -> Any:
    return client.chat.completions


def settings(max_tokens: int, tools: Sequence[Tool], stream: bool, params: Json) -> Json:
    # Reasoning models reject `max_tokens`. Some other servers know nothing else, and no request may have both.
    request: Json = {} if "max_tokens" in params else {"max_completion_tokens": max_tokens}
    if tools:
        functions = [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools]
        request["tools"] = [{"type": "function", "function": function} for function in functions]
    if stream:
        request["stream_options"] = {"include_usage": True}
    return request


def conversation(system: str | None, history: list[Json]) -> Json:
    return {"messages": [{"role": "system", "content": system}, *history] if system else history}


def result_messages(results: Sequence[ToolResult]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": result.call.id, "content": result.content} for result in results]


def with_text(message: Json, text: str) -> Json | None:
    return _message(message | {"content": text, "tool_calls": None})


def read_message(message: Json) -> tuple[str, list[ToolCall]]:
    calls = [
        ToolCall(call["id"], call["function"]["name"], parse_arguments(call["function"].get("arguments") or ""))
        for call in message.get("tool_calls") or ()
    ]
    content = message.get("content") or ""
    if isinstance(content, str):
        return content, calls
    return "".join(part.get("text", "") for part in content), calls


def abandon_turn(history: list[Json]) -> None:
    """This API leaves nothing unfinished on the server."""


def _message(fields: Json) -> Json | None:
    """The reply without its empty fields: `tool_calls: []` is rejected. A server's own, such as reasoning, stay."""
    kept = {key: value for key, value in fields.items() if value and key not in _NOT_SENT_BACK}
    return {"role": "assistant", "content": None} | kept if "content" in kept or "tool_calls" in kept else None


class Reader:
    """Implements `dialect.Reader` for this API."""

    def __init__(self) -> None:
        self.whole = False
        self._message: Json = {}
        self._calls = _Calls()
        self._usage: Json = {}
        self._finish_reason: str | None = None

    def load(self, body: Json) -> None:
        choice = (body.get("choices") or [{}])[0]
        self._usage = body.get("usage") or {}
        self._message = choice.get("message") or {}
        self._finish_reason = choice.get("finish_reason")
        self.whole = bool(self._message)

    def feed(self, event: Json) -> Text | None:
        self._usage = event.get("usage") or self._usage
        choice: Json = next((choice for choice in event.get("choices") or () if not choice.get("index")), {})
        delta = choice.get("delta") or {}
        for call in delta.pop("tool_calls", None) or ():
            self._calls.add(call)
        _merge(self._message, delta)
        if choice.get("finish_reason"):  # The SDK hides `[DONE]`, so this is the final event.
            self._finish_reason = choice["finish_reason"]
            self.whole = True
        text = delta.get("content") or delta.get("refusal")
        return Text(text) if text else None

    def usage(self) -> Usage:
        cached = (self._usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return Usage(
            (self._usage.get("prompt_tokens") or 0) - cached, self._usage.get("completion_tokens") or 0, cached
        )

    def reply(self) -> Reply:
        fields = encodable(self._message)
        if self._calls.calls:
            fields = fields | encodable({"tool_calls": self._calls.calls})
        stop = _STOPS.get(self._finish_reason, "finished")
        for call in fields.get("tool_calls") or ():
            if call.get("id") is None:  # Some servers send none, and a result has to name its call.
                call["id"] = f"call_{uuid.uuid4().hex[:24]}"
        if fields.get("refusal"):
            fields["content"] = (fields.get("content") or "") + fields["refusal"]
            stop = "refused"
        return Reply(_message(fields), *read_message(fields), stop)


class _Calls:
    """Puts streamed calls together. Some servers send no `index`, or the same one for every call."""

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self._latest: dict[int, Json] = {}
        self._by_id: dict[tuple[int, str | None], Json] = {}
        self._index = 0

    def add(self, delta: Json) -> None:
        if (index := delta.pop("index", None)) is not None:
            self._index = index
        key = (self._index, delta.get("id"))
        call = self._by_id.get(key, self._latest.get(self._index))
        if call is None or _starts_another_call(delta, call):
            call = {}
            self.calls.append(call)
        self._latest[self._index] = call
        if delta.get("id"):
            self._by_id[key] = call
        _merge(call, delta)


def _starts_another_call(delta: Json, call: Json) -> bool:
    """A new call has a name and an id of its own. Where there are no ids, it follows arguments that are complete."""
    function = delta.get("function") or {}
    if not function.get("name"):
        return False
    if delta.get("id") and call.get("id"):
        return bool(delta["id"] != call["id"])
    try:
        json.loads(call["function"]["arguments"])
    except (KeyError, TypeError, ValueError):
        return False
    return bool(function.get("arguments"))


def _merge(into: Json, delta: Json) -> None:
    for key, value in delta.items():
        known: Any = into.get(key)
        if isinstance(value, dict) and isinstance(known, dict):
            _merge(known, value)
        elif known and isinstance(value, str | list) and key not in _SAID_ONCE:
            into[key] = known + value
        elif not known and value is not None:
            into[key] = value
