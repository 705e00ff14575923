"""Text from the model that is valid, but that code often trips on."""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness.base.json_data import Json, decode, mapping
from harness.faults.base import BaselineRequest
from harness.faults.replies import _Reshaping
from harness.faults.sizes import ends_with_a_sentence
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.model import awkward_text
from harness.model.blocks import Text, ToolCall
from harness.model.messages import Prompt, Reply


class AwkwardText(_Reshaping):
    """The answer, or a call's free text, also has think tags, a special token, template characters and Chinese.

    In a stream, a chunk ends in the middle of a character.
    """

    name = "awkward_text"
    needs = "a reply that ends with a sentence, or whose JSON or first call has a field of free text"
    uses_step = True

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # `explore/planning/values.py` tries it once in an answer and once in a call.

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        return with_awkward_text(reply, request.prompt)

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        altered = super().alter(response, request)
        if altered and altered.is_stream:
            altered.chunks = [(0, piece) for _, chunk in altered.chunks for piece in _split_in_a_character(chunk)]
        return altered


def with_awkward_text(reply: Reply, prompt: Prompt) -> Reply | None:
    """None if the reply has no place for free text."""
    if reply.tool_calls:
        call = reply.tool_calls[0]
        schema = next((tool.schema for tool in prompt.tools if tool.name == call.name), None)
        if not (arguments := _extended(call.arguments, schema)):
            return None
        changed = call.written_as(json.dumps(arguments, ensure_ascii=False), arguments)
        content = [changed if isinstance(block, ToolCall) and block == call else block for block in reply.content]
        return replace(reply, content=content)
    if not (reply.content and isinstance(last := reply.content[-1], Text)):
        return None
    if data := _extended(decode(last.text), prompt.constraints.output_schema):
        text = json.dumps(data, ensure_ascii=False)
    elif ends_with_a_sentence(reply):
        text = last.text + awkward_text.SENTENCE
    else:
        return None
    return replace(reply, content=[*reply.content[:-1], last.changed(text=text)])


def _extended(value: object, schema: Json | None) -> Json | None:
    data = mapping(value)
    if name := awkward_text.free_text_field(data, mapping(mapping(schema).get("properties"))):
        return data | {name: data[name] + awkward_text.SENTENCE + awkward_text.CODE_FENCE}
    return None


def _split_in_a_character(chunk: bytes) -> list[bytes]:
    cut = chunk.find(awkward_text.SPLIT_CHARACTER.encode()) + 1
    return [chunk[:cut], chunk[cut:]] if cut else [chunk]
