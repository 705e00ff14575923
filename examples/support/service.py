"""A shop's support service. Replies are server-sent events, and a refund waits for a person's approval."""

import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anthropic
import httpx
import openai
from fastapi import Body, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from help_pages import HelpPages
from mcp import Client, StdioServerParameters
from tools import Tools

MODELS = ["claude-sonnet-5", "claude-haiku-4-5"]
MAX_TURNS = 6
STOCK_SERVER = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("stock_server.py"))])


@asynccontextmanager
async def lifespan(app):
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
    async with (
        anthropic.AsyncAnthropic() as app.state.model,
        openai.AsyncOpenAI() as embedder,
        httpx.AsyncClient(base_url=os.environ["SHOP_URL"], headers=headers, timeout=10) as shop,
        Client(STOCK_SERVER) as stock,
    ):
        app.state.help = await HelpPages.index(embedder)
        app.state.tools = await Tools.connect(shop, stock)
        app.state.chats = {}
        app.state.waiting = {}
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/chat/{chat}")
async def say(chat: str, text: str = Body(embed=True)):
    if chat in app.state.waiting:
        raise HTTPException(409, "A refund is waiting for approval.")
    if chat not in app.state.chats:
        app.state.chats[chat] = {"system": f"Our policy: {await app.state.help.nearest(text)}", "messages": []}
    close_open_calls(app.state.chats[chat]["messages"])
    app.state.chats[chat]["messages"].append({"role": "user", "content": text})
    return StreamingResponse(converse(chat), media_type="text/event-stream")


@app.post("/approve/{chat}")
async def approve(chat: str, ok: bool = Body(embed=True)):
    if chat not in app.state.waiting:
        raise HTTPException(404, "Nothing is waiting for approval.")
    await run_calls(chat, app.state.waiting.pop(chat), is_approved=ok)
    return StreamingResponse(converse(chat), media_type="text/event-stream")


def close_open_calls(messages):
    """A client that disconnects while a tool runs leaves calls without results, which the API would reject."""
    last = messages[-1]["content"] if messages and messages[-1]["role"] == "assistant" else []
    unknown = {"type": "tool_result", "content": "Interrupted. It may have taken effect.", "is_error": True}
    if results := [unknown | {"tool_use_id": block.id} for block in last if block.type == "tool_use"]:
        messages.append({"role": "user", "content": results})


def event(name, data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


async def converse(chat):
    for _ in range(MAX_TURNS):
        reply = await ask(app.state.chats[chat])
        if reply is None or reply.stop_reason not in ("end_turn", "tool_use") or not reply.content:
            break
        app.state.chats[chat]["messages"].append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            yield event("answer", "".join(block.text for block in reply.content if block.type == "text"))
            return
        if refunds := [call.input for call in calls if call.name == "refund_order"]:
            app.state.waiting[chat] = calls
            yield event("approval", refunds)
            return
        yield event("working", [call.name for call in calls])
        await run_calls(chat, calls, is_approved=False)
    yield event("error", "I could not finish that. Please try again.")


async def ask(conversation):
    """Asks each model in turn, until one answers."""
    for model in MODELS:
        try:
            return await app.state.model.messages.create(
                model=model, max_tokens=300, tools=app.state.tools.schemas, **conversation
            )
        except (anthropic.OverloadedError, anthropic.InternalServerError, anthropic.APIConnectionError):
            continue


async def run_calls(chat, calls, *, is_approved):
    results = []
    for call in calls:
        if call.name == "refund_order" and not is_approved:
            text, is_error = "A person declined the refund.", True
        else:
            text, is_error = await app.state.tools.run(call)
        results.append({"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": is_error})
    app.state.chats[chat]["messages"].append({"role": "user", "content": results})
