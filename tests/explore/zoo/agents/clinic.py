"""A front desk that serves several patients at once, runs a reply's calls together, and stores each history. OpenAI."""

import asyncio
import json
import os
from collections import defaultdict
from pathlib import Path

import openai

SLOT = {"type": "object", "properties": {"day": {"type": "string"}}, "required": ["day"]}
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": SLOT}}]
MAX_TURNS = 4


async def book(day):
    return f"booked for {day}"


def result_for(call, text):
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


class Desk:
    def __init__(self):
        self.client = openai.AsyncOpenAI(timeout=30)
        self.locks = defaultdict(asyncio.Lock)

    def store(self, patient, messages):
        Path(f"{patient}.new").write_text(json.dumps(messages))
        os.replace(f"{patient}.new", f"{patient}.json")

    async def load(self, patient):
        path = Path(f"{patient}.json")
        messages = json.loads(path.read_text()) if path.exists() else []
        for call in messages[-1].get("tool_calls", ()) if messages else ():
            messages.append(result_for(call, "Interrupted. It may or may not have happened."))
        return messages

    async def run_tool(self, call):
        try:
            output = await {"book": book}[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        except Exception as error:
            output = f"failed: {error!r}"
        return result_for(call, output)

    async def reply(self, patient, text):
        async with self.locks[patient]:
            return await self.answer(patient, text)

    async def answer(self, patient, text):
        messages = await self.load(patient)
        messages.append({"role": "user", "content": text})
        for _ in range(MAX_TURNS):
            self.store(patient, messages)
            try:
                completion = await self.client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
            except openai.APIError:
                return "Please try again later."
            [choice] = completion.choices
            answer = choice.message.content
            calls = [call.model_dump() for call in choice.message.tool_calls or ()]
            if choice.finish_reason in ("length", "content_filter") or not (answer or calls):
                return "I could not finish that."
            messages.append({"role": "assistant", "content": answer} | ({"tool_calls": calls} if calls else {}))
            self.store(patient, messages)
            if not calls:
                return answer
            messages += await asyncio.gather(*map(self.run_tool, calls))
        self.store(patient, messages)
        return "That took too many steps."
