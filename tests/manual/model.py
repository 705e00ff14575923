"""What the loopback provider answers when the manual's commands want a real model."""

import json

from harness.base.json_data import encode

ANSWER = "Final Answer: Done."
SAMPLES = {"string": "A123", "integer": 2, "number": 2}


def answer(handler):
    """Calls the tool whose name is most like the user's text. After its result, or with no tool, it answers."""
    body = handler.body
    if handler.path.endswith("/embeddings"):
        count = len(body["input"]) if isinstance(body["input"], list) else 1
        data = [{"object": "embedding", "index": index, "embedding": [1.0]} for index in range(count)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return handler.whole(200, encode({"object": "list", "model": body["model"], "data": data, "usage": usage}))
    last = json.dumps((body.get("messages") or body["input"])[-1]).lower()
    tools = handler.api.read_request(body)[0].tools
    if not tools or any(sign in last for sign in ("tool_result", "tool_call_id", "function_call_output")):
        return handler.send([{"type": "text", "text": ANSWER}])
    tool = max(tools, key=lambda tool: sum(len(word) for word in tool.name.split("_") if word in last))
    arguments = {name: SAMPLES[field["type"]] for name, field in tool.schema["properties"].items()}
    return handler.send([{"type": "tool_use", "id": "toolu_1", "name": tool.name, "input": arguments}])
