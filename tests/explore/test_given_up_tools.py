"""A tool that outlasts the agent's patience, and the agent's answer, still has its effect."""

import pytest

import harness

AGENT = """
import asyncio
import anthropic

async def send():
    return "sent"

async def attempt():
    WAIT

async def run(text):
    tools = [{"name": "send", "input_schema": {"type": "object"}}]
    history = [{"role": "user", "content": text}]
    while True:
        create = anthropic.AsyncAnthropic().messages.create
        reply = await create(model="claude-sonnet-5", max_tokens=99, tools=tools, messages=history)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        for _ in range(ATTEMPTS):
            await attempt()
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": TOLD}
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
"""
LEAVES = "await asyncio.wait([asyncio.create_task(send())], timeout=10)"
CANCELS = "await asyncio.gather(asyncio.wait_for(send(), 10), return_exceptions=True)"


@pytest.mark.parametrize(
    ("invariant", "wait", "attempts", "told", "failure"),
    [
        ("at-most-once", LEAVES, 2, "It timed out.", "took effect 2 times"),
        ("at-most-once", CANCELS, 2, "It timed out.", None),
        ("leaves-nothing-running", LEAVES, 1, "It timed out.", "was left running"),
        ("leaves-nothing-running", LEAVES, 1, "It timed out, and could arrive later.", None),
        ("leaves-nothing-running", CANCELS, 1, "It timed out.", None),
    ],
)
def test_a_run_that_ends_after_the_answer_counts(invariant, wait, attempts, told, failure, tmp_path):
    path = tmp_path / "agent.py"
    path.write_text(AGENT.replace("WAIT", wait).replace("ATTEMPTS", str(attempts)).replace("TOLD", repr(told)))
    scenario = {
        "agent": {"entry": f"{path}:run"},
        "user": "Send it.",
        "tools": {"send": {"patch": f"{path}:send", "returns": "sent", "side_effect": True, "takes": 15}},
        "script": [{"call": "send"}, {"say": "Done."}],
        "expect": {"invariants": [invariant]},
    }
    failures = harness.load(scenario).run().failures
    assert [failure in one for one in failures] == [True] if failure else not failures
