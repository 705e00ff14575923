"""Defines `harness show` and `harness diff`, which print and compare conversations with the help of `report/`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.base.text import count
from harness.cli import output

_Source = Annotated[
    Path, typer.Argument(help="A snapshot, a cassette, or a scenario. 'FILE[VARIANT]' picks one of a matrix.")
]


def show(
    file: _Source,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long texts.")] = False,
) -> None:
    """Print a conversation on a timeline. A scenario is run offline.

    Times are virtual for a scenario, the sum of the waits for a snapshot, and the server's own for a cassette, which
    does not know the time between requests. Exit status 1 if the scenario fails.
    """
    from harness.report import sources
    from harness.report.steps import summary
    from harness.report.terminal import print_steps

    has_failed = False
    for number, source in enumerate(sources.read(file)):
        steps = source.steps
        if number:
            output.say()
        output.say(f"{source.name} ({source.kind}: {', '.join(summary(steps))})")
        output.say(f"{source.description}\n" if source.description else "")
        print_steps(steps, full=full)
        if source.failures:
            has_failed = True
            output.say()
            output.outcome("failed", source.name, source.failures)
    output.exit_with(failed=has_failed)


def diff(a: _Source, b: _Source) -> None:
    """Compare two conversations turn by turn. Exit status 1 if they differ.

    Against a snapshot, it uses that snapshot's format and leaves out what that omits. Against a cassette, it compares
    only requests and replies, under the scenario's placeholders and redact patterns. A snapshot does not store its
    patterns, so there a masked value shows as a difference.
    """
    from harness.report import sources

    [before] = sources.read(a, only_one=True)
    [after] = sources.read(b, only_one=True)
    lines = sources.differences(before, after)
    if lines:
        output.diff([f"--- {before.name}", f"+++ {after.name}", *lines, ""])
    verdict = "They differ" if lines else "They are the same"
    if "cassette" in (before.kind, after.kind):
        verdict += " in their requests and replies, which is all that a cassette holds"
    output.say(f"{verdict}.")
    for source in (before, after):
        if source.failures:
            output.say(f"note: {source.name} has {count(len(source.failures), 'failure')} of its own", colour="yellow")
    output.exit_with(failed=lines)
