"""Calls of different tools in one reply."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from harness.base.json_data import Json
from harness.config.validation import Text
from harness.faults.base import BaselineRequest
from harness.faults.replies import _Reshaping
from harness.gateway.model_request import ModelRequest
from harness.model.messages import Prompt, Reply
from harness.model.sample_arguments import arguments_for


class MixedCalls(_Reshaping):
    """The model also calls another tool in the same reply, such as a handoff or the tool that takes its answer."""

    name = "mixed_calls"
    needs = "a reply with a tool call, to a request that offers `tool` and allows parallel calls"
    uses_step = True
    tool: Text
    """The other tool's name."""
    arguments: dict[str, Any] | None = None
    """By default, they are generated from its schema."""
    position: Literal["first", "last"] = "last"
    """Its place among the reply's calls."""

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return prompt.constraints.allows_parallel_calls and prompt.constraints.required_tool is None

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # `explore/planning/values.py` knows which tools are safe to call.

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        tool = next((tool for tool in request.prompt.tools if tool.name == self.tool), None)
        if not (tool and reply.tool_calls and request.prompt.constraints.allows_parallel_calls):
            return None
        arguments = arguments_for(tool.schema, 100 + request.number) if self.arguments is None else self.arguments
        content = list(reply.content)
        index = content.index(reply.tool_calls[0]) if self.position == "first" else len(content)
        content.insert(index, request.new_call(self.tool, arguments))
        return replace(reply, content=content)
