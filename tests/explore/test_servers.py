"""Exploration of compatible servers, fallbacks, services and the newer formats."""

import ast

import pytest

import harness
from harness.checks import invariants
from harness.checks.invariants import INVARIANTS
from harness.detect.default_hosts import default_hosts
from harness.explore.findings import breaches, distinct
from harness.explore.planning import quirks
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault
from harness.scenario.schema import ExploreSpec
from harness.transcript.events import Sent
from tests.explore.zoo.specimens import Specimen, built_in, search


def findings(report, plan):
    run = report.scenario.run(plan)
    assert all(run.times_fired), plan
    found = breaches(run, invariants.explored(report.scenario.spec.waive))
    return list(quirks.caused_by_quirk(report.scenario, run, found).values())


def plans(report, *prefixes):
    every = Planner(report.scenario, report.baseline, ExploreSpec()).fixed_plans()
    return [plan for plan in every if any(fault.name.startswith(prefixes) for fault in plan.faults)]


def edited(agent, old, new):
    return Specimen(agent, agent, edits=[{"old": old, "new": new}])


def quirk(kind):
    return Plan((PlannedFault("server_quirk", {"request": 1, "kind": kind}),))


@pytest.mark.parametrize("agent", ["relay", "stockist"])
def test_a_correct_agent_survives_each_quirk_and_service_fault(agent, tmp_path):
    report = Specimen(agent, agent).search(tmp_path, runs=1)
    tried = plans(report, "server_quirk", "service_")
    assert len(tried) > 5
    assert [finding.breach for plan in tried for finding in findings(report, plan)] == []


def test_the_providers_own_server_gets_no_quirk():
    assert plans(search(built_in("tools", "openai", True, False), runs=1), "server_quirk") == []


def test_a_bug_with_parallel_calls_is_not_blamed_on_a_quirk(tmp_path):
    report = edited("relay", "return text, calls, finish\n\n", "return text, calls[:1], finish\n\n")
    assert findings(report.search(tmp_path, runs=1), quirk("one_index")) == []


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("stop_with_calls", "if not calls:", 'if finish != "tool_calls":'),
        ("usage_without_choices", "in chunk.choices:", "in [chunk.choices[0]]:"),
        ("late_name", 'piece.function.name or call["name"]', 'piece.function.name if piece.id else call["name"]'),
        ("late_id", 'piece.id and call["id"] and', "piece.id and"),
        ("null_fields", 'piece.function.arguments or ""', "piece.function.arguments"),
        (
            "name_in_each_delta",
            'not call or (piece.id and call["id"] and piece.id != call["id"])',
            "not call or piece.id",
        ),
        (
            "same_ids",
            "return text, calls, finish\n\n",
            'return text, [*{c["id"]: c for c in calls}.values()], finish\n\n',
        ),
    ],
)
def test_a_misread_quirk_is_one_finding(kind, old, new, tmp_path):
    [finding] = findings(edited("relay", old, new).search(tmp_path, runs=1), quirk(kind))
    assert (finding.invariant, finding.kind) == ("reads-compatible-servers", kind)


def test_quirks_that_need_one_fix_are_one_finding(tmp_path):
    report = edited("relay", 'not call or (piece.id and call["id"] and piece.id != call["id"])', "not call").search(
        tmp_path, runs=1
    )
    [finding] = distinct([*findings(report, quirk("one_index")), *findings(report, quirk("no_index"))])
    assert finding.breach.endswith("The same code fails with no_index.")


def test_quirks_with_different_causes_stay_apart(tmp_path):
    edits = [
        {"old": "if not calls:", "new": 'if finish != "tool_calls":'},
        {"old": "in chunk.choices:", "new": "in [chunk.choices[0]]:"},
    ]
    report = Specimen("relay", "relay", edits=edits).search(tmp_path, runs=1)
    found = [*findings(report, quirk("stop_with_calls")), *findings(report, quirk("usage_without_choices"))]
    assert len(distinct(found)) == 2


KEEPS_ITS_MESSAGES = """
import openai

client = openai.OpenAI(base_url="http://models.example/v1", api_key="unused")
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}]


def look():
    return "the sea"


def run(task):
    messages = [{"role": "user", "content": task}]
    for _ in range(4):
        message = client.chat.completions.create(model="MODEL", messages=messages, tools=TOOLS).choices[0].message
        for position, call in enumerate(message.tool_calls or ()):
            call.id = call.id or f"call_{len(messages)}_{position}"
        messages.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return message.content.rpartition("</think>")[2].strip()
        messages += [{"role": "tool", "tool_call_id": call.id, "content": look()} for call in message.tool_calls]
    return "I ran out of turns."
"""


@pytest.mark.parametrize(
    ("kind", "model", "old", "new", "severity"),
    [
        ("no_ids", "llama3.3", 'call.id or f"call_{len(messages)}_{position}"', "call.id", "low"),
        ("empty_tool_calls", "llama3.3", "not message.tool_calls", "message.tool_calls is None", "medium"),
        ("think_tags", "qwen3:8b", '.rpartition("</think>")[2]', "", "low"),
        ("reasoning_field", "kimi-k2.5", "dump(", "dump(exclude={'reasoning_content'}, ", "medium"),
    ],
)
def test_a_quirk_is_a_finding_only_until_it_is_handled(kind, model, old, new, severity, tmp_path):
    def found(source):
        (tmp_path / "agent.py").write_text(source.replace("MODEL", model))
        report = search(harness.load({"agent": {"entry": f"{tmp_path / 'agent.py'}:run"}, "user": "Look."}), runs=1)
        tried = [plan for plan in plans(report, "server_quirk") if plan.faults[0].fields["kind"] == kind]
        assert tried
        return {(one.invariant, one.severity) for plan in tried for one in findings(report, plan)}

    assert found(KEEPS_ITS_MESSAGES) == set()
    assert found(KEEPS_ITS_MESSAGES.replace(old, new)) == {("reads-compatible-servers", severity)}


def explored(tmp_path, source):
    (tmp_path / "agent.py").write_text(source)
    return search(harness.load({"agent": {"entry": f"{tmp_path / 'agent.py'}:run"}, "user": "Look."}), runs=1)


SPLITS_ITS_CALLS = """        for call in (whole := messages.pop())["tool_calls"]:
            messages.append(whole | {"tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": look()})
            whole = {"role": "assistant"}
    return "I ran out of turns."
"""


def test_reasoning_has_to_come_back_with_each_of_two_calls(tmp_path):
    source = KEEPS_ITS_MESSAGES.partition("        messages += ")[0] + SPLITS_ITS_CALLS
    report = explored(tmp_path, source.replace("MODEL", "deepseek-reasoner"))
    [plan] = [plan for plan in plans(report, "server_quirk") if plan.faults[0].fields.get("extra_call")]
    assert [finding.kind for finding in findings(report, plan)] == ["drops reasoning"]


def test_a_known_vendor_gets_only_its_own_quirks(tmp_path):
    source = KEEPS_ITS_MESSAGES.replace("http://models.example", "https://api.deepseek.com")
    tried = plans(explored(tmp_path, source.replace("MODEL", "deepseek-reasoner")), "server_quirk")
    assert {plan.faults[0].fields["kind"] for plan in tried} == {"null_fields", "reasoning_field"}


def test_a_vendor_that_is_only_the_default_gets_every_quirk(tmp_path):
    url = 'os.getenv("LLM_BASE_URL", "https://api.deepseek.com")'
    source = "import os" + KEEPS_ITS_MESSAGES.replace('"http://models.example/v1"', url)
    assert quirk("stop_with_calls") in plans(explored(tmp_path, source), "server_quirk")


@pytest.mark.parametrize(
    ("read", "is_default"),
    [
        ("os.environ.get('BASE_URL') or URL", True),
        ("os.getenv('OPENAI_BASE_URL', default=URL)", True),
        ("os.getenv('KIMI_URL', URL)", False),
        ("os.getenv('MOONSHOT_URL', URL)", False),
        ("os.getenv('GIVEN', URL)", False),
        ("OpenAI(base_url=URL, api_key=os.getenv('KEY', 'none'))", False),
    ],
)
def test_a_vendor_is_a_default_only_behind_a_variable_for_any_server(read, is_default):
    module = ast.parse(f"URL = 'https://api.moonshot.ai/v1'\n{read}")
    assert default_hosts([module], {"GIVEN"}) == ({"api.moonshot.ai"} if is_default else set())


CHECKS_ITS_FINISH = """
import openai

client = openai.OpenAI(base_url="http://models.example/v1", api_key="unused")
JSON = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object"}}}


def run(task):
    messages = [{"role": "user", "content": task}]
    [choice] = client.chat.completions.create(model="llama3.3", messages=messages, response_format=FORMAT).choices
    if choice.finish_reason REJECTED:
        raise RuntimeError("The reply is not whole.")
    return choice.message.content
"""


@pytest.mark.parametrize(
    ("output", "rejected", "severities"),
    [
        ("JSON", '!= "stop"', ["low"]),
        ("JSON", '== "length"', []),
        ("openai.omit", '!= "stop"', []),
        ("openai.omit", '.lower() != "stop"', ["low"]),
    ],
)
def test_only_text_that_may_be_cut_can_be_refused_for_no_finish_reason(output, rejected, severities, tmp_path):
    report = explored(tmp_path, CHECKS_ITS_FINISH.replace("FORMAT", output).replace("REJECTED", rejected))
    assert [one.severity for one in findings(report, quirk("no_finish_reason"))] == severities


def test_missing_and_empty_ids_are_one_finding(tmp_path):
    report = explored(tmp_path, KEEPS_ITS_MESSAGES.replace('f"call_{len(messages)}_{position}"', "None"))
    tried = [plan for plan in plans(report, "server_quirk") if plan.faults[0].fields["kind"] in ("no_ids", "empty_ids")]
    found = distinct([finding for plan in tried for finding in findings(report, plan)])
    assert [(one.invariant, one.kind, one.severity) for one in found] == [
        ("reads-compatible-servers", "empty_ids", "medium")
    ]


@pytest.mark.parametrize(
    ("reads", "severities"), [("float(reply.error['message'])", []), ("reply.choices[0]", ["medium"])]
)
def test_a_value_error_with_the_servers_message_is_giving_up(reads, severities, tmp_path):
    # `float` stands in for LangChain, which is slow to import: both raise a ValueError that quotes the message.
    head = KEEPS_ITS_MESSAGES.partition("    for _ in")[0]
    body = f"""    reply = client.chat.completions.create(model="llama3.3", messages=messages)
    return reply.choices[0].message.content if reply.choices else {reads}
"""
    assert [one.severity for one in findings(explored(tmp_path, head + body), quirk("error_with_200"))] == severities


@pytest.mark.parametrize(
    ("host", "model", "severities"),
    [
        ("models.example", "mistral-small", ["medium"]),
        ("models.example", "llama3.3", []),
        ("models.example", "mistral:7b", []),
        ("models.example:11434", "mistral", []),
        ("models.example", "OpenHermes-2.5-Mistral-7B", []),
        ("models.example", "qwen3.5-plus", []),
    ],
)
def test_a_late_system_message_is_a_finding_where_the_template_rejects_it(host, model, severities, tmp_path):
    source = KEEPS_ITS_MESSAGES.replace("models.example", host).replace("MODEL", model)
    late = 'task}, {"role": "assistant", "content": "Hi."}, {"role": "system", "content": "Be brief."}, '
    report = explored(tmp_path, source.replace("task}]", late + '{"role": "user", "content": "Go on."}]'))
    assert [one.severity for one in findings(report, Plan(())) if one.kind == "message-order"] == severities


def test_a_model_that_does_not_think_gets_no_reasoning(tmp_path):
    tried = plans(Specimen("relay", "relay").search(tmp_path, runs=1), "server_quirk")
    assert not {plan.faults[0].fields["kind"] for plan in tried} & {"reasoning_field", "think_tags"}


def test_only_a_tool_that_calls_an_entry_runs_for_real(tmp_path):
    tools = Specimen("relay", "relay").search(tmp_path, runs=1).scenario.spec.tools
    assert {name: tool.is_replaced for name, tool in tools.items()} == {"refund": False, "list_orders": True}


def test_an_entry_gives_no_consent_for_a_tool_that_the_script_does_not_call(tmp_path):
    path = Specimen("relay", "relay").write(tmp_path)
    path.write_text(path.read_text().partition("script:")[0])
    report = search(harness.load(path), runs=1)
    assert report.baseline.transcript.http_calls == {"refunds": 0}
    assert "The service refunds was never called" in report.warnings[0]


def test_a_retry_of_googles_sdk_is_not_the_agents(tmp_path):
    report = Specimen("guide", "guide").search(tmp_path, runs=1)
    plan = Plan((PlannedFault("spend_cap", {"request": 1, "times": "forever"}),))
    assert [sent.sdk_retries for sent in report.scenario.run(plan).transcript.of(Sent)] == [0, 1, 2]
    assert findings(report, plan) == []
    assert not any("retry_after" in fault.fields for plan in plans(report, "") for fault in plan.faults)


TWO_TURNS_ON_ONE_CONNECTION = """
import asyncio
from contextlib import nullcontext


async def chat():
    global connect
    async with connect() as server:
        connect = lambda: nullcontext(server)
        for _ in range(2):
            print(await run(input()))


async def run(task):"""


def test_a_server_that_is_still_dead_a_turn_later_is_a_finding(tmp_path):
    path = edited("stockist", "async def run(task):", TWO_TURNS_ON_ONE_CONNECTION).write(tmp_path)
    with (tmp_path / "stockist.py").open("a") as program:
        program.write("\nasyncio.run(chat())\n")
    head, _, steps = path.read_text().partition("script:\n")
    head = head.replace("entry: stockist.py:run", "main: stockist.py").replace("Order more tea.", "[Order tea., More.]")
    path.write_text(f"{head}script:\n{steps}{steps}")
    plan = Plan((PlannedFault("service_drop", {"service": "stock", "call": 1}),))
    found = findings(search(harness.load(path), runs=1), plan)
    assert [(one.invariant, one.kind) for one in found] == [("survives-mcp-failures", "not started again")]


ONE_SESSION = """
import asyncio, contextlib
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

sessions, holders = [], []


async def hold(ready):
    async with streamable_http_client("https://stock.example/mcp") as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        ready.set_result(session)
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def connect():
    if not sessions:
        ready = asyncio.get_running_loop().create_future()
        holders.append(asyncio.create_task(hold(ready)))
        sessions.append(await ready)
    try:
        yield sessions[0]
    except Exception:
        ON_FAILURE
        raise


def text_of("""


@pytest.mark.parametrize(
    ("on_failure", "expected"), [("pass", ["not started again"]), ("sessions.clear(); holders.pop().cancel()", [])]
)
def test_a_session_that_the_server_forgot_has_to_be_replaced(on_failure, expected, tmp_path):
    path = edited("stockist", "def text_of(", ONE_SESSION.replace("ON_FAILURE", on_failure)).write(tmp_path)
    cases = "cases: [{arguments: {item: tea}, returns: ordered}]"
    path.write_text(path.read_text().replace("stock_server.py", "stock.example").replace("returns: ordered", cases))
    report = search(harness.load(path), runs=1)
    assert report.scenario.spec.mcp["stock"].tools["order_stock"].returns == "ordered"
    [plan] = [plan for plan in plans(report, "service_drop") if plan.growth]
    assert [one.kind for one in findings(report, plan)] == expected


def test_a_sessions_script_is_consent_to_reach_a_service(tmp_path):
    path = Specimen("relay", "relay").write(tmp_path)
    path.write_text("""
agent: {entry: relay.py:run}
http:
  refunds: {request: POST https://shop.example/refunds, returns: {state: refunded}}
sessions:
  ana: {user: Refund my order., script: [{call: {refund: {order: A1}}}, {say: It is refunded.}]}
""")
    assert search(harness.load(path), runs=1).baseline.transcript.http_calls == {"refunds": 1}


def test_a_rejection_is_explained_by_the_body_alone(tmp_path):
    edit = {"old": "            response.raise_for_status()\n", "new": "            return response.text\n"}
    report = Specimen("relay", "relay", edits=[edit]).search(tmp_path, runs=1)
    run = report.scenario.run(Plan((PlannedFault("service_error", {"service": "refunds", "status": 422}),)))
    assert run.times_fired == [1]
    assert INVARIANTS["explains-rejected-calls"].first_breach(run.transcript) is None
