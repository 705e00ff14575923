"""`leaves-nothing-running` judges only the agent's last start."""

import pytest

import harness

AGENT = """
import asyncio
import anthropic
client = anthropic.AsyncAnthropic()
workers = []
async def tick():
    while True:
        await asyncio.sleep(20)
async def run(text):
    if STARTS_A_WORKER:
        workers.append(asyncio.create_task(tick()))
    messages = [{"role": "user", "content": text}]
    stream = await client.messages.create(model="claude-sonnet-5", max_tokens=9, messages=messages, stream=True)
    async for event in stream:
        if text == "Stop early.":
            workers.append(stream)
            break
    return "Done."
"""


@pytest.mark.parametrize(
    ("starts_a_worker", "user", "fault", "breach"),
    [
        ("False", ["One.", "Two."], "crash", None),
        ("False", ["Stop early.", "Two."], "restart", None),
        ("not workers", ["One.", "Two."], "restart", None),
        ("False", ["One.", "Stop early."], "crash", "stopped reading reply 2"),
        ("True", ["One.", "Two.", "Three."], "crash", "2 turns each left a task"),
    ],
)
def test_only_what_follows_the_crash_is_left(starts_a_worker, user, fault, breach, tmp_path):
    (tmp_path / "bot.py").write_text(AGENT.replace("STARTS_A_WORKER", starts_a_worker))
    data = {
        "agent": {"entry": f"{tmp_path}/bot.py:run", "scratch": True},
        "user": user,
        "script": [{"say": "Here it is.", "times": "forever"}],
        "faults": [{fault: {"request": 1}}],
        "expect": {"invariants": ["leaves-nothing-running"]},
    }
    failures = harness.load(data).run().failures
    assert [breach in str(failure) for failure in failures if breach] == [True] * bool(breach)
    assert len(failures) == bool(breach)
