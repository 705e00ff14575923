import importlib
import sys

import pytest

import harness
from harness import InvalidInput

PLAIN = "def run(text): return say(text)"


@pytest.mark.parametrize(
    "source",
    [
        PLAIN,
        "async def run(text): return say(text)",
        "def run(text): yield from say(text)",
        "async def run(text):\n for piece in say(text): yield piece",
        "def run(text): return ask(text)",
        "def run(*, question): return say(question)",
        "run = lambda text, unused=1: say(text)",
        "def run(client, text): return ask(text, client)",
        "async def run(text, client): return await ask(text, client)",
    ],
)
def test_kinds_of_function(project, source):
    transcript = project.passes(source, user=["One", "Two"], expect={"answer": "Hello", "requests": 2})
    assert "Two" in transcript.text


def test_args_env_and_cwd(project):
    project.write("data/note.txt", "tea")
    source = "import os\ndef run(text, end): return say(text) + os.environ['SIGN'] + open('note.txt').read() + end"
    agent = {"entry": "bot.py:run", "args": {"end": "!"}, "env": {"SIGN": ", "}, "cwd": "data"}
    project.passes(source, agent=agent, expect={"answer": "Hello, tea!"})


def test_injected_tools_take_time_and_are_counted(project):
    project.passes(
        "def run(text, tools): return converse(text, lambda call: tools[call.name](**call.input))",
        tools={"stock": {"returns": 3, "takes": 5}},
        script=[{"call": {"stock": {"item": "tea"}}}, {"say": "Three", "when": "3"}],
        expect={"tool_runs": {"stock": 1}, "elapsed": 5},
    )


BOT = """
class Bot:
    turns = 0
    async def reply(self, text, client=None):
        self.turns += 1
        return f"{ask(text, client).content[0].text} {self.turns}"
"""


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ({"invoke": "Bot().reply(user)"}, "Hello 1"),
        ({"invoke": "(await Bot().reply(user, client)).upper()"}, "HELLO 1"),
        ({"setup": "bot = Bot()", "invoke": "bot.reply(user)"}, "Hello 2"),
    ],
)
def test_invoke(project, keys, answer):
    project.passes(BOT, agent={"entry": "bot.py"} | keys, user=["One", "Two"], expect={"answer": answer})


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        (PLAIN, {"agent": {"entry": "absent.py:run"}}, "absent.py does not exist"),
        (PLAIN, {"agent": {"entry": "absent:run"}}, "No module named 'absent'"),
        (PLAIN, {"agent": {"entry": "bot.py:rum"}}, "no function `rum`.*run"),
        (PLAIN, {"agent": {"entry": "bot.py:run", "cwd": "absent"}}, "absent does not exist"),
        (PLAIN, {"tools": {"pay": {"returns": "ok"}}}, "would never reach the agent"),
        (BOT, {"agent": {"entry": "bot.py:Bot"}}, "Use `invoke"),
        (BOT, {"agent": {"entry": "bot.py", "invoke": "Bat().reply(user)"}}, "NameError"),
        ("def run(text, history): pass", {}, "cannot be called.*history"),
        ("def run(:", {}, "SyntaxError"),
        ("input()", {}, "(?s)bot.py:2.*start it with `main`"),
    ],
)
def test_an_agent_that_cannot_start_is_bad_input(project, source, keys, message):
    with pytest.raises(InvalidInput, match=message):
        project.run(source, **keys)


@pytest.mark.parametrize("call", ["say('Hi')", "try: say('Hi')\nexcept BaseException: pass"])
def test_a_model_call_at_import_points_to_main(project, call):
    assert "{main: FILE}" in project.fails(f"{call}\n{PLAIN}")


def test_a_run_without_a_request_fails(project):
    assert "no model request was seen" in project.fails("def run(text): return 'Hello'", expect={"answer": "Hello"})


def test_an_exception_shows_where_it_came_from(project):
    assert "bot.py:2 in run" in project.fails("def run(text): return say(text) + 1")


def test_asking_for_input_for_ever_is_no_answer(project):
    source = "def run(text):\n say(text)\n while True:\n  try: input()\n  except EOFError: pass"
    assert "keeps reading standard input" in project.fails(source)


def test_what_it_prints_is_kept(project, capsys):
    source = "import sys\ndef run(text): print(say(text), '北京'); sys.stdout.buffer.write(b'!')"
    project.passes(source, expect={"printed": "Hello 北京\n!"})
    assert capsys.readouterr().out == ""


BODY = "json={'model': 'claude-sonnet-5', 'max_tokens': 9, 'messages': [{'role': 'user', 'content': text}]}"


@pytest.mark.parametrize(
    ("made", "used"),
    [
        ("anthropic.Anthropic(base_url='https://gateway.invalid/a/b')", "ask(text, made)"),
        ("anthropic.Anthropic(http_client=httpx2.Client(proxy='http://proxy.invalid'))", "ask(text, made)"),
        ("anthropic.AsyncAnthropic()", "asyncio.run(ask(text, made))"),
        ("openai.OpenAI()", "made.chat.completions.create(model='gpt-4o', messages=[dict(role='user', content=text)])"),
        ("httpx.Client()", f"made.post('https://gateway.invalid/v1/messages', {BODY})"),
        ("httpx.AsyncClient()", f"asyncio.run(made.post('https://gateway.invalid/v1/messages', {BODY}))"),
        (
            "os.environ.update(ANTHROPIC_BASE_URL='https://dotenv.invalid', ANTHROPIC_API_KEY='made-up')",
            "ask(text)",
        ),
    ],
)
def test_a_client_of_its_own_is_intercepted(project, tripwire, made, used):
    source = f"import anthropic, asyncio, httpx, httpx2, openai, os\nmade = {made}\ndef run(text): {used}"
    assert project.passes(source, expect={"requests": 1}).replies[0].text == "Hello"
    assert tripwire == []


COUNTING = "from model import say\n{}\ndef run(text): say(text); seen.append(text); return str(len(seen))"


@pytest.mark.parametrize(
    ("entry", "file", "sibling", "statement"),
    [
        ("counter.py:run", "counter.py", "state.py", "from state import seen"),
        ("my-bot.v2.py:run", "my-bot.v2.py", "state.py", "from state import seen"),
        ("src/json.py:run", "src/json.py", "src/state.py", "from state import seen"),
        ("counter.py:run", "counter.py", "loose/state.py", "from loose.state import seen"),
        ("shop/counter.py:run", "shop/counter.py", "shop/state.py", "from .state import seen"),
        ("shop/__init__.py:run", "shop/__init__.py", "shop/state.py", "from .state import seen"),
        ("shop.counter:run", "shop/counter.py", "shop/state.py", "from . import state; seen = state.seen"),
    ],
)
def test_each_run_has_fresh_modules(project, entry, file, sibling, statement):
    project.write("shop/__init__.py", "")
    project.write(sibling, "seen = []")
    project.write(file, COUNTING.format(statement))
    for _ in range(2):
        project.passes(agent={"entry": entry}, user=["One", "Two"], expect={"answer": "2"})


def test_modules_imported_before_the_run_are_set_aside_and_put_back(project, monkeypatch):
    project.write("state.py", "seen = []")
    project.write("counter.py", COUNTING.format("from state import seen"))
    monkeypatch.syspath_prepend(project.folder)
    counter = importlib.import_module("counter")
    counter.seen.append("before")
    project.passes(agent={"entry": "counter.py:run"}, expect={"answer": "1"})
    assert sys.modules["counter"] is counter
    assert counter.seen == ["before"]


def test_a_package_that_outlives_the_run_keeps_none_of_its_modules(project, monkeypatch):
    project.write("elsewhere/kit/__init__.py", "")
    project.write("elsewhere/kit/state.py", "seen = []")
    monkeypatch.syspath_prepend(project.folder / "elsewhere")
    importlib.import_module("kit")
    for _ in range(2):
        project.passes(COUNTING.format("from kit import state; seen = state.seen"), expect={"answer": "1"})


def test_the_same_names_in_two_folders(project):
    for name in ("first", "second"):
        project.write(f"{name}/words.py", f"NAME = {name!r}")
        project.write(f"{name}/agent.py", "import model, words\ndef run(text): model.say(text); return words.NAME")
    for name in ("first", "second", "first"):
        project.passes(agent={"entry": f"{name}/agent.py:run"}, expect={"answer": name})


def test_an_edit_within_the_same_second_is_seen(project):
    for word in ("one", "two"):
        project.passes(f"def run(text): say(text); return {word!r}", expect={"answer": word})


@pytest.mark.parametrize("start", [{"entry": "{}:chat"}, {"entry": "{}", "invoke": "chat(session, user)"}])
def test_the_only_session_is_named_default(start, tmp_path):
    path = tmp_path / "agent.py"
    path.write_text("def chat(session, text):\n    return f'{session}: {text}'")
    agent = {key: value.format(path) for key, value in start.items()}
    expect = {"requests": 0, "answer": "default: Hello"}
    assert not harness.load({"agent": agent, "user": "Hello", "script": [], "expect": expect}).run().failures
