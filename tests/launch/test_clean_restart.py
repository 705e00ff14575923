import pytest

STORES = """
import atexit, json, os, sys
def save(): open("chat", "w").write(json.dumps(messages))
stored = json.load(open("chat")) if os.path.exists("chat") else []
messages = list(stored)
atexit.register(save)
def run(text):
    messages.append({"role": "user", "content": text})
    answer = ask(messages, system="Be brief.").content[0].text
    messages.append({"role": "assistant", "content": answer})
    return answer
if __name__ == "__main__":
    for line in sys.stdin:
        print(run(line.strip()))
async def app(scope, receive, send):
    if scope["type"] == "http":
        answer = run(json.loads((await receive())["body"]))
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": answer.encode()})
"""
QUESTIONS = [f"Question number {number}" for number in range(5)]
RESTARTS = {
    "agent": {"entry": "bot.py:run", "scratch": True},
    "user": QUESTIONS,
    "script": [{"say": f"Answer number {number}", "optional": True} for number in range(5)],
    "faults": [{"restart": {"request": 3}}],
    "expect": {"invariants": "all"},
}


@pytest.mark.parametrize(
    ("agent", "user"),
    [
        ({"entry": "bot.py:run"}, QUESTIONS),
        ({"main": "bot.py"}, QUESTIONS),
        ({"asgi": "bot.py:app"}, [{"post": "/", "json": text} for text in QUESTIONS]),
    ],
    ids=["entry", "main", "asgi"],
)
def test_the_agent_shuts_down_and_goes_on_with_the_next_turn(project, agent, user):
    transcript = project.passes(STORES, **RESTARTS | {"agent": agent | {"scratch": True}, "user": user})
    assert transcript.text.count("shut down between turns, and started again [fault: restart]") == 1
    assert [attempt.sent.history.length for attempt in transcript.attempts] == [1, 3, 5, 7, 9]


def test_a_file_that_was_never_closed_is_flushed(project):
    source = """
    log = open("log", "a")
    def run(text):
        log.write(text)
        return say(text) + open("log").read()
    """
    keys = {"agent": RESTARTS["agent"], "user": ["1", "2"], "faults": [{"restart": {"request": 1}}]}
    assert project.passes(source, **keys).answer == "Hello1"


@pytest.mark.parametrize(
    ("old", "new", "breach"),
    [
        ("list(stored)", "stored[:-2]", "lacks the user's message and the answer of the turn before"),
        ("list(stored)", "stored * 2", 'holds "Question number 0" twice'),
        ("list(stored)", "stored[2:] + stored[:2]", "in another order"),
        ("    return answer", "    del messages[: len(stored)], stored[:]\n    return answer", "had restored"),
        ('"Be brief."', '[] if stored else "Be brief."', "no longer has a system prompt"),
    ],
)
def test_a_conversation_that_is_not_restored_as_it_was(project, old, new, breach):
    assert breach in project.fails(STORES.replace(old, new), **RESTARTS)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("list(stored)", "[]"),
        ("list(stored)", "stored[-2:]"),
        ("ask(messages,", "ask(messages[-3:],"),
        ('"Be brief."', '"This was resumed." if stored else "Be brief."'),
    ],
)
def test_an_agent_may_forget_or_shorten(project, old, new):
    project.passes(STORES.replace(old, new), **RESTARTS)


def test_a_conversation_that_is_stored_only_at_exit(project):
    keys = RESTARTS | {"faults": [{"restart": {"request": 2}}, {"crash": {"request": 4}}]}
    assert "lacks a turn that was over before the crash" in project.fails(STORES, **keys)
    project.passes(STORES.replace("    return answer", "    save()\n    return answer"), **keys)


def test_a_history_that_was_shortened_comes_back_whole(project):
    source = STORES.replace("ask(messages,", "ask(messages[:] if len(messages) == len(stored) + 1 else messages[-3:],")
    script = [{"say": f"Answer number {number}"} for number in range(7)]
    keys = {"user": [f"Question number {number}" for number in range(7)], "script": script}
    keys["faults"] = [{"restart": {"request": 6}}]
    assert "holds 13 messages, where the agent had kept to 3" in project.fails(source, **RESTARTS | keys)
