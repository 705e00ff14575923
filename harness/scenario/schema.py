"""Defines the keys of a scenario file. It adds those that only a file has to the keys that `LaunchSpec` defines.

The docstrings of the fields become the reference documentation.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from harness.base.text import suggest
from harness.config.validation import Model, Positive, Seconds, listed, mistake
from harness.faults import FAULTS, OptInName
from harness.launch.spec import LaunchSpec
from harness.simulation.spec import FilePath


class ExploreSpec(Model):
    runs: Positive = 250
    """The maximum number of runs in the search. Shrinking takes a few more."""
    seed: int = 0
    """Seeds the random combinations of faults."""
    seconds: Annotated[Seconds, Field(gt=0)] | None = None
    """A limit on real time. With one, findings depend on the machine's speed."""
    include: list[OptInName] = Field(default_factory=list)
    """Faults to try that are left out by default."""
    exclude: list[str] = Field(default_factory=list)
    """Faults to leave out."""
    real_tools: bool = False
    """Run the agent's own tools, in place of stand-ins."""
    allow: list[Literal["subprocess", "network", "write"]] = Field(default_factory=list)
    """Actions to allow the agent, which are refused by default. `network` means loopback."""

    @field_validator("exclude")
    @classmethod
    def _faults_exist(cls, names: list[str]) -> list[str]:
        for index, name in enumerate(names):
            if name not in FAULTS:
                raise mistake(f"there is no fault `{name}`. {suggest(name, FAULTS)}", index)
        return names


_TRUE_MEANS_DEFAULTS = BeforeValidator(
    lambda value: {} if value is True else value, json_schema_input_type=ExploreSpec | Literal[True]
)
_Matrix = dict[str, Annotated[list[Any], Field(min_length=1)]] | list[dict[str, Any]]
_Files = Annotated[list[FilePath], BeforeValidator(listed, json_schema_input_type=str | list[str])]


class ScenarioFile(LaunchSpec):
    extends: _Files = Field(default_factory=list)
    """Files whose keys this one starts from. Mappings merge, and anything else is replaced. `tool_calls` is replaced
    too, but a mapping without `never` keeps the earlier `never` for the tools that it does not name."""
    shared: bool = False
    """This file is only for others to extend, so it is not run."""
    matrix: _Matrix = Field(default_factory=dict)
    """Runs the file once for each combination of `{key: [values]}`, or for each mapping in a list. A key is one of
    `agent`'s, or a dotted path such as `clock.calendar`."""
    plugins: _Files = Field(default_factory=list)
    """Python files that add invariants with `@harness.invariant`. They run when the scenario does."""
    explore: Annotated[ExploreSpec | None, _TRUE_MEANS_DEFAULTS] = None
    """Searches, from this scenario, for faults that break an invariant. `true` takes the defaults."""

    @model_validator(mode="after")
    def _suits_its_agent(self) -> Self:
        """Rejects user turns, expectations and tools that this kind of agent cannot have."""
        kind = self.agent.kind
        if self.sessions:
            self._check_sessions(kind)
        elif not self.user and kind in ("loop", "entry", "asgi"):
            raise mistake("the key `user` is missing: what does the user say?", "user")
        _check_turns(self.user, kind, "user")
        if kind == "loop" and self.expect.printed is not None:
            raise mistake("the built-in loops print nothing, so `printed` is for your own agent", "expect", "printed")
        for key in ("http", "mcp"):
            if getattr(self, key) and kind == "command":
                raise mistake(f"`{key}` cannot reach another process, which calls its services directly", key)
        self._check_tools(kind)
        return self

    def _check_sessions(self, kind: str) -> None:
        if kind not in ("entry", "asgi"):
            raise mistake("`sessions` need an agent that serves several users: an `entry` or `asgi`", "sessions")
        if self.user:
            raise mistake("each session has its own `user`, so this one should be left out", "user")
        if self.expect.answer is not None:
            raise mistake("each session has its own answer, so expect it there", "expect", "answer")
        for name, session in self.sessions.items():
            _check_turns(session.user, kind, "sessions", name, "user")

    def _check_tools(self, kind: str) -> None:
        """Rejects tools that this kind of agent cannot have, and patches that conflict with each other."""
        first_to_patch: dict[str, str] = {}
        for name, tool in self.tools.items():
            if kind == "command":
                raise mistake("another process's tools cannot be watched or replaced", "tools", name)
            if not tool.patch:
                continue
            key = ("tools", name, "patch")
            if kind == "loop":
                raise mistake("`patch` is for your own agent: set `agent.entry` or `agent.main`", *key)
            first = first_to_patch.setdefault(tool.patch, name)
            if self.tools[first].name_arg != tool.name_arg:
                raise mistake(f"`{first}` patches the same function with another `name_arg`", *key)
            if first != name and not tool.name_arg:
                raise mistake(f"`{first}` patches the same function: add `name_arg`", "tools", name)


def _check_turns(turns: Sequence[object], kind: str, *key: str) -> None:
    """Rejects user turns that this kind of agent cannot be given."""
    for index, text in enumerate(turns):
        if not isinstance(text, str):
            if kind != "asgi":
                raise mistake("a user turn is text. A request is for `agent.asgi`.", *key, index)
        elif kind == "asgi":
            raise mistake("a turn of `asgi` is a request, such as `{post: /chat, json: {text: Hi}}`", *key, index)
        elif kind == "loop" and not text.strip():
            raise mistake("a user turn is blank, which the API rejects", *key, index)
        elif kind in ("main", "command") and "\n" in text.rstrip("\n"):
            raise mistake("a turn is one line of standard input, so it cannot hold a line break", *key, index)
