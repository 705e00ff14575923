"""What a scenario can say about a tool."""

import ast
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness.base.errors import KeyPath
from harness.base.json_data import Json
from harness.config.validation import Model, Seconds, Text, mistake

JsonType = Literal["string", "number", "integer", "boolean", "array", "object"]


def _is_expression(source: str) -> str:
    try:
        ast.parse(source.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise mistake(f"is not a Python expression: {getattr(error, 'msg', error)}") from None
    return source.strip()


_Expression = Annotated[Text, AfterValidator(_is_expression)]


class Case(Model):
    arguments: dict[str, Any] = Field(default_factory=dict)
    """The case applies to a call that has these arguments, whatever its others."""
    returns: Any = "ok"
    """The result."""
    returns_expr: _Expression | None = None
    """A Python expression for the result, in place of `returns`."""
    raises: Text | None = None
    """The text of an error to raise instead."""


class ToolSpec(Model):
    description: Text = ""
    """What the built-in loops tell the model."""
    parameters: dict[str, JsonType] | None = None
    """Each parameter's type. All are required."""
    input_schema: dict[str, Any] | None = None
    """Full JSON Schema, in place of `parameters`."""
    returns: Any = "ok"
    """The result. The built-in loops send a string as it is, and anything else as JSON. In Python, also a function. For
    a patched function it is built into the declared return type, if that is or holds a dataclass or a pydantic model,
    and becomes JSON text for `-> str`. Data that does not fit is returned as it is, with a warning."""
    returns_expr: _Expression | None = None
    """A Python expression for a result that is an object. It sees the patched function's module and arguments."""
    cases: list[Case] = Field(default_factory=list)
    """Results that depend on the arguments. Cases that match the same call are used in order, and the last repeats."""
    takes: Seconds = 0
    """Virtual seconds for each run."""
    side_effect: bool = False
    """Running it twice for one call is a bug."""
    is_async: bool = Field(False, alias="async")
    """In the `tools` injected into your own agent, it is a coroutine function."""
    patch: Text | None = None
    """Your agent's own function, as `file.py:function` or `package.module:Class.method`."""
    name_arg: Text | None = None
    """The patched function is a dispatcher, and this argument (or a path into it, `call.name`) names the tool."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.parameters is not None and self.input_schema is not None:
            raise mistake("give `parameters` or `input_schema`, not both", "input_schema")
        if "cases" in self.model_fields_set and not self.cases and not self.is_replaced and self.patch:
            raise mistake("`cases` is empty, so the real tool would run. Add a case, or `returns`.", "cases")
        if self.name_arg and not self.patch:
            raise mistake("`name_arg` needs `patch`, which names the dispatcher", "name_arg")
        if self.patch is not None and not all(self.patch.rpartition(":")):
            raise mistake("`patch` should look like `my_agent.py:get_weather`", "patch")
        results: dict[KeyPath, Case | ToolSpec] = {("cases", index): case for index, case in enumerate(self.cases)}
        for key, one in (results | {(): self}).items():
            if one.returns_expr and "returns" in one.model_fields_set:
                raise mistake("give `returns` or `returns_expr`, not both", *key, "returns_expr")
            if one.returns_expr and not self.patch:
                raise mistake("`returns_expr` needs `patch`, in whose module it is evaluated", *key, "returns_expr")
        return self

    @property
    def has_default_result(self) -> bool:
        """Whether the scenario gives a result for a call that matches no case."""
        return "returns" in self.model_fields_set or self.returns_expr is not None

    @property
    def is_replaced(self) -> bool:
        return self.has_default_result or bool(self.cases)

    @property
    def schema_for_model(self) -> Json:
        if self.input_schema is not None:
            return self.input_schema
        properties = {name: {"type": kind} for name, kind in (self.parameters or {}).items()}
        return {"type": "object", "properties": properties, "required": list(properties)}


def _as_tool(tool: Any) -> Any:
    if callable(tool):
        return {"returns": tool}
    return {} if tool is None else tool


Tools = dict[str, Annotated[ToolSpec, BeforeValidator(_as_tool, json_schema_input_type=ToolSpec | None)]]
