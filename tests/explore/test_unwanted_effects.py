"""Effects that come again after a failure, or that come after the agent or its user has given up."""

import tempfile
from dataclasses import replace
from textwrap import indent

import pytest

import harness
from harness.checks import invariants
from harness.explore import start
from harness.explore.findings import breaches
from harness.explore.planning import forgotten_effects, interruptions
from harness.explore.planning.dialogues import dialogues_in
from tests.explore.zoo.specimens import options_for

AGENT = """
import asyncio, signal, anthropic, httpx
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "refund")]
ASK = {"model": "claude-sonnet-5", "max_tokens": 99, "tools": TOOLS}
client, async_client = anthropic.Anthropic(max_retries=0), anthropic.AsyncAnthropic(max_retries=0)
waiting, stopped = [], []
def look(): ...
def refund(): ...
async def refund_async(): ...
def said(text):
    return [{"role": "user", "content": text}]
def exchange(reply, result):
    block = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": result}
    return [{"role": "assistant", "content": reply.content}, *said([block])]
def loop(messages, use=lambda name: globals()[name]()):
    while not stopped and (reply := client.messages.create(**ASK, messages=messages)).stop_reason == "tool_use":
        messages += exchange(reply, use(reply.content[0].name))
    return "Stopped." if stopped else reply.content[0].text
async def loop_async(text, use):
    messages = said(text)
    while (reply := await async_client.messages.create(**ASK, messages=messages)).stop_reason == "tool_use":
        messages += exchange(reply, await use())
    return reply.content[0].text
async def wait(told, cancels=False):
    task = asyncio.create_task(refund_async())
    try:
        await asyncio.wait([task], timeout=30)
    finally:
        if cancels:
            task.cancel()
    return task.result() if task.done() else told
def run(text):
"""
REFUND = [{"call": "refund"}, {"say": "It is done."}]


def found_by(make_plans, body, folder, function="refund", **keys):
    """The kind of each breach."""
    file = folder / "shop.py"
    file.write_text(AGENT + indent(body, "    "))
    tools = {"refund": {"patch": f"{file}:{function}", "returns": "40 euros were sent", "side_effect": True}}
    scenario = {"agent": {"entry": f"{file}:run"}, "user": "Refund my order.", "tools": tools, "script": REFUND}
    if "script" in keys:
        tools["look"] = {"patch": f"{file}:look", "returns": "It cost 40 euros."}
    [variant] = harness.load(scenario | keys).variants
    with tempfile.TemporaryDirectory() as scratch:
        prepared, baseline = start.prepare(variant, options_for(variant), scratch)
        runs = list(map(replace(prepared, scratch_folder=scratch).run, make_plans(prepared, baseline)))
    assert runs
    assert all(all(run.times_fired) for run in runs)
    checked = invariants.select(["at-most-once", "survives-cancellation", "leaves-nothing-running"], {})
    return {one.kind for run in runs for one in breaches(run, checked).values()}


def cancellations(scenario, baseline):
    plans = interruptions.cancel_plans(scenario, baseline, next(dialogues_in(scenario, baseline)))
    return [plan for plan in plans if len(plan.faults) == 1]


def stalls(scenario, baseline):
    return interruptions.stalled_tool_plans(baseline, next(dialogues_in(scenario, baseline)))


RETRIES = """
messages = said(text)
try:
    return loop(messages)
except anthropic.APIError:
    return loop(AGAIN)
"""


@pytest.mark.parametrize(("again", "found"), [("said(text)", {"started over"}), ("messages", set())])
def test_a_run_that_starts_over_after_an_effect_in_its_second_step(again, found, tmp_path):
    script = [{"call": "look"}, *REFUND]
    assert found_by(forgotten_effects.plans, RETRIES.replace("AGAIN", again), tmp_path, script=script) == found


AUDITS = """
def use(name):
    waiting[:] = [name]
    result = refund()
    BEFORE
    httpx.post("https://audit.example/log").raise_for_status()
    waiting.clear()
    return result
if waiting:
    use(waiting[0])
return loop(said(text), use)
"""


@pytest.mark.parametrize(("before", "found"), [("pass", {""}), ("waiting.clear()", set())])
def test_a_hook_that_fails_after_an_effect(before, found, tmp_path):
    http = {"audit": {"request": "POST https://audit.example/log", "returns": {}}}
    assert found_by(forgotten_effects.plans, AUDITS.replace("BEFORE", before), tmp_path, http=http) == found


@pytest.mark.parametrize(
    ("use", "found"),
    [
        ("wait('It timed out.')", {"given up"}),
        ("wait('It timed out.', cancels=True)", set()),
        ("wait('It timed out, and may still take effect.')", set()),
        ("wait('The job was started.')", set()),
    ],
)
def test_a_tool_that_goes_on_after_its_timeout(use, found, tmp_path):
    assert found_by(stalls, f"return loop_async(text, lambda: {use})", tmp_path, "refund_async") == found


@pytest.mark.parametrize(
    ("use", "found"),
    [
        ("wait('')", {"orphan"}),
        ("wait('', cancels=True)", set()),
        ("asyncio.shield(refund_async())", set()),
        ("asyncio.sleep(0, waiting.append(asyncio.create_task(refund_async())) or 'Started.')", set()),
    ],
)
def test_a_tool_that_outlives_an_awaited_turn(use, found, tmp_path):
    assert found_by(cancellations, f"return loop_async(text, lambda: {use})", tmp_path, "refund_async") == found


FLAGS = """
stopped.clear()
previous = signal.signal(signal.SIGINT, lambda *_: {handler})
try:
    return loop(said(text), lambda name: {use})
finally:
    signal.signal(signal.SIGINT, previous)
"""


@pytest.mark.parametrize(
    ("handler", "use", "found"),
    [
        ("stopped.append(1)", "refund()", {"late effect"}),
        ("stopped.append(1)", "'Not run.' if stopped else refund()", set()),
        ("stopped.append(print('Finishing this step.'))", "refund()", set()),
        ("None", "refund()", set()),
    ],
)
def test_an_effect_from_a_reply_that_came_after_ctrl_c(handler, use, found, tmp_path):
    assert found_by(cancellations, FLAGS.format(handler=handler, use=use), tmp_path) == found
