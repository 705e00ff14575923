"""Reads the fields of an object's JSON Schema, and finds the values in arguments that fit it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.base.json_data import Json, items, mapping, mappings, without

_MOST_STEPS = 8

KeyPath = tuple[str, ...]


class Field(NamedTuple):
    name: str
    schema: Json
    """With references followed. Of several options, it is the first that is not null."""
    is_required: bool
    is_nullable: bool


def fields_of(schema: Json, root: Json) -> Iterator[Field]:
    for name, field in mapping(schema.get("properties")).items():
        resolved, is_nullable = _resolved(mapping(field), root)
        yield Field(name, resolved, name in items(schema.get("required")), is_nullable)


def field_at(path: KeyPath, root: Json) -> Field | None:
    field: Field | None = Field("", root, is_required=True, is_nullable=False)
    for name in path:
        field = next((one for one in fields_of(field.schema, root) if one.name == name), None) if field else None
    return field


def leaves_of(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each value that is not an object, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves_of(item, (*path, key))
    else:
        yield path, value


def _resolved(schema: Json, root: Json) -> tuple[Json, bool]:
    is_nullable = False
    for _ in range(_MOST_STEPS):
        if isinstance(reference := schema.get("$ref"), str):
            target = root
            for part in reference.split("/")[1:]:
                target = mapping(target.get(part))
            schema = target | without(schema, "$ref")
        elif options := mappings(schema.get("anyOf") or schema.get("oneOf")):
            others = [option for option in options if option.get("type") != "null"]
            is_nullable |= len(others) < len(options)
            schema = (others or options)[0] | without(schema, "anyOf", "oneOf")
    allows_null = "null" in items(schema.get("type")) and None in items(schema.get("enum", [None]))
    return schema, is_nullable or allows_null
