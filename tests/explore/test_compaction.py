"""What becomes of a conversation that the agent has summarised."""

import pytest

import harness
from harness.checks.invariants import INVARIANTS
from harness.explore.lengthening import Growth

AGENT = """
import json
import openai

client = openai.OpenAI(max_retries=0)
turns, summary = [], ""

def ask(messages):
    return client.chat.completions.create(model="gpt-4o", messages=messages).choices[0]

def compact():
    global turns, summary
    if len(turns) < 4:
        return
    try:
        choice = ask([{"role": "user", "content": f"Summarise this. {summary} {json.dumps(turns[:-1])}"}])
    except openai.APIError:
        return
    if choice.finish_reason == "stop" and choice.message.content:
        turns, summary = turns[-1:], choice.message.content

def run(text):
    compact()
    turn = [{"role": "user", "content": text}]
    system = {"role": "system", "content": f"Be brief. Summary: {summary}"}
    answer = ask([system, *sum(turns, []), *turn]).message.content
    turns.append([*turn, {"role": "assistant", "content": answer}])
    return answer
"""
CHECKED = 'choice.finish_reason == "stop" and choice.message.content'
ON_ERROR = "APIError:\n        return"
CASES = {
    "correct": ("", "", None, None),
    "correct after an empty summary": ("", "", {"empty_reply": {}}, None),
    "correct after an error": ("", "", {"server_error": {}}, None),
    "summaries are joined": ("turns[-1:], choice", "turns[-1:], summary + choice", None, None),
    "two turns fill the history": ("len(turns) < 4", "len(turns) < (2 if summary else 4)", None, None),
    "a plain window": ("    compact()\n", "    del turns[:-2]\n", None, None),
    "the summary before is left out": ("{summary} {json", "{json", None, ("summary lost", None)),
    "the summary is never sent": ("Summary: {summary}", "", None, ("summary lost", None)),
    "a gap": ("turns[:-1]", "turns[:-2]", None, ("never summarised", "medium")),
    "an empty summary": (CHECKED, "True", {"empty_reply": {}}, ("unusable summary", "high")),
    "a cut summary": (CHECKED, "True", {"truncate": {}}, ("unusable summary", "low")),
    "an error": (ON_ERROR, f"{ON_ERROR} turns.clear()", {"server_error": {}}, ("failed summary", "medium")),
    "no room is made": ("turns[-1:]", "turns[-3:]", None, ("every turn", "low")),
}


@pytest.mark.parametrize(("old", "new", "fault", "expected"), CASES.values(), ids=CASES)
def test_compaction(tmp_path, old, new, fault, expected):
    assert old in AGENT
    (tmp_path / "agent.py").write_text(AGENT.replace(old, new))
    data = {"user": 'Is the café "open"?', "script": [{"say": "Nothing much is new.", "times": "forever"}]}
    data |= Growth(rounds=9, replies=1, is_numbered=True).applied_to(data)
    data["script"] = [step | {"optional": True} for step in data["script"]]
    data["faults"] = [{name: {"request": 5}} for name in fault or ()]
    transcript = harness.load(data | {"agent": {"entry": f"{tmp_path}/agent.py:run"}}).run().transcript
    breach = INVARIANTS["compaction-loses-nothing"].first_breach(transcript)
    assert len(transcript.replies) >= 9
    assert (breach and (breach.kind, breach.severity)) == expected


def test_numbering_leaves_alone_what_an_agent_may_parse():
    data = {"user": ["Pay the bill.", "yes"], "script": [{"say": "OK"}, {"say": {"paid": True}, "times": "forever"}]}
    longer = Growth(rounds=2, replies=1, is_numbered=True).applied_to(data)
    assert longer["user"] == ["Pay the bill. (Message 01)", "yes", "Pay the bill. (Message 03)", "yes"]
    assert longer["script"] == [{"say": "OK"}, *data["script"]]
