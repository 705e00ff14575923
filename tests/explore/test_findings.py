"""One finding for each cause, ranked, placed in the agent's code, and saved as a test of that cause."""

from pathlib import Path

import pytest

import harness
from harness.base import environment
from harness.checks import invariants
from harness.explore import confirming, saving
from harness.explore.campaign import Campaign
from harness.explore.findings import breaches, distinct
from harness.explore.lengthening import Growth
from harness.explore.prepared import Plan, PlannedFault
from harness.scenario.schema import ExploreSpec

TOOL = "def bash(command):\n    really(command)\n"
USE = "bash(**block.input)"
CATCHES_TOO_LITTLE = ("except Exception", "except (KeyError, TypeError)")
STREAMS = """
import anthropic

def draft(text):
    with anthropic.Anthropic().messages.stream(model="claude-sonnet-5", max_tokens=99, messages=text) as stream:
        return stream.get_final_message()

def polish(text):
    with anthropic.Anthropic().messages.stream(model="claude-sonnet-5", max_tokens=99, messages=text) as stream:
        return stream.get_final_message()

def run(text):
    reply = (draft if text == "One" else SECOND)([{"role": "user", "content": text}])
    return "".join(block.text for block in reply.content if block.type == "text")
"""
ASKS = """
import anthropic

def run(text):
    messages = [{"role": "user", "content": text}]
    reply = anthropic.Anthropic().messages.create(model=MODEL, max_tokens=99, messages=messages)
    if reply.stop_reason == "max_tokens":
        return "The answer was cut."
    return reply.content[0].text if reply.content else ""
"""


@pytest.fixture
def searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def search(source, runs=30, **keys):
        Path("agent.py").write_text(source)
        [variant] = harness.load({"agent": {"entry": "agent.py:run"}, "user": "One"} | keys).variants
        return Campaign(variant, ExploreSpec(runs=runs)).run()

    return search


def test_one_missing_try_is_one_finding_for_all_tools(write_agent, explore):
    tools = TOOL + "def ls(command):\n    really(command)\n"
    tools += "def use(name, given):\n    if name == 'bash':\n        return bash(**given)\n"
    tools += "    if name == 'ls':\n        return ls(**given)\n"
    write_agent(tools, "use(block.name, block.input)", names=("bash", "ls"), change=CATCHES_TOO_LITTLE)
    [finding] = explore(runs=70).targets[0]["findings"]
    assert finding["invariant"] == "tool-errors-are-data"
    assert finding["where"].endswith("in run: output = use(block.name, block.input)")


@pytest.mark.parametrize(("second", "functions"), [("draft", ["draft"]), ("polish", ["draft", "polish"])])
def test_each_function_that_misses_a_cut_has_one_finding(second, functions, searched):
    report = searched(STREAMS.replace("SECOND", second), runs=70, user=["One", "Two"])
    places = [finding.where for finding in report.findings if finding.invariant == "no-partial-answer"]
    assert [place.split(" in ")[1].partition(":")[0] for place in places] == functions


@pytest.mark.parametrize(("level", "status"), [("high", 0), ("medium", 1), ("low", 1)])
def test_fail_on_sets_the_status_and_hides_nothing(level, status, write_agent, explore):
    write_agent(TOOL, USE, change=CATCHES_TOO_LITTLE)
    result = explore("agent.py:run", "--fail-on", level, "--html", "page.html")
    assert (result.exit_code, [one["severity"] for one in result.targets[0]["findings"]]) == (status, ["medium"])
    page = Path("page.html").read_text()
    assert "<title>harness explore: 1 medium</title>" in page
    assert 'medium</span> <span class="name">One failing tool ends' in page


def test_only_a_model_that_thinks_unasked_is_blamed_and_changing_it_is_a_fix(searched, tmp_path):
    report = searched(ASKS.replace("MODEL", "'claude-sonnet-5'"))
    [finding] = report.findings
    assert "never by position" in finding.fix
    saved = saving.save(report.scenario, finding, tmp_path / "found")
    assert not harness.load(saved).run().passed
    assert searched(ASKS.replace("MODEL", "'claude-haiku-4-5'")).findings == []
    assert harness.load(saved).run().failures == []


def test_a_file_is_kept_only_if_it_fails_in_a_new_process(searched, tmp_path, monkeypatch):
    Path("settings.py").write_text("MODEL = 'claude-sonnet-5'")
    Path("desk").mkdir()
    source = "from settings import MODEL\nimport json" + ASKS
    Path("desk/agent.py").write_text(source)
    report = searched("", agent={"entry": "desk/agent.py:run"})
    assert saving.save_and_confirm(report.scenario, report.findings[0], tmp_path / "kept").exists()

    monkeypatch.setattr("json.left_by_an_earlier_run", True, raising=False)
    Path("desk/agent.py").write_text(source.replace("if reply.content", "if hasattr(json, 'left_by_an_earlier_run')"))
    with pytest.raises(harness.InvalidInput, match="in a new process, it passes"):
        saving.save_and_confirm(report.scenario, report.findings[0], tmp_path / "lost")
    assert list(Path("lost").iterdir()) == []


def test_the_new_process_has_the_sandbox(tmp_path):
    (tmp_path / "agent.py").write_text("def run(text):\n    open('written', 'w').close()")
    path = tmp_path / "saved.yaml"
    path.write_text("{agent: {entry: 'agent.py:run'}, user: Go, script: []}")
    assert "exploration refuses" in confirming.run_afresh(path, ()).other_failures[0]
    assert not (tmp_path / "written").exists()


def test_an_invariant_needs_a_known_severity():
    with pytest.raises(harness.InvalidInput, match="high, medium or low"):
        harness.invariant("mine", fix="", severity="grave")


@pytest.mark.parametrize(("optional", "severity"), [("", "low"), (', "dry_run": {"type": "boolean"}', "high")])
def test_a_cut_call_that_runs_is_high_only_if_it_may_lack_something(optional, severity, write_agent, explore):
    write_agent(TOOL, USE, change=('reply.stop_reason != "tool_use"', 'reply.stop_reason in ("end_turn", "refusal")'))
    source = Path("agent.py").read_text().replace('{"type": "string"}', '{"type": "string"}' + optional)
    Path("agent.py").write_text(source.replace("output = bash(**block.input)", "output = bash(block.input['command'])"))
    Path("cut.yaml").write_text(
        "{agent: {entry: 'agent.py:run'}, user: Go, script: [{call: {bash: {command: ls}}}, {say: Done.}]}"
    )
    findings = explore("cut.yaml").targets[0]["findings"]
    assert [one["severity"] for one in findings if one["invariant"] == "no-truncated-call"] == [severity]


def test_a_try_inside_the_tool_is_a_fix(write_agent, explore):
    write_agent(TOOL, USE, change=CATCHES_TOO_LITTLE)
    saved = explore("agent.py:run", "--save", "found").targets[0]["findings"][0]["saved"]
    for handling, passes in [("return 'It failed.'", True), ("raise ModelRetry('No.')", True), ("raise", False)]:
        tool = f"def bash(command):\n try:\n  really(command)\n except Exception:\n  {handling}\n"
        write_agent(tool, USE, change=CATCHES_TOO_LITTLE)
        assert harness.load(saved).run().passed == passes


def test_a_campaign_keeps_nothing_of_each_runs_environment(searched):
    kept = len(environment._undone)
    assert searched(ASKS.replace("MODEL", "'claude-sonnet-5'"), runs=3).runs == 3
    assert len(environment._undone) == kept


KEEPS_AN_UNANSWERED_CALL = """
import anthropic

messages = []

def look():
    return "the sea"

def run(text):
    messages.append({"role": "user", "content": text})
    tools = [{"name": "look", "input_schema": {"type": "object"}}]
    while True:
        reply = anthropic.Anthropic().messages.create(
            model="claude-sonnet-5", max_tokens=99, messages=messages, tools=tools
        )
        messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": look()}
        messages.append({"role": "user", "content": [result]})
"""


def test_an_escaped_tool_error_and_the_call_that_it_leaves_unanswered_are_one_finding(searched):
    tools = {"look": {"patch": "agent.py:look"}}
    report = searched(KEEPS_AN_UNANSWERED_CALL, runs=1, tools=tools, script=[{"call": "look"}, {"say": "Calm."}])
    plan = Plan((PlannedFault("tool_error", {"tool": "look"}),), growth=Growth(2, replies=2, keeps_going=True))
    found = list(breaches(report.scenario.run(plan), invariants.explored({})).values())
    assert {one.invariant for one in found} == {"tool-errors-are-data", "valid-requests"}
    [finding] = distinct(found)
    assert (finding.invariant, finding.severity, finding.also[0]) == ("tool-errors-are-data", "high", "valid-requests")


def test_a_cut_call_that_spoils_the_history_does_not_hide_under_an_escaped_error(searched):
    tools = {"look": {"patch": "agent.py:look"}}
    report = searched(KEEPS_AN_UNANSWERED_CALL, runs=1, tools=tools, script=[{"call": "look"}, {"say": "Calm."}])
    faults = [PlannedFault("tool_error", {"tool": "look"}), PlannedFault("truncate", {"request": 1})]
    runs = [report.scenario.run(Plan((fault,), growth=Growth(2, replies=2, keeps_going=True))) for fault in faults]
    first, second = (breaches(run, invariants.select(["valid-requests"], {})) for run in runs)
    assert len(first | second) == 2


def test_errors_that_escape_from_different_lines_of_tools_are_one_finding(write_agent, searched):
    write_agent("def bash(command):\n    open(f'/no/{command}')\n", USE, change=CATCHES_TOO_LITTLE)
    tools = {"bash": {"patch": "agent.py:bash"}}
    report = searched(Path("agent.py").read_text(), runs=1, tools=tools)
    run = report.scenario.run(Plan((PlannedFault("tool_error", {"tool": "bash"}),)))
    chosen = invariants.select(["tool-errors-are-data"], {})
    assert len(breaches(run, chosen)) == 1
    assert breaches(run, chosen).keys() == breaches(report.baseline, chosen).keys()


def test_a_crash_and_the_call_that_it_leaves_unanswered_are_one_finding(searched):
    tools = {"look": {"patch": "agent.py:look"}}
    report = searched(KEEPS_AN_UNANSWERED_CALL, runs=1, tools=tools, script=[{"call": "look"}, {"say": "Calm."}])
    faults = (PlannedFault("toggle_preamble", {"request": 1}),)
    runs = map(report.scenario.run, [Plan(faults), Plan(faults, growth=Growth(2, replies=2, keeps_going=True))])
    [finding] = distinct([one for run in runs for one in breaches(run, invariants.explored({})).values()])
    assert (finding.invariant, finding.severity, finding.also[0]) == ("survives-odd-replies", "high", "valid-requests")
