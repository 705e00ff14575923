"""The spellings of a request that mean the same, in Messages and in chat completions.

Replay matches on `canonical`, so stored cassettes depend on it. Snapshots and `stable_prefix` compare
`in_reading_order`. Neither changes the user's own data, which the model reads as it is written.

- Neither sees the order of the API's own keys, a null field against a missing one, `stream: false`,
  `is_error: false`, or a string against one text block.
- Both see any change of text or of its division into blocks and messages, `true` against `1`, and an empty field
  against a missing one.
- Only a snapshot sees the order of a schema's properties or of arguments that are not sent as text, and `1` against
  `1.0` outside schemas and arguments.
- Only replay sees a call's id that changed in both the call and its result.
"""

from typing import Any

_SCHEMAS = frozenset(("input_schema", "parameters", "schema", "guided_json", "structured_outputs"))
_VALUES = frozenset(
    ("input", "input_examples", "arguments", "json", "variables", "documents", "chat_template_kwargs", "template_vars")
)
_USERS_DATA = _SCHEMAS | _VALUES
"""The fields that hold the user's own JSON. Some are known only to servers that imitate an API."""

_LITERALS = _VALUES | {"const", "default", "enum", "example", "examples"}
"""The fields and schema keywords whose value is data, so that the order of all its keys counts."""
_NAMED_SCHEMAS = frozenset(("properties", "patternProperties", "dependentSchemas", "$defs", "definitions"))
"""The schema keywords whose keys are the user's names."""


def canonical(body: Any) -> Any:
    """Drops null fields and default flags, writes 1.0 as 1, and turns a single text block into its text."""
    plain = _plainest(body)
    if not isinstance(plain, dict):
        return plain
    if plain.get("stream") is False:
        del plain["stream"]
    if "json_schema" in plain:  # At the top it is a schema. Elsewhere it is the API's wrapper around one.
        plain["json_schema"] = body["json_schema"]
    return plain


def _plainest(value: Any) -> Any:
    if type(value) is list:
        return [_plainest(item) for item in value]
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) is not dict:
        return value
    fields = {key: item if key in _USERS_DATA else _plainest(item) for key, item in value.items() if item is not None}
    if fields.get("role") == "tool" and type(fields.get("content")) is dict:  # A tool's result, sent as data.
        fields["content"] = value["content"]
    if fields.get("is_error") is False:
        del fields["is_error"]
    for key in ("content", "system"):
        match fields.get(key):
            case [{"type": "text", "text": str(text), **others}] if not others:
                fields[key] = text
    return fields


def in_reading_order(value: Any, field: str = "") -> Any:
    """Sorts the API's fields and a schema's keywords, and keeps the order of properties and of the keys in data.

    A model reads those in order, and tends to write in it. `field` is the name under which the value was sent.
    """
    if field in _LITERALS:
        return value
    if isinstance(value, list):
        return [in_reading_order(item) for item in value]
    if not isinstance(value, dict):
        return value
    if field in _NAMED_SCHEMAS:
        return {name: in_reading_order(schema) for name, schema in value.items()}
    return {name: in_reading_order(value[name], name) for name in sorted(value)}
