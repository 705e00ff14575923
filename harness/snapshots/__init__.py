"""Stores a transcript's text as a snapshot file, and compares a later run with it.

`harness run` and pytest both compare here. `extension.py` only reports the outcome to syrupy. A snapshot is
compared in the format in which it was stored, and is always written in the newest.

A byte-order mark, CRLF line ends, and blanks at the end of a line or of the file make no difference.
"""

import difflib
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from harness.base import files
from harness.base.errors import Failure, InvalidInput
from harness.base.text import from_the_change, printable, shorten, with_variant
from harness.redaction import secrets
from harness.redaction.redactor import Redaction
from harness.snapshots import line_pairs, whitespace
from harness.transcript import Transcript, in_format
from harness.transcript.text import NEWEST, says_more, version_of

FOLDER = "__snapshots__"
SUFFIX = ".transcript"
KEY = ("expect", "snapshot")
"""The key of every failure that is about a snapshot."""

_LIMIT_BYTES = 200 * files.MEGABYTE
_MOST_DIFF_LINES = 58
_LONGEST_DIFF_LINE = 400
_LONGEST_NAME = 120


def location(scenario: Path, variant: str = "") -> Path:
    """Returns the path of a scenario's snapshot.

    Only `.yaml` is dropped from the name, so that `a.yaml` and `a.yml` get different snapshots.
    """
    name = with_variant(scenario.name.removesuffix(".yaml"), safe_name(variant))
    return scenario.parent / FOLDER / f"{name}{SUFFIX}"


def safe_name(variant: str) -> str:
    """Escapes and shortens a variant's name for use in a file name, which is limited to 255 bytes."""
    name = quote(variant, safe="=,", errors="backslashreplace")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def read(path: Path) -> str | None:
    """Returns the text of a stored snapshot, or None if there is no such file."""
    if not os.path.exists(path):
        return None
    text = _normalized(files.read_text(path, limit_bytes=_LIMIT_BYTES))
    version = version_of(text)
    if version and version > NEWEST:
        raise InvalidInput(
            f"{files.shown(path)}:1: is in snapshot format {version}, and this harness reads formats up to {NEWEST}. "
            "Upgrade the harness, or delete the file and write it again."
        )
    return text


def _normalized(text: str) -> str:
    """Removes differences in line endings and trailing spaces, which Git and editors introduce.

    Nothing is lost, because a transcript quotes any text in which they matter.
    """
    return "\n".join(line.rstrip(" \t\r") for line in text.split("\n")).rstrip("\n") + "\n"


@dataclass(frozen=True, slots=True)
class Comparison:
    """A stored snapshot, which is None if there is none yet, and the text of this run."""

    path: Path
    stored: str | None
    actual: str
    """In the newest format. This is what `write` stores."""
    compared: str
    """In the format of the stored snapshot."""
    leaks: list[str]
    """The names of the secrets found in this run's text. They are masked in `actual`, which is then never written."""
    redaction: Redaction = field(default_factory=Redaction)

    @property
    def matches(self) -> bool:
        return self.stored == self.compared

    @property
    def is_current(self) -> bool:
        """Writing the snapshot would change nothing."""
        return self.stored == self.actual

    @property
    def could_store_more(self) -> bool:
        """The snapshot matches, but its format leaves out a part of this run that the newest format shows."""
        return self.matches and says_more(self.actual, self.compared)

    def masked(self, text: str) -> str:
        """Makes one of the texts safe to show. This comes before a diff, which may cut a secret in two."""
        return printable(secrets.mask(text, self.redaction.secrets()))

    def upgrade_note(self, update_command: str) -> str:
        return f"the snapshot is in format {version_of(self.compared)}. To store more of the run: {update_command}"

    def failure(self, update_command: str) -> Failure:
        """Describes the mismatch. The advice names `update_command` as the way to write the snapshot."""
        if self.leaks:
            return self.leak_failure()
        name = files.shown(self.path)
        if self.stored is None:
            return Failure(f"there is no snapshot yet at {name}", "scenario", f"To write it: {update_command}", KEY)
        masked = (self.masked(self.stored), self.masked(self.compared))
        lines = _line_diff(*map(whitespace.unfolded, masked)) or _line_diff(self.stored, self.compared)
        diff = ["--- snapshot", "+++ this run", *shortened_diff(whitespace.made_visible(lines))]
        advice = f"If the change is intended: {update_command}"
        return Failure(f"the transcript differs from {name}", "either", advice, KEY, details=tuple(diff))

    def leak_failure(self) -> Failure:
        """Explains that the snapshot cannot be written because it would contain a secret."""
        name = files.shown(self.path)
        message = f"{name} cannot be written, because it would hold the value of {', '.join(self.leaks)}"
        return Failure(message, "either", "Keep that out of the run, or add a pattern under `redact`.", KEY)

    def write(self) -> None:
        """Replaces the stored snapshot with the text of this run."""
        assert not self.leaks
        files.write_text(self.path, self.actual)


def _line_diff(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def shortened_diff(diff: list[str]) -> list[str]:
    """Shortens a diff and its lines. A long line that replaces another is shown from where the two differ."""
    lines = list(diff)
    for block in line_pairs.changed_blocks(diff):
        for removed, added in line_pairs.pairs(diff, *block):
            if max(len(diff[removed]), len(diff[added])) > _LONGEST_DIFF_LINE:
                old, new = from_the_change(diff[removed][1:], diff[added][1:])
                lines[removed] = f"-{old}"
                lines[added] = f"+{new}"
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"({len(lines) - _MOST_DIFF_LINES} more lines)"]
    return [shorten(line, _LONGEST_DIFF_LINE) for line in lines]


def compare(path: Path, transcript: Transcript, known_secrets: Mapping[str, str]) -> Comparison:
    """Compares a run with the snapshot at `path`. If writing it would change the file, it also looks for secrets."""
    stored = read(path)
    actual = _normalized(transcript.text)
    compared = actual
    if (version := version_of(stored or "")) and version < NEWEST:
        compared = _normalized(str(in_format(transcript, version)))
    leaks = [] if stored == actual else secrets.find(actual, known_secrets)
    if leaks:
        actual = secrets.mask(actual, known_secrets)
    if leaks and stored != compared:
        compared = secrets.mask(compared, known_secrets)
    return Comparison(path, stored, actual, compared, leaks, transcript.redaction)
