"""Results and replies that are longer than the scenario's, so that a conversation grows without filler in its file."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from harness.base.json_data import Json, decode
from harness.faults.base import BaselineRequest, ToolFault
from harness.faults.replies import _Reshaping
from harness.gateway.model_request import ModelRequest
from harness.model import react, tokens
from harness.model.blocks import Text
from harness.model.messages import Reply
from harness.transcript.events import ToolStarted

_LINE = "\nLine {:06}: more detail of the same kind follows here, none of which changes what was said above."
_FEWEST_WORDS = 4
_CHARACTERS_PER_TOKEN = 3  # Fewer than the estimate's, so that the reply stays within `max_tokens`.

_Characters = Annotated[int, Field(ge=1, le=50_000_000)]


def _filler(characters: int) -> str:
    lines = characters // len(_LINE.format(0)) + 1
    return "".join(map(_LINE.format, range(lines)))[:characters].rstrip()


class LargeResult(ToolFault):
    """The tool's result is longer: its text, or the longest text in its data, goes on for more lines.

    A result with no text of several words, such as a number, an id or an object, stays as it is.
    """

    name = "large_result"
    characters: _Characters = 4000
    """How many are added."""

    @classmethod
    def worth_trying(cls, run: ToolStarted) -> Iterator[Json]:
        yield from ()  # `explore/planning/growth.py` tries it, in a long conversation.

    def enlarged(self, result: Any) -> Any:
        return with_longer_text(result, _filler(self.characters))


def has_a_text_of_several_words(result: Any) -> bool:
    if isinstance(result, str) and isinstance(data := decode(result), dict | list):
        result = data
    return any(" " in text for text in _texts(result))


def with_longer_text(result: Any, more: str) -> Any:
    """A copy of a result, in which the longest text of several words goes on with `more`."""
    if isinstance(result, str) and isinstance(data := decode(result), dict | list):
        return json.dumps(with_longer_text(data, more), ensure_ascii=False)
    longest = max((text for text in _texts(result) if " " in text), key=len, default=None)
    return result if longest is None else _extended(result, longest, [more])


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _extended(value: Any, text: str, unused: list[str]) -> Any:
    """A copy of the data, in which the first such text has the filler that is still `unused`."""
    if type(value) is dict:
        return {key: _extended(item, text, unused) for key, item in value.items()}
    if type(value) is list:
        return [_extended(item, text, unused) for item in value]
    return text + unused.pop() if unused and value is text else value


def ends_with_a_sentence(reply: Reply) -> bool:
    """Whether the reply ends the turn with prose. The agent may parse any other text."""
    last = reply.content[-1] if reply.content else None
    if reply.stop_reason != "end_turn" or not isinstance(last, Text) or react.has_action(reply.text):
        return False
    return len(last.text.split()) >= _FEWEST_WORDS and last.text.rstrip().endswith((".", "!", "?"))


class LongReply(_Reshaping):
    """The model's answer goes on for more lines, within the request's `max_tokens`."""

    name = "long_reply"
    needs = "a reply that ends the turn with a sentence, and not with JSON or a call"
    uses_step = True
    characters: _Characters = 2000
    """How many are added, at most."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # `explore/planning/growth.py` tries it, in a long conversation.

    @staticmethod
    def room(characters: int, tokens_left: int | None) -> int:
        """How many of the characters can be added."""
        return characters if tokens_left is None else min(characters, tokens_left * _CHARACTERS_PER_TOKEN)

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        last = reply.content[-1] if reply.content else None
        if not (isinstance(last, Text) and ends_with_a_sentence(reply)):
            return None
        most = request.prompt.constraints.max_tokens
        characters = self.room(self.characters, most - tokens.in_blocks(reply.content) if most else None)
        if characters <= 0:
            return None
        content = [*reply.content[:-1], last.changed(text=last.text + _filler(characters))]
        return replace(reply, content=content, usage=replace(reply.usage, output_tokens=tokens.in_blocks(content)))
