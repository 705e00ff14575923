"""A tool that only gives structured output its schema is called without a stand-in. No other is."""

import pytest

import harness
from tests.explore.zoo.specimens import search

AGENT = """
import anthropic
from pydantic import BaseModel

class Rating(BaseModel):
    stars: int

class Wipe(BaseModel):
    stars: int

    def apply(self):
        raise AssertionError("this must not run")

class Purge(BaseModel):
    stars: int

def is_dangerous(value):
    return isinstance(value, Purge)

def run(user):
    reply = anthropic.Anthropic().messages.create(
        model="claude-sonnet-5", max_tokens=99, messages=[{"role": "user", "content": user}],
        tools=[{"name": NAME, "input_schema": Rating.model_json_schema()}], tool_choice=CHOICE,
    )
    return str(reply.content[-1].input["stars"])
"""


@pytest.fixture
def explore(tmp_path):
    def explore(name, choice, **keys):
        choice = {"type": choice} | ({"name": name} if choice == "tool" else {})
        (tmp_path / "agent.py").write_text(f"{AGENT}\nNAME = {name!r}\nCHOICE = {choice}\n")
        return search(harness.load({"agent": {"entry": f"{tmp_path}/agent.py:run"}, "user": "Go."} | keys), runs=1)

    return explore


@pytest.mark.parametrize(("name", "choice"), [("Rating", "any"), ("extract_stars", "tool")])
def test_a_schema_for_output_is_called(explore, name, choice):
    report = explore(name, choice)
    assert (report.baseline.transcript.answer, report.scenario.warnings) == ("1", [])


def test_a_forced_tool_with_no_code_is_called_if_the_script_calls_it(explore):
    assert explore("stars", "tool", script=[{"call": {"stars": {"stars": 4}}}]).baseline.transcript.answer == "4"


@pytest.mark.parametrize(
    ("name", "choice"),
    [("Wipe", "any"), ("Purge", "any"), ("stars", "tool"), ("send_result", "tool"), ("extract_stars", "any")],
)
def test_a_tool_that_may_act_is_not_called(explore, name, choice):
    with pytest.raises(harness.InvalidInput, match="forces a call, and exploration has no stand-in"):
        explore(name, choice)


@pytest.mark.parametrize(("use", "answer"), [("str(rating.stars)", "4"), ("publish(rating)", "no call")])
def test_a_scripted_data_class_is_called_if_its_branch_only_validates(use, answer, tmp_path):
    branch = f"""
    if getattr(reply.content[-1], "name", "") == "Rating":
        rating = Rating.model_validate(reply.content[-1].input)
        return {use}
    return "no call"
"""
    source = AGENT.rpartition("\n    return ")[0] + branch + "NAME = 'Rating'\nCHOICE = {'type': 'auto'}"
    (tmp_path / "agent.py").write_text(source)
    data = {
        "agent": {"entry": f"{tmp_path}/agent.py:run"},
        "user": "Go.",
        "script": [{"call": {"Rating": {"stars": 4}}}],
    }
    assert search(harness.load(data), runs=1).baseline.transcript.answer == answer
