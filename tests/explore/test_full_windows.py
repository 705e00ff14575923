"""A window that is filled with text, and a system prompt that piles up."""

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.full_windows import windows_to_fill
from harness.explore.planning.growth import GrowthPlanner
from harness.explore.prepared import Plan, PlannedFault
from tests.explore.zoo.specimens import search

AGENT = """
import openai

client = openai.OpenAI(max_retries=0)
SYSTEM = {"role": "system", "content": "You advise on kettles."}
history, log = [], []

def ask(messages):
    return client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content

def compact(messages):
    text = " ".join(one["content"] for one in messages)
    history[:] = [{"role": "user", "content": "So far: " + ask([{"role": "user", "content": "Summarise. " + text}])}]

def run(text):
    turn = [{"role": "user", "content": text}]
    try:
        answer = ask([SYSTEM, *history, *turn])
    except openai.BadRequestError:
        raise
    turn.append({"role": "assistant", "content": answer})
    history.extend(turn)
    log.extend(turn)
    return answer
"""
AGAIN = "; answer = ask([SYSTEM, *history, *turn])"
BEFORE = "    try:"
OVERFLOW = {"request": 3, "status": 400, "message": "This model's maximum context length is 12000 tokens."}


def scenario(folder, old, new, turns):
    assert old in AGENT
    (folder / "agent.py").write_text(AGENT.replace(old, new))
    data = {"agent": {"entry": f"{folder}/agent.py:run"}, "api": {"context_window": 12_000}}
    data["user"] = [f"Is kettle {number} any good?" for number in range(turns)]
    return harness.load(data | {"script": [{"say": "It boils water well.", "times": "forever"}]})


@pytest.mark.parametrize(
    ("old", "new", "windows", "is_stuck"),
    [
        ("raise", f"del history[:len(history) // 4 * 2]{AGAIN}", 1, False),
        ("raise", f"pass{AGAIN}", 0, False),
        (BEFORE, f"    if len(history) > 20: compact(log)\n{BEFORE}", 2, True),
        (BEFORE, f"    if len(history) > 20: compact(log[-48:])\n{BEFORE}", 2, False),
        (BEFORE, f"    if len(history) > 20: compact(history)\n{BEFORE}", 0, False),
        ("raise", f"compact(history + turn){AGAIN}", 1, True),
    ],
    ids=["drops half", "only retries", "summarises its log", "clips its log", "summarises what is left", "no room"],
)
def test_a_request_for_a_summary_has_to_fit_too(tmp_path, old, new, windows, is_stuck):
    report = search(scenario(tmp_path, old, new, turns=3), runs=1)
    growth = GrowthPlanner(report.scenario, report.baseline)
    first = Plan((PlannedFault("http_error", OVERFLOW),)) if old == "raise" else list(growth.first_plans())[1]
    assert windows_to_fill(report.scenario.run(first)) == windows
    if windows:
        [plan] = growth.filled_with_text(windows)
        found = breaches(report.scenario.run(plan), invariants.select("all", {})).values()
        assert [finding.invariant for finding in found] == ["recovers-from-overflow"] * is_stuck


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("history.extend(turn)", "history.extend([SYSTEM, *turn])", "doubled system prompt"),
        ("*history, *turn]", "*history, SYSTEM, *turn]", None),
        ("history.extend(turn)", "history.extend(turn + [SYSTEM] * (len(log) % 4 == 2))", None),
        ("history.extend(turn)", "history.extend([SYSTEM | {'content': 'Check the facts.'}, *turn, SYSTEM])", None),
    ],
    ids=["stored with each turn", "one reminder", "a reminder now and then", "back from other instructions"],
)
def test_a_system_prompt_does_not_pile_up(tmp_path, old, new, kind):
    transcript = scenario(tmp_path, old, new, turns=5).run().transcript
    breach = invariants.INVARIANTS["history-intact"].first_breach(transcript)
    assert (breach and breach.kind) == kind
