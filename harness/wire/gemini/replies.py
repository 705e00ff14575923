"""Reads and writes the body of a reply. `stream.py` cuts that body into chunks, and joins them again.

A reply with calls finishes with `STOP`. From Gemini 3 its first call is signed, and must come back with a signature,
whose bytes are not checked. Thinking shows only if the request has `includeThoughts`. A refusal with text finishes with
`SAFETY`. Without text the prompt is blocked: there is `promptFeedback` and no candidate.
"""

import base64
import hashlib
from dataclasses import replace

from harness.base.json_data import Json, mapping, mappings, whole_number, without
from harness.model.blocks import Block, Thinking, ToolCall
from harness.model.messages import STOPPED_FOR_CALLS, Prompt, Reply, Usage
from harness.wire.gemini import parts
from harness.wire.gemini.spelling import enum_name, generation

FINISH_REASONS = {
    "end_turn": "STOP",
    STOPPED_FOR_CALLS: "STOP",
    "stop_sequence": "STOP",
    "max_tokens": "MAX_TOKENS",
    "model_context_window_exceeded": "MAX_TOKENS",
    "refusal": "SAFETY",
}
# The Gemini API and Vertex number the later reasons differently.
_NUMBERED_REASONS = ("FINISH_REASON_UNSPECIFIED", "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER")
_BLOCKED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")


def is_blocked(body: Json) -> bool:
    """Says whether the prompt was refused, in which case there is no candidate."""
    return bool(mapping(body.get("promptFeedback")).get("blockReason"))


def read(body: Json) -> Reply:
    """Reads the first candidate. The others stay in `extra`."""
    candidate = next(iter(mappings(body.get("candidates"))), {})
    content = parts.read_parts(parts.parts_of(candidate.get("content")))
    counts = mapping(body.get("usageMetadata"))
    cached = whole_number(counts.get("cachedContentTokenCount"))
    output = whole_number(counts.get("candidatesTokenCount")) + whole_number(counts.get("thoughtsTokenCount"))
    usage = Usage(whole_number(counts.get("promptTokenCount")) - cached, output, cached)
    stop_reason = "refusal" if is_blocked(body) else _stop_reason(candidate, content)
    reply_id = str(body.get("responseId", ""))
    return Reply(reply_id, str(body.get("modelVersion", "")), content, stop_reason, usage, extra=body)


def _stop_reason(candidate: Json, content: list[Block]) -> str | None:
    if not candidate.get("finishReason"):
        return None
    reason = enum_name(candidate["finishReason"], _NUMBERED_REASONS)
    if reason.removeprefix("IMAGE_") in _BLOCKED:
        return "refusal"
    if reason != "STOP":
        return reason.lower()
    return STOPPED_FOR_CALLS if any(isinstance(block, ToolCall) for block in content) else "end_turn"


def as_generated(reply: Reply, prompt: Prompt) -> Reply:
    """Returns a scripted reply as Gemini gives it for this request.

    Thoughts show only if the request asks for them, the signature is on the first call, and a cut call is not sent.
    """
    signatures = [block.signature for block in reply.content if isinstance(block, Thinking) and block.signature]
    content: list[Block] = []
    for block in reply.content:
        if isinstance(block, Thinking):
            if block.text and prompt.constraints.allows_thinking:
                content.append(Thinking.of(block.text))
        elif not (reply.truncated and isinstance(block, ToolCall) and block.is_written_as_text):
            content.append(block)
    calls = [index for index, block in enumerate(content) if isinstance(block, ToolCall)]
    if calls and (generation(reply.model) or 0) >= 3:
        signatures.append(base64.b64encode(hashlib.shake_128(reply.id.encode()).digest(96)).decode())
    if signatures:
        said = (index for index, block in enumerate(content) if not isinstance(block, Thinking))
        place = calls[0] if calls else next(said, len(content))
        content.insert(place, Thinking.of("").changed(signature=signatures[0]))
    return replace(reply, content=content)


def write(reply: Reply, candidate_count: int = 1) -> Json:
    written = list(parts.write_parts(reply.content))
    if reply.extra:  # It was read from the wire.
        return _with_parts(reply.extra, written)
    usage = reply.usage
    counts = {"promptTokenCount": usage.all_input_tokens, "candidatesTokenCount": usage.output_tokens}
    counts["totalTokenCount"] = sum(counts.values())
    if usage.cache_read_input_tokens:
        counts["cachedContentTokenCount"] = usage.cache_read_input_tokens
    common = {"usageMetadata": counts, "modelVersion": reply.model, "responseId": reply.id}
    if reply.stop_reason == "refusal" and not written:
        return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}} | common
    reason = FINISH_REASONS.get(str(reply.stop_reason), str(reply.stop_reason).upper())
    said: Json = {"content": {"parts": written, "role": "model"} if written else {"role": "model"}}
    if reason in _BLOCKED and not written:  # google/generative-ai-docs#235
        said = {}
    candidates = [said | {"finishReason": reason, "index": index} for index in range(candidate_count)]
    return {"candidates": candidates} | common


def _with_parts(body: Json, written: list[Json]) -> Json:
    if not written:
        return body
    first, *others = mappings(body.get("candidates")) or [{}]
    content = without(mapping(first.get("content")), "parts") | {"parts": written}
    return body | {"candidates": [first | {"content": content}, *others]}
