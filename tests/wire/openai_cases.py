"""Requests that break each rule of chat completions, and their nearest neighbours that break none."""

# ruff: noqa: E501  # One case to a line.

from tests.wire.cases import Case

HI = {"role": "user", "content": "Hi"}


def ask(*messages, **fields):
    return {"model": "gpt-4o", "messages": list(messages or [HI])} | fields


def call(id="a", arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}}


def said(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def result(id="a", content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def tool(name="look"):
    return {"type": "function", "function": {"name": name}}


def loop(*ids):
    return ask(HI, said(*map(call, ids)), *map(result, ids))


def names(count):
    return [f"n{number}" for number in range(count)]


UNANSWERED = "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages:"
FIRST_CALL = "messages[1].tool_calls[0]"

# fmt: off
BROKEN = [
    Case("invalid-json", None, "We could not parse the JSON body"),
    Case("request-shape", {"messages": [HI]}, "you must provide a model parameter"),
    Case("request-shape", {"model": "gpt-4o"}, "Missing required parameter: 'messages'.", param="messages"),
    Case("request-shape", ask(messages="Hi"), "Invalid type for 'messages': expected an array, but got a string", param="messages"),
    Case("request-shape", ask("Hi"), "Invalid type", param="messages[0]"),
    Case("request-shape", ask({"content": "Hi"}), "Missing required", param="messages[0].role"),
    Case("request-shape", ask({"role": "human", "content": "Hi"}), "Invalid value: 'human'.", param="messages[0].role"),
    Case("request-shape", ask(HI, said(call()), result(content={})), "Invalid type", param="messages[2].content"),
    Case("request-shape", ask(HI | {"content": ["Hi"]}), "Invalid type", param="messages[0].content[0]"),
    Case("request-shape", ask(HI | {"content": [{}]}), "Missing required", param="messages[0].content[0].type"),
    Case("request-shape", ask(HI | {"content": [{"type": "text"}]}), "Missing required", param="messages[0].content[0].text"),
    Case("request-shape", ask(HI | {"content": [{"type": "tool_result"}]}), "Invalid value", param="messages[0].content[0].type"),
    Case("request-shape", ask(HI, said(call(arguments={})), result()), "Invalid type", param=f"{FIRST_CALL}.function.arguments"),
    Case("request-shape", ask(HI, said({"type": "function"})), "Missing required", param=f"{FIRST_CALL}.id"),
    Case("request-shape", ask(HI, said(call()), result(None)), "Invalid type", param="messages[2].tool_call_id"),
    Case("request-shape", ask(tools=[{"name": "look"}]), "Missing required", param="tools[0].type"),
    Case("request-shape", ask(tools=[{"type": "function", "name": "look"}]), "Missing required", param="tools[0].function"),
    Case("parameter-range", ask(temperature=2.1), "Invalid 'temperature': decimal above maximum", param="temperature"),
    Case("parameter-range", ask(top_p=-1), "Invalid 'top_p': decimal below minimum", param="top_p"),
    Case("empty-content", ask(messages=[]), "Invalid 'messages': empty array.", param="messages"),
    Case("empty-content", ask(HI, {"role": "assistant", "content": None}, HI), "Invalid value for 'content'", param="messages.[1].content"),
    Case("empty-content", ask(HI, said(call()), result(content=None)), "Invalid value for 'content'", param="messages.[2].content"),
    Case("empty-tool-calls", ask(HI, said(), HI), "Invalid 'messages[1].tool_calls': empty array.", param="messages[1].tool_calls"),
    Case("tool-choice", ask(tool_choice="required"), "Invalid value for 'tool_choice'", param="tool_choice"),
    Case("too-many-tools", ask(tools=[*map(tool, names(129))]), "Invalid 'tools': array too long.", param="tools"),
    Case("too-many-tools", loop(*names(129)), "Invalid 'messages[1].tool_calls': array too long.", param="messages[1].tool_calls"),
    Case("tool-name", ask(tools=[tool("a/b")]), "Invalid 'tools[0].function.name': string does not", param="tools[0].function.name"),
    Case("tool-use-id", loop("a" * 65), f"Invalid '{FIRST_CALL}.id': string too long.", param=f"{FIRST_CALL}.id"),
    Case("long-tool-use-id", loop("a" * 64), f"Invalid '{FIRST_CALL}.id': string too long.", "warning", f"{FIRST_CALL}.id"),
    Case("system-role", ask(HI | {"role": "system"}, HI, model="o1-mini"), "Unsupported value", param="messages[0].role"),
    Case("orphan-tool-result", ask(HI, result()), "Invalid parameter: messages with role 'tool'", param="messages.[1].role"),
    Case("orphan-tool-result", ask(HI, said(call()), result("b")), "Invalid parameter: 'tool_call_id' of 'b'", param="messages.[2].tool_call_id"),
    Case("unanswered-tool-use", ask(HI, said(call(), call("b")), result()), f"{UNANSWERED} b", param="messages"),
    Case("unanswered-tool-use", ask(HI, said(call()), HI), f"{UNANSWERED} a", param="messages.[2].role"),
    Case("context-overflow", ask(), "This model's maximum context length is 9 tokens", param="messages", context={"context_window": 9, "estimated_tokens": 10}),
    Case("context-overflow", ask(), "This model's maximum context length is 128000", param="messages", context={"estimated_tokens": 256_001}),
    Case("context-near-limit", ask(), "This model's maximum", "warning", "messages", context={"estimated_tokens": 256_000}),
]

ACCEPTED = {
    "a forced call": (ask(tools=[tool()], tool_choice="required"), {}),
    "system messages anywhere": (ask(HI | {"role": "developer"}, HI, HI | {"role": "system"}, temperature=2, top_p=0), {}),
    "results in any order": (ask(HI, said(call("a"), call("b")), result("b"), result("a", ""), HI), {}),
    "a reply sent back whole": (ask(HI, {"role": "assistant", "content": "", "tool_calls": None, "refusal": None}, HI), {}),
    "a refusal sent back": (ask(HI, {"role": "assistant", "content": None, "refusal": "No."}, HI), {}),
    "functions, the old way": (ask(HI, {"role": "assistant", "function_call": {"name": "f"}}, {"role": "function", "content": None}), {}),
    "arguments that are not JSON": (ask(HI, said(call(arguments="{")), result()), {}),
    "custom tools": (ask(HI, said({"id": "a", "type": "custom", "custom": {}}), result(), tools=[{"type": "custom"}]), {}),
    "128 calls and tools": (loop(*names(128)) | {"tools": [*map(tool, names(128))]}, {}),
    "an id of 40": (loop("a" * 40), {}),
    "unknown models, fields and parts": (ask(HI | {"content": [{"type": "video"}]}, model="mine", new=1), {"estimated_tokens": 10**8}),
    "a full window": (ask(), {"estimated_tokens": 128_000}),
}
# fmt: on
