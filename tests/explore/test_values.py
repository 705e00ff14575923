"""Unusual results, arguments and text, and calls of different tools. Only these plans are run, not whole campaigns."""

import ast
from textwrap import dedent

import pytest

import harness
from harness.checks import invariants
from harness.explore import saving
from harness.explore.findings import breaches
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault
from harness.launch.tool_results import possible_results_of
from harness.model import awkward_text
from tests.explore.zoo.specimens import BUGS, CORRECT, VARIATIONS, Specimen, built_in, options_for, search
from tests.simulation.talk import TOOL_LOOP, WEATHER, only_failure, run

SPECIMENS = {specimen.name: specimen for specimen in BUGS + CORRECT + VARIATIONS}


def tried(scenario, **options):
    """The faults that were tried, and each distinct finding as its invariant and severity."""
    report = search(scenario, runs=1)
    plans = Planner(report.scenario, report.baseline, options_for(report.scenario.variant, **options))._of_values
    found = {}
    for plan in plans:
        result = report.scenario.run(plan)
        assert all(result.times_fired), plan
        found |= breaches(result, invariants.select("all", {}))
    return [plan.faults[0] for plan in plans], sorted((one.invariant, one.severity) for one in found.values())


@pytest.mark.parametrize(
    ("name", "severity"),
    [
        ("drops_a_result_of_zero", "high"),
        ("dumps_a_date", "medium"),
        ("reads_the_first_mcp_block", "medium"),
        ("runs_bad_json_with_defaults", "high"),
        ("skips_calls_beside_a_handoff", "high"),
    ],
)
def test_a_bug_is_one_finding(name, severity, tmp_path):
    bug = SPECIMENS[name]
    _, found = tried(harness.load(bug.write(tmp_path)))
    assert found == [(bug.found_by, severity)]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("cleans_its_answer", "awkward_text"),
        ("repairs_arguments", "wrong_arguments"),
        ("answers_through_a_tool", "mixed_calls"),
        ("stockist", "mcp_result"),
    ],
)
def test_a_correct_agent_meets_the_fault_and_has_no_finding(name, fault, tmp_path):
    faults, found = tried(harness.load(SPECIMENS[name].write(tmp_path)))
    assert fault in [one.name for one in faults]
    assert found == []


def test_an_mcp_result_that_reaches_the_model_as_null(tmp_path):
    text = '"".join(block.text for block in outcome.content if block.type == "text") or "null"'
    edits = [{"old": '"content": text_of(outcome)', "new": f'"content": {text}'}]
    report = Specimen("null", "stockist", edits=edits).search(tmp_path, runs=1)
    result = report.scenario.run(Plan((PlannedFault("mcp_result", {"tool": "order_stock", "kind": "resource"}),)))
    found = breaches(result, invariants.select("all", {})).values()
    assert [(one.invariant, one.severity) for one in found] == [("survives-odd-results", "low")]


def test_the_built_in_loop_has_no_finding():
    faults, found = tried(built_in("tools", "openai", stream=True, is_async=False))
    assert ({one.name for one in faults}, found) == (
        {"odd_result", "awkward_text", "wrong_arguments", "mixed_calls"},
        [],
    )


@pytest.mark.parametrize(
    ("definition", "kinds"),
    [
        ("def tool(x): return f'sent {x}'", ""),
        ("def tool(x): return '\\n'.join(x)", "empty_text"),
        ("def tool(x): return run(x).stdout.strip() or '(no output)'", ""),
        ("def tool(x):\n if not x: return 'none'\n return ', '.join(x)", ""),
        ("def tool(x): return json.dumps(ROWS[x])", ""),
        ("def tool(x): return [row for row in x if row]", "empty_list"),
        ("def tool(x): print(x)", "none"),
        ("def tool(x): raise NotImplementedError", ""),
        ("def tool(x) -> str: return names.get(x)", "empty_text"),
        ("def tool(x) -> int | None: return ask(x)", "none zero"),
        ("def tool(x) -> dict[str, int]: return ask(x)", ""),
        ("def tool(x) -> dict: return ROWS[x]", "not_json"),
        ("def tool(x) -> dict: return {'at': datetime.now().isoformat()}", ""),
        ("def tool(x):\n at = datetime.now().time()\n return {'slots': {'at': at}}", "not_json"),
        ("def tool(x): return {'due': date.fromisoformat(x) + timedelta(1)}", "not_json"),
        ("def tool(x): return {'at': datetime.now().isoformat().replace('T', ' ') + 'Z'}", ""),
        ("def tool(x): return {'at': time.time() - 1}", ""),
        ("def tool(x): return {'name': ROWS[x]['name']}", ""),
    ],
)
def test_a_tools_code_says_which_results_it_could_give(definition, kinds):
    module = ast.parse(f"ROWS = {{'a': {{'name': 'A', 'price': Decimal(1)}}}}\n{definition}")
    assert sorted(possible_results_of(module.body[-1], module, "str")) == kinds.split()


HAS_A_CLOCK = """
import json
from datetime import datetime

import anthropic

TOOLS = [{"name": name, "input_schema": {"type": "object", "properties": {}}} for name in ("look", "get_time")]


def look():
    return {"view": "sea"}


def get_time():
    return {"time": datetime.now().time()}


def run(task):
    messages = [{"role": "user", "content": task}]
    while True:
        reply = anthropic.Anthropic().messages.create(model="m", max_tokens=99, messages=messages, tools=TOOLS)
        call = reply.content[-1]
        if call.type != "tool_use":
            return call.text
        text = json.dumps({"look": look, "get_time": get_time}[call.name](), default=DEFAULT)
        result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
"""


@pytest.mark.parametrize(("default", "expected"), [("None", ["survives-odd-results"]), ("str", [])])
def test_a_tool_that_the_script_does_not_call_gives_its_odd_result(default, expected, tmp_path):
    (tmp_path / "agent.py").write_text(HAS_A_CLOCK.replace("DEFAULT", default))
    script = [{"call": {"look": {}}}, {"say": "The sea."}]
    report = search(
        harness.load({"agent": {"entry": f"{tmp_path}/agent.py:run"}, "user": "Hi", "script": script}), runs=1
    )
    plans = Planner(report.scenario, report.baseline, options_for(report.scenario.variant))._of_other_tools
    [plan] = [plan for plan in plans if any(fault.fields.get("kind") == "not_json" for fault in plan.faults)]
    found = breaches(report.scenario.run(plan), invariants.select("all", {}))
    assert [one.invariant for one in found.values()] == expected


@pytest.mark.parametrize(("returned", "passes"), [("text.strip()", False), ("text.strip() or 'nothing'", True)])
def test_a_saved_finding_passes_once_the_tool_rules_the_result_out(returned, passes, write_agent, tmp_path):
    write_agent(f"def bash(command):\n    text = command\n    return {returned}\n", "bash(**block.input)")
    source = tmp_path / "agent.py"
    source.write_text(source.read_text().replace("str(output)", "output.splitlines()[0]"))
    fault = {"tool": "bash", "kind": "empty_text", "if_possible": True, "optional": True}
    result = harness.load(
        {
            "agent": {"entry": f"{source}:run"},
            "user": "Go.",
            "tools": {"bash": {"patch": f"{source}:bash", "returns": "a file"}},
            "script": [{"call": {"bash": {"command": "ls"}}}, {"say": "Done.", "optional": True}],
            "faults": [{"odd_result": fault}],
            "expect": {"invariants": ["survives-odd-results"], "outcome": "any"},
        }
    ).run()
    assert result.passed == passes, result
    assert passes or "survives-odd-results is broken" in only_failure(result)


@pytest.mark.parametrize(
    ("change", "damage"),
    [
        (lambda text: text, ""),
        (lambda text: text[:40] + "...", ""),
        (lambda text: text.replace("<think>", "").replace("</think>", ""), ""),
        (lambda text: text.encode("ascii", "backslashreplace").decode(), ""),
        (lambda text: text.partition("<think>")[0], "think tag"),
        (lambda text: text.replace("你", "\ufffd"), "not ASCII"),
        (lambda text: text.encode().decode("latin-1"), "not ASCII"),
        (lambda text: text.replace("very very very", "very"), "repeats"),
    ],
)
def test_damage_is_told_from_cleaning(change, damage):
    found = [what for what, _ in awkward_text.damage_in(change(awkward_text.SENTENCE))]
    assert [damage in what for what in found] == [True] * bool(damage)


@pytest.mark.parametrize(
    ("decoder", "passes"), [("chunk.decode(errors='replace')", False), ("utf8.decode(chunk)", True)]
)
def test_a_stream_is_split_inside_a_character(decoder, passes, tmp_path):
    source = tmp_path / "agent.py"
    source.write_text(
        dedent(f"""
        import codecs, json, httpx2

        def run(task):
            utf8 = codecs.getincrementaldecoder("utf-8")()
            body = dict(model="gpt-4o", stream=True, messages=[dict(role="user", content=task)])
            with httpx2.stream("POST", "https://api.openai.com/v1/chat/completions", json=body) as response:
                events = "".join({decoder} for chunk in response.iter_bytes()).split("data: ")[1:-1]
            return "".join(json.loads(event)["choices"][0]["delta"].get("content", "") for event in events)
        """)
    )
    keys = {"user": "Hi", "script": [{"say": "Here is my answer."}], "faults": [{"awkward_text": {"request": 1}}]}
    result = harness.load(keys | {"agent": {"entry": f"{source}:run"}, "expect": {"invariants": "all"}}).run()
    assert result.passed == passes, result
    assert passes or "lost characters that are not ASCII" in only_failure(result)


def test_an_mcp_shape_does_not_strike_a_tool_of_the_agents_own():
    result = run(tools=WEATHER, script=TOOL_LOOP, faults=[{"mcp_result": {"tool": "get_weather"}}])
    assert "`mcp_result` never fired" in only_failure(result)


def test_a_scripted_handoff_is_called_though_it_has_no_function(write_agent, tmp_path):
    names = ("bash", "transfer_to_billing", "transfer_to_savings")
    write_agent("def bash(command): return 'ran'\n", "{'bash': bash}.get(block.name, dict)(**block.input)", names)
    script = [{"call": "transfer_to_billing"}, {"call": {"transfer_to_savings": {"command": "all"}}}, {"say": "Done."}]
    report = search(
        harness.load({"agent": {"entry": f"{tmp_path}/agent.py:run"}, "user": "Go.", "script": script}), runs=1
    )
    assert [call.name for call in report.baseline.transcript.tool_calls] == ["transfer_to_billing"]


def test_a_saved_finding_keeps_the_stand_in_of_a_tool_that_only_its_fault_calls(tmp_path):
    report = SPECIMENS["skips_calls_beside_a_handoff"].search(tmp_path, runs=1)
    script = [{"call": {"refund": {"order": "A1"}}}, report.scenario.data["script"][-1]]
    scenario = report.scenario.with_data(script=script)
    result = scenario.run(Plan((PlannedFault("mixed_calls", {"request": 1, "tool": "transfer_to_billing"}),)))
    [finding] = breaches(result, invariants.select("all", {})).values()
    assert saving.as_scenario(scenario, finding, tmp_path)["tools"].keys() == {"refund", "transfer_to_billing"}


def test_a_call_with_no_arguments_is_tried_though_the_script_has_none(tmp_path):
    path = SPECIMENS["parses_no_arguments"].write(tmp_path)
    path.write_text(path.read_text() + "script: [{call: {send_mail: {to: Ann}}}, {say: Sent.}]\n")
    assert tried(harness.load(path))[1] == [("survives-odd-replies", "medium")]


@pytest.mark.parametrize(
    ("name", "invariants_broken"), [("stockist", ["survives-odd-results", "valid-requests"]), ("reads_every_page", [])]
)
def test_a_servers_list_of_tools_is_varied_on_request(name, invariants_broken, tmp_path):
    _, found = tried(harness.load(SPECIMENS[name].write(tmp_path)), include=["mcp_tool_list"])
    assert [invariant for invariant, _ in found] == invariants_broken
