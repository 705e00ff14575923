import io
import runpy
from pathlib import Path

import anthropic
import pytest

from tests.agent.fake import Broken, Fake, Status, call, reply

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def fake(monkeypatch):
    fake = Fake()
    monkeypatch.setattr(anthropic, "Anthropic", fake.client)
    return fake


def test_weather(fake):
    fake.answers = [reply(call(city="Oslo"), call("subtract", "call_2", a=26, b=9)), reply("17°C warmer.")]
    assert runpy.run_path(EXAMPLES / "weather.py")["run"]("Compare.") == "17°C warmer."
    assert fake.results() == [("call_1", '{"celsius": 9, "sky": "rain"}'), ("call_2", "17.0")]


def test_react(fake):
    action = 'Action: add_days\nAction Input: {"start": "2026-01-01", "days": 100}'
    fake.answers = [reply(action), reply("Final Answer: 11 April.")]
    assert runpy.run_path(EXAMPLES / "react.py")["run"]("When?") == "11 April."
    assert fake.messages()[-1].text == 'Observation: "2026-04-11"'


def test_chat_outlives_failures_and_ends_with_its_input(fake, waits, monkeypatch, capsys):
    hello = reply("Hello \x1bthere.")
    fake.answers = [Broken(hello, -1), hello, Status(400), reply(call("current_time")), reply("Late.")]
    monkeypatch.setattr("sys.stdin", io.StringIO("Hi\n\nOops\nTime?\n"))
    runpy.run_path(EXAMPLES / "chat.py", run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == ["> Hello there.", "[That reply broke off. Ignore it.]", "Hello there.", "> > "]
    assert lines[4].startswith("[Failed: ")
    assert lines[5:] == ["> [current_time]", "Late.", "> "]
