from textwrap import dedent

import pytest

import harness
from harness import InvalidInput

CHAT = """
import anthropic, asyncio, sys
from concurrent.futures import ThreadPoolExecutor
messages = []
REQUEST = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": messages}
REQUEST["tools"] = [{"name": "pay", "input_schema": {"type": "object"}}]
async def pay(): ...
def said(role, content): messages.append({"role": role, "content": content})
def result(call): said("user", [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"}])
"""
AWAITED = """
async def run(text):
    said("user", text)
    while True:
        try:
            reply = await anthropic.AsyncAnthropic().messages.create(**REQUEST)
        except CAUGHT:
            continue
        said("assistant", reply.content)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        try:
            await pay()
        except asyncio.CancelledError:
            CLEAN_UP
            raise
        result(reply.content[0])
"""
GENERATOR = """
shown = []
def run(text):
    said("user", text)
    START
    with anthropic.Anthropic().messages.stream(**REQUEST) as stream:
        for piece in stream.text_stream:
            shown.append(piece)
            yield {"partial": piece}
    yield "".join(shown)
"""
CHECKED = {"user": ["Pay it.", "Pay it."], "expect": {"invariants": "all", "rejected": "any", "outcome": "any"}}
PAYING = CHECKED | {"tools": {"pay": {"patch": "bot.py:pay", "returns": "ok"}}}
PAYING["script"] = [{"call": "pay"}, {"say": "Paid.", "times": "forever"}]


def awaited(caught="anthropic.APIError", clean_up="messages.pop()"):
    return CHAT + AWAITED.replace("CAUGHT", caught).replace("CLEAN_UP", clean_up)


def test_a_task_that_is_cancelled_in_a_tool(project):
    faults = [{"cancel": {"tool": "pay"}}]
    text = project.passes(awaited(), faults=faults, **PAYING).text
    assert "cancelled with its task [fault: cancel]" in text
    assert "CancelledError" in text
    failures = project.fails(awaited(clean_up="pass"), faults=faults, **PAYING)
    assert "request 2, the first after the cancellation, breaks the rule" in failures


def test_a_task_that_is_cancelled_while_it_waits_for_the_model(project):
    faults = [{"cancel": {"request": 1}}]
    assert project.passes(awaited(), faults=faults, **PAYING).requests == 2
    assert "went on with request 2" in project.fails(awaited(caught="BaseException"), faults=faults, **PAYING)


def test_a_caller_that_stops_reading(project):
    script = [{"say": "The first answer is a rather long one, so that it comes in many pieces."}, {"say": "Second."}]
    keys = CHECKED | {"script": script, "faults": [{"cancel": {"request": 1, "after": 4, "stops_reading": True}}]}
    transcript = project.passes(CHAT + GENERATOR.replace("START", "shown.clear()"), **keys)
    assert "cancelled by a caller that stops reading" in transcript.text
    assert transcript.attempts[0].received.breakage == "abandoned"
    keeps_its_pieces = GENERATOR.replace("START", "pass").replace('{"partial": piece}', '""')
    assert "from the reply that was cancelled" in project.fails(CHAT + keeps_its_pieces, **keys)


@pytest.mark.parametrize(
    "asks",
    [
        "say(line)",
        "ThreadPoolExecutor().submit(say, line).result()",
        "asyncio.run(anthropic.AsyncAnthropic().messages.create(**REQUEST)).content[0].text",
    ],
)
def test_a_program_gets_ctrl_c_in_its_main_thread(project, asks):
    source = f"""
    said("user", "Hi")
    for line in sys.stdin:
        try:
            print({asks})
        except KeyboardInterrupt:
            print("Stopped")
    """
    keys = CHECKED | {"agent": {"main": "bot.py"}, "faults": [{"cancel": {"request": 1}}]}
    assert project.passes(CHAT + dedent(source), **keys).printed == "Stopped\nHello\n"


def test_a_programs_own_handler_gets_ctrl_c(project):
    source = """
    import signal
    signal.signal(signal.SIGINT, lambda *_: print("Soon"))
    print(say("Hi"))
    """
    transcript = project.passes(source, agent={"main": "bot.py"}, faults=[{"cancel": {"request": 1}}])
    assert transcript.printed == "Soon\nHello\n"


def test_a_client_that_disconnects_ends_a_streamed_response(project):
    source = """
    from starlette.responses import StreamingResponse
    async def pieces():
        yield await run("Pay it.")
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await StreamingResponse(pieces())(scope, receive, send)
    """
    keys = PAYING | {"agent": {"asgi": "bot.py:app"}, "user": [{"post": "/"}] * 2}
    keys["faults"] = [{"cancel": {"tool": "pay"}}]
    assert project.passes(awaited() + dedent(source), **keys).answer == "Paid."
    assert "the first after the cancellation" in project.fails(awaited(clean_up="pass") + dedent(source), **keys)


@pytest.mark.parametrize(
    ("agent", "fault", "message"),
    [
        ({"command": ["true"]}, {"cancel": {"request": 1}}, "in this process"),
        ({}, {"cancel": {"tool": "pay", "after": 1}}, "`after` is for a cancellation at a `request`"),
        ({}, {"cancel": {"stops_reading": True}}, "either `request` or `tool`"),
        ({}, {"restart": {"request": 1}}, "`restart` needs `scratch: true`"),
    ],
)
def test_a_fault_that_cannot_strike_is_rejected(agent, fault, message):
    with pytest.raises(InvalidInput, match=message):
        harness.load({"agent": agent, "user": "Hi", "script": [{"say": "Hello"}], "faults": [fault]})


def test_work_that_goes_on_in_the_background(project):
    source = awaited().replace("async def run(", "async def work(")
    source += "async def run(text): return await asyncio.shield(work(text))"
    assert "went on with request 2" in project.fails(source, faults=[{"cancel": {"tool": "pay"}}], **PAYING)


def test_a_generator_that_yields_while_it_is_closed(project):
    source = """
    def run(text):
        try:
            yield say(text)
        finally:
            yield "The end."
    """
    faults = [{"cancel": {"request": 1, "stops_reading": True}}]
    assert "ignored GeneratorExit" in project.fails(source, faults=faults, **CHECKED)
