"""Arguments that fit a tool's schema, but that an agent's author may not have seen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.base.json_data import Json
from harness.faults.base import BaselineRequest
from harness.faults.replies import _Reshaping
from harness.gateway.model_request import ModelRequest
from harness.model.blocks import ToolCall
from harness.model.messages import Reply


class OddArguments(_Reshaping):
    """The model first calls the tool with other arguments that fit its schema, such as 0, false or null."""

    name = "odd_arguments"
    needs = "a reply that calls a tool, and `arguments`"
    arguments: dict[str, Any] | None = None
    """They are taken to be valid."""
    of_tool: str | None = None
    """The tool that they are for. By default, it is the first that the reply calls."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # `explore/planning/arguments.py` picks the call whose schema has most room for them.

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        call = next((call for call in reply.tool_calls if self.of_tool in (None, call.name)), None)
        if call is None or self.arguments is None:
            return None
        others = [block for block in reply.content if not isinstance(block, ToolCall)]
        return replace(reply, content=[*others, request.new_call(call.name, self.arguments)])
