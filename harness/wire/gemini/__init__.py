"""Google's `generateContent` format. The URL names the model and asks for a stream, and the body does neither."""

from types import MappingProxyType
from typing import Any

from harness.base.json_data import Json, items, whole_number
from harness.base.text import quoted
from harness.model.ids import Ids
from harness.model.messages import Message, Prompt, Reply
from harness.wire.format import Format, StreamReader
from harness.wire.gemini import parts, quirks, replies, rules, stream
from harness.wire.gemini import prompt as prompts
from harness.wire.gemini.spelling import normalised, repeated
from harness.wire.quirks import QuirkName
from harness.wire.rules import Context, Violation, apply

_MOST_CANDIDATES = 8


class Gemini(Format):
    name = "gemini"
    rules = rules.RULES
    early_stops = MappingProxyType({"safety": "text", "recitation": "start", "malformed_function_call": "call"})
    structural_keys = ("role", "modelVersion", "finishReason", "thoughtSignature", "thought_signature")

    def __init__(self, *, on_vertex: bool = False) -> None:
        self._on_vertex = on_vertex

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        request = prompts.request_fields(body)
        return prompts.read(request), parts.group_by_message(repeated(request.get("contents")))

    def read_message(self, message: Any) -> Message:
        return parts.read_message(message)

    def check(self, body: Any, context: Context) -> list[Violation]:
        return apply(rules.RULES, rules.GeminiRequest(body, context, on_vertex=self._on_vertex), context)

    def why_impossible(self, reply: Reply, prompt: Prompt) -> str | None:
        if reply.stop_reason not in replies.FINISH_REASONS:
            return f"stops for `{reply.stop_reason}`, which Gemini has no finish reason for"
        if foreign := [block.kind for block in reply.content if not parts.is_writable(block)]:
            return f"has a `{foreign[0]}` block, which Gemini has no part for"
        allowed = prompts.allowed_functions(prompt.params)
        if allowed and (others := [call.name for call in reply.tool_calls if call.name not in allowed]):
            return f"calls `{others[0]}`, which is not among the request's `allowedFunctionNames`"
        is_answer = reply.stop_reason == "end_turn" and not reply.tool_calls
        if is_answer and prompts.settings(prompt.params).get("responseMimeType") == "text/x.enum":
            options = items(prompts.output_schema(prompt.params).get("enum"))
            if options and reply.text not in map(str, options):
                return f"says {quoted(reply.text, 80)}, but the request asks for one of {quoted(options, 80)}"
        return None

    def count_choices(self, prompt: Prompt) -> int:
        wanted = whole_number(prompts.settings(prompt.params).get("candidateCount"))
        return min(max(wanted, 1), _MOST_CANDIDATES)

    def new_id(self, kind: str, ids: Ids) -> str:
        """A call's id is never sent."""
        return ids.new("", 22) if kind == "reply" else ""

    def read_reply(self, body: Json) -> Reply:
        return replies.read(body)

    def write_reply(self, reply: Reply, now: float) -> Json:
        return replies.write(reply)

    def write_reply_for(self, reply: Reply, prompt: Prompt, now: float) -> Json:
        if reply.extra:
            return replies.write(reply)
        return replies.write(replies.as_generated(reply, prompt), self.count_choices(prompt))

    def write_stream(self, reply: Reply, prompt: Prompt, now: float) -> list[bytes]:
        return stream.write(self.write_reply_for(reply, prompt, now))

    def write_with_quirk(self, reply: Reply, prompt: Prompt, now: float, quirk: QuirkName) -> list[bytes] | None:
        if not prompt.stream or (quirk == "late_usage" and not self._on_vertex):
            return None
        return quirks.write(self.write_reply_for(reply, prompt, now), quirk)

    def may_write_after_calls(self, prompt: Prompt) -> bool:
        return True

    def stream_reader(self) -> StreamReader:
        return stream.Reader()

    def write_event(self, data: Any, name: str = "") -> bytes:
        return stream.write_event(data)

    def is_streamed_text(self, keys: tuple[str, ...]) -> bool:
        return keys[-2:] == ("parts", "text")

    def write_token_count(self, tokens: int) -> Json:
        return {"totalTokens": tokens}

    def canonical(self, body: Any) -> Any:
        plain = normalised(body)
        if isinstance(plain, dict) and plain.get("generationConfig") == {}:
            del plain["generationConfig"]
        return plain

    def resemblance(self, body: Json) -> int:
        return 16 if "contents" in body else 0
