"""A chat program that prints as it streams, with a short history, a low turn limit and a deadline. OpenAI."""

import json
import random
import time

import httpx2
import openai

client = openai.OpenAI(max_retries=0)
NOTE = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": NOTE}} for name in ("save_note", "read_note")]
KEPT_MESSAGES = 6
MAX_TURNS = 4
DEADLINE_SECONDS = 45


class GaveUp(Exception):
    pass


def save_note(title):
    return f"saved {title}"


def read_note(title):
    return f"{title} is empty"


def dispatch(name, arguments):
    if name == "save_note":
        return save_note(**arguments)
    if name == "read_note":
        return read_note(**arguments)
    return f"unknown tool {name}"


def trimmed(messages):
    start = max(0, len(messages) - KEPT_MESSAGES)
    while messages[start]["role"] != "user":
        start -= 1
    return [{"role": "system", "content": "You keep notes."}, *messages[start:]]


def stream(messages, seconds):
    text, calls, finish = "", {}, None
    with client.chat.completions.create(
        model="gpt-4o", messages=trimmed(messages), tools=TOOLS, stream=True, timeout=min(seconds, 15)
    ) as chunks:
        for choice in (choice for chunk in chunks for choice in chunk.choices):
            print(choice.delta.content or "", end="", flush=True)
            text += choice.delta.content or ""
            for part in choice.delta.tool_calls or ():
                function = {"name": part.function.name, "arguments": ""}
                call = calls.setdefault(part.index, {"id": part.id, "type": "function", "function": function})
                call["function"]["arguments"] += part.function.arguments or ""
            finish = choice.finish_reason or finish
    if finish is None:
        raise ConnectionError("the stream ended early")
    return text, list(calls.values()), finish


def ask(messages, deadline):
    attempt = 0
    while (left := deadline - time.monotonic()) > 0:
        try:
            return stream(messages, left)
        except (openai.APIError, httpx2.TransportError, ConnectionError) as error:
            status, attempt = getattr(error, "status_code", 500), attempt + 1
            if getattr(error, "code", None) == "insufficient_quota" or (status < 500 and status not in (408, 409, 429)):
                raise GaveUp(error) from error
            asked = error.response.headers.get("retry-after", 0) if isinstance(error, openai.APIStatusError) else 0
            wait = max(float(asked), random.uniform(0.5, 1) * 2**attempt)
            if time.monotonic() + wait >= deadline:
                break
            print(" [trying again]")
            time.sleep(wait)
    raise GaveUp("out of time")


def respond(messages):
    deadline = time.monotonic() + DEADLINE_SECONDS
    for _ in range(MAX_TURNS):
        text, calls, finish = ask(messages, deadline)
        if finish in ("length", "content_filter"):
            raise GaveUp(finish)
        if not calls:
            messages += [{"role": "assistant", "content": text}] * bool(text)
            return
        messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})
        for call in calls:
            try:
                output = dispatch(call["function"]["name"], json.loads(call["function"]["arguments"] or "{}"))
            except (Exception, KeyboardInterrupt) as error:
                output = f"failed: {error!r}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    raise GaveUp("too many steps")


def main():
    messages = []
    while True:
        try:
            messages.append({"role": "user", "content": input("you> ")})
            respond(messages)
            print()
        except GaveUp as error:
            print(f" [gave up: {error}]")
        except EOFError:
            return


if __name__ == "__main__":
    main()
