"""Every command in the manual and the examples is run: in a `tested` block, by `.ci/run`, or in a session here.

A session gives a long command its smallest size, and a command that wants a key a provider on loopback.
"""

import importlib
import os
import re
import shlex
import shutil
import socket
import sys
import tomllib
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import anthropic  # noqa: F401  # Once, and not in every fork.
import pytest

from tests.cli.terminal import project, save  # noqa: F401
from tests.manual import commands, model, shell
from tests.manual.ci_trace import FreshClone
from tests.manual.commands import PAGES, ROOT
from tests.services.model.provider import serving

pytestmark = pytest.mark.timeout(180)

EXPORT = "export ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy OPENAI_BASE_URL={url}/v1 OPENAI_API_KEY=dummy"
NO_REQUESTS = "agent: {{entry: '{}:run'}}\nuser: Hi\nscript: []\nexpect: {{requests: 0}}"
ECHO = "def run(text):\n    return text"
SESSIONS = {}
"""For each function that prepares a folder, its commands, each with a pattern that its output must have."""


def session(*steps):
    """A command that ends in `&` runs until the session's end."""

    def register(prepare):
        SESSIONS[prepare] = steps
        return prepare

    return register


def copy(*names):
    for name in names:
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__"))


def save_block(page, containing, name):
    blocks = re.findall(r"^```yaml.*?\n(.*?)^```$", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    save(name, next(block for block in blocks if containing in block))


def needs(*modules):
    if not all(map(find_spec, modules)):
        pytest.skip("install the `frameworks` and `bench` extras")


@session(
    ("pytest weather.yaml --harness-mode scripted", "1 passed"),
    ("harness init bot.py:run", "wrote   scenarios/bot.yaml"),
    ("harness explore my_agent.py:run --runs 2 --fail-on high --html findings.html", "in 2 runs"),
    ("harness schema", '"properties"'),
)
def own_agent():
    save_block("README.md", "rate_limit", "weather.yaml")
    for name in ("my_agent.py", "bot.py"):
        shutil.copy(ROOT / "examples" / "tutorial_agent.py", name)


@session(("harness run --watch &", "1 passed"), ("harness serve scenario.yaml --port 0 &", "Ctrl-C"))
def until_ctrl_c():
    save("scenario.yaml", "script: []")
    save("scenarios/a.yaml", NO_REQUESTS.format("../a.py"))
    save("a.py", ECHO)


@session(
    (EXPORT, ""),
    ("harness record scenarios/weather.yaml --update", "1 passed"),
    ("harness run scenarios/weather.yaml", "1 passed"),
    ("harness record --stale", "scenarios/weather.yaml"),
    ("harness drift", "SAME"),
    ("harness run --mode live", "1 passed"),
)
def recording():
    save_block("docs/recording.md", "cassette:", "scenarios/weather.yaml")
    shutil.copy(ROOT / "examples" / "tutorial_agent.py", "my_agent.py")


@session(
    (EXPORT, ""),
    ("harness record scenarios/recorded --update", r"scenarios: \d+ passed\n"),
    ("cd {root}", ""),
    ("HARNESS_LOCAL_MODEL={url} pytest tests/services/model/test_local_model.py", "2 passed"),
)
def local_model():
    copy("scenarios/recorded")


@session(
    (EXPORT, ""),
    ('python examples/weather.py "How much warmer is Beijing than Oslo?"', "Done"),
    ('python examples/react.py "What weekday is 2026-04-11?"', "Done"),
    ("echo Hi | python examples/chat.py", "Done"),
    ("harness explore examples/tutorial_agent.py:run --runs 2", "in 2 runs"),
)
def example_agents():
    os.chdir(ROOT)


@session(
    ("pip install fastapi httpx mcp openai --dry-run --no-index", "already satisfied: mcp"),
    ("harness run examples/support/scenarios", r"scenarios: \d+ passed\n"),
    ("uvicorn shop_server:app --port {port} --app-dir examples/support &", "running on"),
    ("sed -i.old s/8321/{port}/ examples/support/scenarios/recorded.yaml", ""),
    (EXPORT, ""),
    ("harness record examples/support/scenarios/recorded.yaml --update", "1 passed"),
)
def support_service():
    copy("examples/support")


@session(("harness run examples/typescript", "1 passed"))
def typescript():
    os.chdir(ROOT)
    if not Path("examples/typescript/node_modules").is_dir():
        pytest.skip("run `npm install` in examples/typescript first")


@session(("harness run examples/frameworks", r"scenarios: \d+ passed\n"))
def framework_examples():
    needs("langchain", "pydantic_ai", "agents")
    os.chdir(ROOT)


@session(("python docs/reference/generate.py", ""), ("cat docs/reference/faults.md", "rate_limit"))
def reference():
    save("docs/reference/generate.py", (ROOT / "docs" / "reference" / "generate.py").read_text("utf-8"))


@session(
    ("python -m benchmarks.soak 1", "Trio: 1 distinct"),
    ("python benchmarks/zoo.py built-in --correct-runs 1 --jobs 1", "no finding"),
    ("make switch-off ONLY='gemini rule no-contents'", "0 of 1 went unnoticed"),
)
def maintainers_checks():
    os.chdir(ROOT)


@session(("python benchmarks/repeatability.py --load 0 --processes 1 --runs 1 {folder}/a.yaml", "same in 1 of 1"))
def repeatability():
    save("a.yaml", NO_REQUESTS.format("a.py"))
    save("a.py", ECHO)
    os.chdir(ROOT)


@session(("make bench ROWS='--repeat 1 no-sdk'", "Every target was met"))
def benchmarks():
    needs("cassetter")


@session(("make frameworks ROWS='--no-install --venvs {folder} boto3'", "5 of 5 cells work"))
def table_of_frameworks():
    Path("boto3").mkdir()
    for name in ("bin", "lib", "pyvenv.cfg"):
        Path("boto3", name).symlink_to(Path(sys.prefix, name))


def read_until(pattern, lines):
    text = ""
    while not re.search(pattern, text) and (line := lines.readline()):
        text += line
    return text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize("prepare", SESSIONS, ids=lambda prepare: prepare.__name__)
def test_a_session_prints_what_it_should(prepare, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    values = {"folder": Path.cwd(), "root": ROOT, "port": free_port()}
    prepare()
    with ExitStack() as stack:
        for template, pattern in SESSIONS[prepare]:
            if template == EXPORT:
                provider = stack.enter_context(serving(monkeypatch))
                provider.answers = [model.answer] * 100
                values["url"] = provider.url
            command = template.format(**values)
            program, *arguments = shlex.split(command)
            output = ""
            if program == "export":
                for assignment in arguments:
                    monkeypatch.setenv(*assignment.split("="))
            elif program == "cd":
                os.chdir(*arguments)
            elif arguments[-1] == "&":
                _, lines = stack.enter_context(shell.started(command.removesuffix("&")))
                output = read_until(pattern, lines)
            else:
                output = shell.output_of(command)
            assert re.search(pattern, output), f"{command} printed:\n{output}"


@pytest.fixture(scope="module")
def all_that_is_run(tmp_path_factory):
    in_ci = FreshClone(tmp_path_factory.mktemp("ci")).commands_of("bash .ci/run")
    assert "pytest -q -n auto" in "\n".join(in_ci)  # With no path, so it runs every file under `testpaths`.
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]["testpaths"]
    test_files = [path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("test_*.py")]
    return [
        *in_ci,
        *(f"pytest {path}" for path in test_files),
        *(command for page in PAGES for command in commands.in_tested_blocks(page.read_text("utf-8"))),
        *(command for steps in SESSIONS.values() for command, _ in steps),
    ]


def test_every_command_is_run(all_that_is_run):
    places = dict(commands.documented())
    missing = [
        f"{places[command].relative_to(ROOT)}: {command}" for command in commands.not_among(places, all_that_is_run)
    ]
    assert not missing, "Put these in a `console tested` block, or add a session for them:\n" + "\n".join(missing)


@pytest.mark.parametrize(
    "text",
    [
        "Run `make release`.",
        "Run `harness run\n--no-such-option`.",
        "| Run |\n|---|\n| `cargo build --release` |",
        "Run `pytest tests/test_gone.py`.",
        "Run `.ci/publish`.",
        "Run:\n\n    npm test",
        "```sh\ncargo build\n```",
        "```\npip install -e '.[other]'\n```",
        "- Run:\n  ```console\n  $ python benchmarks/new.py\n  ```",
    ],
)
def test_a_new_command_is_noticed(text, all_that_is_run):
    assert len(commands.not_among(commands.in_markdown(text), all_that_is_run)) == 1


def test_the_rows_that_the_manual_names_exist():
    needs("cassetter")
    named = [shlex.split(command, comments=True) for command, _ in commands.documented()]
    rows = [
        words[2].removeprefix("ROWS=").split()[-1] for words in named if words[:2] == ["make", "bench"] and words[2:]
    ]
    assert rows
    assert set(rows) <= importlib.import_module("benchmarks.__main__").ROWS.keys()


@pytest.mark.parametrize(("target", "extra", "last"), [("demo", "openai", "harness run"), ("test", "dev", "pytest")])
def test_the_readmes_commands_do_their_set_up_once(target, extra, last, tmp_path):
    clone = FreshClone(tmp_path)
    first = clone.commands_of(f"make {target}")
    assert not commands.not_among(["python3 -m venv .venv", f"pip install -e .[{extra}]", last], first)
    assert clone.commands_of(f"make {target}") == [first[0], first[-1]]
