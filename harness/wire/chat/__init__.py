"""OpenAI's chat completions format, which many other servers also speak."""

import re
from typing import Any

from harness.base.json_data import Json, mapping, mappings
from harness.model.ids import Ids
from harness.model.messages import Message, Prompt, Reply
from harness.wire.canonical import canonical
from harness.wire.chat import quirks, request, rules, stream
from harness.wire.chat import reply as replies
from harness.wire.chat.models import MODELS
from harness.wire.format import Format, StreamReader
from harness.wire.quirks import QuirkName
from harness.wire.rules import Context, Violation

_PLAIN_PROMPT, _ = request.read({})
_OWN_FIELDS = ("max_completion_tokens", "response_format", "stream_options", "stop", "n", "seed", "functions")
_OWN_MODEL = re.compile(r"(ft:)?(gpt-|chatgpt-|o\d)")


class Chat(Format):
    name = "openai"
    rules = rules.RULES
    models = MODELS
    behaviour_params = (
        "thinking",
        "temperature",
        "top_p",
        "top_k",
        "tool_choice",
        "reasoning_effort",
        "parallel_tool_calls",
    )
    sends_unparsed_arguments = True
    structural_keys = ("type", "role", "model", "tool_call_id")
    id_pattern = r"(call|req)_\w+|chatcmpl-\w+"
    rules_that_quirks_break = ("tool-use-id", "long-tool-use-id", "empty-tool-calls")
    json_text_keys = ("arguments",)

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        return request.read(body)

    def read_message(self, message: Any) -> Message:
        return request.read_message(message)

    def check(self, body: Any, context: Context) -> list[Violation]:
        return rules.check(body, context)

    def new_id(self, kind: str, ids: Ids) -> str:
        return ids.new("chatcmpl-", 29) if kind == "reply" else ids.new("call_", 24)

    def read_reply(self, body: Json) -> Reply:
        return replies.read(body)

    def write_reply(self, reply: Reply, now: float) -> Json:
        return replies.write(reply, _PLAIN_PROMPT, now)

    def write_reply_for(self, reply: Reply, prompt: Prompt, now: float) -> Json:
        return replies.write(reply, prompt, now)

    def why_impossible(self, reply: Reply, prompt: Prompt) -> str | None:
        return replies.why_impossible(reply, prompt)

    def count_choices(self, prompt: Prompt) -> int:
        return request.count_choices(prompt)

    def write_stream(self, reply: Reply, prompt: Prompt, now: float) -> list[bytes]:
        return stream.write(replies.write(reply, prompt, now), with_usage=_asks_for_usage(prompt))

    def write_with_quirk(self, reply: Reply, prompt: Prompt, now: float, quirk: QuirkName) -> list[bytes] | None:
        body = replies.write(reply, prompt, now)
        return quirks.write(body, quirk, is_stream=prompt.stream, with_usage=_asks_for_usage(prompt))

    def stream_reader(self) -> StreamReader:
        return stream.Reader()

    def canonical(self, body: Any) -> Any:
        return canonical(body)

    def resemblance(self, body: Json) -> int:
        messages = mappings(body.get("messages"))
        signs = {
            8: _OWN_MODEL.match(str(body.get("model"))),
            4: any(name in body for name in _OWN_FIELDS)
            or any("function" in tool for tool in mappings(body.get("tools")))
            or any("tool_calls" in one or one.get("role") in ("system", "developer", "tool") for one in messages),
            1: True,  # Other vendors speak this format too, so it wins when nothing else tells.
        }
        return sum(weight for weight, is_seen in signs.items() if is_seen)


def _asks_for_usage(prompt: Prompt) -> bool:
    return bool(mapping(prompt.params.get("stream_options")).get("include_usage"))
