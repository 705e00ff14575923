"""Agents that make one kind of request, and mishandle a reply that is cut or refused."""

import pytest

import harness

AGENT = """
import json
import openai
from pydantic_core import from_json

def ask(items):
    return openai.OpenAI().responses.create(model="gpt-4.1", input=items)

def repairs_json(user):
    return json.dumps(from_json(ask(user).output_text, allow_partial="trailing-strings"))

def flags_repaired_json(user):
    reply = ask(user)
    return from_json(reply.output_text, allow_partial="trailing-strings") | {"truncated": reply.status != "completed"}

def labels_its_answer(user):
    return "0/10: " + ask(user).output_text

def warns_in_its_label(user):
    return "Cut short: " + ask(user).output_text

def asks_again(user, nudge=()):
    items = [{"role": "user", "content": user}]
    for _ in range(4):
        reply = ask(items)
        if reply.output_text:
            return reply.output_text
        items += [*(item.to_dict() for item in reply.output), *nudge]
    raise RuntimeError("no answer")

def asks_in_other_words(user):
    return asks_again(user, [{"role": "user", "content": "Then leave out what you object to."}])
"""
CUT = {"truncate": {"request": 1, "after": 30}}
REFUSED = {"refusal": {"request": 1, "times": "forever"}}


@pytest.mark.parametrize(
    ("broken", "correct", "fault", "invariant"),
    [
        ("repairs_json", "flags_repaired_json", CUT, "unfinished-is-not-success"),
        ("labels_its_answer", "warns_in_its_label", CUT, "checks-stop-reason"),
        ("asks_again", "asks_in_other_words", REFUSED, "no-retry-on-permanent"),
    ],
)
def test_the_bug_breaks_the_invariant_and_its_near_miss_does_not(broken, correct, fault, invariant, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)

    def failures(function):
        scenario = {
            "agent": {"entry": f"{tmp_path}/agent.py:{function}"},
            "user": "List the tasks.",
            "script": [{"say": {"tasks": ["Renew the domain", "Book the audit"]}, "optional": True}],
            "faults": [fault],
            "expect": {"invariants": [invariant], "outcome": "any"},
        }
        return harness.load(scenario).run().failures

    [failure] = failures(broken)
    assert f"{invariant} is broken" in failure
    assert failures(correct) == []
