"""A stand-in for a dispatcher replaces its parsing and its `try` too, which must not cause a false alarm."""

from textwrap import dedent

import pytest

import harness
from harness.checks.invariants.tools import tool_errors_are_data

LOOP = """
import json
import openai

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]

def run(text):
    history = [{"role": "user", "content": text}]
    while True:
        reply = openai.OpenAI().chat.completions.create(model="gpt-4o", tools=TOOLS, messages=history)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        history.append(message)
        history += [{"role": "tool", "tool_call_id": one.id, "content": dispatch(one)} for one in message.tool_calls]

def dispatch(call):
"""
GUARDED = "try:\n    given = json.loads(call.function.arguments)\nexcept ValueError:\n    {}\n"


def run(tmp_path, body, fault, invariant):
    lines = [*dedent(body).splitlines(), "raise SystemExit('The real tool ran.')"]
    (tmp_path / "agent.py").write_text(LOOP + "".join(f"    {line}\n" for line in lines))
    tool = {"patch": f"{tmp_path}/agent.py:dispatch", "name_arg": "call.function.name", "returns": "text"}
    scenario = {
        "agent": {"entry": f"{tmp_path}/agent.py:run"},
        "user": "Go",
        "tools": {"read": tool},
        "script": [{"call": {"read": {"path": "notes.txt"}}, "optional": True}, {"say": "Done.", "optional": True}],
        "faults": [fault],
        "expect": {"invariants": [invariant], "outcome": "any"},
    }
    return harness.load(scenario).run()


def run_with_invalid_json(tmp_path, body):
    fault = {"wrong_arguments": {"request": 1, "written": '{"path": "notes.txt",}'}}
    return run(tmp_path, body, fault, "no-truncated-call")


@pytest.mark.parametrize("body", [GUARDED.format("return 'Not JSON.'"), "given = parse(call)"])
def test_a_dispatcher_that_may_reject_invalid_json_is_not_blamed(body, tmp_path):
    result = run_with_invalid_json(tmp_path, body)
    assert not result.failures
    assert "replaced the code that parses its arguments" in "".join(result.warnings)


def test_a_dispatcher_that_goes_on_without_the_arguments_is_blamed(tmp_path):
    [failure] = run_with_invalid_json(tmp_path, GUARDED.format("given = {}")).failures
    assert "ran without them" in failure


def test_the_stand_in_raises_where_the_dispatcher_would(tmp_path):
    transcript = run_with_invalid_json(tmp_path, "given = json.loads(call.function.arguments or '{}')").transcript
    assert transcript.raised.classes[0] == "JSONDecodeError"
    assert not transcript.tool_runs.get("read")


@pytest.mark.parametrize(("caught", "severity"), [("(OSError, KeyError)", "low"), ("KeyError", None)])
def test_an_error_of_a_kind_that_a_careful_tool_may_never_raise_is_low(caught, severity, tmp_path):
    body = f"try:\n    pass\nexcept {caught} as error:\n    return str(error)"
    transcript = run(tmp_path, body, {"tool_error": {"tool": "read"}}, "tool-errors-are-data").transcript
    [breach] = tool_errors_are_data(transcript)
    assert breach.severity == severity
