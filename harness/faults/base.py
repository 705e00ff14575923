"""What every fault has.

A fault is one class with a `name`, in any module of this package. Its docstring and fields become the schema and the
reference. Its `worth_trying` and class attributes tell exploration where and how to try it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

from pydantic import model_validator

from harness.base.json_data import Json
from harness.base.text import quoted
from harness.config.validation import Count, Model, Positive, Text, Times, mistake
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.gateway.when import Condition
from harness.model import react
from harness.model.http import HttpResponse
from harness.model.messages import Prompt, Reply
from harness.providers.provider import Provider
from harness.transcript.events import Sent, ServiceCalled, ToolStarted
from harness.wire.format import Format


class BaselineRequest(NamedTuple):
    """One request of the run without faults that exploration starts from."""

    sent: Sent
    reply: Reply
    format: Format
    provider: Provider
    calls_were_answered: bool
    """The agent sent back a result. Where it did not, as with structured output, an odd call would prove nothing."""

    @property
    def asks_for_a_tool(self) -> bool:
        return bool(self.reply.tool_calls) or react.has_action(self.reply.text)


class Fault(Model):
    name: ClassVar[str]
    is_opt_in: ClassVar[bool] = False
    """Exploration tries it only if `include` names it."""
    tried_forever: ClassVar[Sequence[Json]] = ()
    """The sets of fields that exploration also tries with `times: forever`, at the first place that suits the fault."""

    times: Times = 1
    """How many in a row it strikes: a number, or `forever`."""
    optional: bool = False
    """The run may pass without it firing."""

    @property
    @abstractmethod
    def first(self) -> int:
        """The number of the first request or tool run that it applies to."""

    @property
    def place(self) -> str:
        """Where it first strikes, in words."""
        return f"request {self.first}"

    def resolved(self) -> "Fault":
        """The fault as a run uses it. Only one that can strike at different kinds of place becomes another."""
        return self

    def covers(self, number: int) -> bool:
        return self.first <= number and (self.times == "forever" or number < self.first + self.times)


class RequestFault(Fault):
    needs: ClassVar[str] = ""
    """What a request must be like for it to fire, to explain why it did not."""
    needs_valid_request: ClassVar[bool] = False
    """It does not fire on a request that the API would reject."""
    uses_step: ClassVar[bool] = False
    """The script's step counts as used, so the next request gets the next step."""
    breaks_streams: ClassVar[bool] = False
    """Exploration tries it before all others on the first reply that has text, where a partial answer can show."""
    needs_answered_calls: ClassVar[bool] = False
    """By default, exploration tries it only at a request whose calls the agent answered."""
    needs_second_request: ClassVar[bool] = False
    """An agent can handle it only by asking again, so exploration skips it for one that never does."""

    request: Positive = 1
    """Counts requests on the wire from 1, retries included. It is required without `when`. With that, it counts only
    the requests that match."""
    when: Condition | None = None
    """It strikes only requests that match, as with a script's step: `{model: sonnet}`."""
    if_possible: bool = False
    """It strikes only a request to which the provider could really do it. A saved finding sets this."""

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if not self.model_fields_set & {"request", "when"}:
            raise mistake("the key `request` is missing. A fault needs that, or `when`.")
        return self

    @property
    def first(self) -> int:
        return self.request

    @property
    def place(self) -> str:
        matching = f" of those that match {quoted(self.when.given())}" if self.when else ""
        return f"request {self.request}{matching}"

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        """Whether a provider could do this to such a request. It binds exploration, and `if_possible`."""
        return True

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        """Yields each set of fields that exploration tries at this request."""
        if request.calls_were_answered or not cls.needs_answered_calls:
            yield {}

    @classmethod
    def worth_trying_forever(cls, request: BaselineRequest) -> Iterator[Json]:
        """Yields each set of fields that exploration tries from this request on, without end."""
        if list(cls.worth_trying(request)):
            yield from cls.tried_forever

    def instead(self, request: ModelRequest) -> ModelResponse | None:
        """The response, if the backend is not to be asked."""
        return None

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        """What becomes of the backend's response. None if the fault does not apply to it."""
        return None


class ToolFault(Fault):
    needs: ClassVar[str] = ""
    """What a tool must be like for it to fire, to explain why it did not."""

    tool: Text
    """The tool's name."""
    call: Positive = 1
    """Counts the tool's runs from 1."""

    @property
    def first(self) -> int:
        return self.call

    @property
    def place(self) -> str:
        return f"call {self.call} of `{self.tool}`"

    @classmethod
    def worth_trying(cls, run: ToolStarted) -> Iterator[Json]:
        """Yields each set of fields that exploration tries at this run of a tool."""
        yield {}


class ServiceFault(Fault):
    service: Text
    """The name of an `http` entry or of an `mcp` server."""
    call: Count = 1
    """Counts the service's calls from 1. On an MCP server it counts tool calls, and 0 is the handshake."""
    connection: Positive = 1
    """With `call: 0`, it counts the server's handshakes from 1."""
    committed: bool = False
    """The call has its effect first."""

    @property
    def first(self) -> int:
        return self.call or self.connection

    @property
    def place(self) -> str:
        if self.call:
            return f"call {self.call} of the service `{self.service}`"
        handshake = "the handshake" if self.connection == 1 else f"handshake {self.connection}"
        return f"{handshake} of `{self.service}`"

    @classmethod
    def worth_trying(cls, call: ServiceCalled) -> Iterator[Json]:
        """Yields each set of fields that exploration tries at this call of a service."""
        yield {"committed": True} if call.side_effect else {}

    @abstractmethod
    def response(self) -> HttpResponse:
        """What the client gets in place of the service's response."""
