"""Results that a tool may give when it succeeds, but that an agent's author may not have seen."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

from harness.base.json_data import Json
from harness.faults.base import ToolFault
from harness.faults.sizes import has_a_text_of_several_words, with_longer_text
from harness.model import awkward_text
from harness.transcript.events import ToolStarted
from harness.wire.mcp import ResultShape

OddResultKind = Literal["empty_text", "empty_list", "zero", "false", "none", "not_json", "awkward_text"]

_DATE = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


class OddResult(ToolFault):
    """The tool succeeds, with a result that is empty, falsy, not JSON, or has text that code often trips on."""

    name = "odd_result"
    needs = "a function that could give such a result. `awkward_text` needs a result with a text of several words"
    kind: OddResultKind = "empty_text"
    """`not_json` adds a `datetime` to the result, and `awkward_text` adds to its text. The others replace it."""
    if_possible: bool = False
    """It does not strike a patched function whose code rules such a result out. A saved finding sets this."""

    @classmethod
    def worth_trying(cls, run: ToolStarted) -> Iterator[Json]:
        yield from ()  # `explore/planning/values.py` tries each kind once, on a tool that could give it.

    def applies_to(self, result: Any) -> bool:
        """Whether the result has a place for what this kind adds."""
        if self.kind == "awkward_text":
            return has_a_text_of_several_words(result)
        return not (self.kind == "not_json" and isinstance(result, list) and not result)

    def in_place_of(self, result: Any) -> Any:
        if self.kind == "awkward_text":
            return with_longer_text(result, awkward_text.SENTENCE)
        if self.kind == "not_json":
            return _dated(result)
        return {"empty_text": "", "empty_list": [], "zero": 0, "false": False, "none": None}[self.kind]


def _dated(result: Any) -> Any:
    if isinstance(result, list):
        return [_dated(item) for item in result]
    return (result if isinstance(result, dict) else {"result": result}) | {"updated_at": _DATE}


class McpResult(ToolFault):
    """A tool of an `mcp` server succeeds, and its result has another shape than one block of text."""

    name = "mcp_result"
    needs = "a tool of an `mcp` server"
    kind: ResultShape = "no_content"
    """`several_blocks` adds a second text, and `image` puts an image first. `resource` and `structured_only` hold the
    result in an embedded resource, or only as structured content."""

    @classmethod
    def worth_trying(cls, run: ToolStarted) -> Iterator[Json]:
        yield from ()  # `explore/planning/values.py` tries each kind once.
