"""Streams from a server that imitates OpenAI's, and falls back to OpenAI itself. Its tool posts to a service."""

import json
import time
import uuid
from email.utils import parsedate_to_datetime

import httpx2
import openai

local = openai.OpenAI(base_url="http://models.example:8000/v1", api_key="unused", max_retries=0, timeout=30)
hosted = openai.OpenAI(max_retries=0, timeout=30)
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [
    {"type": "function", "function": {"name": "refund", "parameters": ORDER}},
    {"type": "function", "function": {"name": "list_orders", "parameters": {"type": "object", "properties": {}}}},
]


class GaveUp(Exception):
    pass


def refund(order):
    key = str(uuid.uuid4())
    for is_last in (False, True):
        try:
            headers = {"Idempotency-Key": key}
            response = httpx2.post("https://shop.example/refunds", json={"order": order}, headers=headers, timeout=9)
            response.raise_for_status()
        except httpx2.HTTPError:
            if is_last:
                raise
        else:
            return f"refunded {order}"


def list_orders():
    return "A1 and B2"


def collect(stream):
    text, calls, latest, finish = "", [], {}, None
    for chunk in stream:
        for choice in chunk.choices:
            text += choice.delta.content or ""
            finish = choice.finish_reason or finish
            for piece in choice.delta.tool_calls or ():
                call = latest.get(piece.index)
                if not call or (piece.id and call["id"] and piece.id != call["id"]):
                    call = latest[piece.index] = {"id": "", "name": "", "arguments": ""}
                    calls.append(call)
                call["id"] = piece.id or call["id"]
                call["name"] = piece.function.name or call["name"]
                call["arguments"] += piece.function.arguments or ""
    return text, calls, finish


def seconds_in(header):
    return parsedate_to_datetime(header).timestamp() - time.time() if "GMT" in header else float(header)


def ask(messages):
    spent = None
    for attempt, (client, model) in enumerate([(local, "llama3.3"), (local, "llama3.3"), (hosted, "gpt-4o")]):
        if client is spent:
            continue
        wait = 2**attempt
        try:
            with client.chat.completions.create(model=model, messages=messages, tools=TOOLS, stream=True) as stream:
                text, calls, finish = collect(stream)
            if finish:
                return text, calls, finish
        except openai.APIStatusError as error:
            if error.code == "insufficient_quota":
                spent = client
                continue
            if error.status_code < 500 and error.status_code != 429:
                raise
            wait = max(wait, seconds_in(error.response.headers.get("retry-after", "0")))
        except (openai.APIError, httpx2.TransportError):
            pass
        if attempt < 2:
            time.sleep(wait)
    raise GaveUp("no model answered")


def use(call):
    try:
        return {"refund": refund, "list_orders": list_orders}[call["name"]](**json.loads(call["arguments"] or "{}"))
    except Exception as error:
        return f"Error: {error!r}"


def run(task):
    messages = [{"role": "user", "content": task}]
    for _ in range(6):
        text, calls, finish = ask(messages)
        if finish in ("length", "content_filter"):
            raise GaveUp(finish)
        if not calls:
            return text
        for position, call in enumerate(calls):
            call["id"] = f"call_{len(messages)}_{position}"
        echoes = [{"id": call.pop("id"), "type": "function", "function": call} for call in calls]
        messages.append({"role": "assistant", "content": text, "tool_calls": echoes})
        messages += [{"role": "tool", "tool_call_id": one["id"], "content": use(one["function"])} for one in echoes]
    raise GaveUp("too many steps")
