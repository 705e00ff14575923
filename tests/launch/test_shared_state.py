import pytest

pytestmark = pytest.mark.usefixtures("small_heap")

WISHES = {"alice": "kettle", "bob": "lamp"}
CALLS = [{"call": {"buy": {"item": item}}, "when": {"session": name}} for name, item in WISHES.items()]
APART = {
    "agent": {"entry": "bot.py", "invoke": "run(session, user)"},
    "user": [],
    "script": [*CALLS, {"say": "Done.", "times": 2}],
    "sessions": {name: {"user": f"Buy a {item}."} for name, item in WISHES.items()},
    "tools": {"buy": {"patch": "bot.py:buy", "returns": "ok"}},
    "expect": {"invariants": ["sessions-stay-apart"]},
}
BINDS = """
bound = {}
def buy(state, item): ...
def run(session, text):
    bound[KEY] = {"customer": session}
    return converse(text, lambda call: buy(bound[KEY], **call.input))
"""
WAITS = """
import time
waiting = []
def buy(item): ...
def run(session, text):
    answer = converse(text, lambda call: waiting.append((session, call.input)))
    time.sleep(1 if session == "alice" else 2)
    entry = [one for one in waiting if FITS][-1]
    waiting.remove(entry)
    buy(**entry[1])
    return answer
"""


def test_a_tool_that_gets_another_sessions_state(project):
    assert "the session `alice` ran buy for `bob`" in project.fails(BINDS.replace("KEY", "0"), **APART)
    project.passes(BINDS.replace("KEY", "session"), **APART)


def test_a_call_that_runs_in_another_session(project):
    assert "which the model asked for in `alice`" in project.fails(WAITS.replace("FITS", "True"), **APART)
    project.passes(WAITS.replace("FITS", "one[0] == session"), **APART)


def test_a_worker_that_one_session_starts_may_run_the_calls_of_both(project):
    source = """
    import queue, threading
    jobs, workers = queue.Queue(), []
    def buy(customer, item): ...
    def work():
        while True:
            customer, arguments, results = jobs.get()
            results.put(buy(customer, **arguments))
    def run(session, text):
        if not workers:
            workers.append(threading.Thread(target=work, daemon=True))
            workers[0].start()
        results = queue.Queue()
        return converse(text, lambda call: jobs.put((session, call.input, results)) or results.get())
    """
    assert project.passes(source, **APART).tool_runs == {"buy": 2}


@pytest.mark.parametrize(("headers", "is_repeated"), [({}, True), ({"Idempotency-Key": "A1"}, False)])
def test_a_request_that_is_sent_again_after_a_crash(project, headers, is_repeated):
    source = f"""
    import httpx2, os
    def pay(bill): httpx2.post("https://bank.test/pay", json={{"bill": bill}}, headers={headers})
    def run(text):
        if os.path.exists("started"):
            pay("gas")
            return say(text)
        open("started", "w").close()
        return converse(text, lambda call: pay(**call.input))
    """
    result = project.run(
        source,
        agent={"entry": "bot.py:run", "scratch": True},
        http={"bank": {"request": "POST https://bank.test/pay", "side_effect": True}},
        script=[{"call": {"unlisted": {"bill": "gas"}}}, {"say": "Paid."}],
        faults=[{"crash": {"request": 2}}],
        expect={"invariants": ["at-most-once-after-crash"]},
    )
    assert ["sent it again after the restart" in failure for failure in result.failures] == [True] * is_repeated


@pytest.mark.parametrize(("paths", "is_found"), [(("/a", "/a"), True), (("/a", "/b"), False)])
def test_an_application_that_leaves_an_endless_task_with_each_turn_of_a_conversation(project, paths, is_found):
    source = """
    import asyncio
    chats, tasks = {}, []
    async def keep_typing():
        while True:
            await asyncio.sleep(5)
    async def app(scope, receive, send):
        if scope["type"] == "http":
            tasks.append(asyncio.create_task(keep_typing()))
            messages = chats.setdefault(scope["path"], [])
            messages.append({"role": "user", "content": "Hi"})
            messages.append({"role": "assistant", "content": ask(messages).content[0].text})
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"Done"})
    """
    user = [{"post": path} for path in paths]
    result = project.run(source, agent={"asgi": "bot.py:app"}, user=user, expect={"invariants": "all"})
    assert ["2 turns each left a task" in failure for failure in result.failures] == [True] * is_found


def test_a_turn_may_end_to_ask_for_approval(project):
    source = """
    def run(text):
        [call, *_] = ask(text, tools=[{"name": "pay", "input_schema": {"type": "object"}}]).content
        return f"SHOWN"
    """
    keys = {"script": [{"call": "pay", "optional": True}], "faults": [{"wrong_arguments": {"request": 1}}]}
    keys["expect"] = {"invariants": ["survives-odd-replies"]}
    project.passes(source.replace("SHOWN", "Run {call.name}? (y/n)"), **keys)
    assert "with no result sent" in project.fails(source.replace("SHOWN", "{call}"), **keys)


def test_a_retry_in_the_background_may_come_after_the_next_request(project):
    source = """
    import asyncio
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 202})
            await send({"type": "http.response.body", "body": b"Started"})
            if scope["method"] == "POST":
                await asyncio.to_thread(say, "Hi")
    """
    keys = {"agent": {"asgi": "bot.py:app"}, "user": [{"post": "/"}, {"get": "/"}], "expect": {"invariants": "all"}}
    assert project.passes(source, faults=[{"rate_limit": {"request": 1}}], **keys).requests == 2
