"""Formats results for GitHub Actions: an annotation at each failure's line, and a job summary in Markdown."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InvalidInput
from harness.base.files import absolute, shown
from harness.base.text import printable, shorten
from harness.redaction import secrets
from harness.report.shared_changes import SharedChange
from harness.scenario.runner import Variant
from harness.snapshots import shortened_diff
from harness.suite.runner import Entry

_LONGEST_MESSAGE = 4000
_SUMMARY_BYTES = 1000 * 1000  # GitHub drops the whole summary of a step if it is over 1 MiB.
_SPECIAL_IN_MESSAGE = "%\r\n"
_SPECIAL_IN_PROPERTY = "%\r\n:,"
_PLACE = re.compile(r"(.+?):([0-9]+)(?::|$)")


class Problem(NamedTuple):
    """One failure, invalid file or finding."""

    title: str
    message: str
    file: Path
    line: int = 1
    level: str = "error"


def problems_of(entry: Entry) -> Iterator[Problem]:
    """Yields an entry's failures, whose texts have been through the run's redaction."""
    for record in entry.failure_records:
        yield Problem(entry.title, str(record), *_place(record.place or record.text, entry.path))


def problem_of_change(number: int, change: SharedChange, holders: Sequence[Entry], next_step: str) -> Problem:
    """Returns one problem for a change that several snapshots share, at the first one's `snapshot` line."""
    first = holders[0]
    place = next(record.place for record in first.failure_records if record.is_about_snapshot)
    lines = [*shortened_diff(change.diff), next_step, f"In: {', '.join(entry.title for entry in holders)}"]
    return Problem(f"change {number}: {change.headline}", "\n".join(lines), *_place(place, first.path))


def place_of_agent(variant: Variant) -> tuple[Path, int]:
    """Returns the line of a scenario's `agent`. A target such as `my_agent.py:run` has only the agent's file."""
    name = variant.document.name
    file = name if os.path.isfile(name) else name.rpartition(":")[0]
    return _place(variant.document.place(("agent",)), Path(file))


def _place(text: str, default: Path) -> tuple[Path, int]:
    """Reads the `file:line` that a text starts with. It may be in a file that the scenario extends."""
    match = _PLACE.match(text)
    if match and os.path.isfile(match[1]):
        return Path(match[1]), int(match[2])
    return default, 1


def annotation(problem: Problem) -> str:
    """Returns the workflow command for a problem. GitHub wants its path relative to the checkout."""
    properties = {"title": problem.title}
    file = absolute(problem.file)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    if os.path.isfile(file) and file.is_relative_to(workspace):
        properties = {"file": str(file.relative_to(workspace)), "line": str(problem.line)} | properties
    listed = ",".join(f"{name}={_escaped(value, _SPECIAL_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{problem.level} {listed}::{_escaped(problem.message, _SPECIAL_IN_MESSAGE)}"


def _safe(text: str) -> str:
    return shorten(printable(secrets.mask_environment(text)), _LONGEST_MESSAGE)


def _escaped(text: str, special: str) -> str:
    return _safe(text).translate({ord(character): f"%{ord(character):02X}" for character in special})


def append_summary(path: Path, command: str, totals: str, problems: Sequence[Problem]) -> None:
    """Adds a section to the job summary. Users' text is only ever put in code blocks, where nothing is markup."""
    try:
        with path.open("ab") as file:
            section = f"\n### {command}\n\n{_code_block(totals)}".encode()
            for number, problem in enumerate(problems):
                block = _code_block(f"{problem.title}\n{problem.message}").encode()
                if file.tell() + len(section) + len(block) > _SUMMARY_BYTES:
                    section += f"The log has {len(problems) - number} more.\n".encode()
                    break
                section += block
            file.write(section)
    except OSError as error:
        raise InvalidInput(f"{shown(path)}: the job summary cannot be written: {error.strerror}") from None


def _code_block(text: str) -> str:
    """Only a fence at least as long as the opening one ends a block."""
    text = _safe(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}\n\n"
