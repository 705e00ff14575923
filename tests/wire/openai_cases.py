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


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def taking(schema, **fields):
    return ask(tools=[{"type": "function", "function": {"name": "look", "parameters": schema} | fields}])


def answering(schema, name="out", strict=True):
    return ask(
        response_format={"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": strict}}
    )


def allowing(name):
    return {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [tool(name)]}}


def loop(*ids):
    return ask(HI, said(*map(call, ids)), *map(result, ids))


def names(count):
    return [f"n{number}" for number in range(count)]


UNANSWERED = "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages:"
TEXT = {"type": "string"}
OPEN = {"type": "object", "properties": {"a": TEXT}, "required": ["a"]}
SCHEMA = "tools[0].function.parameters"
IN_LOOK = "Invalid schema for function 'look':"
IN_OUT = "Invalid schema for response_format 'out':"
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
    Case("message-order", ask(HI, said(call()), result(), HI, model="mistral-large-latest"), "Unexpected role 'user' after role 'tool'", "warning"),
    Case("message-order", ask(HI, HI | {"role": "system"}, model="Qwen/Qwen3.5-27B"), "System message must be at the beginning.", "warning"),
    Case("orphan-tool-result", ask(HI, result()), "Invalid parameter: messages with role 'tool'", param="messages.[1].role"),
    Case("orphan-tool-result", ask(HI, said(call()), result("b")), "Invalid parameter: 'tool_call_id' of 'b'", param="messages.[2].tool_call_id"),
    Case("unanswered-tool-use", ask(HI, said(call(), call("b")), result()), f"{UNANSWERED} b", param="messages"),
    Case("unanswered-tool-use", ask(HI, said(call()), HI), f"{UNANSWERED} a", param="messages.[2].role"),
    Case("context-overflow", ask(), "This model's maximum context length is 9 tokens", param="messages", context={"context_window": 9, "estimated_tokens": 10}),
    Case("context-overflow", ask(), "This model's maximum context length is 128000", param="messages", context={"estimated_tokens": 256_001}),
    Case("context-near-limit", ask(), "This model's maximum", "warning", "messages", context={"estimated_tokens": 256_000}),
    Case("long-tool-name", ask(tools=[tool("a" * 65)]), "Invalid 'tools[0].function.name': string too long.", "warning", "tools[0].function.name"),
    Case("parameter-value", ask({"role": "user", "content": [{"type": "input_text", "text": "Hi"}]}), "Invalid value: 'input_text'.", param="messages[0].content[0].type"),
    Case("parameter-value", ask({"role": "user", "content": [{"type": "image_url", "image_url": "https://a.example"}]}), "Invalid type", param="messages[0].content[0].image_url"),
    Case("parameter-value", ask(max_tokens="9"), "Invalid type for 'max_tokens': expected an integer", param="max_tokens"),
    Case("parameter-value", ask(tools=[tool()], tool_choice="any"), "Invalid value: 'any'.", param="tool_choice"),
    Case("parameter-value", ask(tools=[tool()], tool_choice={"type": "function", "name": "look"}), "Missing required", param="tool_choice.function"),
    Case("parameter-value", ask(tools=[{"type": "web_search"}]), "Invalid value", param="tools[0].type"),
    Case("parameter-value", ask(response_format={"type": "json"}), "Invalid value", param="response_format.type"),
    Case("parameter-value", answering(closed(), name=None), "Invalid type", param="response_format.json_schema.name"),
    Case("parameter-value", ask(HI, {"role": "function", "content": "ok"}), "Missing required", param="messages[1].name"),
    Case("parameter-limit", ask(stop=names(5)), "Invalid 'stop': array too long.", param="stop"),
    Case("parameter-limit", ask(n=0), "Invalid 'n': integer below minimum", param="n"),
    Case("parameter-limit", ask(presence_penalty=2.5), "Invalid 'presence_penalty': decimal above", param="presence_penalty"),
    Case("parameter-limit", ask(logprobs=True, top_logprobs=21), "Invalid 'top_logprobs'", param="top_logprobs"),
    Case("parameter-limit", ask(logit_bias={"1": 101}), "Invalid 'logit_bias'", param="logit_bias"),
    Case("parameter-limit", ask(store=True, metadata={"a": 1}), "Invalid type", param="metadata.a"),
    Case("parameter-combination", ask(stream_options={"include_usage": True}), "The 'stream_options' parameter", param="stream_options"),
    Case("parameter-combination", ask(top_logprobs=2), "The 'top_logprobs' parameter", param="top_logprobs"),
    Case("parameter-combination", ask(parallel_tool_calls=False), "Invalid value for", param="parallel_tool_calls"),
    Case("parameter-combination", ask(max_tokens=9, max_completion_tokens=9), "Setting 'max_tokens' and", param="max_tokens"),
    Case("chosen-tool-missing", ask(tools=[tool()], tool_choice=tool("pay")), "Invalid value for", param="tool_choice"),
    Case("chosen-tool-missing", ask(tools=[tool()], tool_choice=allowing("pay")), "Invalid value for", param="tool_choice"),
    Case("chosen-tool-missing", ask(functions=[{"name": "look"}], function_call={"name": "pay"}), "Invalid value for", param="function_call"),
    Case("unknown-field", ask(top_k=1), "Unknown parameter: 'top_k'.", "warning", "top_k"),
    Case("tool-schema", taking(TEXT), f"{IN_LOOK} schema must be a JSON Schema of", param=SCHEMA),
    Case("invalid-tool-schema", taking(closed(a={"type": "str"})), f"{IN_LOOK} it is not", "warning", SCHEMA),
    Case("invalid-tool-schema", taking(closed(a={"type": "array"})), f"{IN_LOOK} In context=('properties', 'a'), array", "warning", SCHEMA),
    Case("strict-schema", taking(OPEN, strict=True), f"{IN_LOOK} In context=(), 'additionalProperties'", param=SCHEMA),
    Case("strict-schema", taking(closed(a=TEXT) | {"required": []}, strict=True), f"{IN_LOOK} In context=(), 'required'", param=SCHEMA),
    Case("strict-schema", answering(closed(a={"type": "array", "items": OPEN})), f"{IN_OUT} In context=('properties', 'a', 'items'), 'add", param="response_format"),
    Case("strict-schema", answering(closed(a={"anyOf": [TEXT, OPEN]})), f"{IN_OUT} In context=('properties', 'a', 'anyOf', '1')", param="response_format"),
    Case("strict-schema", answering(closed() | {"$defs": {"A": OPEN}}), f"{IN_OUT} In context=('$defs', 'A')", param="response_format"),
    Case("strict-schema", answering(closed(a={"oneOf": [TEXT]})), f"{IN_OUT} In context=('properties', 'a'), 'oneOf'", param="response_format"),
    Case("strict-schema", answering({"type": "array", "items": TEXT}), f"{IN_OUT} schema must be", param="response_format"),
    Case("response-format-name", answering(closed(), name="a b"), "Invalid", param="response_format.json_schema.name"),
    Case("json-not-mentioned", ask(response_format={"type": "json_object"}), "'messages' must contain the word", param="messages"),
    Case("retired-model", ask(model="gpt-4-32k"), "The model `gpt-4-32k` does not exist", "warning", status=404),
    Case("retired-model", ask(model="gpt-4o-2024-05-13"), "The model", "warning", status=404),
    Case("retired-model", ask(model="gpt4o-mini"), "The model", "warning", status=404),
    Case("unsupported-parameter", ask(model="o3-2025-04-16", max_tokens=9), "Unsupported parameter: 'max_tokens'", param="max_tokens"),
    Case("unsupported-parameter", ask(model="gpt-5.5", temperature=0), "Unsupported value: 'temperature'", param="temperature"),
    Case("unsupported-parameter", ask(model="gpt-5.4", reasoning_effort="low", top_p=0.5), "Unsupported parameter", param="top_p"),
    Case("unsupported-parameter", ask(model="gpt-6-luna", stop="END"), "Unsupported parameter", param="stop"),
    Case("unsupported-parameter", ask(model="gpt-6-astra", reasoning_effort="none"), "Unsupported value", param="reasoning_effort"),
    Case("unsupported-parameter", ask(reasoning_effort="low"), "Unsupported parameter", param="reasoning_effort"),
    Case("maybe-unsupported-parameter", ask(model="gpt-6-sol", n=1), "Unsupported parameter", "warning", "n"),
    Case("max-tokens-limit", ask(max_tokens=16_385), "max_tokens is too large: 16385.", param="max_tokens"),
]

ACCEPTED = {
    "values at their limits": (ask(stop=names(4), n=128, max_tokens=16_384, logprobs=True, top_logprobs=20, frequency_penalty=-2), {}),
    "an open schema that is not strict": (taking(OPEN) | answering(OPEN, strict=False), {}),
    "a strict schema with references, and properties named as keywords": (answering(closed(oneOf={"$ref": "#"}, properties={"type": ["string", "null"]})), {}),
    "JSON mentioned in a part": (ask(HI | {"content": [{"type": "text", "text": "As Json."}]}, response_format={"type": "json_object"}), {}),
    "sampling while reasoning is off": (ask(model="gpt-5.5", reasoning_effort="none", temperature=0), {}),
    "sampling on a model that reasons on request": (ask(model="gpt-5.4", temperature=0), {}),
    "default sampling on a reasoning model": (ask(model="gpt-6-astra", temperature=1, max_completion_tokens=9), {}),
    "allowed tools": (ask(tools=[tool()], tool_choice=allowing("look")), {}),
    "a deployment with a retired model's name": (ask(model="gpt-4"), {"model_in_url": "gpt-4", "estimated_tokens": 10**5}),
    "a forced call": (ask(tools=[tool()], tool_choice="required"), {}),
    "system messages anywhere": (ask(HI | {"role": "developer"}, HI, HI | {"role": "system"}, temperature=2, top_p=0), {}),
    "results in any order": (ask(HI, said(call("a"), call("b")), result("b"), result("a", ""), HI), {}),
    "a reply sent back whole": (ask(HI, {"role": "assistant", "content": "", "tool_calls": None, "refusal": None}, HI), {}),
    "a refusal sent back": (ask(HI, {"role": "assistant", "content": None, "refusal": "No."}, HI), {}),
    "functions, the old way": (ask(HI, {"role": "assistant", "function_call": {"name": "f"}}, {"role": "function", "name": "f", "content": None}), {}),
    "arguments that are not JSON": (ask(HI, said(call(arguments="{")), result()), {}),
    "custom tools": (ask(HI, said({"id": "a", "type": "custom", "custom": {}}), result(), tools=[{"type": "custom", "custom": {"name": "f"}}]), {}),
    "128 calls and tools": (loop(*names(128)) | {"tools": [*map(tool, names(128))]}, {}),
    "an id of 40": (loop("a" * 40), {}),
    "unknown models, fields and parts": (ask(HI | {"content": [{"type": "video"}]}, model="mine", new=1), {"estimated_tokens": 10**8}),
    "a full window": (ask(), {"estimated_tokens": 128_000}),
}
# fmt: on
