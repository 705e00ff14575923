"""Writes the self-contained HTML page of `--html`. `cards.py` prepares each entry, and `page.html` lays it out."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import jinja2

from harness.base import files
from harness.base.text import count, printable, seconds, shorten
from harness.report import cards
from harness.report.steps import masking
from harness.suite.runner import Entry

_FOLDER = Path(__file__).parent
_FAILURES = (*cards.SEVERITIES, "failed", "invalid")
_ORDER = (*_FAILURES, "summary", "passed", "skipped")
_MOST_OPEN = 3
_RUN_INTERRUPTED = (
    "This run was stopped before its end. The page shows only what had finished, so it says nothing of the rest."
)
_SEARCH_INTERRUPTED = (
    "This search was stopped before its end, so the agent may have bugs that are not shown here. "
    "A target with no summary below was not explored."
)


def write_run(
    path: Path, entries: Sequence[Entry], title: str = "harness run", *, was_interrupted: bool = False
) -> None:
    """Writes a page with a card for each entry, failures first. An entry need not have a transcript."""
    totals = Counter(entry.status for entry in entries)
    failures = totals["failed"] + totals["invalid"]
    ran = count(failures + totals["passed"], "scenario")
    if failures:
        verdict = f"{failures} of {ran} failed"
    elif totals["passed"]:
        verdict = f"{ran} passed"
    else:
        verdict = "Nothing was run."
    _write(path, entries, title, verdict, _RUN_INTERRUPTED if was_interrupted else "")


def write_exploration(path: Path, entries: Sequence[Entry], *, was_interrupted: bool = False) -> None:
    """Writes the page of `harness explore`. An entry that passed sums up a campaign, and is not counted."""
    entries = [replace(entry, label="summary") if entry.status == "passed" else entry for entry in entries]
    totals = Counter(entry.status for entry in entries)
    verdict = count(totals["failed"], "finding") if totals["failed"] else "No findings"
    if was_interrupted:
        verdict += " so far"
    if totals["invalid"]:
        verdict += f", and {count(totals['invalid'], 'target')} could not be explored"
    _write(path, entries, "harness explore", verdict, _SEARCH_INTERRUPTED if was_interrupted else "")


def _write(path: Path, entries: Sequence[Entry], title: str, verdict: str, interruption: str) -> None:
    """`interruption` is the text of the banner, and is empty if the work came to its end."""
    style = (_FOLDER / "page.css").read_text("utf-8")
    script = (_FOLDER / "page.js").read_text("utf-8")
    ordered = sorted(entries, key=lambda entry: _ORDER.index(entry.label or entry.status))
    totals = Counter(entry.label or entry.status for entry in ordered if entry.label != "summary")
    failures = sum(totals[name] for name in _FAILURES)
    prepared, shared_changes = cards.prepare(ordered)
    page = _template().render(
        title=masking()(title),
        totals=totals,
        verdict=verdict,
        has_failures=bool(failures),
        interruption=interruption,
        cards=prepared,
        shared_changes=shared_changes,
        opened=min(failures, _MOST_OPEN) or len(ordered) == 1,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
    )
    files.write_text(path, printable(page))


@cache
def _template() -> jinja2.Template:
    """Compiled once, since `--watch` writes the page after every round."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"seconds": seconds, "shorten": shorten, "highlighted": cards.highlighted}
    return environment.get_template("page.html")


def _hash(source: str) -> str:
    """Returns the Content Security Policy source that allows exactly this inline style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
