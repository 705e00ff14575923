"""Which coroutines that never ran count as a missing `await`."""

import pytest

import harness

AGENT = """
import asyncio, contextlib, inspect
async def load():
    return True
async def run(text):
    STATEMENT
    return "Done."
"""


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("statement", "is_missing"),
    [
        ("load()", True),
        ("if not load(): return 'Refused.'", True),
        ("await load()", False),
        ("asyncio.create_task(load()).cancel()", False),
        ("if inspect.iscoroutine(load()): await load()", False),
        ("waiting = [load()]\n    waiting.pop()", False),
        ("for step in [load(), load()]:\n        if await step: break", False),
    ],
)
def test_only_a_call_that_is_thrown_away_at_once_is_a_breach(statement, is_missing, tmp_path):
    (tmp_path / "bot.py").write_text(AGENT.replace("STATEMENT", statement))
    expect = {"requests": 0, "invariants": ["leaves-nothing-running"]}
    data = {"agent": {"entry": f"{tmp_path}/bot.py:run"}, "user": "Hello.", "script": [], "expect": expect}
    failures = harness.load(data).run().failures
    assert ["function load without `await`" in failure for failure in failures] == [True] * is_missing
