"""A teller whose payments wait for the customer's yes. OpenAI, not streamed."""

import json

import openai

BILL = {"type": "object", "properties": {"bill": {"type": "string"}}, "required": ["bill"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": BILL}} for name in ("pay", "look_up")]


def pay(bill):
    return f"{bill} is paid"


def look_up(bill):
    return f"{bill} is due"


def run_tool(call):
    try:
        return {"pay": pay, "look_up": look_up}[call.function.name](**json.loads(call.function.arguments))
    except Exception as error:
        return f"failed: {error!r}"


class Teller:
    def __init__(self):
        self.client = openai.OpenAI(timeout=30)
        self.messages = []
        self.waiting = []

    def decide(self, text):
        calls, self.waiting = self.waiting, []
        is_approved = text == "yes"
        return "".join(f"\n[{run_tool(call) if is_approved else 'The payment was refused.'}]" for call in calls)

    def use(self, call):
        if call.function.name != "pay":
            return run_tool(call)
        self.waiting.append(call)
        return "This waits for the customer's yes."

    def reply(self, text):
        self.messages.append({"role": "user", "content": text + self.decide(text)})
        for _ in range(4):
            try:
                completion = self.client.chat.completions.create(model="gpt-4o", messages=self.messages, tools=TOOLS)
            except openai.APIError as error:
                raise RuntimeError("the model cannot be reached") from error
            [choice] = completion.choices
            message = choice.message
            if choice.finish_reason in ("length", "content_filter") or not (message.content or message.tool_calls):
                raise RuntimeError("the model gave no usable reply")
            self.messages.append(message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True))
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": self.use(call)})
        raise RuntimeError("that took too many steps")
