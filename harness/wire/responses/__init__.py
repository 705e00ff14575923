"""OpenAI's Responses format. A conversation is a flat list of items, which the server may keep for the agent.

- A call has an item `id` and a `call_id`. Its output binds by `call_id`.
- A step's `think` becomes a reasoning item, which must come back together with the item that followed it. Under `store:
  false` nothing is kept, so it must come back with its `encrypted_content`.
- `previous_response_id`, `conversation` and item references bring in what the run has stored, so the rules and the
  transcript see the whole history. `instructions` are not inherited.
- A reply that is cut or filtered has the status `incomplete`, and one that failed has `failed`. The SDK raises for
  neither, but does for an `error` event in a stream.
"""

from dataclasses import replace
from itertools import takewhile
from types import MappingProxyType
from typing import Any

from harness.base.json_data import Json, encode, mapping, mappings, whole_number, without
from harness.model.blocks import Text, ToolCall
from harness.model.ids import Ids
from harness.model.messages import FAILED, STOPPED_FOR_CALLS, Constraints, Message, Prompt, Reply, ToolDefinition, Usage
from harness.wire.format import Format, StreamReader
from harness.wire.quirks import COMMENTARY, QuirkName
from harness.wire.responses import items, rules, stream, unread
from harness.wire.responses.stored import Stored
from harness.wire.rules import Context, Violation

_INCOMPLETE_REASONS = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}
_TOOL_CHOICES: dict[str, Any] = {"none": "forbidden"} | dict.fromkeys(("required", "function", "custom"), "required")
_ECHOED_DEFAULTS = {
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "store": True,
    "text": {"format": {"type": "text"}},
}
_USERS_DATA = ("parameters", "schema", "arguments", "variables")


class Responses(Format):
    name = "openai-responses"
    rules = rules.RULES
    early_stops = MappingProxyType({"content_filter": "text"})
    behaviour_params = ("temperature", "top_p", "tool_choice", "reasoning", "parallel_tool_calls")
    sends_unparsed_arguments = True
    structural_keys = (
        "type",
        "role",
        "model",
        "status",
        "call_id",
        "item_id",
        "previous_response_id",
        "encrypted_content",
    )
    id_pattern = r"(resp|msg|rs|fc|ctc|ws)_\w+"
    json_text_keys = ("arguments",)

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        history = items.input_items(body)
        leading = list(takewhile(_is_instruction, history))
        instructions = items.read_parts(body.get("instructions"))
        instructions += [block for item in leading for block in items.read_item(item)]
        prompt = Prompt(
            model=str(body.get("model", "")),
            instructions=instructions,
            tools=[_read_tool(tool) for tool in _offered_tools(body)],
            stream=body.get("stream") is True,
            stop_sequences=[],
            params=without(body, "model", "instructions", "tools", "input", "stream", "previous_response_id"),
            constraints=_read_constraints(body),
            unread=unread.in_prompt(body, leading),
        )
        return prompt, items.group_by_message(history[len(leading) :])

    def read_message(self, message: Any) -> Message:
        return items.read_message(message)

    def check(self, body: Any, context: Context) -> list[Violation]:
        return rules.check(body, context)

    def new_id(self, kind: str, ids: Ids) -> str:
        return ids.new("resp_", 48) if kind == "reply" else ids.new("call_", 24)

    def read_reply(self, body: Json) -> Reply:
        content = items.read_message(body.get("output")).content
        usage = mapping(body.get("usage"))
        cached = whole_number(mapping(usage.get("input_tokens_details")).get("cached_tokens"))
        stop_reason: str | None
        if body.get("status") == "incomplete":
            reason = str(mapping(body.get("incomplete_details")).get("reason"))
            stop_reason = _INCOMPLETE_REASONS.get(reason, reason)
        elif body.get("status") == "in_progress":  # Part of a stream.
            stop_reason = None
        elif body.get("status") not in (None, "completed"):
            stop_reason = str(body["status"])
        elif any(block.kind == "refusal" for block in content):
            stop_reason = "refusal"
        elif any(isinstance(block, ToolCall) for block in content):
            stop_reason = STOPPED_FOR_CALLS
        else:
            stop_reason = "end_turn"
        counts = Usage(
            whole_number(usage.get("input_tokens")) - cached, whole_number(usage.get("output_tokens")), cached
        )
        return Reply(str(body.get("id", "")), str(body.get("model", "")), content, stop_reason, counts, extra=body)

    def write_reply(self, reply: Reply, now: float) -> Json:
        return self.write_reply_for(reply, Prompt("", [], [], False, [], {}), now)

    def write_reply_for(self, reply: Reply, prompt: Prompt, now: float) -> Json:
        if "output" in reply.extra:  # It was read from the wire.
            return reply.extra | {"output": mappings(reply.extra["output"])}
        custom_tools = {tool.name for tool in prompt.tools if tool.extra.get("type") == "custom"}
        usage = reply.usage
        reason = "max_output_tokens" if reply.truncated else reply.stop_reason
        is_incomplete = reason in _INCOMPLETE_REASONS
        return {
            "id": reply.id,
            "object": "response",
            "created_at": int(now),
            "status": "incomplete" if is_incomplete else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if is_incomplete else None,
            "model": reply.model,
            "output": items.write_output(reply, custom_tools),
            "tools": [_write_tool(tool) for tool in prompt.tools],
            **{name: prompt.params.get(name, default) for name, default in _ECHOED_DEFAULTS.items()},
            "usage": {
                "input_tokens": usage.all_input_tokens,
                "input_tokens_details": {"cached_tokens": usage.cache_read_input_tokens, "cache_write_tokens": 0},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.all_input_tokens + usage.output_tokens,
            },
        }

    def write_stream(self, reply: Reply, prompt: Prompt, now: float) -> list[bytes]:
        return stream.write(self.write_reply_for(reply, prompt, now))

    def write_with_quirk(self, reply: Reply, prompt: Prompt, now: float, quirk: QuirkName) -> list[bytes] | None:
        if quirk != "commentary_first" or reply.stop_reason != "end_turn" or not reply.text:
            return None
        content = list(reply.content)
        content.insert([isinstance(block, Text) for block in content].index(True), Text.of(COMMENTARY))
        body = self.write_reply_for(replace(reply, content=content), prompt, now)
        for position, message in enumerate(item for item in body["output"] if item["type"] == "message"):
            message["phase"] = "final_answer" if position else "commentary"
        return stream.write(body) if prompt.stream else [encode(body)]

    def may_write_after_calls(self, prompt: Prompt) -> bool:
        return True

    def stream_reader(self) -> StreamReader:
        return stream.Reader()

    def write_error_event(self, error_body: Json) -> bytes:
        return self.write_event({"type": "error"} | error_body, "error")

    def write_token_count(self, tokens: int) -> Json:
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def failed_reply(self, prompt: Prompt, ids: Ids, now: float) -> Reply:
        body = self.write_reply_for(Reply(self.new_id("reply", ids), prompt.model, [], None), prompt, now)
        error = {"code": "server_error", "message": "An error occurred while processing your request."}
        return self.read_reply(body | {"status": FAILED, "error": error, "output": [], "usage": None})

    def error_in(self, reply: Reply) -> Json | None:
        return {"error": mapping(reply.extra.get("error"))} if reply.stop_reason == FAILED else None

    def canonical(self, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        plain = _plainest(body | {"input": items.input_items(body)})
        plain.pop("prompt_cache_key", None)  # It only routes the request, and some clients make up one for each run.
        if plain.get("stream") is False:
            del plain["stream"]
        for message in (item for item in mappings(plain["input"]) if items.kind_of(item) == "message"):
            if message.get("type") == "message":
                del message["type"]
            match message.get("content"):
                case [{"type": "input_text", "text": str(text), **others}] if not others:
                    message["content"] = text
        return plain

    def new_server_state(self) -> Stored:
        return Stored()

    def resemblance(self, body: Json) -> int:
        is_for_embeddings = "embed" in str(body.get("model")) or "encoding_format" in body or "dimensions" in body
        if is_for_embeddings or "messages" in body or "output" in body:
            return 0
        return 16 if body.keys() & {"input", "previous_response_id", "conversation"} else 0


def _is_instruction(item: Any) -> bool:
    return mapping(item).get("role") in ("system", "developer") and items.kind_of(item) == "message"


def _offered_tools(body: Json) -> list[Json]:
    """Those of the request, those that its items add later, and those inside a namespace."""
    later = [item for item in mappings(body.get("input")) if "tools" in item and item.get("type") != "mcp_list_tools"]
    holders = [body, *later]
    tools = [tool for holder in holders for tool in mappings(holder.get("tools"))]
    return [inner for tool in tools for inner in mappings(tool.get("tools")) or [tool]]


def _read_tool(tool: Json) -> ToolDefinition:
    is_function = tool.get("type") == "function"
    extra = without(tool, "name", "description", "parameters")
    if is_function:
        del extra["type"]
    schema = tool.get("parameters") or ({} if is_function or tool.get("type") == "custom" else None)
    name = str(tool.get("name") or tool.get("type"))
    description = tool.get("description")
    return ToolDefinition(name, str(description or ""), schema, extra, has_description=description is not None)


def _write_tool(tool: ToolDefinition) -> Json:
    if tool.extra.get("type", "custom") != "custom":
        return tool.extra
    written = {"type": "function", "name": tool.name, "description": tool.description} | tool.extra
    return written if "type" in tool.extra else written | {"parameters": tool.schema}


def _read_constraints(body: Json) -> Constraints:
    choice = body.get("tool_choice")
    output = mapping(mapping(body.get("text")).get("format"))
    schema = mapping(output.get("schema")) or None
    return Constraints(
        calls=_TOOL_CHOICES.get(str(mapping(choice).get("mode") or mapping(choice).get("type", choice)), "optional"),
        required_tool=mapping(choice).get("name"),
        allows_parallel_calls=body.get("parallel_tool_calls") is not False,
        allows_thinking=rules.is_reasoning_model(body) and mapping(body.get("reasoning")).get("effort") != "none",
        output_schema={} if output.get("type") == "json_object" else schema,
        enforces_output=schema is None or output.get("strict") is True,
        max_tokens=body.get("max_output_tokens"),
    )


def _plainest(value: Any) -> Any:
    """Drops null fields and writes 1.0 as 1, outside the user's own data."""
    if isinstance(value, list):
        return [_plainest(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, dict):
        return value
    return {key: item if key in _USERS_DATA else _plainest(item) for key, item in value.items() if item is not None}
