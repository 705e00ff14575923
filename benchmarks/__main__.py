"""Measures the harness against the bare SDK and its peers. The exit status is 1 if a target is missed."""

import argparse
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import distributions
from pathlib import Path

from benchmarks import bounds, campaigns, commands, daily, formats, growth, redaction, replay, scripted, support
from benchmarks.measure import Figure
from harness import providers

ROWS = {
    "scripted-3": scripted.three_turns,
    "scripted-100": scripted.hundred_turns,
    "bounds-3": bounds.three_turns,
    "bounds-100": bounds.hundred_turns,
    "responses": formats.responses,
    "gemini": formats.gemini,
    "converse": formats.converse,
    "checking": scripted.checking,
    "run-memory": scripted.memory,
    "replay-3": replay.three_turns,
    "replay-1000": replay.thousand_exchanges,
    "growth": growth.ten_times,
    "redaction": redaction.large_image,
    "support": support.suite,
    "cold-run": commands.cold_run,
    "no-sdk": commands.light_commands,
    "plugin": commands.plugin,
    "files": commands.many_files,
    "jobs": daily.jobs,
    "watch": daily.watch,
    "campaign": campaigns.cost,
    "campaign-memory": campaigns.memory,
    "workers": campaigns.workers,
    "tutorial": commands.tutorial,
    "campaign-import": commands.campaign_against_import,
}
_SLOW = ("run-memory", "replay-1000")
_LIBRARIES = ("anthropic", "cassetter", "openai-agents", "pydantic-ai-slim", "vcrpy")


def _run_row(name: str) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return list(ROWS[name](Path(folder)))


def _measure(name: str, repeat: int) -> bool:
    """Prints each of a row's figures from the run in which it had its median."""
    started = time.monotonic()
    runs = []
    for _ in range(repeat):  # Each in a process of its own, so that none inherits another's patches or heap.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            runs.append(process.submit(_run_row, name).result())
    figures = [sorted(same, key=lambda figure: figure.number)[repeat // 2] for same in zip(*runs, strict=True)]
    heading = f"{ROWS[name].__doc__} [{name}; {time.monotonic() - started:.0f} s; load {os.getloadavg()[0]:.1f}]"
    print("", heading, *figures, sep="\n", flush=True)
    return all(figure.is_met for figure in figures)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}, or all")
    parser.add_argument("--repeat", type=int, choices=(1, 3, 5), default=1, help="give the median of this many runs")
    arguments = parser.parse_args()
    asked = arguments.rows
    names = list(ROWS) if asked == ["all"] else asked or [name for name in ROWS if name not in _SLOW]
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}. The rows are {', '.join(ROWS)}.")
    if not __debug__:
        parser.error("-O would switch off the assertions that the work was done")
    for name in [name for name in os.environ if name.startswith(providers.variable_prefixes())]:
        del os.environ[name]
    versions = sorted({f"{one.name} {one.version}" for one in distributions() if one.name in _LIBRARIES})
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {', '.join(versions)}")
    print("A ratio is the median over interleaved rounds, with its quartiles.", flush=True)
    missed = [name for name in names if not _measure(name, arguments.repeat)]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target was met.")
    if not asked:
        print(f"Left out, as they take minutes: {', '.join(_SLOW)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
