"""The fault that kills the agent. `launch.restart` then starts it again."""

from typing import Self

from pydantic import model_validator

from harness.config.validation import Positive, Text, mistake
from harness.faults.base import Fault, RequestFault, ToolFault
from harness.gateway.when import Condition


class Crash(Fault):
    """The agent's process is killed, while it waits for a reply, runs a tool or overwrites a file. It needs
    `agent.scratch`. Nothing that the agent does after that instant lasts. It starts afresh on the same folder, with the
    next user turn, or the same one if none is left."""

    name = "crash"

    request: Positive | None = None
    """The request that is sent, and never answered. It counts over all starts of the agent."""
    when: Condition | None = None
    """It strikes only requests that match, which `request` then counts."""
    tool: Text | None = None
    """The tool that is running, in place of `request`."""
    call: Positive = 1
    """Counts the tool's runs from 1."""
    committed: bool = False
    """The tool has its effect first."""
    overwrite: Positive | None = None
    """In place of `request`, it counts the times that the agent's own code opens a file of its scratch folder in a way
    that discards what the file held, as mode `w` does. The file is left empty."""

    @property
    def first(self) -> int:
        return self.request or self.overwrite or self.call

    def resolved(self) -> Fault:
        if self.overwrite:
            return CrashAtOverwrite.model_validate(self.given())
        return (CrashAtRequest if self.tool is None else CrashAtTool).model_validate(self.given())

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        is_at_request = bool(self.request or self.when)
        if [is_at_request, self.tool is not None, self.overwrite is not None].count(True) != 1:
            raise mistake("needs either `request` or `tool`, or else `overwrite`")
        if self.tool is None and (misplaced := self.model_fields_set & {"call", "committed"}):
            raise mistake(f"`{min(misplaced)}` is for a crash at a `tool`", min(misplaced))
        if self.times == "forever":
            raise mistake("the agent would be started again without end, so `times` should be a number", "times")
        return self


class _NamedCrash:
    """Gives the name by inheritance, which keeps the classes below out of the table of faults."""

    name = Crash.name


class CrashAtRequest(_NamedCrash, RequestFault):
    pass


class CrashAtTool(_NamedCrash, ToolFault):
    committed: bool = False


class CrashAtOverwrite(_NamedCrash, Fault):
    overwrite: Positive

    @property
    def first(self) -> int:
        return self.overwrite

    @property
    def place(self) -> str:
        return f"overwrite {self.overwrite}"
