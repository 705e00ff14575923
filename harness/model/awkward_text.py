"""Ordinary text that code often trips on, for faults to add, and the signs that it was damaged on its way."""

import re
from collections.abc import Iterator

from harness.base.json_data import Json

SPLIT_CHARACTER = "你"
"""A stream's chunk ends inside this character."""

# Each word such as `qa1` is a marker. The tags are in this order so that they do not form a pair.
SENTENCE = (
    r" It quotes qa1 `</think>` qa2 and qa3 `<think>` qa4 with <|endoftext|>, {name}, a lone }, 5%s, [/b], C:\Users\1, "
    f"naïve qa5 {SPLIT_CHARACTER}好 🙂 qa6 and qa7 very very very qa8 little else."
)
CODE_FENCE = " It shows ```sh\nls\n``` too."
"""It is added only inside a JSON string, where it cannot be taken for code to run."""

_CUT_BEFORE_A_TAG = re.compile(r"qa3[ `]*($|[\"\n])")
_CUT_AFTER_A_TAG = re.compile(r"(^|[\"\n])[ `]*qa2")
_FREE_TEXT = re.compile("query|text|content|body|message|note|question|summary|reason|description|comment|task", re.I)
_LIMITS = {"enum", "const", "pattern", "format", "maxLength", "$ref", "anyOf", "oneOf", "allOf"}


def free_text_field(data: Json, properties: Json) -> str | None:
    """A field that may hold any text, to judge by its name or its value. `properties` are from the data's schema."""
    for name, value in data.items():
        schema = properties.get(name)
        is_limited = isinstance(schema, dict) and schema.keys() & _LIMITS
        if isinstance(value, str) and not is_limited and (_FREE_TEXT.search(name) or value.count(" ") > 2):
            return name
    return None


def is_reduced_to_ascii(text: str) -> bool:
    """Whether every other character of `SENTENCE` was deleted, or replaced with a question mark."""
    return bool(re.search(r"qa5[ ?]*qa6", text)) and "naïve" not in text


def damage_in(text: str) -> Iterator[tuple[str, str]]:
    """Yields what happened to `SENTENCE` in this text, with the fix. Escaping, clipping or omitting it is no damage."""
    if (_CUT_BEFORE_A_TAG.search(text) and "qa4" not in text) or (_CUT_AFTER_A_TAG.search(text) and "qa1" not in text):
        yield "was cut at a think tag that it only quotes", "Remove thinking only where the text begins with its tag."
    if found := re.search("qa5(.*)qa6", text, re.DOTALL):
        is_lost = SPLIT_CHARACTER not in found[1] and "naïve" in text
        if is_lost or "\ufffd" in found[1] or "naÃ¯ve" in text:
            fix = "Decode as UTF-8. In a stream, keep an unfinished line or character until its next chunk arrives."
            yield "lost characters that are not ASCII", fix
    if re.search("qa7( very){1,2} qa8", text):
        yield "lost a word that it repeats", "Append every piece of a stream, even if it equals the one before."
