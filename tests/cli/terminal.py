"""Runs the `harness` command in this process."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from harness.cli import main
from tests.manual import shell


class Ran(NamedTuple):
    status: int
    text: str


def command(*arguments):
    said = io.StringIO()
    argv = ["harness", *map(str, arguments)]
    with patch("sys.argv", argv), redirect_stdout(said), redirect_stderr(said), pytest.raises(SystemExit) as ended:
        main()
    return Ran(ended.value.code, said.getvalue())


def run_pytest(*arguments):
    """In a fork, which has the SDKs imported, and without the unrelated plugins that take seconds to load."""
    plugins = ["--disable-plugin-autoload", "-p", "harness", "-p", "syrupy", "-p", "xdist"]
    with shell.started(shlex.join(["pytest", *plugins, *arguments])) as (process, output):
        text = output.read()
        process.join()
    return Ran(process.exitcode, text)


def save(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty project as the working folder, for every test of a module that imports this."""
    (tmp_path / "项目" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "项目")
