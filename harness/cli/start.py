"""Defines the commands that help to write first scenarios: `harness init`, `harness schema` and `harness import`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.base.files import shown
from harness.base.text import count
from harness.cli import output


def init(
    folder: Annotated[
        str,
        typer.Argument(metavar="[DIR | FILE]", help="Where to write a project, or your agent's .py or .ipynb file."),
    ] = ".",
) -> None:
    """Write a scenario that starts the agent in FILE, or a small example project in DIR. It overwrites nothing.

    FILE may name the agent, as in bot.py:run or bot.py:Bot.reply. The scenario goes into the first folder of
    [tool.harness] paths. Exit status: 0 it passes, 1 it fails and has the cause at its top, 2 no agent was found.
    """
    from harness.explore.drafting.writing import names_an_agent

    if names_an_agent(folder):
        _write_scenario(folder)
    else:
        _write_project(Path(folder))


def _write_scenario(target: str) -> None:
    from harness.explore.drafting.writing import create

    path, draft = create(target)
    output.labelled("wrote", "green", shown(path))
    for warning in draft.warnings:
        output.labelled("WARN", "yellow", warning)
    command = f"harness run {shlex.quote(shown(path))}"
    if draft.failures:
        advice = (
            "Fill in what the agent needs: how to start it under `agent`, its variables under `agent.env`, the replies "
            f"that it expects under `script`, and stand-ins under `tools`. Then, with no sandbox: {command}"
        )
        output.problem("\n".join(["The scenario does not pass yet:", *draft.failures, advice]))
        output.exit_with(failed=True)
    output.say(f"\nIt passes. Check the lines marked `Guessed`.\nNext: {command}")


def _write_project(folder: Path) -> None:
    from harness.scenario.starter import create

    written, failures = create(folder)
    for path in written:
        output.labelled("wrote", "green", shown(path))
    if failures:
        output.problem("\n".join(["The scenario does not pass here. Check [tool.harness.defaults].", *failures]))
        output.exit_with(failed=True)
    cd = "" if shown(folder) == "." else f"cd {shlex.quote(shown(folder))} && "
    output.say(f"\nNext: {cd}harness run")


def schema() -> None:
    """Print the JSON Schema of a scenario file, for editors."""
    from harness.scenario.editor_schema import scenario_schema

    typer.echo(json.dumps(scenario_schema(), indent=2))


def import_(
    cassettes: Annotated[list[Path], typer.Argument(help="Cassettes, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the scenarios.")],
    force: Annotated[bool, typer.Option("--force", help="Overwrite scenarios of the same name.")] = False,
) -> None:
    """Turn recordings into scripted scenarios, one for each conversation.

    Each is run before it is written, without [tool.harness.defaults]. A cassette that is corrupt, does not pass or
    would put a secret in a scenario is named. The others go on, and the exit status is 2.
    """
    from harness.recordings.importing import import_cassettes

    scenarios = imported = refused = 0
    for result in import_cassettes(cassettes, out, force=force):
        for path in result.written:
            output.labelled("wrote", "green", shown(path))
        if result.problem:
            output.problem(f"{shown(result.cassette)} was not imported: {result.problem}")
            refused += 1
        else:
            scenarios += len(result.written)
            imported += 1
    rest = f". {count(refused, 'cassette')} could not be imported." if refused else ""
    output.say(f"\n{count(scenarios, 'scenario')} from {count(imported, 'cassette')}{rest}")
    output.exit_with(invalid=refused)
