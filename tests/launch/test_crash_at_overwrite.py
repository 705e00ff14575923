"""A crash that falls between the opening of a file and the writing of it."""

import pytest

import harness
from harness.checks.invariants import INVARIANTS
from harness.explore.planning.concurrency import crash_plans
from harness.explore.prepared import Plan, PreparedScenario, variant_for
from harness.transcript.events import Crashed

pytestmark = pytest.mark.usefixtures("small_heap")

AGENT = """
import json, os, pathlib, openai
STATE = pathlib.Path("state.json")
def run(text):
    try:
        said = json.loads(STATE.read_text()) if STATE.exists() else []
    except ValueError:
        ON_ERROR
    openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": text}])
    data = json.dumps([*said, text])
    SAVE
    return "Noted."
"""
IN_PLACE = "STATE.write_text(data)"


def scenario(folder, save, on_error):
    (folder / "agent.py").write_text(AGENT.replace("SAVE", save).replace("ON_ERROR", on_error))
    return {
        "agent": {"entry": f"{folder / 'agent.py'}:run", "scratch": True},
        "user": ["Note one.", "Note two.", "Note three.", "Note four."],
        "script": [{"say": "Yes.", "times": "forever"}],
    }


@pytest.mark.parametrize(
    ("save", "on_error", "crashes", "kind"),
    [
        (IN_PLACE, "raise", 1, "raised"),
        ("with open(STATE, 'w') as file: file.write(data)", "return 'Error: bad state.'", 1, "busy"),
        (IN_PLACE, "said = []", 1, None),
        ("open('log', 'w').write(data)", "raise", 1, None),
        ("pathlib.Path('new').write_text(data); os.replace('new', STATE)", "raise", 0, None),
        ("open('log', 'a').write(data)", "raise", 0, None),
    ],
)
def test_only_an_agent_that_cannot_go_on_from_the_empty_file_fails(save, on_error, crashes, kind, tmp_path):
    data = scenario(tmp_path, save, on_error) | {"faults": [{"crash": {"overwrite": 1}}]}
    transcript = harness.load(data).run().transcript
    breach = INVARIANTS["resumes-after-crash"].first_breach(transcript)
    assert len(transcript.of(Crashed)) == crashes
    assert (breach and (breach.kind, breach.severity)) == (kind and (kind, "medium"))


def test_exploration_tries_the_first_overwrite_of_two_files(tmp_path):
    data = scenario(tmp_path, "for name in 'aabc': pathlib.Path(name).write_text(data)", "raise")
    prepared = PreparedScenario(variant_for(data, "agent", tmp_path / "agent.py", tmp_path), data, str(tmp_path))
    *_, last_request, first, second = crash_plans(prepared.run(Plan()), None)
    assert last_request.faults[0].fields == {"request": 4}
    places = [crash.place for plan in (first, second) for crash in prepared.run(plan).transcript.of(Crashed)]
    assert places == ["while it overwrote a", "while it overwrote b"]
