"""Runs a command of the manual in the working folder, without starting an interpreter where that can be helped."""

import multiprocessing
import os
import re
import runpy
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager

from typer.testing import CliRunner

from harness.cli import app, main
from tests.manual.commands import ROOT

EXITS_WITH_1 = re.compile("^(FAIL|FOUND|error  |@@ turn)", re.MULTILINE)
PYTHON_MODULES = ("pip", "pytest", "uvicorn")


def output_of(command):
    """Runs a command to its end, and checks its exit status."""
    typed, rest = re.fullmatch(r"(?:echo (\w+) \| )?(.*)", command).groups()
    typed = f"{typed}\n" if typed else ""
    program, *arguments = shlex.split(rest, comments=True)
    if program == "harness":
        one_job = ["--jobs", "1"] * (arguments[0] in ("explore", "run"))
        result = CliRunner().invoke(app, arguments + one_job, input=typed, catch_exceptions=False)
        if "--fail-on" in arguments:
            assert result.exit_code == ("\n  High: " in result.output), result.output
        else:
            assert result.exit_code == (not typed and bool(EXITS_WITH_1.search(result.output))), result.output
        return result.output
    with started(rest, typed) as (process, output):
        text = output.read()
        process.join()
    assert process.exitcode == 0, text
    return text


@contextmanager
def started(command, typed=""):
    """Yields a command's process and its output. If it is still running at the end, it gets Ctrl-C."""
    reading, writing = os.pipe()
    process = multiprocessing.get_context("fork").Process(target=become, args=(command, typed, writing))
    process.start()
    os.close(writing)
    with open(reading, encoding="utf-8") as output:
        try:
            yield process, output
        finally:
            if process.is_alive():
                os.kill(process.pid, signal.SIGINT)
            output.read()
            process.join()


def become(command, typed, output):
    """Turns this fork into the command. Python code runs here, where the SDKs are already imported."""
    reading, writing = os.pipe()
    os.write(writing, typed.encode())
    os.close(writing)
    for source, target in ((reading, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, 1, "utf-8") for n, mode in enumerate("rww"))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    words = shlex.split(command, comments=True)
    while "=" in words[0]:
        name, _, os.environ[name] = words.pop(0).partition("=")
    if words[0] == "make":
        os.chdir(ROOT)
        words = recipe_of(words)
    if words[0] == "harness":
        sys.argv = words
        return main()
    if words[0] == "pytest":  # It would reuse a test module that this suite has collected under other variables.
        for name in [name for name in sys.modules if name.rpartition(".")[2].startswith("test_")]:
            del sys.modules[name]
    if words[0] in PYTHON_MODULES:
        words = ["python", "-m", *words]
    if words[0] != "python":
        os.execvp(words[0], words)
    sys.orig_argv = [sys.executable, *words[1:]]
    if words[1] == "-m":
        sys.argv = words[2:]
        runpy.run_module(words[2], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words[1:]
        runpy.run_path(words[1], run_name="__main__")


def recipe_of(make):
    """Returns a target's last command. Those before it install packages, which this process already has."""
    printed = subprocess.run([*make, "--dry-run", "--no-print-directory"], check=True, capture_output=True, text=True)
    return shlex.split(printed.stdout.splitlines()[-1].removeprefix(".venv/bin/"))
