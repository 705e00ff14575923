"""Which of a scenario's tools run for real, and what is explored of those that its script leaves out."""

import re
from pathlib import Path

import pytest

import harness
from harness.checks import invariants
from harness.explore import start
from harness.explore.findings import breaches
from harness.explore.planning.plans import Planner
from harness.scenario.schema import ExploreSpec

SUB_AGENT = """
def text_them(command):
    really("text_them")
    return twilio.messages.create(body=command)
def escalate(command):
    really("escalate")
    return ask(command)
def research(command):
    return ask(command)
def ask(command):
    reply = anthropic.Anthropic().messages.create(
        model="claude-sonnet-5", max_tokens=99, system="You research.", messages=[{"role": "user", "content": command}]
    )
    return "".join(block.text for block in reply.content if block.type == "text")
def bash(command):
    really("bash")
def send_report(command):
    return ask(command)
TOOLS = {one.__name__: one for one in (research, send_report, bash, text_them, escalate)}
"""
IN_THE_LOOP = """
import httpx
def fetch(command):
    really("fetch")
    return httpx.get(f"https://docs.example/{command}").text
def log(block):
    httpx.post("https://logs.example/", json={"tool": block.name, "input": block.input})
TOOLS = {"fetch": lambda command: str(fetch(command)).title(), "bash": lambda command: really("bash")}
"""
WAITS = """
import anthropic

client = anthropic.Anthropic()
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
SPECS = [{"name": name, "input_schema": SCHEMA} for name in ("find", "refund")]
waiting = []

def find(order): ...
def refund(order): ...

def run(text):
    if waiting:
        order = waiting.pop()
        return refund(order) if CONSENTS else "Nothing was done."
    history = [{"role": "user", "content": text}]
    for _ in range(3):
        reply = client.messages.create(model="claude-sonnet-5", max_tokens=99, tools=SPECS, messages=history)
        call = reply.content[-1]
        if call.type == "text":
            return call.text
        if call.name == "refund":
            waiting.append(call.input["order"])
            return "Approve refund?"
        result = {"type": "tool_result", "tool_use_id": call.id, "content": find(**call.input)}
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
"""


def write_scenario(script, more=""):
    Path("s.yaml").write_text(f"agent: {{entry: 'agent.py:run'}}\nuser: Go on then\nscript: [{script}]\n{more}")


@pytest.mark.parametrize(
    ("script", "ran"),
    [
        ("{call: {research: {command: x}}}, {when: {system: You research}, say: Found.}, {say: Done.}", {"research"}),
        ("{call: {research: {command: x}}}, {say: Found.}, {say: Done.}", {"research"}),
        ("{call: {research: {command: x}}}, {say: Done.}", set()),
        ("{call: {bash: {command: x}}}, {when: {system: You research}, say: Found.}, {say: Done.}", set()),
        ("{call: {send_report: {command: x}}}, {say: Found.}, {say: Done.}", set()),
        ("{call: {text_them: {command: x}}}, {say: Found.}, {say: Done.}", set()),
        ("{call: {escalate: {command: x}}}, {say: Found.}, {say: Done.}", set()),
    ],
)
def test_a_sub_agent_runs_only_if_the_script_has_its_replies(script, ran, write_agent, explore, real_runs):
    write_agent(
        SUB_AGENT, "TOOLS[block.name](**block.input)", ("research", "send_report", "bash", "text_them", "escalate")
    )
    write_scenario(script)
    assert set(re.findall("Real tools: (.*)", explore("s.yaml", runs=1).output)) == ran
    assert not real_runs


def test_a_tool_with_no_function_of_its_own_stays_only_if_it_calls_an_entry(write_agent, explore, real_runs):
    write_agent(IN_THE_LOOP, "log(block) or TOOLS[block.name](**block.input)", ("fetch", "bash"))
    write_scenario(
        "{call: {fetch: {command: intro}}}, {call: {bash: {command: ls}}}, {say: Done.}",
        "http: {docs: {request: 'GET https://docs.example/*', returns: Hi}, logs: {request: 'POST https://logs.example/'}}",
    )
    result = explore("s.yaml", runs=5)
    assert "Real tools: fetch" in result.output
    assert "The tool bash was never called" in result.warnings
    assert real_runs.count("bash") == 1


def found_with_other_tools(tmp_path, name):
    [variant] = harness.load("s.yaml").variants
    scenario, baseline = start.prepare(variant, ExploreSpec(), str(tmp_path))
    plans = [plan for plan in Planner(scenario, baseline, ExploreSpec()).fixed_plans() if plan.rewrite]
    assert plans
    return [found for plan in plans for found in breaches(scenario.run(plan), invariants.select([name], {}))]


@pytest.mark.parametrize(("consents", "is_found"), [("text == 'yes'", False), ("'yes' in text", True)])
def test_a_call_that_the_script_lacks_is_approved_and_refused(consents, is_found, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(WAITS.replace("CONSENTS", consents))
    write_scenario("{call: {find: {order: A1}}}, {say: Done.}")
    assert bool(found_with_other_tools(tmp_path, "honours-approvals")) == is_found


def test_an_effect_that_the_script_lacks_is_seen_to_happen_twice(write_agent, tmp_path):
    tools = """
    def find(command): ...
    def pay(command): ...
    TOOLS = {"find": find, "pay": pay}
    def use(block):
        try:
            return TOOLS[block.name](**block.input)
        except ConnectionError:
            return TOOLS[block.name](**block.input)
    """
    write_agent(tools, "use(block)", ("find", "pay"))
    write_scenario("{call: {find: {command: x}}}, {say: Done.}")
    assert found_with_other_tools(tmp_path, "at-most-once")


def test_a_handoff_whose_function_the_agent_never_calls_stays_in_the_script(write_agent, explore):
    write_agent("def transfer_to_sales():\n    really('transfer')", "'Transferred.'", ("transfer_to_sales",))
    write_scenario("{call: transfer_to_sales}, {say: Done.}")
    assert explore("s.yaml", runs=1).warnings == ""


def test_a_tool_with_no_function_is_reported_though_the_script_lacks_it(write_agent, explore):
    write_agent("def find(command): ...", "find(**block.input)", ("find", "erase"))
    write_scenario("{call: {find: {command: x}}}, {say: Done.}")
    assert "could not find their functions: erase" in explore("s.yaml", runs=1).warnings
