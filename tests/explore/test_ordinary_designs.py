"""Designs that look like a bug to an invariant which compares turns, and are none."""

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.plans import Planner
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import search

SHARED = """
import openai

history = []


def pay():
    return "paid"


def ask(system, *names):
    schema = {"type": "object", "properties": {}}
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in names]
    messages = [{"role": "system", "content": system}, *history]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, tools=tools or openai.omit)
    history.append(reply.choices[0].message.model_dump(exclude_none=True))
    return reply.choices[0].message


def say(text, role="user"):
    history.append({"role": role, "content": text})


def answer(call, text):
    history.append({"role": "tool", "tool_call_id": call.id, "content": text})
"""
PAUSES = """
waiting = []

def run(text):
    if waiting:
        answer(waiting.pop(), pay() if text == "yes" else "Declined.")
    else:
        say(text)
    message = ask("You pay bills.", "pay")
    waiting.extend(message.tool_calls or ())
    return message.content or "Shall I?"
"""
QUEUES = """
queue = []

def run(text):
    say(f"{text}: {queue.pop()()}" if text == "yes" else text)
    for _ in range(3):
        message = ask("You pay bills.", "pay")
        if not message.tool_calls:
            return message.content
        queue.append(pay)
        answer(message.tool_calls[0], "It waits for approval.")
    del history[-2:]
    return "That took too many steps."
"""
CACHES = """
stored = {}

def run(text):
    history.clear()
    say(text)
    topic = ask("Name the topic.").content
    if topic not in stored:
        stored[topic] = ask("Answer the question.").content
    return stored[topic]
"""
RETRIEVES = """
def run(text):
    say("Passages that may help with the next question:\\nBills are due monthly.", "system")
    say(text)
    return ask("You answer questions about bills.").content
"""
GUARDS = """
def run(text):
    kept = history[:]
    history[:] = [{"role": "user", "content": text}]
    verdict = ask("Is this allowed?").content
    history[:] = kept
    if verdict == "blocked":
        return "I cannot help with that."
    say(text)
    return ask("You pay bills.").content
"""
HANDS_OFF = """
tools = ["transfer_to_billing"]

def run(text):
    say(text)
    while (message := ask("You pay bills.", *tools)).tool_calls:
        tools.remove(message.tool_calls[0].function.name)
        tools.append("pay")
        answer(message.tool_calls[0], "Done.")
    return message.content
"""
ASKED = ["Please pay bill 1.", "Please pay bill 2.", "Please pay bill 3."]
PAY = {"call": "pay"}
PAID = {"say": "The bill is paid.", "times": "forever"}


def load(source, user, script, folder):
    (folder / "agent.py").write_text(SHARED + source)
    tools = {"pay": {"patch": f"{folder}/agent.py:pay", "side_effect": True}}
    return harness.load({"agent": {"entry": f"{folder}/agent.py:run"}, "tools": tools, "user": user, "script": script})


@pytest.mark.parametrize(
    ("source", "user", "script", "invariant"),
    [
        (PAUSES, ASKED, [PAY, PAID], "no-state-leak"),
        (QUEUES, [ASKED[0], "yes", "yes"], [PAY | {"times": 3}, PAID], "at-most-once"),
        (CACHES, ASKED, [{"say": "bills"}, {"say": "It is paid."}, {"say": "bills", "times": 2}], "no-state-leak"),
        (RETRIEVES, ASKED, [PAID], "no-state-leak"),
    ],
    ids=["a pause for approval", "a queue of equal calls", "a cache behind a router", "retrieved text"],
)
def test_an_ordinary_design_holds(source, user, script, invariant, tmp_path):
    transcript = load(source, user, script, tmp_path).run().transcript
    assert invariants.INVARIANTS[invariant].first_breach(transcript) is None


def test_a_blocked_message_need_not_be_remembered(tmp_path):
    script = [{"say": text} for text in ("allowed", "It is paid.", "blocked", "allowed", "That one is paid too.")]
    transcript = load(GUARDS, ["Pay the gas.", "Rob a bank.", "Now the rent."], script, tmp_path).run().transcript
    transcript.is_one_conversation = True
    assert invariants.INVARIANTS["remembers-earlier-turns"].first_breach(transcript) is None


def test_a_later_round_calls_only_tools_that_are_offered(tmp_path):
    script = [{"call": "transfer_to_billing"}, PAY, {"say": "The bill is paid."}]
    report = search(load(HANDS_OFF, ASKED[0], script, tmp_path), runs=1)
    plans = Planner(report.scenario, report.baseline, ExploreSpec()).later_turns.plans()
    run = report.scenario.run(next(plan for plan in plans if not plan.faults))
    assert [call.name for call in run.transcript.tool_calls].count("transfer_to_billing") == 1
    assert not run.transcript.raised
    assert not breaches(run, invariants.explored({}))
