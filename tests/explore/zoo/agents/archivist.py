"""A class that renews a lease while it works, clips results, and summarises by reported usage. OpenAI, async."""

import asyncio
import json

import openai

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"type": "function", "function": {"name": "read_file", "description": "Reads a file.", "parameters": PATH}}]
SYSTEM = {"role": "system", "content": "You answer from the archive."}
MOST_TOKENS = 60_000
client = openai.AsyncOpenAI()


async def read_file(path):
    return f"{path} is empty"


async def keep_lease():
    while True:
        await asyncio.sleep(20)


async def use(call):
    try:
        output = await {"read_file": read_file}[call.function.name](**json.loads(call.function.arguments))
    except Exception as error:
        output = repr(error)
    return {"role": "tool", "tool_call_id": call.id, "content": output[:2000]}


class Archivist:
    def __init__(self):
        self.history = []
        self.tokens = 0

    async def compact(self):
        question = {"role": "user", "content": f"Summarise: {json.dumps(self.history)}"}
        completion = await client.chat.completions.create(model="gpt-4o", messages=[question])
        summary = completion.choices[0].message.content or ""
        if not summary or completion.choices[0].finish_reason != "stop":
            return
        self.history = [{"role": "user", "content": f"So far: {summary}"}]
        self.tokens = 0

    async def answer(self):
        for _ in range(6):
            messages = [SYSTEM, *self.history]
            completion = await client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
            self.tokens = completion.usage.prompt_tokens
            [choice] = completion.choices
            message = choice.message
            if choice.finish_reason == "length" or not (message.content or message.tool_calls):
                return "There is no answer."
            results = await asyncio.gather(*map(use, message.tool_calls or ()))
            self.history += [message.model_dump(exclude_none=True), *results]
            if not message.tool_calls:
                return message.content
        return "That took too many steps."

    async def reply(self, text):
        if self.tokens > MOST_TOKENS:
            await self.compact()
        self.history.append({"role": "user", "content": text})
        lease = asyncio.create_task(keep_lease())
        try:
            return await self.answer()
        finally:
            lease.cancel()
