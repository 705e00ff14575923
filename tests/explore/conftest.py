import builtins
import json
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from harness.cli import app

LOOP = """
import anthropic

client = anthropic.Anthropic()
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
SPECS = [{"name": name, "description": name, "input_schema": SCHEMA} for name in NAMES]


def run(task):
    history = [{"role": "user", "content": task}]
    for _ in range(5):
        reply = client.messages.create(model="claude-sonnet-5", max_tokens=99, tools=SPECS, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "pause_turn":
            continue
        if reply.stop_reason != "tool_use":
            print("[cut]" * (reply.stop_reason == "max_tokens"), end="")
            return "".join(block.text for block in reply.content if block.type == "text")
        results = []
        for block in reply.content:
            if block.type == "tool_use":
                try:
                    output = USE
                except Exception as error:
                    output = f"It failed: {error!r}"
                results.append({"type": "tool_result", "tool_use_id": block.id, "content": str(output)})
        history.append({"role": "user", "content": results})
    return "Too many turns."
"""


@pytest.fixture
def real_runs(monkeypatch):
    """What the agents' real tools did. They reach it as a built-in, since each run has a fresh module."""
    runs = []
    monkeypatch.setattr(builtins, "really", runs.append, raising=False)
    return runs


@pytest.fixture
def write_agent(tmp_path, monkeypatch, real_runs):
    """A correct loop around the given tools. `use` is the expression that runs `block`."""
    monkeypatch.chdir(tmp_path)

    def write(tools, use, names=("bash",), change=("", "")):
        loop = LOOP.replace("NAMES", repr(names)).replace("USE", use).replace(*change)
        (tmp_path / "agent.py").write_text(dedent(tools) + loop)

    return write


@pytest.fixture
def explore(tmp_path):
    def run(*arguments, runs=25, jobs=1):
        report = tmp_path / "report.json"
        options = ["--runs", str(runs), "--jobs", str(jobs), "--json", str(report)]
        result = CliRunner().invoke(
            app, ["explore", *(arguments or ["agent.py:run"]), *options], catch_exceptions=False
        )
        result.targets = json.loads(report.read_text())["targets"]
        result.found = [finding["invariant"] for target in result.targets for finding in target["findings"]]
        result.warnings = "\n".join(warning for target in result.targets for warning in target["warnings"])
        return result

    return run
