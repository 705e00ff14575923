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


OLD = "json.dumps(turns[:-1])"
BY_SIZE = ("len(turns) < 4", "len(json.dumps(turns)) < 5000")
IN_PIECES = f"""    whole = {OLD}
    for start in range(0, len(whole), 2200):
        text = f"Summarise this. {{summary}} {{whole[start : start + 2200]}}"
        summary = ask([{{"role": "user", "content": text}}]).message.content
    del turns[:-1]
    return
    try:"""
UNSEEN = {
    "long messages": ([], 1, None),
    "each message is clipped": ([(OLD, "[one['content'][:200] for one in sum(turns[:-1], [])]")], 1, None),
    "it summarises in pieces": ([("    try:", IN_PIECES)], 1, None),
    "the beginning of the text": ([(OLD, f"{OLD}[:3000]")], 1, "held only a part"),
    "the end of the text": ([(OLD, f"{OLD}[-3000:]")], 1, "held only a part"),
    "a limit on size alone": ([BY_SIZE], 7, None),
    "a window of what it keeps for the summary": ([BY_SIZE, ("*sum(turns, [])", "*sum(turns[-3:], [])")], 7, None),
    "a limit on number comes first": ([BY_SIZE, ("    compact()", "    del turns[:-3]; compact()")], 7, "before any"),
}


@pytest.mark.parametrize(("edits", "long_from", "expected"), UNSEEN.values(), ids=UNSEEN)
def test_messages_that_no_summary_was_shown(tmp_path, edits, long_from, expected):
    source = AGENT
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    (tmp_path / "agent.py").write_text(source)
    data = {"user": "Is the shop open?", "script": [{"say": "Nothing much is new.", "times": "forever"}]}
    data |= Growth(rounds=12, replies=1, is_numbered=True).applied_to(data)
    data["script"] = [step | {"optional": True} for step in data["script"]]
    data["faults"] = [{"long_reply": {"request": long_from, "times": "forever"}}]
    transcript = harness.load(data | {"agent": {"entry": f"{tmp_path}/agent.py:run"}}).run().transcript
    breach = INVARIANTS["compaction-loses-nothing"].first_breach(transcript)
    assert len(transcript.replies) > 12
    assert expected in breach if expected else breach is None


SYSTEM = 'f"Be brief. Summary: {summary}"'
USUAL = '"You review code and change nothing."'
NOTES_FACTS = "    if summary:\n        ask([{'role': 'user', 'content': 'List the facts.'}])\n    turn = ["
PROMPTS = {
    "the default mode": (f'"Make the edits asked for." if summary else {USUAL}', "", True),
    "the summary in its place": (f'f"So far: {{summary}}" if summary else {USUAL}', "", True),
    "the summary after it": (f"{USUAL} + summary", "", False),
    "another wording": (f'"You review the code, and change nothing." if summary else {USUAL}', "", False),
    "a template": (
        f'f"Go on as a critic, from these notes of earlier work: {{summary}}" if summary else {USUAL}',
        "",
        False,
    ),
    "a prompt for each stage": (
        '["Greet the visitor.", "Ask for a name.", "Find their order."][len(turns) % 3]',
        "",
        False,
    ),
    "other work comes first": (USUAL, NOTES_FACTS, False),
}


@pytest.mark.parametrize(("prompt", "before", "is_lost"), PROMPTS.values(), ids=PROMPTS)
def test_the_system_prompt_after_a_summary(tmp_path, prompt, before, is_lost):
    source = AGENT.replace(SYSTEM, prompt).replace("    turn = [", before or "    turn = [")
    (tmp_path / "agent.py").write_text(source)
    data = {"user": "Is the shop open?", "script": [{"say": "Nothing much is new.", "times": "forever"}]}
    data |= Growth(rounds=5, replies=1, is_numbered=True).applied_to(data)
    data["script"] = [step | {"optional": True} for step in data["script"]]
    transcript = harness.load(data | {"agent": {"entry": f"{tmp_path}/agent.py:run"}}).run().transcript
    breach = INVARIANTS["compaction-loses-nothing"].first_breach(transcript)
    assert len(transcript.replies) > 5
    assert bool(breach and breach.kind == "system prompt") == is_lost


@pytest.mark.parametrize(
    ("shown", "kind"),
    [("log", "summarised again"), ("log[-12:]", None), ("[one for one in log if one[0] != 'S']", None)],
    ids=["all of the log", "an overlap", "afresh, without summaries"],
)
def test_what_a_summary_replaced_is_not_summarised_again(tmp_path, shown, kind):
    source = AGENT.replace("{summary} {json.dumps(turns[:-1])}", f"{{{shown}}}") + "log = []\n"
    source = source.replace("    compact()\n", "    compact()\n    log.append(text)\n")
    source = source.replace(
        "choice.message.content\n\n", "choice.message.content\n        log.append('S ' + summary)\n\n"
    )
    (tmp_path / "agent.py").write_text(source)
    data = {"user": "Is the shop open?", "script": [{"say": "Nothing much is new.", "times": "forever"}]}
    data |= Growth(rounds=20, replies=1, is_numbered=True).applied_to(data)
    data["script"] = [step | {"optional": True} for step in data["script"]]
    transcript = harness.load(data | {"agent": {"entry": f"{tmp_path}/agent.py:run"}}).run().transcript
    breach = INVARIANTS["compaction-loses-nothing"].first_breach(transcript)
    assert (breach and breach.kind) == kind
