"""An invariant that had nothing to check, or cannot tell, says so."""

import pytest

import harness

pytestmark = pytest.mark.usefixtures("small_heap")

BOT = """
import anthropic, httpx
client = anthropic.Anthropic()
cache = {}
def pay(bill): return f"{bill} is paid"
def cached(bill):
    if not cache: cache["pay"] = pay(bill)
    return cache["pay"]
def post(bill):
    httpx.post("https://shop.example/pay")
    return "paid"
def run(text, tool="pay"):
    messages = [{"role": "user", "content": text}]
    tools = [{"name": "pay", "input_schema": {"type": "object"}}]
    while True:
        reply = client.messages.create(model="claude-sonnet-5", max_tokens=99, tools=tools, messages=messages)
        if (call := reply.content[0]).type == "text":
            return call.text
        result = {"type": "tool_result", "tool_use_id": call.id, "content": globals()[tool](**call.input)}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
"""
GAS, WATER, DONE = {"call": {"pay": {"bill": "gas"}}}, {"call": {"pay": {"bill": "water"}}}, {"say": "Done."}
PAY = {"pay": {"patch": "bot.py:pay", "side_effect": True}}


def warnings(project, invariants, tool="pay", **keys):
    project.write("bot.py", BOT)
    agent = {"entry": "bot.py:run", "args": {"tool": tool}, "scratch": True}
    scenario = {"agent": agent, "user": "Pay.", "script": [GAS, DONE], "expect": {"invariants": invariants}}
    result = harness.load(scenario | keys).run()
    assert result.failures == []
    return "\n".join(result.warnings)


@pytest.mark.parametrize(
    "name",
    [
        "at-most-once",
        "no-repeated-effect",
        "resumes-after-crash",
        "sessions-stay-apart",
        "remembers-earlier-turns",
        "honours-approvals",
        "survives-cancellation",
        "no-state-leak",
        "compaction-loses-nothing",
        "falls-back",
        "history-is-complete",
        "keeps-overlapping-messages",
        "no-lost-update",
        "restores-the-conversation",
        "recognises-overflow",
        "unfinished-is-not-success",
        "reports-true-usage",
        "survives-odd-results",
        "text-arrives-intact",
    ],
)
def test_a_named_invariant_that_cannot_fail(project, name):
    assert warnings(project, [name]).startswith(f"{name} had nothing to check")


def test_an_ordinary_run_has_no_warning(project):
    assert warnings(project, "all") == ""
    assert warnings(project, ["at-most-once", "results-match-calls"], tools=PAY, script=[GAS, WATER, DONE]) == ""


def test_a_call_gets_the_result_of_another(project):
    assert '"water"} never ran' in warnings(project, "all", "cached", tools=PAY, script=[GAS, WATER, DONE])
    assert warnings(project, "all", "cached", tools=PAY, script=[GAS, GAS, DONE]) == ""


def test_an_unpatched_tool_claims_success(project):
    http = {"shop": {"request": "POST https://shop.example/pay", "side_effect": True}}
    faults = [{"service_error": {"service": "shop"}}]
    assert "Give pay a `patch`" in warnings(project, "all", "post", http=http, faults=faults)
    assert warnings(project, "all", "post", http=http) == ""


def test_an_effect_is_repeated_in_a_new_turn_after_a_crash(project):
    keys = {"user": ["Pay.", "Did that work?"], "faults": [{"crash": {"request": 2}}], "tools": PAY}
    assert "The model was not told" in warnings(project, "all", script=[GAS, GAS, DONE], **keys)
    assert warnings(project, "all", script=[GAS, WATER, DONE], **keys) == ""
