import json

import pytest

import harness
from harness import InvalidInput
from harness.report import steps, timeline
from harness.transcript.events import UserTurn

pytestmark = pytest.mark.usefixtures("small_heap")

AGENT = {"entry": "bot.py:run", "scratch": True}
AT_REQUEST_1 = [{"crash": {"request": 1}}]
PAYS = """
import os
def pay(): open("paid", "a").write("x")
def run(text):
    if os.path.exists("started"):
        RESUME
        return say(text) + str(os.path.exists("paid"))
    open("started", "w").close()
    return converse(text, lambda call: pay())
"""
PAYING = {
    "agent": AGENT,
    "tools": {"pay": {"patch": "bot.py:pay", "side_effect": True}},
    "script": [{"call": "pay"}, {"say": "Paid "}],
}


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_nothing_after_the_instant_lasts(project, journal):
    source = f"""
    import atexit, os, pathlib, sqlite3
    starts = []
    def outside(): open({str(project.folder / "outside")!r}, "w").close()
    def run(text):
        starts.append(text)
        database = sqlite3.connect("state.db")
        if text == "Two":
            rows = database.execute("select * from notes").fetchall()
            return [starts, rows, pathlib.Path("log").read_text(), os.environ.get("MARK"), say(text)]
        database.executescript("pragma journal_mode={journal}; create table notes(n); insert into notes values (1)")
        database.execute("insert into notes values (2)")
        os.environ["MARK"] = "set"
        atexit.register(outside)
        with open("log", "w") as log, database:
            print("flushed", file=log, flush=True)
            print("buffered", file=log)
            try:
                say(text)
            except BaseException:
                outside()
            finally:
                outside()
                database.commit()
    """
    transcript = project.passes(source, agent=AGENT, user=["One", "Two"], faults=AT_REQUEST_1)
    assert "request 1\n" in transcript.text
    assert "\nkilled at request 1, and started again [fault: crash]\n\nuser: Two" in transcript.text
    assert json.dumps([["Two"], [[1]], "flushed\n", None, "Hello"]) in transcript.text
    assert not (project.folder / "outside").exists()
    assert "1 no reply" in [bar.label for bar in timeline.lay_out(steps.from_transcript(transcript)).bars]


@pytest.mark.parametrize(
    "work",
    [
        "threading.Thread(target=lambda: hold(time.sleep)).start(); time.sleep(5); return say(text)",
        "return asyncio.run(both(text))",
    ],
)
def test_other_threads_and_tasks_die_too(project, work):
    source = f"""
    import asyncio, threading, time
    def note(): print("late", file=open({str(project.folder / "late")!r}, "a"))
    def hold(sleep):
        try: sleep(10)
        finally: note()
    async def hold_async():
        try: await asyncio.sleep(10)
        finally: note()
    async def both(text):
        task = asyncio.create_task(hold_async())
        await asyncio.sleep(5)
        return say(text)
    def run(text):
        if text == "Two":
            time.sleep(20)
            return say(text)
        {work}
    """
    project.passes(source, agent=AGENT, user=["One", "Two"], faults=AT_REQUEST_1, expect={"elapsed": 25})
    assert not (project.folder / "late").exists()


@pytest.mark.parametrize(("request_number", "said"), [(1, "AB"), (2, "ABB")])
def test_a_program_gets_the_next_turn_or_the_same(project, request_number, said):
    source = "import sys\nprint('start')\nfor line in sys.stdin: say(line)"
    keys = {"user": ["A", "B"], "faults": [{"crash": {"request": request_number}}]}
    transcript = project.passes(source, agent={"main": "bot.py", "scratch": True}, **keys)
    assert "".join(turn.text for turn in transcript.of(UserTurn)) == said
    assert transcript.printed == "start\nstart\n"


@pytest.mark.parametrize("committed", [False, True])
def test_a_crash_in_a_tool(project, committed):
    faults = [{"crash": {"tool": "pay", "committed": committed}}]
    expect = {"answer": f"Paid {committed}", "tool_runs": {"pay": 1}, "invariants": "all"}
    project.passes(PAYS.replace("RESUME", "pass"), **PAYING, faults=faults, expect=expect)


@pytest.mark.parametrize(
    ("resume", "script", "committed", "breach"),
    [
        ("pay()", [], True, "ran it again"),
        ("pay()", [], False, None),
        ("return converse(text, lambda call: pay())", [{"call": "pay"}], True, "The model was not told"),
    ],
)
def test_an_effect_is_not_repeated(project, resume, script, committed, breach):
    keys = PAYING | {"script": [*script, *PAYING["script"]], "expect": {"invariants": "all"}}
    faults = [{"crash": {"tool": "pay", "committed": committed}}]
    failures = project.run(PAYS.replace("RESUME", resume), **keys, faults=faults).failures
    assert breach in failures[0] if breach else not failures


def test_an_import_that_trips_over_a_half_written_file_is_the_agents_failure(project):
    source = """
    import json, os
    state = json.load(open("state")) if os.path.exists("state") else []
    def run(text):
        with open("state", "w") as file:
            json.dump([say(text)], file)
    """
    expect = {"raises": "JSONDecodeError", "invariants": ["resumes-after-crash"]}
    [failure] = project.run(source, agent=AGENT, faults=AT_REQUEST_1, expect=expect).failures
    assert "after the restart, the agent raised JSONDecodeError" in failure


def test_an_application_with_sessions_starts_again_and_never_shuts_down(project):
    source = """
    from contextlib import asynccontextmanager
    from fastapi import FastAPI
    from model import say
    @asynccontextmanager
    async def lifespan(app):
        print("opened")
        yield
        print("closed")
    app = FastAPI(lifespan=lifespan)
    app.get("/")(lambda: say("Hi"))
    """
    project.write("bot.py", source)
    sessions = {name: {"user": {"get": "/", "after": after}} for name, after in {"a": 0, "b": 5, "c": 9}.items()}
    keys = {"script": [{"say": "Hello", "times": 3}], "faults": [{"crash": {"request": 2}}], "sessions": sessions}
    result = harness.load({"agent": {"asgi": "bot.py:app", "scratch": True}} | keys).run()
    assert (result.failures, result.warnings) == ([], ())
    assert result.transcript.printed == "opened\nopened\nclosed\n"
    assert [turn.session for turn in result.transcript.of(UserTurn)] == ["a", "b", "b", "c"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"faults": AT_REQUEST_1}, "needs `scratch: true`"),
        ({"faults": AT_REQUEST_1, "agent": {"command": ["true"], "scratch": True}}, "an `entry`, `main` or `asgi`"),
        ({"faults": [{"crash": {}}], "agent": AGENT}, "either `request` or `tool`"),
        ({"faults": [{"crash": {"request": 1, "committed": True}}], "agent": AGENT}, "is for a crash at a `tool`"),
        ({"faults": [{"crash": {"request": 1, "times": "forever"}}], "agent": AGENT}, "without end"),
        ({"faults": [{"crash": {"tool": "pay"}}], "agent": AGENT}, "not under `tools`"),
    ],
)
def test_mistakes(project, keys, message):
    with pytest.raises(InvalidInput, match=message):
        project.run("run = say", **keys)
