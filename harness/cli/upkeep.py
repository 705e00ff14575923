"""Defines the commands that maintain recordings: `harness cassettes` and `harness drift`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.base.files import MEGABYTE, shown
from harness.base.text import count
from harness.cli import output
from harness.cli.run import JsonFile, Paths

if TYPE_CHECKING:
    from harness.recordings.inventory import Item

_MOST_USERS_SHOWN = 5
_SUMMARY_WORDS = {"secret": "with secrets"}


def cassettes(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Cassettes, scenarios, or folders. By default, the whole project.", show_default=False),
    ] = None,
    large: Annotated[float, typer.Option(min=0, metavar="MB", help="A cassette over this size is reported.")] = 1,
    json_file: JsonFile = None,
) -> None:
    """List cassettes, and find unused ones, large ones and secrets. It deletes nothing.

    A cassette is unused if no scenario names it and no Python file mentions it. A secret is the value of a secret
    variable, text shaped like a well-known key, or a credential in a header or URL. Exit status: 1 something was found,
    2 a cassette is unreadable.
    """
    from harness.recordings import inventory

    items = inventory.list_cassettes(paths or [], large * MEGABYTE)
    output.refuse_to_overwrite(json_file, [path for item in items for path in (item.path, *item.users)])
    for item in items:
        _print(item)
    kinds = Counter(kind for item in items for kind in dict(item.findings))
    summary = ", ".join(f"{number} {_SUMMARY_WORDS.get(kind, kind)}" for kind, number in kinds.items())
    output.say(f"\n{count(len(items), 'cassette')}: {summary or 'nothing found'}" if items else "There is no cassette.")
    output.write_json(json_file, {"cassettes": [item.as_json() for item in items]})
    output.exit_with(invalid=kinds["unreadable"], failed=kinds)


def _print(item: "Item") -> None:
    """Prints one cassette's details, the files that use it, and its findings."""
    label, colour = ("FOUND", "red") if item.findings else ("OK", "green")
    output.labelled(label, colour, shown(item.path))
    if item.size_bytes:
        age = "age unknown" if item.age_days is None else f"{count(item.age_days, 'day')} old"
        kilobytes = item.size_bytes / 1024
        size = f"{kilobytes:.1f} KB" if kilobytes < 1024 else f"{kilobytes / 1024:.1f} MB"
        output.say(", ".join([age, *item.models, size, count(item.exchanges, "exchange")]), indent=2)
    if item.users:
        rest = len(item.users) - _MOST_USERS_SHOWN
        names = ", ".join(map(shown, item.users[:_MOST_USERS_SHOWN]))
        if rest > 0:
            names += f" and {rest} more"
        output.say(f"used by {names}", indent=2)
    for kind, message in item.findings:
        output.say(f"{kind}: {message}", colour="red", indent=2)


def drift(
    paths: Paths = None,
    tolerance: Annotated[
        int, typer.Option(min=0, metavar="PERCENT", help="A change in tokens up to this is not drift.")
    ] = 25,
    json_file: JsonFile = None,
) -> None:
    """Run scenarios against the real API, and say how behaviour differs from their cassettes. It writes nothing.

    It does not check expectations: harness run --mode live does. Exit status 1 on drift, or if a live run fails.
    """
    from harness.recordings.drift import survey

    output.refuse_to_overwrite(json_file, paths or [])
    results = []
    for result in survey(paths or [], tolerance / 100):
        results.append(result)
        differences = [f"{kind}: {message}" for kind, message in result.differences]
        output.outcome(result.status, result.title, [*differences, *result.notes])
    totals: Counter[str] = Counter(result.status for result in results)
    output.say(f"\n{output.summary(totals)}")
    if totals["drifted"]:
        output.say("A model varies from run to run. If the change holds and is acceptable: harness record PATH")
    output.write_json(json_file, {"scenarios": [one.as_json() for one in results if one.status != "skipped"]})
    if totals["skipped"] == len(results):
        output.problem("No scenario has a `cassette`, so nothing was compared.")
        output.exit_with(invalid=True)
    output.exit_with(invalid=totals["invalid"], failed=totals["drifted"] or totals["failed"])
