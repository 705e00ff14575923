"""The steps of a script, as users write them. `scripted.py` turns them into replies."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from harness.base.json_data import Json
from harness.config.validation import Count, Model, Seconds, Text, Times, listed, mistake
from harness.gateway.when import Condition
from harness.model.blocks import Text as TextBlock
from harness.model.blocks import Thinking, ToolCall, read_block
from harness.model.messages import StopReason


class StepUsage(Model):
    input_tokens: Count | None = None
    """Neither read from the prompt cache nor written to it."""
    output_tokens: Count | None = None
    """In the reply."""
    cache_read_input_tokens: Count | None = None
    """Read from the prompt cache."""
    cache_creation_input_tokens: Count | None = None
    """Written to the prompt cache."""


def _one_call(call: Any) -> Any:
    if isinstance(call, str):
        return {call: {}}
    if not isinstance(call, dict):
        return call
    if len(call) != 1:
        raise mistake("a call is one tool with its arguments, `{name: {…}}`. Parallel calls are a list of those.")
    return {name: {} if arguments is None else arguments for name, arguments in call.items()}


def _is_complete(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    if not isinstance(raw.get("type"), str):
        raise mistake("a content block needs a `type`")
    block = read_block(raw)
    if isinstance(block, ToolCall) and not isinstance(raw.get("name"), str):
        raise mistake(f"a `{block.kind}` block needs a `name`")
    if isinstance(block, TextBlock | Thinking) and not isinstance(raw.get(block.kind), str):
        raise mistake(f"a `{block.kind}` block needs text under `{block.kind}`")
    return raw


def _data_as_json(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise mistake(f"a model can send only JSON: {error}") from None


_TextOrJson = Annotated[Text, BeforeValidator(_data_as_json, json_schema_input_type=Text | Json | list[Any])]
_Call = Annotated[dict[str, Json], BeforeValidator(_one_call, json_schema_input_type=str | dict[str, Json | None])]
_Calls = Annotated[
    list[_Call], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=_Call | list[_Call])
]


class Step(Model):
    """One reply of the model. It says nothing about streaming or the provider: the request decides."""

    think: Text | None = None
    """A signed thinking block. OpenAI's API does not show one."""
    say: _TextOrJson | None = None
    """Text, or a mapping or list to send as JSON. Under `loop: react` it is the model's literal text."""
    call: _Calls | None = None
    """`{tool: {arguments}}`. A list of these is one parallel turn. A custom tool's free text goes under `input`. A name
    that `tools` does not list stands for a tool that the model makes up."""
    content: list[Annotated[Json, BeforeValidator(_is_complete)]] | None = None
    """Raw Messages-style blocks, placed after the thinking and before the text. `[]` is an empty reply."""
    stop_reason: StopReason | None = None
    """By default `tool_use` if there is a call, else `end_turn`. With `compaction`, the reply pauses after its
    summary."""
    usage: StepUsage | None = None
    """Token counts, in place of the estimates."""
    takes: Seconds = 0
    """Virtual seconds before the reply arrives."""
    times: Times = 1
    """How many requests it answers: a number, or `forever`."""
    when: Condition | None = None
    """Only a request that matches may take this step. Bare text means `last`."""
    optional: bool = False
    """The run may end without using it, and a request that rules it out passes it over."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set & {"think", "say", "call", "content", "stop_reason"}:
            raise mistake("a step needs `say`, `call`, `think`, `content` or `stop_reason`")
        for key, value in (("call", self.call), ("content", self.content)):
            try:
                json.dumps(value)
            except (TypeError, ValueError) as error:
                raise mistake(f"a model can send only JSON: {error}", key) from None
        return self


StepFunction = Callable[[Json], Any]
"""Gets the request's body, and returns a step or the text to say."""


def _step_or_function(value: Any, validate_step: Callable[[Any], Step]) -> Any:
    return value if callable(value) else validate_step(value)


Script = list[Annotated[Step, WrapValidator(_step_or_function)]]
