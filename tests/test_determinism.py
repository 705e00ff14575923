"""The project's own scenarios give the same bytes however, and wherever, they run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness

ROOT = Path(__file__).parents[1]


def snapshots(root):
    return {path.relative_to(root): path.read_bytes() for path in (root / "scenarios").rglob("*.transcript")}


@pytest.mark.parametrize("name", ["examples/chat", "loop/parallel_calls", "recorded/add_with_faults"])
def test_twenty_runs_are_identical(name):
    path = ROOT / "scenarios" / f"{name}.yaml"
    scenario = harness.load(path)
    transcripts = [scenario.run().transcript for _ in range(20)]
    stored = (path.parent / "__snapshots__" / f"{path.stem}.transcript").read_bytes()
    assert {transcript.text.encode() for transcript in transcripts} == {stored}
    assert len({tuple(reply.id for reply in transcript.replies) for transcript in transcripts}) == 1


@pytest.mark.parametrize(
    ("command", "environment"),
    [
        (
            "harness run --update",
            {"PYTHONHASHSEED": "1", "TZ": "CST-8", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        ),
        (
            "pytest -p harness -p syrupy -p xdist -n 2 --snapshot-update scenarios",
            {"PYTHONHASHSEED": "2", "TZ": "NST3:30NDT", "LC_ALL": "C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        ),
    ],
    ids=["command", "xdist"],
)
def test_another_hash_seed_zone_locale_and_folder_write_the_same_snapshots(tmp_path, command, environment):
    copy = tmp_path / "项目 é"
    for folder in ("scenarios", "cassettes", "examples"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__*__", "node_modules"))
    (copy / "pyproject.toml").touch()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    finished = subprocess.run(
        [sys.executable, "-m", *command.split()], cwd=copy, env=inherited | environment, capture_output=True
    )
    assert finished.returncode == 0, (finished.stdout + finished.stderr).decode()
    assert len(snapshots(copy)) >= 20
    assert snapshots(copy) == snapshots(ROOT)
