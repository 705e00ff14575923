"""A class that leaves retries to the SDK, raises its own exceptions and survives Ctrl-C. Anthropic, not streamed."""

from concurrent.futures import ThreadPoolExecutor

import anthropic


class DeskError(Exception):
    pass


class Desk:
    """Books rooms."""

    def __init__(self):
        self.client = anthropic.Anthropic(timeout=30)
        self.messages = []
        self.handlers = {"book_room": self.book_room, "find_room": self.find_room}

    def book_room(self, room):
        return f"booked {room}"

    def find_room(self, room):
        return f"{room} is free"

    def reply(self, text):
        self.messages.append({"role": "user", "content": text})
        start = len(self.messages)
        for _ in range(10):
            response = self.complete()
            if response.stop_reason in ("max_tokens", "refusal") or not response.content:
                raise DeskError(f"the model stopped with {response.stop_reason}")
            blocks = [block.model_dump(exclude_none=True) for block in response.content]
            self.messages.append({"role": "assistant", "content": blocks})
            if calls := [block for block in blocks if block["type"] == "tool_use"]:
                self.answer(calls)
            elif response.stop_reason != "pause_turn":
                return "\n".join(block["text"] for block in blocks if block["type"] == "text")
        raise DeskError(f"no answer after {len(self.messages) - start} messages")

    def complete(self):
        schema = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
        specs = [{"name": name, "description": name, "input_schema": schema} for name in sorted(self.handlers)]
        try:
            return self.client.messages.create(
                model="claude-sonnet-5", max_tokens=800, tools=specs, messages=self.messages
            )
        except anthropic.APIError as error:
            raise DeskError("the model cannot be reached") from error

    def answer(self, calls):
        outputs = dict.fromkeys((call["id"] for call in calls), "The user cancelled this.")
        pool = ThreadPoolExecutor()
        try:
            futures = {call["id"]: pool.submit(self.work, call) for call in calls}
            for key, future in futures.items():
                outputs[key] = future.result()
        finally:
            pool.shutdown()
            results = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, text in outputs.items()]
            self.messages.append({"role": "user", "content": results})

    def work(self, call):
        if call["name"] not in self.handlers:
            return f"There is no tool {call['name']}."
        try:
            return self.handlers[call["name"]](**call["input"])
        except Exception:
            return "That did not work. Try something else."
