"""The Model Context Protocol's JSON-RPC messages, as far as a stand-in server and a recording need them.

A message over stdio travels through the gateway as a POST to a `stdio:` URL, so that both transports share one path.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from harness.base.json_data import Json, decode, mapping, mappings, without
from harness.base.text import as_json
from harness.wire import sse

STDIO = "stdio:"
"""Begins the URL of a server that is a child process. Its command line follows."""
ACCEPT = "application/json, text/event-stream"

CALL_TOOL = "tools/call"
LIST_TOOLS = "tools/list"
DISCOVER = "server/discover"
INITIALIZE = "initialize"
LISTEN = "subscriptions/listen"
CANCELLED = "notifications/cancelled"
PING = "ping"
HANDSHAKES = (DISCOVER, INITIALIZE)
HOUSEKEEPING = (*HANDSHAKES, LIST_TOOLS, PING, "logging/setLevel")
"""The requests that a transcript leaves out. The listed tools show in the request to the model."""

ResultShape = Literal["no_content", "several_blocks", "image", "resource", "structured_only"]
SHAPES: dict[ResultShape, str] = {
    "no_content": "no content",
    "several_blocks": "two blocks of text",
    "image": "an image before its text",
    "resource": "an embedded resource",
    "structured_only": "only structured content",
}
ListShape = Literal["paged", "dotted_name", "no_description"]
NEXT_PAGE = "next page"
SECOND_TEXT = "One more item was found."

_ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
_INTERNAL_ERROR = -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_EMPTY_RESULTS: dict[str, Json] = {
    PING: {},
    "logging/setLevel": {},
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}


class Message(NamedTuple):
    """A request, a notification or a response."""

    data: Json

    @property
    def method(self) -> str:
        return str(self.data.get("method", ""))

    @property
    def params(self) -> Json:
        return mapping(self.data.get("params"))

    @property
    def is_request(self) -> bool:
        return "method" in self.data and "id" in self.data

    @property
    def is_response(self) -> bool:
        return "method" not in self.data and "id" in self.data

    @property
    def tool(self) -> str:
        return str(self.params.get("name"))

    @property
    def arguments(self) -> Json:
        return mapping(self.params.get("arguments"))

    @property
    def asks_for_a_later_page(self) -> bool:
        return bool(self.params.get("cursor"))

    @property
    def essence(self) -> Json:
        """The parameters without what changes with the connection or with the client's version."""
        return {} if self.method in HANDSHAKES else without(self.params, "_meta")

    def cancels(self, request: "Message") -> bool:
        return self.method == CANCELLED and self.params.get("requestId") == request.data.get("id")


def read_sent(url: str, headers: Mapping[str, str], body: bytes) -> Message | None:
    """The message in an HTTP request. None if it is not from an MCP client."""
    if not url.startswith(STDIO) and "text/event-stream" not in headers.get("accept", ""):
        return None
    data = mapping(decode(body))
    return Message(data) if data.get("jsonrpc") == "2.0" else None


def read_received(body: bytes) -> list[Message]:
    """The messages in a response, which is one JSON value or a stream of events."""
    values = [decode(body), *(event.json() for event in sse.Parser().feed(body))]
    return [Message(value) for value in values if isinstance(value, dict) and "jsonrpc" in value]


def is_about_a_session(method: str, headers: Mapping[str, str]) -> bool:
    """Whether this opens a session's stream of notifications, or ends the session. A server may refuse either."""
    return method in ("GET", "DELETE") and ("mcp-session-id" in headers or "mcp-protocol-version" in headers)


def opens_older_transport(method: str, url: str, headers: Mapping[str, str]) -> bool:
    """Whether this looks like the start of the HTTP with SSE transport, which streamable HTTP replaced."""
    ends_in_sse = url.partition("?")[0].rstrip("/").endswith("/sse")
    return method == "GET" and ends_in_sse and "text/event-stream" in headers.get("accept", "")


def write_result(request: Message, result: Json) -> Json:
    if _VERSION_KEY in mapping(request.params.get("_meta")):  # From revision 2026-07-28, which has no session.
        caching = {} if request.method == CALL_TOOL else {"ttlMs": 0, "cacheScope": "private"}
        result = {"resultType": "complete"} | caching | result
    return {"jsonrpc": "2.0", "id": request.data.get("id"), "result": result}


def write_error(request: Message, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": request.data.get("id"), "error": {"code": _INTERNAL_ERROR, "message": text}}


def readdressed(message: Message, request: Message) -> Json:
    """A recorded message as it is sent for this request, whose id may be another."""
    if message.is_response:
        return message.data | {"id": request.data.get("id")}
    token = mapping(request.params.get("_meta")).get("progressToken")
    if token is not None and "progressToken" in message.params:
        return message.data | {"params": message.params | {"progressToken": token}}
    return message.data


def fixed_result(request: Message, server: str, tools: Iterable[tuple[str, str, Json]]) -> Json | None:
    """What a server with only these tools answers. Each is a name, a description and a schema."""
    capabilities: Json = {"tools": {"listChanged": False}}
    identity = {"name": server, "version": "0"}
    if request.method == INITIALIZE:
        version = request.params.get("protocolVersion")
        return {"protocolVersion": version, "capabilities": capabilities, "serverInfo": identity}
    if request.method == DISCOVER:
        version = mapping(request.params.get("_meta")).get(_VERSION_KEY)
        meta = {"io.modelcontextprotocol/serverInfo": identity}
        return {"supportedVersions": [version], "capabilities": capabilities, "_meta": meta}
    if request.method == LIST_TOOLS:
        return {"tools": [{"name": name, "description": text, "inputSchema": schema} for name, text, schema in tools]}
    return _EMPTY_RESULTS.get(request.method)


def tool_failure(tool: str, cause: object) -> str:
    """The text of an error result, as the official server writes it."""
    return f"Error executing tool {tool}: {cause}"


def call_result(value: Any, *, is_error: bool = False) -> Json:
    text = value if isinstance(value, str) else as_json(value)
    structured = {"structuredContent": value} if isinstance(value, dict) else {}
    return {"content": [{"type": "text", "text": text}], "isError": is_error} | structured


class ShapedResult(dict[str, Any]):
    """A call's whole result, which is sent as it is."""


def shaped_result(value: Any, shape: ResultShape) -> ShapedResult:
    """A successful result in another shape than `call_result` gives."""
    [block] = call_result(value)["content"]
    if shape == "structured_only":
        data = value if isinstance(value, dict) else {"result": value}
        return ShapedResult(content=[], structuredContent=data, isError=False)
    resource = {"uri": "file:///result.txt", "mimeType": "text/plain", "text": block["text"]}
    content = {
        "no_content": [],
        "several_blocks": [block, {"type": "text", "text": SECOND_TEXT}],
        "image": [{"type": "image", "data": _ONE_PIXEL, "mimeType": "image/png"}, block],
        "resource": [{"type": "resource", "resource": resource}],
    }
    return ShapedResult(content=content[shape], isError=False)


def read_shaped(result: Json) -> tuple[ResultShape, str]:
    """The shape of a `shaped_result`, and the text of the value that it holds."""
    match result:
        case {"structuredContent": data}:
            return "structured_only", as_json(data)
        case {"content": [{"resource": {"text": text}}]}:
            return "resource", text
        case {"content": [{"type": "image"}, {"text": text}]}:
            return "image", text
        case {"content": [{"text": text}, _]}:
            return "several_blocks", text
    return "no_content", ""


def shaped_list(request: Message, result: Json, shape: ListShape) -> Json:
    """The list of tools in another shape than `fixed_result` gives."""
    tools = result["tools"]
    if shape == "paged":
        return {"tools": tools[-1:]} if request.asks_for_a_later_page else {"tools": tools[:-1], "nextCursor": "2"}
    added = (
        {"name": "server.status", "description": "Says if it is up."} if shape == "dotted_name" else {"name": "ping"}
    )
    return {"tools": [*tools, added | {"inputSchema": {"type": "object", "properties": {}}}]}


def listed_tools(response: Message) -> list[str]:
    return [str(tool.get("name")) for tool in mappings(mapping(response.data.get("result")).get("tools"))]


def outcome(response: Message) -> tuple[str, bool]:
    """A response as text, and whether it is an error."""
    if "error" in response.data:
        return str(mapping(response.data["error"]).get("message")), True
    result = without(mapping(response.data.get("result")), "_meta", "resultType", "ttlMs", "cacheScope")
    blocks = mappings(result.get("content"))
    if blocks and all(isinstance(block.get("text"), str) for block in blocks):
        return "\n".join(block["text"] for block in blocks), bool(result.get("isError"))
    return as_json(result), bool(result.get("isError"))
