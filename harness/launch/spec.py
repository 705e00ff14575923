"""The scenario keys that say how the agent is started, and what the user says to it."""

import ast
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from harness import providers
from harness.base.text import suggest
from harness.config.validation import Model, Positive, Seconds, Text, listed, mistake
from harness.launch import scratch
from harness.launch.web_request import WebRequest
from harness.providers.provider import Sdk
from harness.simulation.spec import Conversation, FilePath, Provider, SimulationSpec

_NonEmptyText = Annotated[Text, Field(min_length=1)]
_VariableName = Annotated[str, Field(pattern="^[^=\x00]+$")]
_VariableValue = Annotated[Text, Field(pattern="^[^\x00]*$")]
_WAYS_TO_START = ("entry", "main", "asgi", "command")
_KEYS_OF = {
    "loop": {"loop", "provider", "model", "system", "max_tokens", "max_turns", "stream", "is_async", "timeout", "retry"}
    | {"params"},
    "entry": {"entry", "invoke", "setup", "args", "env", "cwd", "scratch", "provider", "is_async", "keep_going"},
    "main": {"main", "argv", "env", "cwd", "scratch", "provider"},
    "asgi": {"asgi", "args", "env", "cwd", "scratch", "provider"},
    "command": {"command", "env", "cwd", "scratch", "provider"},
}


class RetrySpec(Model):
    max_attempts: Positive = 3
    """Attempts for each request, the first included."""
    base_delay: Seconds = 1
    """The wait after the first failed attempt. It doubles after each one."""
    max_delay: Seconds = 60
    """The longest wait, unless `retry-after` asks for more."""
    jitter: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The largest fraction that chance takes off a wait."""


class AgentSpec(Model):
    loop: Literal["tools", "react"] = "tools"
    """Which built-in loop runs."""
    provider: Provider = providers.DEFAULT
    """The API of the built-in loop, or of the `client` injected into your agent."""
    model: _NonEmptyText | None = None
    """By default `claude-sonnet-5`, or `gpt-4o` on OpenAI."""
    system: Text | None = None
    """The system prompt."""
    max_tokens: Positive = 1024
    """For each reply."""
    max_turns: Positive = 10
    """Replies for each user turn. Calls in the last are not run."""
    stream: bool = False
    """Ask for streamed replies."""
    is_async: bool | None = Field(default=None, alias="async")
    """Use the async client. By default, only if your `entry` is a coroutine or an async generator."""
    timeout: Annotated[Seconds, Field(gt=0)] = 60
    """Seconds of silence after which a request fails."""
    retry: RetrySpec = Field(default_factory=RetrySpec)
    """Backoff."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Merged into each request: `temperature`, `thinking`, `tool_choice`."""
    entry: _NonEmptyText | None = None
    """Your function, as `my_agent.py:run` or `package.module:run`. With `invoke`, just the file or module."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for `entry`, or for the factory that `asgi` names."""
    invoke: _NonEmptyText | None = None
    """A Python expression in the module's namespace, evaluated for each user turn with `user` and `session` bound."""
    setup: _NonEmptyText | None = None
    """Python statements that run once before `invoke`, to make what lasts over the turns: `bot = Bot()`."""
    keep_going: bool = False
    """After a turn of `entry` raises, the user's next turn still follows, as it would behind a server."""
    main: FilePath | None = None
    """A Python file or a notebook to run as `__main__`. `user` is its standard input."""
    argv: list[Text] = Field(default_factory=list)
    """Arguments for `main`."""
    asgi: _NonEmptyText | None = None
    """Your ASGI application or its factory, as `api.py:app` or `package.module:app`. Each user turn is a request."""
    command: Annotated[list[Text], Field(min_length=1)] | None = None
    """A program and its arguments. It runs in real time against a server on loopback."""
    env: dict[_VariableName, _VariableValue] = Field(default_factory=dict)
    """Environment variables for your agent."""
    cwd: FilePath | None = None
    """Its working folder. By default, the scenario's. With `scratch`, only where its module or script is found."""
    scratch: bool = False
    """Start each run in an empty temporary folder, which is also the agent's home."""

    @property
    def kind(self) -> str:
        """How the agent is started: `entry`, `main`, `asgi`, `command`, or `loop` for a built-in one."""
        return next((way for way in _WAYS_TO_START if getattr(self, way) is not None), "loop")

    @property
    def sdk(self) -> Sdk:
        sdk = providers.PROVIDERS[self.provider].sdk
        assert sdk, "the schema accepts only providers that have one"
        return sdk

    @property
    def model_name(self) -> str:
        return self.model or self.sdk.default_model

    @field_validator("invoke", "setup")
    @classmethod
    def _is_python(cls, source: str, info: Any) -> str:
        mode = "eval" if info.field_name == "invoke" else "exec"
        try:
            ast.parse(source.strip(), mode=mode)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise mistake(f"is not valid Python: {getattr(error, 'msg', error)}") from None
        return source.strip()

    @model_validator(mode="after")
    def _keys_belong_together(self) -> Self:
        if misplaced := self.model_fields_set - _KEYS_OF[self.kind]:
            name = min(misplaced)
            key = "async" if name == "is_async" else name
            kinds = " and ".join(_describe_kind(kind) for kind, keys in _KEYS_OF.items() if name in keys)
            raise mistake(f"`{key}` would have no effect: it is for {kinds}, not {_describe_kind(self.kind)}", key)
        if self.invoke and self.args:
            raise mistake("`args` would have no effect beside `invoke`. Put them in the expression.", "args")
        if self.setup and not self.invoke:
            raise mistake("`setup` needs `invoke`", "setup")
        if self.entry and bool(self.invoke) == (":" in self.entry.rpartition("/")[2]):
            wanted = "just the file or module, since there is `invoke`" if self.invoke else "like `my_agent.py:run`"
            raise mistake(f"`entry` should be {wanted}", "entry")
        if self.asgi and ":" not in self.asgi.rpartition("/")[2]:
            raise mistake("`asgi` should be like `api.py:app`", "asgi")
        if reserved := self.params.keys() & {"messages", "stream", "system"}:
            key = min(reserved)
            raise mistake(f"`{key}` cannot be set through `params`", "params", key)
        return self


def _describe_kind(kind: str) -> str:
    return "the built-in loops" if kind == "loop" else f"`{kind}`"


_Turn = Text | WebRequest
_Turns = Annotated[list[_Turn], BeforeValidator(listed, json_schema_input_type=_Turn | list[_Turn])]


class Session(Conversation):
    user: Annotated[_Turns, Field(min_length=1)]
    """This session's user turns."""
    joins: Text | None = None
    """Another session, of which this is a second client, such as a second tab. It has that one's `session` and
    cookies."""

    @property
    def user_texts(self) -> list[str]:
        return [str(turn) for turn in self.user]


class LaunchSpec(SimulationSpec):
    description: Text = ""
    """What the scenario shows."""
    agent: AgentSpec = Field(default_factory=AgentSpec)
    """A built-in loop, or your own agent."""
    user: _Turns = Field(default_factory=list)
    """The user's text, or a list of turns in one conversation. For `asgi`, each turn is a request."""
    sessions: dict[Text, Session] = Field(default_factory=dict)
    """Conversations that overlap, by name, in place of `user` and `script`. They share one start of the agent."""

    @field_validator("sessions")
    @classmethod
    def _names_are_plain(cls, sessions: dict[str, Session]) -> dict[str, Session]:
        for name in sessions:
            if not re.fullmatch(r"[\w.@+-]+", name):
                raise mistake("a session's name may hold only letters, digits and `_.@+-`", name)
        first_clients = [name for name, session in sessions.items() if not session.joins]
        for name, session in sessions.items():
            if session.joins and session.joins not in first_clients:
                advice = suggest(session.joins, first_clients)
                raise mistake(f"should name a session that has no `joins` itself. {advice}", name, "joins")
        return sessions

    @property
    def conversations(self) -> Mapping[str, Conversation]:
        return self.sessions

    @property
    def can_restart(self) -> bool:
        return self.agent.scratch and not self.agent.command

    @property
    def can_cancel(self) -> bool:
        return not self.agent.command

    @property
    def joined_sessions(self) -> dict[str, str]:
        return {name: session.joins for name, session in self.sessions.items() if session.joins}

    @property
    def user_texts(self) -> list[str]:
        return [str(turn) for turn in self.user]

    @property
    def varying(self) -> dict[str, str]:
        return (scratch.placeholder() if self.agent.scratch else {}) | super().varying
