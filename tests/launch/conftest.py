import gc
import sys
from textwrap import dedent
from unittest.mock import Mock

import pytest

import harness
from harness.launch.modules import file_of
from tests.transports.tripwire import tripwire  # noqa: F401

MODEL = '''
import anthropic

NAMES = ["unlisted"]

def ask(content, client=None, **options):
    messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
    create = (client or anthropic.Anthropic()).messages.create
    return create(model="claude-sonnet-5", max_tokens=99, messages=messages, **options)

def say(text):
    return ask(text).content[0].text

def converse(text, use):
    """A tool loop. `use` gets each call's block."""
    messages = [{"role": "user", "content": text}]
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in NAMES]
    while (reply := ask(messages, tools=tools)).stop_reason == "tool_use":
        results = [{"type": "tool_result", "tool_use_id": b.id, "content": str(use(b))} for b in reply.content]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return reply.content[0].text
'''


class Project:
    """A user's folder, in which `model.py` has what every small agent here needs."""

    def __init__(self, folder):
        self.folder = folder
        self.write("pyproject.toml", "")
        self.write("model.py", MODEL)

    def write(self, name, source):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(source), "utf-8")
        return path

    def run(self, source=None, **keys):
        if source is not None:
            self.write("bot.py", "from model import ask, converse, say\n" + dedent(source))
        if keys.get("tools"):  # The fake calls only tools that the request offers.
            self.write("model.py", MODEL.replace('["unlisted"]', repr(list(keys["tools"]))))
        defaults = {"agent": {"entry": "bot.py:run"}, "user": "Hi", "script": [{"say": "Hello", "times": "forever"}]}
        return harness.load(defaults | keys).run()

    def passes(self, source=None, **keys):
        result = self.run(source, **keys)
        assert result.passed, "\n".join(result.failures + result.notes)
        return result.transcript

    def fails(self, source=None, **keys):
        result = self.run(source, **keys)
        assert not result.passed
        return "\n".join(result.failures)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield Project(tmp_path)
    for name in sys.modules.keys() - before:
        if str(tmp_path) in file_of(sys.modules[name]):
            del sys.modules[name]


@pytest.fixture
def small_heap(monkeypatch):
    """Hides older objects from the collector, since a crash or a patch makes it go through every SDK's."""
    unfreeze = Mock(wraps=gc.unfreeze)
    monkeypatch.setattr(gc, "unfreeze", unfreeze)
    gc.freeze()
    yield
    if not unfreeze.called:  # After a run has unfrozen the heap, a collection takes more than a second.
        gc.collect()
    gc.unfreeze()
