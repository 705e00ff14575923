"""Exploration gives each request only what its provider could send to it."""

from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import harness
from harness.explore import saving
from harness.explore.findings import is_possible
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault
from harness.model.sample_arguments import value_for
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import search

AGENT = """
import json

import anthropic
import openai


def shape(field):
    properties = {field: {"type": "integer"}}
    return {"type": "object", "properties": properties, "required": [field], "additionalProperties": False}


def rank(level):
    return f"ranked {level}"


def page(level):
    return f"paged {level}"


HANDLERS = {"rank": rank, "page": page}


def tool(name):
    return {"name": name, "input_schema": shape("level")}


def ask(**fields):
    messages = [{"role": "user", "content": "Go."}]
    return anthropic.Anthropic().messages.create(model="claude-sonnet-5", max_tokens=99, messages=messages, **fields)


def number(field):
    reply = ask(output_config={"format": {"type": "json_schema", "schema": shape(field)}})
    return json.loads(reply.content[-1].text)[field]


def loose_number(field):
    wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": shape(field)}}
    messages = [{"role": "system", "content": f"Give the {field}."}, {"role": "user", "content": "Go."}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, response_format=wanted)
    return json.loads(reply.choices[0].message.content)[field]


def forced(name):
    [call] = ask(tools=[tool(name)], tool_choice={"type": "tool", "name": name}).content
    return HANDLERS[call.name](**call.input)


def second_try():
    if ask().stop_reason == "refusal":
        return number("age") / 0


def run(task):
    return str(BODY)
"""
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
EDITOR = {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}


@pytest.fixture
def explored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(body, runs=1, **keys):
        Path("agent.py").write_text(AGENT.replace("BODY", body))
        return search(harness.load({"agent": {"entry": "agent.py:run"}, "user": "Hi"} | keys), runs=runs)

    return run


def tried(report):
    plans = Planner(report.scenario, report.baseline, ExploreSpec()).fixed_plans()
    return {(fault.name, fault.number) for plan in plans for fault in plan.faults}


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("[ask().stop_reason, number('age'), number('size')]", "['end_turn', 1, 1]"),
        ("[ask().stop_reason, loose_number('age'), loose_number('size')]", "['end_turn', 1, 1]"),
        ("[forced('rank'), number('age'), forced('page')]", "['rank is done', 1, 'page is done']"),
        ("[forced('rank'), ask(tools=[tool('rank')]).stop_reason]", "['rank is done', 'end_turn']"),
    ],
)
def test_each_request_binds_the_generated_script_in_its_own_way(explored, body, answer):
    report = explored(body)
    assert report.findings == []
    assert report.baseline.transcript.answer == answer
    assert report.scenario.run(Plan()).plan == Plan()  # No run has to start again.


def test_a_scenarios_answer_may_be_a_mapping_and_goes_only_where_it_fits(explored):
    report = explored("[number('age'), number('age'), number('size')]", script=[{"say": {"age": 7}}])
    assert report.baseline.transcript.answer == "[7, 7, 1]"


def test_a_request_that_only_a_fault_leads_to_is_answered_and_saved(explored, tmp_path):
    report = explored("second_try()", runs=40)
    [finding] = [one for one in report.findings if "ZeroDivisionError" in one.breach]
    [failure] = harness.load(saving.save(report.scenario, finding, tmp_path / "found")).run().failures
    assert "ZeroDivisionError" in failure


def test_a_forced_tool_with_no_stand_in_is_our_limit(explored):
    with pytest.raises(harness.InvalidInput, match=r"request 1 forces a call, and exploration has no stand-in"):
        explored("ask(tools=[tool('wipe')], tool_choice={'type': 'any'})")


def test_a_schema_that_no_generated_reply_fits_is_our_limit(explored):
    schema = {"type": "object", "properties": {"zip": {"type": "string", "pattern": "^[0-9]+$"}}, "required": ["zip"]}
    schema["additionalProperties"] = False
    with pytest.raises(harness.InvalidInput, match="cannot generate a reply that fits the output schema of request 1"):
        explored(f"ask(output_config={ {'format': {'type': 'json_schema', 'schema': schema}} })")


def test_scripted_calls_that_no_request_allows_are_warned_of(explored):
    report = explored("ask().stop_reason", script=[{"call": {"rank": {"level": 1}}}, {"say": "Done."}])
    assert any(warning.startswith("No tool was called") for warning in report.warnings)


def test_a_pause_needs_a_tool_that_the_provider_may_run(explored):
    forbidden = {"type": "none"}
    report = explored(f"[ask(tools=[{SEARCH}]), ask(tools=[{EDITOR}]), ask(tools=[{SEARCH}], tool_choice={forbidden})]")
    assert {number for name, number in tried(report) if name in ("pause_turn", "split_text")} == {1}
    for times, expected in ((1, True), (2, False)):
        run = report.scenario.run(Plan((PlannedFault("pause_turn", {"request": 1, "times": times}),)))
        assert (run.times_fired, is_possible(run)) == ([times], expected)


def test_an_empty_reply_does_not_fit_an_output_schema(explored):
    faults = tried(explored("[ask().stop_reason, number('age')]"))
    assert {number for name, number in faults if name == "empty_reply"} == {1}
    assert {("refusal", 2), ("truncate", 2)} <= faults


def test_a_request_that_names_its_tool_gets_no_other(explored):
    report = explored("forced('rank')")
    assert not is_possible(report.scenario.run(Plan((PlannedFault("unknown_tool", {"request": 1}),))))


@pytest.mark.parametrize(
    "field",
    [
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "number", "minimum": 0.2, "exclusiveMaximum": 0.4},
        {"type": "integer", "minimum": 1, "maximum": 7, "multipleOf": 5},
        {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "boolean"}]},
        {"type": "array", "items": {"$ref": "#"}},
        {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    ],
    ids=str,
)
def test_a_generated_value_fits_its_schema(field):
    schema = {
        "type": "object",
        "properties": {"field": field, "name": {"type": "string"}},
        "required": ["field", "name"],
    }
    for variant in (0, 1, 101):
        Draft202012Validator(schema).validate(value_for(schema, variant))
