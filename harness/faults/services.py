"""Faults of the services that the agent's tools call: `http` entries and `mcp` servers."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from harness.base.json_data import Json, encode
from harness.config.validation import Seconds, Times
from harness.faults.base import ServiceFault
from harness.model.http import SERVICE_FAILED, HttpResponse
from harness.transcript.events import ServiceCalled
from harness.wire.mcp import ListShape


class ServiceError(ServiceFault):
    """The service answers with an error status. An MCP server over stdio answers with a JSON-RPC error."""

    name = "service_error"
    tried_forever = ({"status": 503},)
    status: Annotated[int, Field(ge=400, le=599)] = 500
    """The HTTP status."""
    retry_after: Seconds | None = None
    """Seconds for the `retry-after` header, rounded up."""

    @classmethod
    def worth_trying(cls, call: ServiceCalled) -> Iterator[Json]:
        yield {}
        if call.request.startswith(("GET ", "POST ", "PUT ", "PATCH ", "DELETE ")):
            yield {"status": 422, "times": "forever"}  # An invalid request stays invalid.
        if call.side_effect:  # An agent may retry some statuses only.
            yield from ({"status": status, "committed": True} for status in (504, 502, 500))

    def response(self) -> HttpResponse:
        headers = {"content-type": "application/json"}
        if self.retry_after is not None:
            headers["retry-after"] = str(math.ceil(self.retry_after))
        return HttpResponse(self.status, headers, [(0, encode({"error": SERVICE_FAILED}))])


class ServiceTimeout(ServiceFault):
    """The service never answers, so the client's own limit passes. A client without one hangs, which fails the run."""

    name = "service_timeout"

    def response(self) -> HttpResponse:
        return HttpResponse(0, ending=lambda: "timeout")


class ServiceDrop(ServiceFault):
    """The connection is lost before the response. An MCP server over stdio dies, until the agent starts it again."""

    name = "service_drop"
    forgets_session: bool = False
    """An MCP server over HTTP restarts, and answers 404 to each request of the sessions that it had. That includes
    this call, unless it is `committed`. This changes nothing for a client that has no session."""

    def response(self) -> HttpResponse:
        return HttpResponse(0, ending=lambda: "drop")


class McpToolList(ServiceFault):
    """An MCP server lists its tools in another form that the protocol allows."""

    name = "mcp_tool_list"
    is_opt_in = True
    call: Literal[0] = 0
    """It belongs to the handshake."""
    times: Times = "forever"
    """How many lists in a row it strikes."""
    kind: ListShape = "paged"
    """`paged` puts the last tool on a second page. The others add a tool with a dotted name or no description."""

    @classmethod
    def worth_trying(cls, call: ServiceCalled) -> Iterator[Json]:
        yield from ()  # `explore/planning/values.py` tries each kind once.

    def response(self) -> HttpResponse:
        return HttpResponse(200, {"content-type": "application/json"})  # The server's stand-in writes the body.
