"""Stand-ins for MCP servers, through the official client."""

import asyncio
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, ClientSession, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

import harness

STDIO = StdioServerParameters(command="no-such-program", args=["stock_server.py"])
URL = "https://stock_server.example/mcp"
TOOLS = {
    "in_stock": {"description": "Units left.", "parameters": {"sku": "string"}, "returns": {"units": 3}, "takes": 5},
    "order": {"returns": "ordered", "side_effect": True, "takes": 2},
}


@asynccontextmanager
async def with_handshake(transport):
    async with transport as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        yield session


CONNECTIONS = {
    "stdio": lambda: Client(STDIO),
    "http": lambda: Client(URL),
    "stdio with a session": lambda: with_handshake(stdio_client(STDIO)),
    "http with a session": lambda: with_handshake(streamable_http_client(URL)),
}
every_connection = pytest.mark.parametrize("connect", CONNECTIONS.values(), ids=CONNECTIONS)


def stock(*faults, server="stock_server", **expect):
    servers = {"stock": {"server": server, "tools": TOOLS}}
    return harness.simulate(script=[], mcp=servers, faults=faults, expect={"requests": 0} | expect)


def use(connect, work, backend="asyncio"):
    async def main():
        async with connect() as server:
            return await work(server)

    return anyio.run(main, backend=backend)


async def order(server, **options):
    return await server.call_tool("order", {}, **options)


def test_every_transport_gives_one_transcript_with_parallel_calls_in_virtual_time():
    async def work(server):
        listed = (await server.list_tools()).tools
        assert (listed[0].description, listed[0].input_schema["required"]) == ("Units left.", ["sku"])
        units, ordered = await asyncio.gather(server.call_tool("in_stock", {"sku": "tea"}), order(server))
        assert (units.structured_content, ordered.content[0].text) == ({"units": 3}, "ordered")

    texts = set()
    for connect in CONNECTIONS.values():
        with stock(tool_runs={"in_stock": 1, "order": 1}, elapsed=5) as sim:
            use(connect, work)
        texts.add(sim.transcript.text)
    (text,) = texts
    assert text.index("tool order returns: ordered") < text.index("tool in_stock returns")


@pytest.mark.parametrize("name", ["stdio", "http"])
def test_it_works_under_trio(name):
    with stock(elapsed=2):
        assert use(CONNECTIONS[name], order, "trio").content[0].text == "ordered"


@every_connection
def test_a_tool_error_and_a_call_that_cannot_run_are_error_results(connect):
    async def work(server):
        calls = [("order", {}), ("in_stock", {"sku": 7}), ("steal", {})]
        return [await server.call_tool(*call) for call in calls]

    with (
        pytest.warns(UserWarning, match="`steal`"),
        stock({"tool_error": {"tool": "order", "message": "Shut."}}, tool_runs={"order": 1, "in_stock": 0}),
    ):
        results = use(connect, work)
    assert [result.is_error for result in results] == [True] * 3
    assert [result.content[0].text[-5:] for result in results] == ["Shut.", "ring'", "steal"]


@every_connection
@pytest.mark.parametrize("fault", [{"tool_hang": {"tool": "order"}}, {"service_timeout": {"service": "stock"}}])
def test_the_client_gives_up_on_a_hang_and_can_call_again(connect, fault):
    async def work(server):
        with pytest.raises(MCPError, match=r"(?i)time"):
            await order(server, read_timeout_seconds=20)
        return await order(server)

    with stock(fault, elapsed=22):
        assert not use(connect, work).is_error


def test_a_server_that_restarts_refuses_the_old_session_and_takes_a_new_one():
    async def work(server):
        for _ in range(2):
            with pytest.raises(MCPError, match="Session terminated"):
                await order(server)

    with stock({"service_drop": {"service": "stock", "forgets_session": True}}, tool_runs={"order": 1}):
        use(CONNECTIONS["http with a session"], work)
        assert use(CONNECTIONS["http with a session"], order).content[0].text == "ordered"


def test_a_hang_without_a_timeout_fails_the_run():
    with pytest.raises(harness.RunFailed, match="`order`"), stock({"tool_hang": {"tool": "order"}}):
        use(CONNECTIONS["stdio"], order)


@every_connection
@pytest.mark.parametrize("committed", [False, True])
def test_a_service_error_runs_the_tool_only_if_it_is_committed(connect, committed):
    async def work(server):
        with pytest.raises(MCPError):
            await order(server)

    with stock({"service_error": {"service": "stock", "committed": committed}}, tool_runs={"order": int(committed)}):
        use(connect, work)


def test_a_server_that_died_stays_dead_until_it_is_started_again():
    async def work(server):
        for _ in range(2):
            with pytest.raises(MCPError, match="closed"):
                await order(server)

    with stock({"service_drop": {"service": "stock"}}, tool_runs={"order": 1}):
        use(CONNECTIONS["stdio"], work)
        assert not use(CONNECTIONS["stdio"], order).is_error


@every_connection
@pytest.mark.parametrize("name", ["service_error", "service_drop"])
def test_call_0_fails_one_handshake(connect, name):
    with stock({name: {"service": "stock", "call": 0}}, tool_runs={"order": 1}):
        with pytest.raises((ExceptionGroup, MCPError)):
            use(connect, order)
        assert not use(connect, order).is_error


def test_a_misspelt_server_is_not_started():
    advice = r'(?s)nearest entry is `mcp\.stock`.*server: "stock_server\.py"'
    with pytest.raises(harness.RunFailed, match=advice), stock(server="stok_server"):
        use(CONNECTIONS["stdio"], order)


def test_a_server_that_is_never_used_fails_the_run():
    with pytest.raises(harness.RunFailed, match="never connected to the MCP server `stock`"), stock():
        pass


def test_what_a_stand_in_lacks_is_the_harness_s_limit():
    with pytest.raises(harness.RunFailed, match=r"(?s)`resources/read`.*At fault: the harness"), stock():
        use(CONNECTIONS["stdio"], lambda server: server.read_resource("file:///a"))
    with pytest.raises(harness.RunFailed, match=r"(?s)older SSE.*At fault: the harness"), stock():
        use(lambda: with_handshake(sse_client("https://stock_server.example/sse")), order)


def test_two_tools_cannot_share_a_name():
    with pytest.raises(harness.InvalidInput, match="another tool named `order`"):
        harness.simulate(script=[], tools={"order": {}}, mcp={"stock": {"server": "s", "tools": TOOLS}})


def test_the_entry_that_is_suggested_for_a_server_names_no_credential():
    async def start():
        async with Client(StdioServerParameters(command="python", args=["orders.py", "--api-key", "made-up-1"])):
            pass

    with (
        pytest.raises(harness.RunFailed, match=r'server: "orders\.py"') as failed,
        harness.simulate(script=[], mcp={"stock": {"server": "stock.py"}}),
    ):
        asyncio.run(start())
    assert "made-up" not in str(failed.value)
