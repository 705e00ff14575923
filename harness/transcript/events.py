"""Everything that can happen in a run. `at` is virtual seconds since it began."""

from dataclasses import dataclass, field
from typing import Any, Literal

from harness.base.errors import Failure
from harness.model.blocks import ToolCall
from harness.model.history import History
from harness.model.messages import ApiError, Prompt, Reply
from harness.wire.quirks import QuirkName
from harness.wire.rules import Violation

Outcome = Literal["answered", "max_turns", "refused", "truncated", "failed"]

Breakage = Literal["error", "timeout", "disconnect", "stream_error", "stream_cut", "abandoned"]
"""How a request came to have no whole reply. `abandoned`: the agent closed it or was cancelled."""

CancelledBy = Literal["task", "closing", "disconnect", "Ctrl-C"]


@dataclass(frozen=True, slots=True)
class _Event:
    session: str = field(default="", kw_only=True)
    """The one of the scenario's `sessions` whose thread or task caused it, if any."""


@dataclass(frozen=True, slots=True)
class UserTurn(_Event):
    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Sent(_Event):
    at: float
    number: int
    api: str
    """The name of its format."""
    prompt: Prompt
    history: History
    sdk_retries: int = 0
    """How often the SDK had already tried this request by itself."""
    broken_rules: tuple[Violation, ...] = ()
    provider: str = ""
    is_for_compatible_server: bool = False
    """The server only imitates the provider's API."""
    host: str = ""


@dataclass(frozen=True, slots=True)
class Received(_Event):
    at: float
    number: int
    reply: Reply | None
    """If there is a `breakage`, the part of a stream that arrived."""
    breakage: Breakage | None = None
    error: ApiError | None = None
    retry_after: float | None = None
    should_retry: bool | None = None
    fault: str | None = None
    rejected_by: str | None = None
    latency: float = 0
    """The part of its duration that a real server decided."""
    quirk: QuirkName | None = None
    unread_calls: tuple[ToolCall, ...] = ()
    """The calls that a scripted stream still held when the agent stopped reading it."""


@dataclass(frozen=True, slots=True)
class TokensCounted(_Event):
    at: float
    rejected_by: str | None = None
    error: ApiError | None = None


@dataclass(frozen=True, slots=True)
class Embedded(_Event):
    at: float
    model: str
    texts: list[str]
    rejected_by: str | None = None
    error: ApiError | None = None
    settings: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class ToolStarted(_Event):
    at: float
    name: str
    run: int
    """This tool's nth run, from 1."""
    arguments: dict[str, Any]
    side_effect: bool = False
    delayed_by: str | None = None
    """The fault that makes this run slow or endless."""


@dataclass(frozen=True, slots=True)
class ToolEnded(_Event):
    at: float
    name: str
    run: int
    result: str | None = None
    error: str | None = None
    fault: str | None = None
    committed: bool = True
    """False if an injected fault struck before the tool's effect."""
    latency: float = 0
    """The part of its duration that a real MCP server decided."""


@dataclass(frozen=True, slots=True)
class ServiceCalled(_Event):
    """A request to something other than a model. Its credentials are already hidden."""

    at: float
    service: str
    """The name of its entry, or of its host if it is recorded."""
    call: int
    """This service's nth call, from 1. An MCP handshake is 0."""
    request: str
    """The method and the URL, or an MCP method."""
    body: Any = ""
    """JSON data, or text."""
    side_effect: bool = False
    idempotency_key: str | None = None


@dataclass(frozen=True, slots=True)
class ServiceAnswered(_Event):
    at: float
    service: str
    call: int
    status: int
    """0 if no response came."""
    body: Any = ""
    breakage: Breakage | None = None
    fault: str | None = None
    committed: bool = True
    """False if an injected fault struck before the call's effect."""
    latency: float = 0


@dataclass(frozen=True, slots=True)
class Printed(_Event):
    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Yielded(_Event):
    """Text that an agent which is a generator passed to its caller."""

    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Responded(_Event):
    """An agent that is a web application began its response to the user's request."""

    at: float
    status: int


@dataclass(frozen=True, slots=True)
class Returned(_Event):
    at: float
    text: str | None
    outcome: Outcome = "answered"
    value: Any = None
    """What it returned if that was not text, as JSON data that reads the same in every run."""
    from_function: bool = False
    """`value` is what a function returned, even if it is None. A program has no return value to see."""
    answer: str | None = None
    """The answer in a framework's result."""


@dataclass(frozen=True, slots=True)
class Raised(_Event):
    at: float
    classes: tuple[str, ...]
    """The exception's class and its bases."""
    message: str
    where: str = ""
    """The last lines of the agent's own code that it passed through."""
    deliberate: bool = True
    """It came from a `raise` statement that names an exception, and not from code that tripped."""
    injected: bool = False
    """It is an injected tool error that nothing caught."""
    inner: "Raised | None" = None
    """For an exception group, the first exception in it that is not a group."""


@dataclass(frozen=True, slots=True)
class Cancelled(_Event):
    """A fault made the user cancel the turn."""

    at: float
    by: CancelledBy
    fault: str


WHILE_OVERWRITING = "while it overwrote"
"""How the place of a crash begins if that left a file empty."""


@dataclass(frozen=True, slots=True)
class Crashed(_Event):
    """A fault killed the agent, or shut it down. What follows is from a fresh start of it."""

    at: float
    place: str
    """Such as `at request 2`."""
    fault: str

    @property
    def is_clean(self) -> bool:
        """The agent was shut down between turns, and could store what it wanted to."""
        return self.fault == "restart"

    @property
    def has_emptied_a_file(self) -> bool:
        return self.place.startswith(WHILE_OVERWRITING)


@dataclass(frozen=True, slots=True)
class Stopped(_Event):
    """The harness ended the run."""

    at: float
    kind: Literal["limit", "hang", "backend", "network", "setup"]
    failure: Failure


@dataclass(frozen=True, slots=True)
class Ended(_Event):
    at: float


Event = (
    UserTurn
    | Sent
    | Received
    | TokensCounted
    | Embedded
    | ToolStarted
    | ToolEnded
    | ServiceCalled
    | ServiceAnswered
    | Printed
    | Yielded
    | Responded
    | Returned
    | Raised
    | Cancelled
    | Crashed
    | Stopped
    | Ended
)
