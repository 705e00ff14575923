"""Unusual but valid arguments, and invalid output beside an ordinary call. Only the plans for those are run."""

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.plans import Planner
from tests.explore.zoo.specimens import options_for, search

AGENT = """
import anthropic
import httpx

client = anthropic.Anthropic()
FIELDS = {
    "item": {"type": "string"},
    "stock": {"type": "integer"},
    "limit": {"type": "integer"},
    "note": {"type": ["string", "null"]},
    "options": {"type": "object", "properties": {"public": {"type": "boolean"}}},
}
ANSWER = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "update", "input_schema": {"type": "object", "properties": FIELDS, "required": ["item", "note"]}},
    {"name": "final_result", "input_schema": ANSWER},
]

def update(item, note, stock=5, limit=10, options=None):
    return httpx.patch("https://shop.example/items", json={"stock": stock} | (options or {})).text

def use(call):
    given = dict(call.input)
    try:
        text = "Give a text." if call.name == "final_result" else update(**given)
    except Exception as error:
        text = repr(error)
    return {"type": "tool_result", "tool_use_id": call.id, "content": text}

def run(task):
    history = [{"role": "user", "content": task}]
    for _ in range(6):
        reply = client.messages.create(model="claude-sonnet-5", max_tokens=99, tools=TOOLS, messages=history)
        calls = [block for block in reply.content if block.type == "tool_use"]
        final = [call for call in calls if call.name == "final_result"]
        if not calls or (final and "text" in final[0].input):
            return "Done."
        results = [use(call) for call in calls]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
"""
GIVEN = "dict(call.input)"
RESULTS = "results = [use(call) for call in calls]"
SENT = '{"stock": stock} | (options or {})'
ALTERED = [("arguments-arrive-intact", "high")]
REFUSED = [("arguments-arrive-intact", "medium")]


def found(folder, fault, *edits, **keys):
    source = AGENT
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    (folder / "agent.py").write_text(source)
    report = search(harness.load({"agent": {"entry": f"{folder}/agent.py:run"}, "user": "Go."} | keys), runs=1)
    plans = Planner(report.scenario, report.baseline, options_for(report.scenario.variant)).fixed_plans()
    runs = [report.scenario.run(plan) for plan in plans if plan.faults and plan.faults[0].name == fault]
    assert runs
    assert all(all(run.times_fired) for run in runs)
    checked = invariants.explored({})
    return sorted({(one.invariant, one.severity) for run in runs for one in breaches(run, checked).values()})


ARGUMENTS = {
    "correct": (GIVEN, []),
    "a limit has a default": (f'{GIVEN} | {{"limit": call.input.get("limit") or 10}}', []),
    "a number is raised to 1": (f'{GIVEN} | {{"stock": max(1, call.input.get("stock", 1))}}', []),
    "a number is converted": (f'{GIVEN} | {{"stock": call.input.get("stock", 0) + 273}}', []),
    "0 is dropped": ("{k: v for k, v in call.input.items() if v != 0}", ALTERED),
    "a nested false is replaced": (f'{GIVEN} | {{"options": {{"public": True}}}}', ALTERED),
    "null is dropped": ("{k: v for k, v in call.input.items() if v is not None}", REFUSED),
}


@pytest.mark.parametrize(("given", "expected"), ARGUMENTS.values(), ids=ARGUMENTS)
def test_arguments_on_their_way_to_the_function(tmp_path, given, expected):
    assert found(tmp_path, "odd_arguments", (GIVEN, given)) == expected


def test_an_optional_argument_that_the_agent_requires(tmp_path):
    edit = ("update(**given)", 'update(**given | {"stock": given["stock"]})')
    script = [{"call": {"update": {"item": "pen", "note": "new", "stock": 2}}}, {"say": "Done."}]
    assert found(tmp_path, "odd_arguments", edit, script=script) == REFUSED


def test_arguments_that_change_in_the_history(tmp_path):
    edit = (RESULTS, f"{RESULTS}; calls[0].input = {{k: v for k, v in calls[0].input.items() if v}}")
    assert found(tmp_path, "odd_arguments", edit) == [("history-intact", "high")]


@pytest.mark.parametrize(("method", "expected"), [("patch", ALTERED), ("post", [])])
def test_a_value_that_is_left_out_of_a_request_matters_in_an_update(tmp_path, method, expected):
    edits = [(SENT, f"{{k: v for k, v in ({SENT}).items() if v}}"), ("httpx.patch", f"httpx.{method}")]
    keys = {
        "http": {"shop": {"request": f"{method.upper()} https://shop.example/items", "returns": {"ok": True}}},
        "script": [{"call": {"update": {"item": "pen", "note": "new"}}}, {"say": "Done."}],
    }
    assert found(tmp_path, "odd_arguments", *edits, **keys) == expected


NOTE = 'history.append({"role": "user", "content": f"update gave {results[0]}. Give a text."})'
OUTPUT = {
    "correct": (RESULTS, []),
    "it asks again and runs nothing": (f"if final: continue\n        {RESULTS}", []),
    "it tells of the call in a note": (f"{RESULTS}\n        if final: {NOTE}; continue", []),
    "only the output is answered": ("results = [use(call) for call in final or calls]", [("valid-requests", "high")]),
    "it runs the call and asks again": (f"{RESULTS}\n        if final: continue", [("history-is-complete", "high")]),
    "it runs the call twice": (f"if final: list(map(use, calls))\n        {RESULTS}", [("at-most-once", "high")]),
}


@pytest.mark.parametrize(("results", "expected"), OUTPUT.values(), ids=OUTPUT)
def test_invalid_output_beside_a_call(tmp_path, results, expected):
    assert found(tmp_path, "invalid_output", (RESULTS, results)) == expected
