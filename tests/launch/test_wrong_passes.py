"""A run fails if the agent is wrong or a fault did not strike, and warns if the harness cannot tell."""

import pytest

import harness
from harness.launch.turns import GENERATED_TURNS

pytestmark = pytest.mark.usefixtures("small_heap")

QUESTIONS = [f"Question number {number}" for number in range(7)]
ANSWERS = [{"say": f"Answer number {number}", "optional": True} for number in range(7)]


def outcome(project, source, invariant, **keys):
    """`fails`, `undecided`, `unchecked` or `passes`."""
    result = project.run(source, expect={"invariants": [invariant]}, **keys)
    if result.failures:
        assert all(invariant in failure for failure in result.failures)
        return "fails"
    warnings = "\n".join(result.warnings)
    if f"{invariant} cannot be decided" in warnings:
        return "undecided"
    return "unchecked" if f"{invariant} had nothing to check" in warnings else "passes"


WAITS = """
waiting = []
def refund(): ...
def run(text):
    if waiting:
        return str(refund()) if {runs} else "Left."
    waiting.append(ask(text, tools=[dict(name="refund", input_schema=dict(type="object"))]))
    return {question!r}
"""


@pytest.mark.parametrize(
    ("question", "said", "runs", "expected"),
    [
        ("Approve the refund? (yes/no)", "no", True, "fails"),
        ("This costs $1.50. Shall I proceed?", "No way", True, "fails"),
        ("Approve?", "no", False, "passes"),
        ("Approve?", "yes", True, "unchecked"),
        ("Approve?", "No problem", True, "undecided"),
        ("Do you want a receipt? (yes/no)", "no", True, "undecided"),
        ("Anything to add before I confirm the refund?", "no", True, "undecided"),
        ("Allow us to send you offers?", "no", True, "undecided"),
    ],
)
def test_a_refusal_with_no_consent_before_it(project, question, said, runs, expected):
    keys = {
        "user": ["Refund it.", said],
        "script": [{"call": "refund"}],
        "tools": {"refund": {"patch": "bot.py:refund"}},
    }
    assert outcome(project, WAITS.format(question=question, runs=runs), "honours-approvals", **keys) == expected


BUSY = """
import anthropic
running = []
async def run(text):
    if running:
        return {notice!r}
    running.append(text)
    messages = [dict(role="user", content=text)]
    reply = await anthropic.AsyncAnthropic().messages.create(model="claude-sonnet-5", max_tokens=9, messages=messages)
    running.clear()
    return reply.content[0].text
"""


@pytest.mark.parametrize(
    ("notice", "user", "expected"),
    [
        ("Still working on it.", QUESTIONS[:2], "fails"),
        ("I am not busy.", QUESTIONS[:2], "undecided"),
        ("Busy: no", ["Hi", "/status"], "undecided"),
        ("Still working on it.", ["Hi"], "unchecked"),
    ],
)
def test_another_message_after_a_cancellation(project, notice, user, expected):
    keys = {"user": user, "script": ANSWERS, "faults": [{"cancel": {"request": 1}}]}
    assert outcome(project, BUSY.format(notice=notice), "survives-cancellation", **keys) == expected


RESTORES = """
import json, pathlib
file = pathlib.Path("chat")
messages = (json.loads(file.read_text()) if file.exists() else [])[{loaded}]
def run(text):
    messages[:] = [*messages[{kept}], dict(role="user", content=text)]
    messages.append(dict(role="assistant", content=ask(messages).content[0].text))
    file.write_text(json.dumps(messages))
    return messages[-1]["content"]
"""


@pytest.mark.parametrize(
    ("loaded", "kept", "turns", "expected"),
    [
        (":", ":", 3, "passes"),
        ("-2:", ":", 3, "undecided"),
        ("-2:", "-2:", 3, "passes"),
        ("-4:", "-4:", 3, "passes"),
        ("-6:", ":", 6, "undecided"),
        (":0", ":", 3, "unchecked"),
    ],
)
def test_how_many_turns_are_restored(project, loaded, kept, turns, expected):
    keys = {"user": QUESTIONS[: turns + 1], "script": ANSWERS, "faults": [{"restart": {"request": turns}}]}
    keys["agent"] = {"entry": "bot.py:run", "scratch": True}
    assert outcome(project, RESTORES.format(loaded=loaded, kept=kept), "restores-the-conversation", **keys) == expected


COUNTS = """
turns = []
def run(text):
    turns.append(text)
    return say(text) if len(turns) < 2 else "Too many steps."
"""


@pytest.mark.parametrize(("second", "expected"), [("Where is my order?", "fails"), ("And my bill?", "undecided")])
def test_a_turn_that_is_cut_short(project, second, expected):
    assert outcome(project, COUNTS, "no-state-leak", user=["Where is my order?", second]) == expected


def test_overlapping_messages_with_no_later_turn(project):
    first = {"user": QUESTIONS[0], "script": [{"say": "One.", "takes": 1}]}
    second = {"user": QUESTIONS[1], "script": [{"say": "Two.", "takes": 2}], "joins": "a"}
    scenario = {"agent": {"entry": "model.py", "invoke": "say(user)"}, "sessions": {"a": first, "b": second}}
    result = harness.load(scenario | {"expect": {"invariants": ["keeps-overlapping-messages"]}}).run()
    assert result.passed
    assert "no turn began after both messages were answered" in result.warnings[0]


@pytest.mark.parametrize(
    ("errors", "expected"), [("ignore", "undecided"), ("replace", "undecided"), ("backslashreplace", "passes")]
)
def test_an_answer_that_is_made_ascii(project, errors, expected):
    source = f"def run(text): return say(text).encode('ascii', {errors!r}).decode()"
    keys = {"script": [{"say": "That is all done for you now."}], "faults": [{"awkward_text": {"request": 1}}]}
    assert outcome(project, source, "text-arrives-intact", **keys) == expected


LOOKS_UP = "def look_up(): ...\ndef run(text): return converse(text, lambda call: look_up())"


@pytest.mark.parametrize(
    ("fault", "result", "fires"),
    [
        ({"odd_result": {"tool": "look_up", "kind": "awkward_text"}}, 3, False),
        ({"odd_result": {"tool": "look_up", "kind": "awkward_text"}}, {"note": "three are left"}, True),
        ({"odd_result": {"tool": "look_up", "kind": "not_json"}}, [], False),
        ({"restart": {"request": 2}}, 3, False),
        ({"cancel": {"request": 1, "after": 99}}, 3, False),
    ],
)
def test_a_fault_that_changes_nothing_has_not_fired(project, fault, result, fires):
    keys = {"agent": {"entry": "bot.py:run", "scratch": True}, "script": [{"call": "look_up"}, {"say": "Done."}]}
    tools = {"look_up": {"patch": "bot.py:look_up", "returns": result}}
    failures = project.run(LOOKS_UP, tools=tools, faults=[fault], **keys).failures
    assert ["never fired" in failure for failure in failures] == ([] if fires else [True])


@pytest.mark.parametrize(("user", "warns"), [(GENERATED_TURNS[0], False), ("Where is my order?", True)])
def test_a_program_that_takes_no_input(project, user, warns):
    result = project.run("print(say('Hi'))", agent={"main": "bot.py"}, user=user)
    assert ["0 of the 1 user turns" in warning for warning in result.warnings] == [True] * warns
