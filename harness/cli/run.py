"""Defines `harness run` and `harness record`, and the options that other commands share with them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from harness.base.errors import InvalidInput
from harness.cli import output
from harness.cli.changed_snapshots import Outcomes

if TYPE_CHECKING:
    from harness.suite.runner import Entry, Suite


_Mode = StrEnum("_Mode", ["scripted", "replay", "record", "live"])

Paths = Annotated[
    list[Path] | None,
    typer.Argument(help="Scenario files, or folders of them. By default, [tool.harness] paths.", show_default=False),
]
JsonFile = Annotated[
    Path | None,
    typer.Option("--json", callback=output.check_report, help="Also write the results to this file as JSON."),
]
HtmlFile = Annotated[
    Path | None,
    typer.Option("--html", callback=output.check_report, help="Also write one self-contained page to this file."),
]
ModeOption = Annotated[_Mode | None, typer.Option(help="By default scripted if there is a script, otherwise replay.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes. By default one for each core, up to 8.")]
Update = Annotated[bool, typer.Option("--update", help="Write the snapshots that are new or have changed.")]


def run(
    paths: Paths = None,
    mode: ModeOption = None,
    update: Update = False,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
    jobs: Jobs = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running what each saved file affects.")] = False,
) -> None:
    """Run scenarios. Only --mode record and live call the real API."""
    from harness.suite.runner import Suite

    if not watch:
        _run(Suite(paths or [], mode, update=update), json_file, html_file, jobs)
    if mode in ("record", "live"):
        raise InvalidInput(f"--watch cannot be used with --mode {mode}, as every save would call the real API")
    if jobs and jobs > 1:
        raise InvalidInput("--watch runs each round in one process, so it cannot be used with --jobs")
    from harness.cli.watch import show_rounds
    from harness.watch.session import Session

    reports = [file for file in (json_file, html_file) if file]
    session = Session(
        paths or [], mode and mode.value, update=update, reports=reports, keeps_transcripts=bool(html_file)
    )
    show_rounds(session, lambda entries: _write_reports(entries, json_file, html_file))


def record(
    paths: Paths = None,
    update: Update = False,
    missing: Annotated[bool, typer.Option("--missing", help="Record only missing cassettes.")] = False,
    stale: Annotated[bool, typer.Option("--stale", help="Record only missing or outdated cassettes.")] = False,
    older_than: Annotated[
        int | None, typer.Option(min=0, help="Like --stale, and also record cassettes at least this many days old.")
    ] = None,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Run scenarios against the real API, and write their cassettes."""
    from harness.recordings.staleness import reason_to_keep
    from harness.suite.runner import Suite

    suite = Suite(paths or [], "record", update=update)
    check_replay = stale or older_than is not None
    if missing or check_replay:
        suite.reason_to_skip = lambda variant: reason_to_keep(variant, check_replay, older_than)
    _run(suite, json_file, html_file)


def run_with_progress(suite: "Suite", jobs: int | None = 1, *, keeps_transcripts: bool = True) -> Iterator["Entry"]:
    """Runs a suite behind a progress bar. The bar is cleared before each entry is yielded, so the caller can print."""
    from harness.suite import parallel

    with output.progress(len(suite.files)) as show:
        for done, entry in parallel.run(suite, jobs, keeps_transcripts=keeps_transcripts):
            show(done, "" if entry else suite.files[done].name)
            if entry:
                yield entry


def _run(suite: "Suite", json_file: Path | None, html_file: Path | None, jobs: int | None = 1) -> NoReturn:
    """Runs a suite, prints each outcome and a summary, writes the reports, and exits."""
    entries = []
    outcomes = Outcomes()
    interruption = ""
    try:
        for entry in run_with_progress(suite, jobs, keeps_transcripts=bool(html_file)):
            outcomes.add(entry)
            # Only the page needs the transcripts, which take much memory in a large suite.
            entries.append(entry if html_file else replace(entry, transcript=None, snapshot=None))
    except KeyboardInterrupt:
        interruption = ". Interrupted before the rest."
    outcomes.finish()
    totals: Counter[str] = Counter(entry.status for entry in entries)
    for orphan in suite.orphaned_snapshots():
        output.say(f"note: no scenario uses {orphan}", colour="yellow")
    summary = f"{output.summary(totals)}{interruption}"
    if output.is_on_github():
        output.tell_github("harness run", summary, outcomes.problems)
    output.say(f"\n{summary}")
    _write_reports(entries, json_file, html_file, was_interrupted=bool(interruption))
    if interruption:
        raise typer.Exit(output.INTERRUPTED)
    if not suite.any_suits_mode and not totals["invalid"]:
        output.problem("No scenario was run.")
        output.exit_with(invalid=True)
    output.exit_with(invalid=totals["invalid"], failed=totals["failed"])


def _write_reports(
    entries: list["Entry"], json_file: Path | None, html_file: Path | None, *, was_interrupted: bool = False
) -> None:
    output.write_json(json_file, {"scenarios": [entry.as_json() for entry in entries if entry.status != "skipped"]})
    if html_file:
        from harness.report.page import write_run

        write_run(html_file, entries, was_interrupted=was_interrupted)
