"""Bedrock's Converse format, which is the same for all its models. A reply names neither itself nor its model."""

import re
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from harness.base.json_data import Json, encode, mapping, mappings, whole_number, without
from harness.model.ids import Ids
from harness.model.messages import MISSED_SCHEMA, PAUSED_STOPS, STOPPED_FOR_CALLS, Message, Prompt, Reply, Usage
from harness.wire.bedrock import content, event_stream, request, rules, stream
from harness.wire.canonical import canonical
from harness.wire.format import EventParser, Format, StreamReader
from harness.wire.messages.served import Served
from harness.wire.quirks import QuirkName
from harness.wire.rules import Context, Violation

_USAGE_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_READ_STOPS = {
    "content_filtered": "refusal",
    "guardrail_intervened": "refusal",
    "malformed_model_output": MISSED_SCHEMA,
}
_WRITTEN_STOPS = {
    "refusal": "content_filtered",
    MISSED_SCHEMA: "malformed_model_output",
    "server_timeout": "max_tokens",
}
_ALWAYS_THINKS = ("openai.gpt-oss", "deepseek.r1", "kimi-k2-thinking")
# Claude rejects a history with text after a call (BerriAI/litellm#24361), so it does not write one. Llama and Mistral
# keep text and calls apart. An ARN that names no vendor may stand for any of them.
_MAY_WRITE_AFTER_CALLS = re.compile(r"\b(amazon|openai|qwen|deepseek|moonshot(ai)?|minimax|zai)\.")
_OWN_FIELDS = ("modelId", "inferenceConfig", "toolConfig", "additionalModelRequestFields")


class Converse(Format):
    name = "bedrock"
    rules = rules.RULES
    flags_failed_results = True
    early_stops = MappingProxyType(
        {"content_filtered": "text", "model_context_window_exceeded": "text", "malformed_tool_use": "call"}
    )
    stream_content_type = event_stream.CONTENT_TYPE
    structural_keys = ("role", "toolUseId", "stopReason", "signature", "redactedContent")
    id_pattern = r"tooluse_[\w-]+"
    streamed_json_keys = ("input",)
    index_key = "contentBlockIndex"

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        messages = body.get("messages")
        return request.read_prompt(body), messages if isinstance(messages, list) else []

    def for_model(self, prompt: Prompt) -> Prompt:
        """A model that always thinks puts a block of reasoning before its text, though the request does not ask."""
        if any(name in prompt.model for name in _ALWAYS_THINKS):
            return replace(prompt, constraints=prompt.constraints._replace(allows_thinking=True))
        return prompt

    def read_message(self, message: Any) -> Message:
        return request.read_message(message)

    def check(self, body: Any, context: Context) -> list[Violation]:
        return rules.check(body, context)

    def new_id(self, kind: str, ids: Ids) -> str:
        return "" if kind == "reply" else ids.new("tooluse_", 22)

    def why_impossible(self, reply: Reply, prompt: Prompt) -> str | None:
        if reply.stop_reason in PAUSED_STOPS:
            return f"stops with `{reply.stop_reason}`, which Converse does not have"
        unknown = next((block for block in reply.content if not content.can_write(block)), None)
        return f"has a `{unknown.kind}` block, which Converse does not have" if unknown else None

    def read_reply(self, body: Json) -> Reply:
        blocks = content.read_content(mapping(mapping(body.get("output")).get("message")).get("content"))
        stop = body.get("stopReason")
        usage = Usage(*[whole_number(mapping(body.get("usage")).get(name)) for name in _USAGE_FIELDS])
        return Reply("", "", blocks, _READ_STOPS.get(str(stop), stop), usage, extra=without(body, "output"))

    def write_reply(self, reply: Reply, now: float) -> Json:
        body = _write(reply)
        for block in body["output"]["message"]["content"]:
            mapping(block.get("toolUse")).pop("input_text", None)
        return body

    def write_stream(self, reply: Reply, prompt: Prompt, now: float) -> list[bytes]:
        return stream.write(_write(reply))

    def write_with_quirk(self, reply: Reply, prompt: Prompt, now: float, quirk: QuirkName) -> list[bytes] | None:
        if quirk == "end_turn_with_calls" and reply.stop_reason == STOPPED_FOR_CALLS:
            reply = replace(reply, stop_reason="end_turn")
        elif quirk == "tool_use_without_calls" and reply.stop_reason == "end_turn" and reply.text:
            reply = replace(reply, stop_reason=STOPPED_FOR_CALLS)
        else:
            return None
        return self.write_stream(reply, prompt, now) if prompt.stream else [encode(self.write_reply(reply, now))]

    def may_write_after_calls(self, prompt: Prompt) -> bool:
        return bool(_MAY_WRITE_AFTER_CALLS.search(prompt.model))

    def stream_reader(self) -> StreamReader:
        return stream.Reader()

    def event_parser(self) -> EventParser:
        return event_stream.Parser()

    def write_event(self, data: Any, name: str = "") -> bytes:
        return event_stream.write(data, name)

    def write_error_event(self, error_body: Json) -> bytes:
        return self.write_event(error_body, event_stream.OVERLOADED)

    def canonical(self, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        return canonical({name: value for name, value in body.items() if value not in ([], {})})

    def new_server_state(self) -> Served:
        """Claude's rules on thinking need to know what was served."""
        return Served()

    def resemblance(self, body: Json) -> int:
        blocks = [block for message in mappings(body.get("messages")) for block in mappings(message.get("content"))]
        has_own_blocks = bool(blocks) and "model" not in body and all(len(block) == 1 for block in blocks)
        return 32 if has_own_blocks or any(name in body for name in _OWN_FIELDS) else 0


class CountedConverse(Converse):
    """A Converse request inside a request to count its tokens."""

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        return super().read_request(mapping(mapping(body.get("input")).get("converse")))

    def check(self, body: Any, context: Context) -> list[Violation]:
        return super().check(mapping(mapping(body).get("input")).get("converse"), context)

    def write_token_count(self, tokens: int) -> Json:
        return {"inputTokens": tokens}


def _write(reply: Reply) -> Json:
    output = {"output": {"message": {"role": "assistant", "content": list(map(content.write_block, reply.content))}}}
    if "stopReason" in reply.extra:  # It was read from the wire.
        return output | reply.extra
    usage = reply.usage
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
    return output | {
        "stopReason": _WRITTEN_STOPS.get(str(reply.stop_reason), reply.stop_reason),
        "usage": dict(zip(_USAGE_FIELDS, counts, strict=True)) | {"totalTokens": sum(counts)},
        "metrics": {"latencyMs": 0},
    }
