"""The plans for a web application: a client that leaves amid a tool, and two users at once."""

import tempfile
from dataclasses import replace
from textwrap import indent

import pytest

import harness
from harness.checks import invariants
from harness.explore import start
from harness.explore.findings import breaches
from harness.explore.planning import interruptions, other_ids, other_users
from harness.explore.planning.dialogues import dialogues_in
from tests.explore.zoo.specimens import options_for

APPLICATION = """
import asyncio, json
import anthropic
client = anthropic.AsyncAnthropic()
TOOLS = [{"name": "refund", "input_schema": {"type": "object"}}]
chats, cache, state, kept = {}, {}, {}, set()
async def refund(): ...
async def ask(messages):
    return await client.messages.create(model="claude-sonnet-5", max_tokens=99, tools=TOOLS, messages=messages)
async def say(messages, text):
    messages.append({"role": "user", "content": text})
    reply = await client.messages.create(model="claude-sonnet-5", max_tokens=99, messages=messages)
    answer = reply.content[0].text
    messages.append({"role": "assistant", "content": answer})
    return answer
async def turn(text, use):
    messages = [*chats.get("notes", []), {"role": "user", "content": text}]
    while (reply := await ask(messages)).stop_reason == "tool_use":
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": await use()} for call in reply.content]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return reply.content[0].text
async def poll(work):
    task = asyncio.ensure_future(work)
    await asyncio.wait([task])
    return str(task.result())
async def handle(key, text):
HANDLER
async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    text = json.loads((await receive())["body"])["text"]
    await send({"type": "http.response.start", "status": 200})
    work, gone = asyncio.create_task(handle(scope["path"], text)), asyncio.create_task(receive())
    await asyncio.wait([work, gone], return_when="FIRST_COMPLETED")
    gone.cancel()
    if work.cancel():
        await asyncio.wait([work])
    else:
        await send({"type": "http.response.body", "body": work.result().encode()})
"""


def found_by(make_plans, handler, keys, folder):
    """How many plans there are, and the invariant and the kind of each breach."""
    (folder / "api.py").write_text(APPLICATION.replace("HANDLER", indent(handler, "    ")))
    tools = {"refund": {"patch": f"{folder}/api.py:refund", "returns": "40 euros were sent", "side_effect": True}}
    [variant] = harness.load({"agent": {"asgi": f"{folder}/api.py:app"}, "tools": tools} | keys).variants
    with tempfile.TemporaryDirectory() as scratch:
        scenario, baseline = start.prepare(variant, options_for(variant), scratch)
        plans = list(make_plans(scenario, baseline, list(dialogues_in(scenario, baseline))))
        runs = [baseline, *map(replace(scenario, scratch_folder=scratch).run, plans)]
    assert all(all(run.times_fired) for run in runs)
    checked = invariants.select(["sessions-stay-apart", "survives-cancellation", "leaves-nothing-running"], {})
    assert not breaches(baseline, checked)
    return len(plans), {(one.invariant, one.kind) for run in runs for one in breaches(run, checked).values()}


def says(path, text, **keys):
    return {"post": path, "json": {"text": text}} | keys


def leaves_amid_slow_tools(scenario, baseline, dialogues):
    return [plan for plan in interruptions.cancel_plans(scenario, baseline, dialogues[0]) if plan.rewrite.tool_seconds]


def two_users(scenario, baseline, dialogues):
    return other_users.plans(dialogues)


STORES = """
async def store():
    result = await refund()
    chats["notes"] = [{"role": "user", "content": result}]
    return result
return await turn(text, lambda: poll(store()))
"""
FORGETS = """
async def use():
    state["task"] = asyncio.create_task(refund())
    await asyncio.sleep(0.5)
    return "It is under way."
return await turn(text, use)
"""


@pytest.mark.parametrize(
    ("handler", "is_found"),
    [
        ("return await turn(text, lambda: poll(refund()))", True),
        ("return await turn(text, lambda: poll(asyncio.gather(refund())))", True),
        ("return await turn(text, lambda: asyncio.create_task(refund()))", False),
        ("return await turn(text, lambda: asyncio.shield(refund()))", False),
        ("return await poll(turn(text, refund))", False),
        (STORES, False),
        (FORGETS, False),
    ],
    ids=["waits", "gathers", "is cancelled", "shields", "finishes the turn", "stores", "never waits"],
)
def test_a_tool_that_outlives_its_request(handler, is_found, tmp_path):
    keys = {"user": [says("/chat", "Refund my order.")], "script": [{"call": "refund"}, {"say": "It is done."}]}
    _, found = found_by(leaves_amid_slow_tools, handler, keys, tmp_path)
    assert found == ({("survives-cancellation", "orphan")} if is_found else set())


OWN_HISTORY = "return await say(chats.setdefault(key, []), text)"
SHARED_FIELD = """
state["text"] = text
await asyncio.sleep(0.01)
return await say(chats.setdefault(key, []), state["text"])
"""
CACHE = """
if text not in cache:
    cache[text] = await say(HISTORY, text)
return cache[text]
"""
READS_THE_FIRST = """
if key.endswith("2"):
    state["ready"]
state["ready"] = await say(chats.setdefault(key, []), text)
return state["ready"]
"""
LEAK = {("sessions-stay-apart", "")}
ANSWERS = {"script": [{"say": "That is noted for you."}]}


@pytest.mark.parametrize(
    ("handler", "second_path", "expected"),
    [(SHARED_FIELD, "/chat/2", (2, LEAK)), (READS_THE_FIRST, "/chat/2", (2, set())), (OWN_HISTORY, "/x/1", (0, set()))],
    ids=["shared field", "depends on the first", "another route"],
)
def test_staggered_sessions_are_moved_together(handler, second_path, expected, tmp_path):
    sessions = {
        "ana": {"user": [says("/chat/1", "My knee hurts.")]},
        "bo": {"user": [says(second_path, "I need new glasses.", after=60)]},
    }
    assert found_by(two_users, handler, {"sessions": sessions} | ANSWERS, tmp_path) == expected


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        ('return await say(chats.setdefault("all", []), text)', LEAK),
        (CACHE.replace("HISTORY", "chats.setdefault(key, [])"), LEAK),
        (CACHE.replace("HISTORY", "[]"), set()),
        (OWN_HISTORY, set()),
        ('return await say({"/chat/1": []}[key], text)', set()),
    ],
    ids=["one history", "cache ignores the history", "cache of lone questions", "own history", "unknown id"],
)
def test_a_single_user_gets_a_second_one(handler, expected, tmp_path):
    keys = {"user": [says("/chat/1", "My knee hurts.")]} | ANSWERS
    assert found_by(two_users, handler, keys, tmp_path) == (2, expected)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"post": "/v1/users/ana/threads/ab/messages"}, {"post": "/v1/users/anb/threads/ac/messages"}),
        ({"post": "/chat/stream?sessionId=9&lang=en"}, {"post": "/chat/stream?sessionId=1&lang=en"}),
        ({"post": "/", "headers": {"X-Session-Id": "s0"}}, {"post": "/", "headers": {"X-Session-Id": "s5"}}),
        (
            {"post": "/", "json": {"chat_id": 7, "request_id": "ff", "model_id": "m1"}},
            {"post": "/", "json": {"chat_id": 8, "request_id": "fa", "model_id": "m1"}},
        ),
    ],
)
def test_another_user_has_other_ids(one, other):
    assert other_ids.of_another_user(one) == other
    assert other_ids.conversation_id(one) != other_ids.conversation_id(other)


@pytest.mark.parametrize(
    "sent",
    [
        {"post": "/chat/support"},
        {"post": "/sessions/new"},
        {"post": "/chat", "json": {"order_id": 7}},
        {"post": "/chat/7", "headers": {"Authorization": "Bearer test"}},
    ],
)
def test_requests_with_no_clear_id_or_with_a_credential(sent):
    assert other_ids.conversation_id(sent) is None
