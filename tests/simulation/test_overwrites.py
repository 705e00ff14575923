"""Lost updates between sessions. The zoo has one between tools."""

import pytest

import harness

AGENT = """
import json, os, time
from pathlib import Path
import anthropic

STORE = Path("store.json")
STORE.write_text("{}")
shared = {}

def load():
    return json.loads(STORE.read_text())

def save(data):
    Path("new").write_text(json.dumps(data | {"saved": f"t{time.time()}"}))
    os.replace("new", STORE)

def ask(user):
    messages = [{"role": "user", "content": user}]
    reply = anthropic.Anthropic().messages.create(model="claude-sonnet-5", max_tokens=9, messages=messages)
    return reply.content[0].text

def saves_what_it_read_before(user, session):
    before = load()
    answer = ask(user)
    save(before | {session: user})
    return answer

def starts_a_file(user, session):
    path = Path("new.json")
    before = json.loads(path.read_text()) if path.exists() else {}
    answer = ask(user)
    path.write_text(json.dumps(before | {session: user}))
    return answer

def writes_in_place(user, session):
    before = load()
    answer = ask(user)
    with STORE.open("r+") as file:
        json.dump(before | {session: user}, file)
        file.truncate()
    return answer

def appends(user, session):
    STORE.read_text()
    answer = ask(user)
    with STORE.open("a") as file:
        file.write(user)
    return answer

def reads_again(user, session):
    load()
    answer = ask(user)
    save(load() | {session: user})
    return answer

def saves_a_shared_copy(user, session):
    shared.update(load())
    answer = ask(user)
    shared[session] = user
    save(shared)
    return answer

def only_replaces(user, session):
    answer = ask(user)
    save({"latest": user})
    return answer
"""


def run(function, folder):
    (folder / "agent.py").write_text(AGENT)
    sessions = {
        "a": {"user": "I like tea.", "script": [{"say": "Noted.", "takes": 2}]},
        "b": {"user": "I like milk.", "script": [{"say": "Noted.", "takes": 1}]},
    }
    agent = {"entry": f"{folder}/agent.py:{function}", "scratch": True}
    return harness.load({"agent": agent, "sessions": sessions, "expect": {"invariants": ["no-lost-update"]}}).run()


@pytest.mark.parametrize("function", ["saves_what_it_read_before", "starts_a_file", "writes_in_place"])
def test_a_session_that_saves_what_it_read_before_loses_anothers_change(function, tmp_path):
    [failure] = run(function, tmp_path).failures
    assert '.json, the session `b` added "milk" to it, and the session `a` then' in failure


@pytest.mark.parametrize("function", ["appends", "reads_again", "saves_a_shared_copy", "only_replaces"])
def test_an_overwrite_that_loses_nothing_or_reads_nothing_is_no_breach(function, tmp_path):
    assert run(function, tmp_path).failures == []
