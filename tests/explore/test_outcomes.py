"""A turn that ends without an answer, and what the agent returns for it."""

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.plans import Planner
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import search

AGENT = """
import openai

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}]
messages = []


def run(task):
    messages.append({"role": "user", "content": task})
    text = ""
    for _ in range(3):
        try:
            message = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
        except openai.APIError:
            break
        [choice] = message.choices
        text = choice.message.content or ""
        if choice.finish_reason == "length" or not (text or choice.message.tool_calls):
            break
        messages.append(choice.message.model_dump(exclude_none=True))
        if not choice.message.tool_calls:
            return text
        messages.append({"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "the sea"})
    return RESULT
"""
LIMIT = [{"never_finishes": {"request": 3, "say": "Let me look."}}]
FAILED = [{"http_error": {"request": 3, "status": 400}}]
CUT = [{"truncate": {"request": 4}}]
EMPTY = [{"empty_reply": {"request": 3}}]
EMPTY_AFTER_A_CALL = [{"toggle_preamble": {"request": 3}}, {"empty_reply": {"request": 4}}]
LAST_ANSWER = "next(m['content'] for m in messages[::-1] if m['role'] == 'assistant' and m.get('content'))"
SUCCESS = "unfinished-is-not-success"


def broken(result, faults, folder):
    (folder / "agent.py").write_text(AGENT.replace("RESULT", result))
    steps = [{"call": "look"}, {"say": "It is calm."}, {"call": "look"}, {"say": "It is very windy."}]
    scenario = {
        "agent": {"entry": f"{folder / 'agent.py'}:run"},
        "user": ["Today?", "Tomorrow?"],
        "script": [step | {"optional": True} for step in steps],
        "faults": faults,
    }
    transcript = harness.load(scenario).run().transcript
    found = ((one, one.first_breach(transcript)) for one in invariants.select([SUCCESS], {}))
    return next(((one.id, breach.severity or one.severity) for one, breach in found if breach), None)


@pytest.mark.parametrize(
    ("result", "faults", "expected"),
    [
        ("text", LIMIT, (SUCCESS, "high")),
        ("{'answer': text, 'steps': 3}", LIMIT, (SUCCESS, "high")),
        ("{'text': '', 'stop_reason': 'end_turn'}", LIMIT, (SUCCESS, "high")),
        ("text * 3", LIMIT, (SUCCESS, "high")),
        ("'Task completed.'", LIMIT, (SUCCESS, "high")),
        ("{'success': True, 'text': 'Max steps reached.'}", LIMIT, (SUCCESS, "medium")),
        ("None", LIMIT, None),
        ("text + ' [step limit]'", LIMIT, None),
        ("{'answer': text, 'finished': False}", LIMIT, None),
        ("{'answer': text, 'status': 'needs_input'}", LIMIT, None),
        ("{'status': 'ok', 'reply': 'I ran out of steps.'}", LIMIT, None),
        ("print('Stopped at the limit.') or text", LIMIT, None),
        ("{'status': 'completed', 'text': text}", FAILED, (SUCCESS, "high")),
        ("messages[-1]['content']", FAILED, (SUCCESS, "high")),
        ("text", FAILED, None),
        ("{'status': 'completed', 'text': text, 'error': 'rejected'}", FAILED, None),
        ("{'status': 'completed', 'text': text}", CUT, (SUCCESS, "high")),
        ("text", CUT, None),
        ("{'text': text, 'finish_reason': 'length'}", CUT, None),
        ("{'status': 'completed', 'text': text}", EMPTY, (SUCCESS, "low")),
        ("{'status': 'ok', 'text': text}", EMPTY, None),
        (LAST_ANSWER, EMPTY, (SUCCESS, "high")),
        (LAST_ANSWER, EMPTY_AFTER_A_CALL, (SUCCESS, "low")),
        ("text", EMPTY, None),
        ("{'text': text, 'finish_reason': 'stop'}", EMPTY, None),
    ],
)
def test_what_an_unfinished_turn_may_return(result, faults, expected, tmp_path):
    assert broken(result, faults, tmp_path) == expected


ASKS_TWICE = """
import openai


def ask(**fields):
    messages = [{"role": "user", "content": "Today?"}]
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, **fields).choices[0].message


def use(name, choice):
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {}}}}]
    ask(tools=tools, tool_choice=choice)
    return "The task is done now."


def run(task):
    return RESULT
"""
NAMED = "use('look', {'type': 'function', 'function': {'name': 'look'}})"


@pytest.mark.parametrize(
    ("result", "fault", "expected"),
    [
        (f"{NAMED} and {NAMED}", "never_finishes", None),
        ("use('look', 'required') and use('look', 'required')", "never_finishes", None),
        ("use('look', 'auto') and use('file', 'auto')", "never_finishes", None),
        ("use('look', 'auto') and use('look', 'auto')", "never_finishes", "other text"),
        ("ask().content or ask().content or ''", "empty_reply", "blank"),
    ],
)
def test_a_turn_of_two_requests(result, fault, expected, tmp_path):
    (tmp_path / "agent.py").write_text(ASKS_TWICE.replace("RESULT", result))
    steps = [{"call": name, "when": {"tool": name}} for name in ("look", "file")] + [{"say": "It is calm."}]
    scenario = {
        "agent": {"entry": f"{tmp_path / 'agent.py'}:run"},
        "user": "Today?",
        "script": [step | {"times": "forever"} for step in steps],
        "faults": [{fault: {"request": 1, "times": "forever"}}],
    }
    breach = invariants.INVARIANTS[SUCCESS].first_breach(harness.load(scenario).run().transcript)
    assert (breach and breach.kind) == expected


DELEGATES = """
import openai


def loop(task, tool, use):
    tools = [{"type": "function", "function": {"name": tool, "parameters": {"type": "object", "properties": {}}}}]
    messages = [{"role": "user", "content": task}]
    for _ in range(3):
        reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, tools=tools)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        messages.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": use()})
    return RESULT


def look():
    return "the sea"


def research():
    return loop("Look around.", "look", look)


def run(task):
    return loop(task, "research", research)
"""


@pytest.mark.parametrize(
    ("result", "expected"), [("message.content or 'No result.'", [SUCCESS]), ("''", []), ("'No result.'", [])]
)
def test_exploration_brings_a_sub_agent_to_its_limit(result, expected, tmp_path):
    (tmp_path / "agent.py").write_text(DELEGATES.replace("RESULT", result))
    script = [{"call": "research"}, {"call": "look"}, {"say": "It is calm."}, {"say": "The sea is calm."}]
    scenario = {"agent": {"entry": f"{tmp_path / 'agent.py'}:run"}, "user": "Today?", "script": script}
    report = search(harness.load(scenario), runs=1, real_tools=True)
    plans = Planner(report.scenario, report.baseline, ExploreSpec()).fixed_plans()
    [plan] = [plan for plan in plans if any(fault.fields.get("when") == {"tool": "look"} for fault in plan.faults)]
    found = breaches(report.scenario.run(plan), invariants.select([SUCCESS], {})).values()
    assert [(one.invariant, one.kind) for one in found] == [(name, "sub-agent") for name in expected]


def test_all_leaves_out_what_only_exploration_checks():
    assert SUCCESS not in [one.id for one in invariants.select("all", {})]
    assert SUCCESS in [one.id for one in invariants.explored({})]
    assert SUCCESS not in [one.id for one in invariants.explored({SUCCESS: "The caller checks."})]


PROGRAM = """
import sys, openai
try:
    openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": sys.argv[1]}])
except openai.APIError as error:
    HANDLER
"""


@pytest.mark.parametrize(
    ("handler", "kind"),
    [
        ("print(error, file=sys.stderr)", "exit status"),
        ("print('The request failed.'); sys.exit(0)", "exit status"),
        ("sys.exit(1)", None),
        ("print('The request failed.'); sys.stdin.readline()", None),
        ('print(\'{"error": "failed"}\')', None),
        ("print('The request failed, so here is the cached answer.')", None),
        ("print('Update 3 files')", None),
    ],
)
def test_a_one_shot_program_reports_a_failure_in_its_exit_status(handler, kind, tmp_path):
    (tmp_path / "once.py").write_text(PROGRAM.replace("HANDLER", handler))
    scenario = {
        "agent": {"main": str(tmp_path / "once.py"), "argv": ["Name this commit."]},
        "script": [{"say": "Fix it.", "optional": True}],
        "faults": [{"http_error": {"request": 1, "status": 400}}],
    }
    breach = invariants.INVARIANTS[SUCCESS].first_breach(harness.load(scenario).run().transcript)
    assert (breach and breach.kind) == kind
