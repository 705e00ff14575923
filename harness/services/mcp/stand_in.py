"""Answers an MCP client in place of the servers under `mcp`, over stdio and over streamable HTTP alike.

Both give the same transcript. A tool's error, an unknown tool and arguments that miss the schema reach the client as
error results.
"""

from collections.abc import Generator, Iterator, Mapping

from harness.base.errors import Failure
from harness.base.json_data import Json, encode
from harness.base.text import shorten
from harness.faults import FaultPlan
from harness.faults.base import ServiceFault
from harness.faults.services import McpToolList, ServiceDrop
from harness.gateway.gateway import Answer
from harness.model.http import HttpRequest, HttpResponse
from harness.services.calls import ServiceCalls, whole
from harness.services.mcp.spec import McpSpec
from harness.services.tools.toolbox import Toolbox, plain
from harness.transcript.events import ServiceCalled
from harness.wire import mcp

_JSON = {"content-type": "application/json"}
_SESSION_HEADER = "mcp-session-id"


class StandInServers:
    def __init__(
        self,
        calls: ServiceCalls,
        servers: Mapping[str, McpSpec],
        toolbox: Toolbox,
        faults: FaultPlan,
        warnings: list[str],
    ) -> None:
        self._calls = calls
        self._run = calls.run
        self._servers = servers
        self._toolbox = toolbox
        self._faults = faults
        self._warnings = warnings
        self._connected: set[str] = set()
        self._failed_probes: dict[str, ServiceFault] = {}
        self._list_faults: dict[str, ServiceFault | None] = {}
        self._sessions: dict[str, str] = {}
        """The server of each session that was given an id."""
        self._forgotten: set[str] = set()
        for server in servers.values():
            for tool in server.tools:
                toolbox.watch(tool)

    def may_answer(self, method: str, url: str) -> bool:
        return self._name_for(url) is not None

    def answer(self, request: HttpRequest) -> Answer | None:
        if (name := self._name_for(request.url)) is None:
            return None
        description = f"the MCP server `{name}`"
        session = request.headers.get(_SESSION_HEADER)
        if session in self._forgotten:
            return Answer(_session_not_found(), description)
        if mcp.is_about_a_session(request.method, request.headers):
            return Answer(whole(405, {}, b""), description)
        if mcp.opens_older_transport(request.method, request.url, request.headers):
            self._refuse(name, "connects with the older SSE transport", "Connect with streamable HTTP.")
        if not (message := mcp.read_sent(request.url, request.headers, request.body)):
            return None
        self._calls.admit(request)
        self._connected.add(name)
        if not message.is_request:
            return Answer(whole(202, {}, b""), description)
        if message.method == mcp.CALL_TOOL:
            return self._call_tool(name, message, session)
        if message.method in mcp.HANDSHAKES and (fault := self._handshake_fault(name, message)):
            return self._faulted(ServiceCalled(self._run.now, name, 0, "handshake"), fault, fault.response())
        tools = ((tool, spec.description, spec.schema_for_model) for tool, spec in self._servers[name].tools.items())
        if (result := mcp.fixed_result(message, name, tools)) is None:
            self._refuse(name, f"asks for `{shorten(message.method)}`", "Remove the entry, and record the real server.")
        if result and message.method == mcp.LIST_TOOLS and (answer := self._shaped_list(name, message, result)):
            return answer
        headers = _JSON | self._new_session(name) if message.method == mcp.INITIALIZE else _JSON
        return Answer(whole(200, headers, encode(mcp.write_result(message, result or {}))), description)

    def unused(self) -> list[Failure]:
        advice = "Correct `server`. If the agent need not connect to it, mark it `optional: true`."
        return [
            Failure(f"the agent never connected to the MCP server `{name}`", "either", advice, ("mcp", name))
            for name, server in self._servers.items()
            if name not in self._connected and not server.optional
        ]

    def _name_for(self, url: str) -> str | None:
        address = url.removeprefix(mcp.STDIO)
        matching = [name for name, entry in self._servers.items() if entry.server in address]
        return max(matching, key=lambda name: len(self._servers[name].server), default=None)

    def _new_session(self, name: str) -> dict[str, str]:
        """An id makes a client send more requests, so it gets one only if a fault needs that."""
        if not self._faults.may_forget_sessions(name):
            return {}
        session = f"session-{len(self._sessions) + 1}"
        self._sessions[session] = name
        return {_SESSION_HEADER: session}

    def _refuse(self, name: str, what: str, advice: str) -> None:
        message = f"the client of the MCP server `{name}` {what}, which a stand-in does not simulate"
        self._run.stop("network", Failure(message, "harness", advice, ("mcp", name)))

    def _handshake_fault(self, name: str, message: mcp.Message) -> ServiceFault | None:
        """A client whose probe fails falls back to the older handshake. The two count as one, and both fail."""
        earlier = self._failed_probes.pop(name, None)
        if earlier and message.method == mcp.INITIALIZE:
            return earlier
        fault = self._faults.for_service(name, 0)
        if fault and message.method == mcp.DISCOVER:
            self._failed_probes[name] = fault
        return fault

    def _shaped_list(self, name: str, message: mcp.Message, result: Json) -> Answer | None:
        """The list of tools, if a fault shapes it. A later page belongs to the same list."""
        if not message.asks_for_a_later_page:
            self._list_faults[name] = self._faults.for_service(name, 0, lists_tools=True)
        if not isinstance(fault := self._list_faults.get(name), McpToolList):
            return None
        response = fault.response()
        response.chunks = [(0, encode(mcp.write_result(message, mcp.shaped_list(message, result, fault.kind))))]
        what = mcp.NEXT_PAGE if message.asks_for_a_later_page else fault.kind
        return self._faulted(ServiceCalled(self._run.now, name, 0, f"{message.method} {what}"), fault, response)

    def _call_tool(self, name: str, message: mcp.Message, session: str | None) -> Answer:
        number = self._calls.next_number(name)
        fault = self._faults.for_service(name, number)
        results: list[Json] = []
        work = self._work(name, message, results)

        def body() -> Iterator[tuple[float, bytes]]:
            yield 0, encode(mcp.write_result(message, results[0]))

        response = fault.response() if fault else HttpResponse(200, _JSON, body())
        if isinstance(fault, ServiceDrop) and fault.forgets_session and session in self._sessions:
            self._forgotten.update(one for one, server in self._sessions.items() if server == name)
            if not fault.committed:  # A 404 says that nothing was done, so after the effect the connection is lost.
                response = _session_not_found()
        if not fault or fault.committed:
            response.work = work
            response.close = work.close
        if not fault:
            return Answer(response, f"the tool `{message.tool}` of the MCP server `{name}`")
        called = ServiceCalled(self._run.now, name, number, f"{message.method} {message.tool}", message.arguments)
        return self._faulted(called, fault, response)

    def _faulted(self, called: ServiceCalled, fault: ServiceFault, response: HttpResponse) -> Answer:
        self._run.record(called)
        return self._calls.answer(called, response, self._faults.fired(fault), committed=fault.committed)

    def _work(self, name: str, message: mcp.Message, results: list[Json]) -> Generator[float, None, None]:
        """Runs the tool, and appends its result. A call that cannot run gets an error result, as from a real server."""
        if problem := self._problem(name, message):
            results.append(mcp.call_result(problem, is_error=True))
            return
        value, error = yield from self._toolbox.serve(message.tool, message.arguments)
        if error:
            results.append(mcp.call_result(mcp.tool_failure(message.tool, error), is_error=True))
        elif isinstance(value, mcp.ShapedResult):
            results.append(value)
        else:
            results.append(mcp.call_result(plain(value)))

    def _problem(self, name: str, message: mcp.Message) -> str | None:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match
        from referencing import Registry

        if not (tool := self._servers[name].tools.get(message.tool)):
            self._warnings.append(f"the agent called `{shorten(message.tool)}`, which the MCP server `{name}` lacks")
            return f"Unknown tool: {message.tool}"
        validator = Draft202012Validator(tool.schema_for_model, registry=Registry())
        error = best_match(validator.iter_errors(message.arguments))
        return error and mcp.tool_failure(message.tool, error.message)


def _session_not_found() -> HttpResponse:
    return whole(404, {"content-type": "text/plain"}, b"Session not found")
