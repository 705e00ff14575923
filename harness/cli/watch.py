"""Prints the rounds of `harness run --watch`."""

import signal
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import typer

from harness.base.errors import InvalidInput
from harness.base.files import shown
from harness.base.text import count
from harness.cli import output
from harness.cli.changed_snapshots import Outcomes
from harness.suite.runner import Entry
from harness.watch.session import RoundEnded, Session, StillRunning, Waiting

_MOST_NAMED = 5


def show_rounds(session: Session, write_reports: Callable[[list[Entry]], None]) -> NoReturn:
    """Prints until Ctrl-C. The reports are written after each round, with the last outcome of every scenario."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    outcomes = Outcomes()
    with suppress(KeyboardInterrupt), closing(session.events()) as events:
        for event in events:
            if isinstance(event, Entry):
                outcomes.add(event)
                continue
            if isinstance(event, StillRunning):  # Later files may share a change with the earlier ones.
                advice = "Saving its code or its scenario interrupts it."
                output.say(f"note: {shown(event.file)} is still running. {advice}", colour="yellow")
                continue
            outcomes.finish()
            if isinstance(event, RoundEnded):
                write_reports(event.latest)
                _show_summary(event)
            elif isinstance(event, Waiting):
                output.say("Watching for changes. Ctrl-C ends this.\n", colour="cyan")
            elif isinstance(event, InvalidInput):
                output.problem(str(event))
            else:
                output.say(f"note: {event}", colour="yellow")
    outcomes.finish()
    raise typer.Exit(output.INTERRUPTED)


def _show_summary(ended: RoundEnded) -> None:
    ran = {entry.path for entry in ended.entries}
    if others := [entry.title for entry in ended.latest if entry.failures and entry.path not in ran]:
        names = ", ".join(others[:_MOST_NAMED])
        output.say(f"note: {count(len(others), 'earlier failure')} not affected by this change: {names}", colour="red")
    output.say(f"\n{output.summary(Counter(entry.status for entry in ended.entries))}")
