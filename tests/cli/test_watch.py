"""`harness run --watch`, as one real process for each test. The agents use no SDK, which keeps this quick."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

from harness.cli.watch import show_rounds
from harness.watch.dependencies import Dependencies
from harness.watch.inputs import Input
from harness.watch.session import RoundEnded, StillRunning
from tests.cli.terminal import command, project, save  # noqa: F401
from tests.report.entries import changed, weather

pytestmark = pytest.mark.timeout(120)


class Watching:
    def __init__(self, process):
        self.process = process
        self.log = None
        """A file that gets a copy of each line, as `tee` would write it."""

    def until(self, pattern):
        text = ""
        for line in self.process.stdout:
            text += line
            if self.log:
                print(line, end="", file=self.log, flush=True)
            if re.search(pattern, line):
                return text
        raise AssertionError(f"it ended after:\n{text}")

    def round(self):
        """The verdicts of the next round, such as `PASS a`."""
        self.text = self.until(r"^\d+ scenarios?: ")
        return [" ".join(found) for found in re.findall(r"^([A-Z]+) +scenarios/(\w+)", self.text, re.MULTILINE)]

    def after_saving(self, name, text):
        replace(name, text)
        return self.round()


def replace(name, text):
    """Saves atomically, so that one save is one round however busy the machine is."""
    Path(name).parent.mkdir(exist_ok=True)
    save(".saving", text).replace(name)


@contextmanager
def watching(*arguments):
    line = [sys.executable, "-m", "harness", "run", "--watch", *arguments]
    path = os.pathsep.join(map(os.path.abspath, ["../site-packages", "../editable"]))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(line, env=os.environ | {"PYTHONPATH": path}, **options) as process:
        try:
            yield Watching(process)
        finally:
            process.send_signal(signal.SIGINT)
            rest = process.stdout.read()  # It ends only once every process that inherited it has.
    assert (process.returncode, "Traceback" in rest) == (130, False), rest


def scenario(name, answer="yes", more=""):
    expect = f"expect: {{requests: 0, answer: '{answer}'}}\n"
    return f"agent: {{entry: '../{name}.py:run'}}\nuser: Hi\nscript: []\n{more}{expect}"


def agent(expression, first=""):
    return f"{first}\ndef run(text):\n    return str({expression})\n"


def test_a_save_runs_what_it_affects_and_every_mistake_is_recovered_from():
    save("../editable/helper.py", "WORD = 'yes'")
    save("a.py", agent("helper.WORD", "import helper"))
    save("b.py", agent("open('../word.txt').read()"))
    save("word.txt", "yes")
    save("scenarios/base.yaml", "shared: true\n")
    for name in "ab":
        save(f"scenarios/{name}.yaml", scenario(name, more="extends: base.yaml\n"))
    with watching("--json", "out.json") as watch:
        assert watch.round() == ["PASS a", "PASS b"]
        assert watch.after_saving("../editable/helper.py", "WORD = 'not'") == ["FAIL a"]
        assert watch.after_saving("word.txt", "no") == ["FAIL b"]
        assert "1 earlier failure not affected by this change: scenarios/a.yaml" in watch.text
        assert [one["passed"] for one in json.loads(Path("out.json").read_text())["scenarios"]] == [False, False]
        assert watch.after_saving("a.py", "def run(") == ["INVALID a"]
        Path("a.py").unlink()
        assert watch.round() == ["INVALID a"]
        assert watch.after_saving("a.py", agent("__import__('ctypes').CDLL(None)._exit(3)")) == ["FAIL a"]
        assert "ended with exit status 3" in watch.text
        assert watch.after_saving("a.py", agent("'yes'")) == ["PASS a"]
        assert watch.after_saving("scenarios/base.yaml", "shared: true\nseed: 1\n") == ["FAIL b", "PASS a"]
        assert watch.after_saving("scenarios/c.yaml", scenario("a")) == ["PASS c"]
        Path("scenarios/c.yaml").unlink()
        assert watch.round() == []
        watch.until("Watching")
        replace("pyproject.toml", "[tool.harness")
        watch.until("is not valid TOML")
        assert watch.after_saving("pyproject.toml", "[tool.harness]") == ["FAIL b", "PASS a"]


def test_a_library_is_kept_only_where_a_cold_run_would_see_the_same():
    library = "import datetime, os\nPID = os.getpid()\nMODE = os.environ.get('MODE')\nDAY = datetime.date.today()"
    save("../site-packages/lib/__init__.py", library)
    save("../site-packages/lib/part.py", "")
    save("../site-packages/noisy.py", "import lib, os\nos.environ['NOISY'] = 'yes'")
    save("../site-packages/patcher.py", "import string\nstring.capwords = lambda text: 'patched'")
    save("scenarios/a.yaml", scenario("a"))

    def holds(condition, first=""):
        verdicts = watch.after_saving("a.py", agent(f"'yes' if {condition} else 'no'", f"import os\n{first}"))
        assert verdicts == ["PASS a"], watch.text

    with watching() as watch:
        watch.round()
        holds("lib.PID == os.getpid()", "import lib.part")
        holds("lib.PID == os.getppid() and not hasattr(lib, 'part')", "import lib")
        holds("lib.DAY == datetime.date.today() and lib.PID == os.getppid()", "import lib, datetime")
        assert watch.after_saving("scenarios/a.yaml", scenario("a", more="clock: {start: 2001-01-01}\n")) == ["FAIL a"]
        holds("lib.DAY.year == 2001 and lib.PID == os.getppid()", "import lib")
        holds("lib.MODE == 'b'", "os.environ['MODE'] = 'b'\nimport lib")
        for _ in range(2):
            holds("os.environ['NOISY'] and lib.MODE == 'b'", "os.environ['MODE'] = 'b'\nimport noisy, lib")
        holds("lib.PID == os.getppid()", "os.environ['MODE'] = 'b'\nimport lib")
        save("../site-packages/lib/__init__.py", "NEW = True")
        holds("lib.NEW", "import lib")
        holds("string.capwords('a') == 'patched'", "import patcher, string")
        holds("string.capwords('a') == 'A'", "import string")
        holds("lib.NEW", "import lib")
        assert watch.after_saving("lib.py", "NEW = False") == ["FAIL a"]


def test_writes_cause_no_rounds_and_a_hang_is_interrupted():
    save("a.py", agent("'yes'", "open('log.txt', 'a').write('x')\nopen('log.txt').read()"))
    save("scenarios/a.yaml", scenario("a").replace("requests: 0", "requests: 0, snapshot: true"))
    program = "agent: {command: [sh, -c, 'echo x >> count.txt']}\nuser: Hi\nscript: []\nexpect: {requests: 0}\n"
    # It holds the interpreter's lock and ignores Ctrl-C, so that only killing it helps.
    hang = "import signal\nsignal.signal(2, signal.SIG_IGN)\nprint('hangs', file=open(1, 'w'), flush=True)\n9**9**9**9"
    with watching("--update", "--html", "out.html") as watch:
        assert watch.round() == ["PASS a"]
        assert "PASS" not in watch.until("Watching")
        replace("scenarios/b.yaml", program)
        assert watch.until("Watching").count("PASS") in (1, 2)  # The program's write may cause one more.
        Path("scenarios/b.yaml").unlink()
        assert watch.round() == []
        replace("a.py", hang)
        watch.until("hangs")
        assert watch.after_saving("a.py", agent("'yes'")) == ["PASS a"]
        assert "was interrupted" in watch.text
        replace("a.py", hang)
        watch.until("hangs")


def test_a_piped_log_starts_no_round_and_a_shared_change_is_shown_once():
    save("a.py", agent("open('../word.txt').read()"))
    save("word.txt", "yes")
    for name in "ab":
        save(f"scenarios/{name}.yaml", scenario("a").replace("answer: 'yes'", "snapshot: true"))
    assert command("run", "--update").status == 0
    save("scenarios/c.yaml", "agent: {command: ['true']}\nuser: Hi\nscript: []\nexpect: {requests: 0}\n")
    with open("log", "w") as log, watching() as watch:
        watch.log = log
        assert watch.round() == ["PASS a", "PASS b", "PASS c"]
        assert "PASS" not in watch.until("Watching")
        assert watch.after_saving("word.txt", "no") == ["PASS c", "FAIL a", "FAIL b"]
        assert watch.text.count("+answered: no") == 1
        assert "CHANGE  1: 2 snapshots have the same change" in watch.text


def test_a_held_librarys_function_is_patched_as_in_a_cold_run():
    save("../site-packages/lib.py", "def look():\n    return 'real'")
    save("a.py", agent("lib.look()", "import lib"))
    tools = "tools: {look: {patch: 'lib:look', returns: 'yes'}, shell: {patch: 'subprocess:getoutput'}}\n"
    save("scenarios/a.yaml", scenario("a", more=tools))
    with watching() as watch:
        assert watch.round() == ["PASS a"], watch.text
        assert watch.after_saving("a.py", agent("lib.look()", "import lib  # Saved.")) == ["PASS a"], watch.text


def test_only_a_file_that_gains_our_output_is_taken_for_a_log():
    dependencies = Dependencies()
    dependencies.begin(Path("a.yaml"))
    gains = {"log": "12:00 FAIL    scenarios/a.yaml\n", "totals": "2 scenarios: 2 passed\n"}
    gains |= {"agent.js": "// FAIL in a.yaml\n", "a.yaml": "# 2 scenarios: 2 passed\n"}
    for name, gain in gains.items():
        source = Input("file", str(save(name, "// PASS    scenarios/a.yaml\n").absolute()))
        dependencies.add(Path("a.yaml"), source, source.stamp())
        with open(name, "a") as file:
            file.write(gain)
    assert {Path(source.path).name for source in dependencies.changed()} == {"agent.js", "a.yaml"}


def test_a_slow_scenario_does_not_split_a_shared_change(monkeypatch, capsys):
    one, two = (changed(weather(), weather(answer="Foggy."), name) for name in ("one.yaml", "two.yaml"))
    events = (event for event in [one, StillRunning(two.path), two, RoundEnded([one, two], [one, two])])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(typer.Exit):
        show_rounds(SimpleNamespace(events=lambda: events), lambda entries: None)
    text = capsys.readouterr().out
    assert "two.yaml is still running" in text
    assert text.count("+answered: Foggy.") == 1


@pytest.mark.parametrize("option", ["--mode=live", "--mode=record", "--jobs=2"])
def test_what_cannot_be_watched_is_refused(option):
    ran = command("run", "--watch", option)
    assert (ran.status, "--watch" in ran.text) == (2, True)
