"""Replies in an unusual order or spelling, in each format: what they find, and which agents they leave alone."""

import pytest

import harness
from tests.explore.test_servers import findings, plans
from tests.explore.zoo.specimens import search

TOOL = """
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}, "required": ["at"]}

def look(at):
    return f"nothing at {at}"
"""
CHAT = """
import json, openai
client = openai.OpenAI(base_url="http://models.example/v1", api_key="unused")
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]

def run(task):
    messages = [{"role": "user", "content": task}]
    for _ in range(4):
        [choice] = client.chat.completions.create(model="llama3.3", messages=messages, tools=TOOLS).choices
        calls = choice.message.tool_calls or []
        is_lost = choice.finish_reason == "tool_calls" and not calls
        messages.append(choice.message.model_dump(exclude_none=True))
        if not calls:
            return choice.message.content
        for call in calls:
            result = look(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("too many steps")
"""
GEMINI = """
import ssl
from google import genai
TLS = dict.fromkeys(("verify", "ssl"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))  # Loading certificates is slow.
client = genai.Client(http_options={"client_args": {"verify": TLS["verify"]}, "async_client_args": TLS})
CONFIG = {"tools": [{"function_declarations": [{"name": "look", "parameters_json_schema": SCHEMA}]}]}

def run(task):
    contents = [{"role": "user", "parts": [{"text": task}]}]
    for _ in range(4):
        parts = []
        for chunk in client.models.generate_content_stream(model="gemini-2.5-pro", contents=contents, config=CONFIG):
            parts += chunk.parts or []
        calls = [part.function_call for part in parts if part.function_call]
        if not calls:
            return "".join(part.text or "" for part in parts)
        results = [{"function_response": {"name": "look", "response": {"result": look(**call.args)}}} for call in calls]
        contents += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]
"""
RESPONSES = """
import json, openai
client = openai.OpenAI()
TOOLS = [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}]

def run(task):
    items = [{"role": "user", "content": task}]
    for _ in range(4):
        reply = client.responses.create(model="gpt-5.4", input=items, tools=TOOLS)
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        items += reply.output
        for call in calls:
            result = look(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
"""
CONVERSE = """
import boto3
client = boto3.client("bedrock-runtime")
TOOLS = {"tools": [{"toolSpec": {"name": "look", "inputSchema": {"json": SCHEMA}}}]}

def run(task):
    messages = [{"role": "user", "content": [{"text": task}]}]
    for _ in range(4):
        reply = client.converse(modelId="us.amazon.nova-pro-v1:0", messages=messages, toolConfig=TOOLS)
        blocks = reply["output"]["message"]["content"]
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        if not calls:
            return "".join(block.get("text", "") for block in blocks)
        results = [{"toolUseId": call["toolUseId"], "content": [{"text": look(**call["input"])}]} for call in calls]
        messages += [reply["output"]["message"], {"role": "user", "content": [{"toolResult": one} for one in results]}]
"""
AGENTS = {"chat": CHAT, "gemini": GEMINI, "responses": RESPONSES, "converse": CONVERSE}
AFTER_CALLS = "after_calls"
MISSING_CALLS = {"finish_without_calls", "finish_with_empty_calls"}
BARE_ENDS = {"finish_without_content", "finish_without_parts"}
SHAPES = {
    "chat": MISSING_CALLS,
    "gemini": BARE_ENDS | {"no_candidates", "calls_in_separate_chunks", AFTER_CALLS},
    "responses": {"commentary_first", AFTER_CALLS},
    "converse": {"end_turn_with_calls", "tool_use_without_calls", AFTER_CALLS},
}
KEEPS = "        messages.append(choice"


@pytest.fixture
def outcomes(tmp_path):
    """Whether each of these shapes that is tried gives a finding."""

    def explore(agent, old, new, shapes):
        assert old in AGENTS[agent]
        (tmp_path / "agent.py").write_text(TOOL + AGENTS[agent].replace(old, new))
        report = search(harness.load({"agent": {"entry": f"{tmp_path / 'agent.py'}:run"}, "user": "Look."}), runs=1)
        found = {}
        for plan in plans(report, "server_quirk", "toggle_preamble"):
            fields = plan.faults[0].fields
            if (shape := AFTER_CALLS if AFTER_CALLS in fields else fields.get("kind")) in shapes:
                found[shape] = found.get(shape) or bool(findings(report, plan))
        return found

    return explore


@pytest.mark.parametrize(
    ("agent", "old", "new"),
    [
        *((agent, "", "") for agent in AGENTS),
        ("chat", KEEPS, f"        if is_lost: continue\n{KEEPS}"),
        ("chat", KEEPS, f"        if is_lost: raise RuntimeError('the server lost a call')\n{KEEPS}"),
        (
            "chat",
            "if not calls:",
            "if is_lost: messages.append({'role': 'user', 'content': 'No call came.'})\n        elif not calls:",
        ),
        ("responses", "reply.output_text", "reply.output[-1].content[0].text"),
    ],
)
def test_a_correct_agent_has_no_finding(agent, old, new, outcomes):
    assert outcomes(agent, old, new, SHAPES[agent]) == dict.fromkeys(SHAPES[agent], False)


@pytest.mark.parametrize(
    ("agent", "old", "new", "shapes"),
    [
        ("chat", "if not calls:", "if choice.finish_reason != 'tool_calls':", MISSING_CALLS),
        ("gemini", "chunk.parts", "chunk.candidates[0].content.parts", {"no_candidates", "finish_without_content"}),
        ("gemini", "chunk.parts or []", "chunk.parts if chunk.candidates else []", BARE_ENDS),
        (
            "gemini",
            "parts += chunk.parts or []",
            "parts = chunk.parts if chunk.function_calls else parts + (chunk.parts or [])",
            {"calls_in_separate_chunks"},
        ),
        ("responses", "reply.output_text", "reply.output[0].content[0].text", {"commentary_first"}),
        ("responses", "in reply.output if", "in reply.output[-1:] if", {AFTER_CALLS}),
        ("converse", "in blocks if", "in blocks[-1:] if", {AFTER_CALLS}),
        (
            "converse",
            "if not calls:",
            "if reply['stopReason'] != 'tool_use':",
            {"end_turn_with_calls", "tool_use_without_calls"},
        ),
    ],
)
def test_a_misread_shape_is_found(agent, old, new, shapes, outcomes):
    assert outcomes(agent, old, new, shapes) == dict.fromkeys(shapes, True)


@pytest.mark.parametrize(
    ("agent", "old", "new", "shape"),
    [
        ("converse", "amazon.nova-pro-v1:0", "anthropic.claude-sonnet-4-5-20250929-v1:0", AFTER_CALLS),
        ("responses", "gpt-5.4", "gpt-4.1", "commentary_first"),
    ],
)
def test_a_model_gets_no_shape_that_it_does_not_write(agent, old, new, shape, outcomes):
    assert outcomes(agent, old, new, {shape}) == {}
