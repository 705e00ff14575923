"""Faults of the agent's tools."""

import builtins
from collections.abc import Iterator

from pydantic import field_validator

from harness.base.json_data import Json
from harness.config.validation import Seconds, Text, mistake
from harness.faults.base import ToolFault
from harness.transcript.events import ToolStarted

LOST_REPLY: Json = {"message": "The reply was lost.", "committed": True, "raises": "ConnectionError"}


class _Failing(ToolFault):
    committed: bool = False
    """The tool has its effect first."""
    message: Text = "The tool failed."
    """The exception's text, which may be empty."""


class ToolError(_Failing):
    """The tool raises."""

    name = "tool_error"
    tried_forever = (LOST_REPLY,)
    raises: Text = "RuntimeError"
    """The name of a built-in exception class."""
    if_possible: bool = False
    """It does not strike a patched function that catches every exception itself. A saved finding sets this."""

    @classmethod
    def worth_trying(cls, run: ToolStarted) -> Iterator[Json]:
        yield {"message": "The service is unavailable."}
        yield {"message": ""}
        yield LOST_REPLY
        if run.side_effect:  # An agent may retry one kind of error only.
            yield {"message": "It timed out.", "committed": True, "raises": "TimeoutError"}

    @field_validator("raises")
    @classmethod
    def _is_built_in(cls, name: str) -> str:
        kind = getattr(builtins, name, None)
        if not (isinstance(kind, type) and issubclass(kind, Exception)) or name.startswith(("Unicode", "ExceptionG")):
            raise mistake(f"`{name}` is not a built-in exception that takes a message, such as ConnectionError")
        return name


class ToolHang(_Failing):
    """The tool never returns."""

    name = "tool_hang"
    is_opt_in = True


class ToolCancel(_Failing):
    """The user cancels the turn while the tool runs (Ctrl-C, or the task's cancellation), and goes on to the next.

    The tool raises `CancelledError` if it is a coroutine under asyncio. Otherwise, as under Trio, it raises
    `KeyboardInterrupt`.
    """

    name = "tool_cancel"
    is_opt_in = True


class ToolSlow(ToolFault):
    """The tool takes longer, so that parallel calls finish in another order."""

    name = "tool_slow"
    takes: Seconds = 1
    """Extra virtual seconds."""
