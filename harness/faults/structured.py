"""Structured output that is whole, but not what the agent asked for."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, get_args

from harness.base.json_data import Json, decode
from harness.faults.base import BaselineRequest
from harness.faults.calls import MixedCalls
from harness.faults.replies import _Reshaping
from harness.gateway.model_request import ModelRequest
from harness.model.blocks import Text, ToolCall
from harness.model.messages import Prompt, Reply, ToolDefinition
from harness.model.sample_arguments import arguments_for
from harness.transcript.view import FINISHING_TOOL

InvalidOutputKind = Literal["wrong_fields", "null_values", "fenced"]


class InvalidOutput(_Reshaping):
    """The model's JSON misses what was asked for: its fields have other names, are null, or come in a code fence.

    It strikes a reply that is a JSON object, or a call of a tool that only takes the answer. It never does what the
    provider rules out: JSON mode allows no fence, and an enforced schema or a `strict` tool allows none of these.
    """

    name = "invalid_output"
    needs = "a reply that is a JSON object or calls a tool for its output, where the provider does not enforce that"
    kind: InvalidOutputKind = "wrong_fields"
    """What is wrong with it."""
    output_tool: str | None = None
    """With this, it strikes a reply that calls other tools, and adds a call of this one with invalid output."""
    position: Literal["first", "last"] = "last"
    """That call's place among the others."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if not request.calls_were_answered:
            kinds = get_args(InvalidOutputKind)
            yield from ({"kind": kind} for kind in kinds if _is_possible(kind, request.reply, request.sent.prompt))

    @classmethod
    def worth_trying_forever(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from cls.worth_trying(request)

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        if self.output_tool:
            return self._beside_other_calls(reply, request)
        if not _is_possible(self.kind, reply, request.prompt):
            return None
        if reply.tool_calls:
            call = reply.tool_calls[0]
            return replace(reply, content=[request.new_call(call.name, self._spoiled(call.arguments))])
        text = f"```json\n{reply.text}\n```"
        if self.kind != "fenced":
            text = json.dumps(self._spoiled(decode(reply.text)), ensure_ascii=False)
        others = [block for block in reply.content if not isinstance(block, Text)]
        return replace(reply, content=[*others, Text.of(text)])

    def _beside_other_calls(self, reply: Reply, request: ModelRequest) -> Reply | None:
        tool = next((tool for tool in request.prompt.tools if tool.name == self.output_tool), None)
        if not (tool and can_be_invalid_beside_calls(tool, reply, request.prompt)) or self.kind == "fenced":
            return None
        content = list(reply.content)
        index = content.index(reply.tool_calls[0]) if self.position == "first" else len(content)
        content.insert(index, request.new_call(tool.name, self._spoiled(arguments_for(tool.schema))))
        return replace(reply, content=content)

    def _spoiled(self, data: Any) -> Json:
        if self.kind == "null_values":
            return dict.fromkeys(data)
        return {f"the_{key}": value for key, value in data.items()}


def can_be_invalid_beside_calls(tool: ToolDefinition, reply: Reply, prompt: Prompt) -> bool:
    """Whether the model could add invalid output, through this tool, to a reply that calls only others."""
    has_only_others = bool(reply.tool_calls) and all(call.name != tool.name for call in reply.tool_calls)
    is_loose = bool(arguments_for(tool.schema)) and not tool.is_strict
    return has_only_others and is_loose and MixedCalls.could_happen_to(prompt)


def _is_possible(kind: str, reply: Reply, prompt: Prompt) -> bool:
    if reply.tool_calls:
        return kind != "fenced" and _is_loose_output(reply.tool_calls[0], prompt)
    data = decode(reply.text)
    if not (data and isinstance(data, dict | list)) or (isinstance(data, list) and kind != "fenced"):
        return False
    schema = prompt.constraints.output_schema
    if schema is None:
        return True
    is_any_json = schema.keys() <= {"type"}
    return kind != "fenced" and (is_any_json or not prompt.constraints.enforces_output)


def _is_loose_output(call: ToolCall, prompt: Prompt) -> bool:
    """Whether the call gives the answer, and the provider does not hold it to the tool's schema."""
    is_the_only_choice = prompt.requires_a_call and (prompt.constraints.required_tool or len(prompt.tools) == 1)
    is_strict = any(tool.name == call.name and tool.is_strict for tool in prompt.tools)
    has_fields = isinstance(call.arguments, dict) and bool(call.arguments)
    return has_fields and not is_strict and bool(is_the_only_choice or FINISHING_TOOL.fullmatch(call.name))
