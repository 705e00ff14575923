"""The plans that change the user's turns, each run once. `test_zoo.py` has a whole campaign for each invariant."""

import tempfile
from dataclasses import replace

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning import approvals, lifecycle, second_messages
from harness.explore.planning.dialogues import dialogues_in
from harness.explore.planning.plans import Planner
from harness.launch.web_request import WebRequest
from harness.transcript.decisions import is_consent, is_refusal
from tests.explore.zoo.specimens import Specimen, built_in, options_for, search

TAKES_ALL = "        calls, self.waiting = self.waiting, []\n"


def found_in(report):
    """How many plans there are, and the invariant and the kind of each breach. Every fault has to fire."""
    planner = Planner(report.scenario, report.baseline, options_for(report.scenario.variant))
    plans = list(lifecycle.plans(report.scenario, report.baseline, planner.singles, planner.growth))
    with tempfile.TemporaryDirectory() as folder:  # The campaign's own is gone.
        runs = [replace(report.scenario, scratch_folder=folder).run(plan) for plan in plans]
    assert all(all(run.times_fired) and not run.transcript.raised for run in runs)
    checked = invariants.select("all", {})
    return len(plans), {(one.invariant, one.kind) for run in runs for one in breaches(run, checked).values()}


def edited(agent, old, new):
    return Specimen(agent, agent, edits=[{"old": old, "new": new}])


@pytest.mark.parametrize(("agent", "plans"), [("clinic", 8), ("teller", 4), ("streamer", 7), ("repl", 5), ("desk", 0)])
def test_a_correct_agent_gets_the_plans_that_suit_it_and_passes(agent, plans, tmp_path):
    assert found_in(Specimen(agent, agent).search(tmp_path, runs=1)) == (plans, set())


def test_the_built_in_loop_survives_cancellation():
    assert found_in(search(built_in("tools", "anthropic", True, True), runs=1)) == (6, set())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (TAKES_ALL, "        calls, self.waiting = self.waiting[:1], self.waiting[1:]\n", None),
        ('text == "yes"', 'text != "no"', "refused"),
        ("self.waiting.append(call)", "self.waiting = [call]", "lost"),
        (TAKES_ALL, TAKES_ALL + '        self.waiting = calls * (text != "yes")\n', "still waiting"),
    ],
)
def test_ways_to_handle_an_approval(old, new, expected, tmp_path):
    _, found = found_in(edited("teller", old, new).search(tmp_path, runs=1))
    assert found == ({("honours-approvals", expected)} if expected else set())


def test_one_approval_that_covers_later_calls(tmp_path):
    gate = 'if call.function.name != "pay"'
    specimen = edited("teller", gate, f'{gate} or "bill is paid" in str(self.messages)')
    assert found_in(specimen.search(tmp_path, runs=1))[1] == {("honours-approvals", "not asked")}


def test_a_server_may_refuse_a_second_message(tmp_path):
    lock = "        async with self.locks[patient]:\n"
    refuses = '        if self.locks[patient].locked():\n            return "One moment."\n'
    assert found_in(edited("clinic", lock, refuses + lock).search(tmp_path, runs=1))[1] == set()


def test_a_mark_of_a_running_turn_that_outlives_a_crash(tmp_path):
    marks = """
            if (mark := Path(f"{patient}.busy")).exists():
                return "One moment."
            mark.touch()
            try:
                return await self.answer(patient, text)
            finally:
                mark.unlink()
"""
    specimen = edited("clinic", "\n            return await self.answer(patient, text)\n", marks)
    assert found_in(specimen.search(tmp_path, runs=1))[1] == {("resumes-after-crash", "busy")}


APPLICATION = """
import asyncio, contextlib, json, uuid
import anthropic
client = anthropic.AsyncAnthropic()
chats, lock = {}, asyncio.Lock()
async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    key = dict(scope["headers"]).get(b"cookie", f"chat={uuid.uuid4()}".encode())
    said = {"role": "user", "content": json.loads((await receive())["body"])["text"]}
    async with GUARD:
        messages = [*chats.get(key, []), said]
        reply = await client.messages.create(model="claude-sonnet-5", max_tokens=9, messages=messages)
        chats[key] = [*messages, {"role": "assistant", "content": reply.content}]
    await send({"type": "http.response.start", "status": 200, "headers": [(b"set-cookie", key)]})
    await send({"type": "http.response.body", "body": reply.content[0].text.encode()})
"""


@pytest.mark.parametrize(
    ("guard", "expected"), [("lock", set()), ("contextlib.nullcontext()", {("keeps-overlapping-messages", "")})]
)
def test_two_requests_with_one_cookie(guard, expected, tmp_path):
    (tmp_path / "api.py").write_text(APPLICATION.replace("GUARD", guard))
    user = [{"post": "/chat", "json": {"text": "Where is my order?"}}]
    scenario = harness.load({"agent": {"asgi": f"{tmp_path}/api.py:app"}, "user": user, "script": [{"say": "Here."}]})
    assert found_in(search(scenario, runs=1)) == (2, expected)


WITH_A_TOOL = """
import asyncio, contextlib, json
import anthropic
client = anthropic.AsyncAnthropic()
messages, lock = [], asyncio.Lock()
TOOLS = [{"name": "find", "input_schema": {"type": "object"}}]
async def find(): ...
async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    content = json.loads((await receive())["body"])["text"]
    async with GUARD:
        while content:
            messages.append({"role": "user", "content": content})
            reply = await client.messages.create(model="claude-sonnet-5", max_tokens=99, messages=messages, tools=TOOLS)
            messages.append({"role": "assistant", "content": reply.content})
            calls = [block for block in reply.content if block.type == "tool_use"]
            content = [{"type": "tool_result", "tool_use_id": call.id, "content": await find()} for call in calls]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": reply.content[0].text.encode()})
"""


@pytest.mark.parametrize(("guard", "is_broken"), [("lock", False), ("contextlib.nullcontext()", True)])
def test_a_second_request_comes_while_the_tool_of_a_later_turn_runs(guard, is_broken, tmp_path):
    (tmp_path / "api.py").write_text(WITH_A_TOOL.replace("GUARD", guard))
    user = [{"post": "/chat", "json": {"text": text}} for text in ("Good morning.", "Where is my order?")]
    script = [{"say": "Hello."}, {"call": "find"}, {"say": "Here."}]
    report = search(harness.load({"agent": {"asgi": f"{tmp_path}/api.py:app"}, "user": user, "script": script}), runs=1)
    *_, plan = second_messages.plans(report.scenario, next(dialogues_in(report.scenario, report.baseline)))
    run = report.scenario.run(plan)
    names = [
        type(event).__name__ for event in run.transcript.events if type(event).__name__.startswith(("Tool", "User"))
    ]
    assert names[4:8] == ["UserTurn", "ToolStarted", "UserTurn", "ToolEnded"]
    found = {one.invariant for one in breaches(run, invariants.select("all", {})).values()}
    assert ("keeps-overlapping-messages" in found, bool(found)) == (is_broken, is_broken)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("approve", "reject"),
        ("Yes, please.", "no"),
        ({"post": "/approve/7"}, {"post": "/reject/7"}),
        ({"post": "/approve/7", "json": {"ok": True}}, {"post": "/approve/7", "json": {"ok": False}}),
        ({"post": "/7", "json": {"decision": "allow"}}, {"post": "/7", "json": {"decision": "deny"}}),
    ],
)
def test_the_refusal_that_goes_with_a_consent(yes, no):
    assert approvals._refusal_for(yes) == no
    said = [turn if isinstance(turn, str) else str(WebRequest(**turn)) for turn in (yes, no)]
    assert [(is_consent(text), is_refusal(text)) for text in said] == [(True, False), (False, True)]
