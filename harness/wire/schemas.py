"""Whether a tool's schema is valid JSON Schema. Importing jsonschema is slow, so plain schemas are settled here."""

import json
from functools import lru_cache
from typing import Any

_TYPES = ("string", "object", "integer", "number", "boolean", "array", "null")
_TEXTS = frozenset(("description", "title", "format", "pattern", "$ref", "$schema", "$comment"))
_NUMBERS = frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
_COUNTS = frozenset(("minLength", "maxLength", "minItems", "maxItems"))


def is_valid(schema: Any) -> bool:
    """By draft 2020-12. A pattern is not compiled, since Python's dialect is not the provider's."""
    try:
        return _plainly_valid(schema) or _valid_by_metaschema(json.dumps(schema))
    except RecursionError:
        return True


def _plainly_valid(schema: Any) -> bool:
    """False means only that this test cannot tell."""
    if not isinstance(schema, dict):
        return isinstance(schema, bool)
    for key, value in schema.items():
        if key == "type":
            plain = value in _TYPES or (_distinct_texts(value) and value and all(name in _TYPES for name in value))
        elif key in _TEXTS:
            plain = isinstance(value, str)
        elif key in ("properties", "$defs"):
            plain = isinstance(value, dict) and all(map(_plainly_valid, value.values()))
        elif key == "required":
            plain = _distinct_texts(value)
        elif key in ("items", "additionalProperties"):
            plain = _plainly_valid(value)
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            plain = isinstance(value, list) and bool(value) and all(map(_plainly_valid, value))
        elif key in ("enum", "examples"):
            plain = isinstance(value, list)
        elif key in _NUMBERS:
            plain = type(value) in (int, float)
        elif key in _COUNTS:
            plain = type(value) is int and value >= 0
        else:
            plain = key in ("default", "const")
        if not plain:
            return False
    return True


def _distinct_texts(value: Any) -> bool:
    return isinstance(value, list) and len({item for item in value if isinstance(item, str)}) == len(value)


@lru_cache(maxsize=1024)
def _valid_by_metaschema(text: str) -> bool:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(json.loads(text))
