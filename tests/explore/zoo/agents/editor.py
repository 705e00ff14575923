"""Parallel calls that edit one file for real, each under a lock. Anthropic, async, not streamed."""

import asyncio
from pathlib import Path

import anthropic

SCHEMA = {"type": "object", "properties": {"line": {"type": "string"}}, "required": ["line"]}
TOOLS = [{"name": "add_line", "description": "Adds a line to the notes.", "input_schema": SCHEMA}]
NOTES = Path("notes.txt")


class Notes:
    def __init__(self):
        NOTES.write_text("Notes\n")
        self.lock = asyncio.Lock()

    async def add_line(self, line):
        async with self.lock:
            before = await asyncio.to_thread(NOTES.read_text)
            await asyncio.to_thread(NOTES.write_text, f"{before}{line}\n")
        return f"added {line}"


async def use(call, notes):
    try:
        output = {"content": await asyncio.wait_for({"add_line": notes.add_line}[call.name](**call.input), 15)}
    except Exception as error:
        output = {"content": repr(error), "is_error": True}
    return {"type": "tool_result", "tool_use_id": call.id, **output}


async def run(task):
    notes = Notes()
    messages = [{"role": "user", "content": task}]
    async with anthropic.AsyncAnthropic() as client:
        for _ in range(6):
            reply = await client.messages.create(
                model="claude-sonnet-5", max_tokens=900, tools=TOOLS, messages=messages
            )
            if reply.stop_reason not in ("end_turn", "tool_use") or not reply.content:
                raise RuntimeError("the model gave no usable reply")
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return "".join(block.text for block in reply.content if block.type == "text")
            results = await asyncio.gather(*(use(call, notes) for call in calls))
            messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    raise RuntimeError("too many steps")
