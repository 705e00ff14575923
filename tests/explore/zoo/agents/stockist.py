"""Takes its tools from an MCP server, and connects for each call. Anthropic, not streamed, with the SDK's retries."""

import anthropic
from mcp import Client, StdioServerParameters

client = anthropic.AsyncAnthropic()
SERVER = StdioServerParameters(command="python", args=["stock_server.py"])


def connect():
    return Client(SERVER, read_timeout_seconds=20)


def text_of(outcome):
    texts = [getattr(getattr(part, "resource", part), "text", f"[{part.type}]") for part in outcome.content]
    return "\n".join(texts) or str(outcome.structured_content or "(no output)")


async def use(block):
    result = {"type": "tool_result", "tool_use_id": block.id}
    try:
        async with connect() as server:
            outcome = await server.call_tool(block.name, block.input)
    except Exception as error:
        return result | {"content": repr(error), "is_error": True}
    return result | {"content": text_of(outcome), "is_error": outcome.is_error}


async def run(task):
    async with connect() as server:
        listed = await server.list_tools()
    tools = [{"name": tool.name, "input_schema": tool.input_schema} for tool in listed.tools]
    messages = [{"role": "user", "content": task}]
    for _ in range(6):
        reply = await client.messages.create(model="claude-sonnet-5", max_tokens=500, tools=tools, messages=messages)
        if reply.stop_reason != "tool_use":
            cut = " [cut]" if reply.stop_reason == "max_tokens" else ""
            return "".join(block.text for block in reply.content if block.type == "text") + cut
        results = [await use(block) for block in reply.content if block.type == "tool_use"]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return "I ran out of turns."
