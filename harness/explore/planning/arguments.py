"""Plans for arguments that are unusual but valid. Each is tried once, on the call that has most room for it.

- 0 and false, and then a call with other numbers and true, which shows where the agent passes each value on.
- `null` where the schema allows it, and `""` or `[]` for what is optional.
- Only the required arguments.

A value that the agent may rightly refuse or replace is left as it is, such as a limit of 0 or an empty id.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from harness.base.json_data import Json, is_same, items, mapping
from harness.explore.prepared import Plan, PlannedFault
from harness.faults.arguments import OddArguments
from harness.faults.base import BaselineRequest
from harness.model.sample_arguments import arguments_for
from harness.model.schema_fields import Field, fields_of, leaves_of
from harness.transcript.view import FINISHING_TOOL

_MAY_NEED_A_TRUE_VALUE = re.compile(
    r"limit|max|top|page|size|timeout|num|count\b|results|length|lines?\b|depth|days|year|month|confirm|approv|agree|"
    r"consent|offset|skip|dry|safe|sandbox|read ?only|\b(n|k|id|min)\b"
)
_NARROWING = {"enum", "const", "format", "pattern", "minLength", "minItems", "contains", "not"}
_DEEPEST = 3

_Change = Callable[[Field, Any], Any]


class _Call(NamedTuple):
    request: int
    tool: str
    schema: Json
    usual: Json
    """The script's arguments, and a value for each that it leaves out."""

    def with_values(self, change: _Change) -> Json:
        return _changed(self.usual, self.schema, self.schema, change)

    def count_changes(self, change: _Change) -> int:
        usual = dict(leaves_of(self.usual))
        return sum(not is_same(value, usual.get(path, ...)) for path, value in leaves_of(self.with_values(change)))

    def fault(self, arguments: Json) -> PlannedFault:
        return PlannedFault(OddArguments.name, {"request": self.request, "of_tool": self.tool, "arguments": arguments})


def plans(requests: Sequence[BaselineRequest]) -> Iterator[Plan]:
    calls = list(_calls(requests))
    if call := _with_most_room(calls, _falsy):
        yield Plan((call.fault(call.with_values(_falsy)), call.fault(call.usual).moved(1)))
    if call := _with_most_room(calls, _empty):
        yield Plan((call.fault(call.with_values(_empty)),))
    # Where a schema lists nothing as required, its author has usually just left the list out.
    for call in (call for call in calls if "required" in call.schema):
        required = {name: value for name, value in call.usual.items() if name in items(call.schema["required"])}
        if required != call.usual:
            yield Plan((call.fault(required),))
            break


def _calls(requests: Sequence[BaselineRequest]) -> Iterator[_Call]:
    for request in (request for request in requests if request.calls_were_answered):
        schemas = {tool.name: mapping(tool.schema) for tool in request.sent.prompt.tools}
        for call in request.reply.tool_calls:
            if (schema := schemas.get(call.name)) and not FINISHING_TOOL.fullmatch(call.name):
                yield _Call(request.sent.number, call.name, schema, _filled(mapping(call.arguments), schema, schema))


def _with_most_room(calls: list[_Call], change: _Change) -> _Call | None:
    best = max(calls, key=lambda call: call.count_changes(change), default=None)
    return best if best and best.count_changes(change) else None


def _filled(given: Json, schema: Json, root: Json, depth: int = 0) -> Json:
    filled = dict(given)
    for field in fields_of(schema, root):
        value = given.get(field.name)
        if type(value) in (int, float) and _falsy(field, value) == 0:
            value = None  # The script's number may be one that the agent sets itself.
        if value is None and (field.is_required or (depth < _DEEPEST and "pattern" not in field.schema)):
            alone = root | {"properties": {field.name: field.schema}, "required": [field.name]}
            value = arguments_for(alone, variant=2).get(field.name)  # A number is then 3, which few defaults are.
        if isinstance(value, dict) and depth < _DEEPEST:
            value = _filled(value, field.schema, root, depth + 1)
        if value is not None:
            filled[field.name] = True if value is False and not _NARROWING & field.schema.keys() else value
    return filled


def _changed(values: Json, schema: Json, root: Json, change: _Change) -> Json:
    changed = dict(values)
    for field in fields_of(schema, root):
        if field.name in values:
            value = change(field, values[field.name])
            changed[field.name] = _changed(value, field.schema, root, change) if isinstance(value, dict) else value
    return changed


def _falsy(field: Field, value: Any) -> Any:
    words = re.sub("(?<=[a-z])(?=[A-Z])|_", " ", field.name).lower()
    if _NARROWING & field.schema.keys() or _MAY_NEED_A_TRUE_VALUE.search(words):
        return value
    if isinstance(value, bool):
        return False
    return 0 if isinstance(value, int | float) and _allows_zero(field.schema) else value


def _allows_zero(schema: Json) -> bool:
    bounds = {key: value for key, value in schema.items() if isinstance(value, int | float)}
    is_within = bounds.get("minimum", 0) <= 0 <= bounds.get("maximum", 0)
    return is_within and bounds.get("exclusiveMinimum", -1) < 0 < bounds.get("exclusiveMaximum", 1)


def _empty(field: Field, value: Any) -> Any:
    if field.is_nullable:
        return None
    may_be_empty = isinstance(value, str | list) and not (field.is_required or _NARROWING & field.schema.keys())
    return value[:0] if may_be_empty else value
