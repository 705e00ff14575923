"""The keys that a scenario file and `simulate` have in common."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness import providers
from harness.base.text import suggest
from harness.checks.expectations import Expect
from harness.config.validation import Model, Pattern, Text, mistake
from harness.faults import Faults
from harness.faults.base import ServiceFault, ToolFault
from harness.faults.crash import Crash
from harness.faults.interruptions import Cancel, Restart
from harness.faults.tools import ToolCancel
from harness.runtime.settings import ClockSettings, Limits
from harness.services.http.spec import HttpSpec
from harness.services.mcp.spec import McpSpec
from harness.services.model.script import Script
from harness.services.model.settings import ApiSettings
from harness.services.tools.spec import Tools, ToolSpec

Mode = Literal["scripted", "replay", "record", "live"]
LIVE_MODES = ("record", "live")


def _is_provider(name: str) -> str:
    if name not in providers.with_sdk():
        raise mistake(f"there is no provider `{name}`. {suggest(name, providers.with_sdk())}")
    return name


def _as_path(path: Any) -> Any:
    if "\0" in str(path):
        raise mistake("holds a NUL character, which no path can")
    return os.fspath(path) if isinstance(path, os.PathLike) else path


Provider = Annotated[str, AfterValidator(_is_provider), Field(json_schema_extra={"enum": [*providers.with_sdk()]})]
# In the other order pydantic would decode the path, and refuse one that the locale cannot spell.
FilePath = Annotated[str, BeforeValidator(_as_path), Field(min_length=1)]


class Conversation(Model):
    """The keys of one session that do not depend on how the agent is started."""

    script: Script | None = None
    """The model's replies to this session's requests, in order."""
    expect: Expect = Field(default_factory=Expect)
    """What must hold of this session alone."""

    @model_validator(mode="after")
    def _leaves_the_whole_run_alone(self) -> Self:
        if keys := self.expect.model_fields_set & {"snapshot", "invariants"}:
            message = f"`{min(keys)}` covers every session, so it belongs under the scenario's own `expect`"
            raise mistake(message, "expect", min(keys))
        return self


class SimulationSpec(Model):
    script: Script | None = None
    """The model's replies, in order."""
    cassette: FilePath | None = None
    """A recording to replay, or to write with `harness record`. With a `matrix`, `{variant}` in the name gives each
    variant its own. If several files share one, it is recorded for the first and replayed for the rest."""
    tools: Tools = Field(default_factory=dict)
    """Tools by name."""
    http: dict[str, HttpSpec] = Field(default_factory=dict)
    """Services that the agent's tools call, by name. An entry outranks the recognition of model requests. Of several
    that match, only the most specific answers and counts."""
    mcp: dict[str, McpSpec] = Field(default_factory=dict)
    """Stand-ins for MCP servers, by name. The real server is never started or reached. Offline, a scenario with this
    key starts no other server over stdio, and fails if the agent tries."""
    faults: Faults = Field(default_factory=list)
    """What goes wrong, laid over any backend. A fault that never fires fails the run. Where two overlap, the one that
    begins later applies."""
    expect: Expect = Field(default_factory=Expect)
    """What must hold. Everything that does not is reported together."""
    waive: dict[str, Annotated[Text, Field(min_length=1)]] = Field(default_factory=dict)
    """Invariants that are not checked, each with the reason."""
    clock: ClockSettings = Field(default_factory=ClockSettings)
    """Virtual time."""
    seed: int = 0
    """Fixes `random`, `uuid4` and the fake's ids."""
    api: ApiSettings = Field(default_factory=ApiSettings)
    """How the scripted provider behaves."""
    limits: Limits = Field(default_factory=Limits)
    """Past one of these the run fails."""
    placeholders: dict[str, Annotated[Pattern, Field(min_length=1)]] = Field(default_factory=dict)
    """`NAME: regex` for what varies between runs. Matching a recording ignores it, and a snapshot has `<NAME>`."""
    redact: dict[str, Annotated[Pattern, Field(min_length=1)]] = Field(default_factory=dict)
    """Like `placeholders`, and also replaced in the cassette before it is written."""

    @property
    def conversations(self) -> Mapping[str, Conversation]:
        """The `sessions`, which only an agent that the harness starts can have."""
        return {}

    @property
    def step_owners(self) -> list[str]:
        """The session of each step of `script`, if the sessions have scripts of their own."""
        return [name for name, conversation in self.conversations.items() for _ in conversation.script or ()]

    @property
    def can_restart(self) -> bool:
        """Whether the agent can be started again after a crash."""
        return False

    @property
    def can_cancel(self) -> bool:
        """Whether the harness gives the agent its turns in this process."""
        return False

    @model_validator(mode="after")
    def _joins_the_scripts_of_sessions(self) -> Self:
        """Gives `script` the steps of every session, so that whatever reads a script needs no other case."""
        scripts = [one.script for one in self.conversations.values() if one.script is not None]
        if scripts and self.script is not None:
            raise mistake("the sessions have scripts of their own, so `script` should be left out", "script")
        if scripts:
            vars(self)["script"] = [step for script in scripts for step in script]
        for key, items in (("script", self.script or ()), ("faults", self.faults)):
            for index, item in enumerate(items):
                name = getattr(getattr(item, "when", None), "session", None)
                if name and name not in self.conversations:
                    raise mistake(f"there is no session `{name}`. {suggest(name, self.conversations)}", key, index)
        return self

    @model_validator(mode="after")
    def _can_survive_its_crashes(self) -> Self:
        for index, fault in enumerate(self.faults):
            if fault.name in (Crash.name, Restart.name) and not self.can_restart:
                needs = "needs `scratch: true` under `agent`, and an `entry`, `main` or `asgi` to start again"
                raise mistake(f"`{fault.name}` {needs}", "faults", index)
            if fault.name == Cancel.name and not self.can_cancel:
                raise mistake("`cancel` needs an agent that a scenario starts in this process", "faults", index)
        return self

    @property
    def varying(self) -> dict[str, str]:
        """The patterns, by name, of all that a snapshot or the matching of a recording must not depend on."""
        return self.placeholders | self.redact

    @property
    def all_tools(self) -> dict[str, ToolSpec]:
        """Those under `tools`, and those of the servers under `mcp`."""
        return self.tools | self.served_tools

    @property
    def served_tools(self) -> dict[str, ToolSpec]:
        return {name: tool for server in self.mcp.values() for name, tool in server.tools.items()}

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        if both := self.http.keys() & self.mcp.keys():
            raise mistake(f"`{min(both)}` is also under `http`, and a fault could mean either", "mcp", min(both))
        tools = set(self.tools)
        for name, server in self.mcp.items():
            if both := tools & server.tools.keys():
                raise mistake(f"there is another tool named `{min(both)}`", "mcp", name, "tools", min(both))
            tools |= server.tools.keys()
        requests: dict[str, str] = {}
        for name, entry in self.http.items():
            if (first := requests.setdefault(entry.request, name)) != name:
                raise mistake(f"`{first}` has the same request. Use `cases` for several responses.", "http", name)
        return self

    @model_validator(mode="after")
    def _named_services_exist(self) -> Self:
        for name in self.expect.http_calls or ():
            if name not in self.http:
                raise mistake(f"`{name}` is not under `http`. {suggest(name, self.http)}", "expect", "http_calls", name)
        services = [*self.http, *self.mcp]
        for index, fault in enumerate(self.faults):
            if isinstance(fault, ToolCancel) and fault.tool in self.served_tools:
                raise mistake("a server's tool cannot cancel the user's turn", "faults", index, fault.name, "tool")
            if not isinstance(fault, ServiceFault):
                continue
            if fault.service not in services:
                message = f"`{fault.service}` is not under `http` or `mcp`. {suggest(fault.service, services)}"
                raise mistake(message, "faults", index, fault.name, "service")
            if not fault.call and fault.service in self.http:
                raise mistake(
                    "calls count from 1. Only an MCP server has a call 0.", "faults", index, fault.name, "call"
                )
        return self

    @model_validator(mode="after")
    def _faulted_tools_exist(self) -> Self:
        for index, fault in enumerate(self.faults):
            if isinstance(fault, ToolFault) and fault.tool not in self.all_tools:
                hint = suggest(fault.tool, self.all_tools)
                message = f"`{fault.tool}` is not under `tools`, so it cannot be faulted. {hint}"
                raise mistake(message, "faults", index, fault.name, "tool")
        return self

    @model_validator(mode="after")
    def _cases_can_match(self) -> Self:
        """A misspelt case would quietly give way to `returns`."""
        for name, tool in self.tools.items():
            if not (tool.parameters and tool.cases):
                continue
            calls = (call for step in self.script or () for call in getattr(step, "call", None) or ())
            known = set(tool.parameters).union(*(call.get(name, ()) for call in calls))
            for index, case in enumerate(tool.cases):
                for argument in sorted(case.arguments.keys() - known):
                    if tool.parameters.keys() - case.arguments.keys():  # Else it is a whole call, with one to spare.
                        message = f"`{name}` has no parameter `{argument}`. {suggest(argument, tool.parameters)}"
                        raise mistake(message, "tools", name, "cases", index, "arguments", argument)
        return self
