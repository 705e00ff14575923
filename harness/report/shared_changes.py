"""Finds the changes that several snapshots have in common, so that each is shown once and accepted once.

A diff is divided into edits. Edits are the same if they remove and add exactly the same lines in the same field.
A system prompt is often filled in for each scenario, so there the same words between the same neighbours are enough.
The edits that are in exactly the same snapshots make up one shared change.

The terminal, the page and pytest's summary show a shared change once. In JSON, JUnit and pytest's own failures, each
scenario has its whole diff.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from harness.base.text import as_json, count, shorten
from harness.redaction.redactor import Redaction
from harness.report import diff
from harness.snapshots import Comparison, line_pairs, whitespace

_LONGEST_CONTEXT = 100
_SYSTEM_LABEL = re.compile(r"  system( \(cache mark.*\))?")


@dataclass(frozen=True, slots=True)
class Edit:
    """Lines that are removed, added or replaced in one place of a snapshot."""

    place: tuple[str, ...]
    """The labels of the event and the fields that hold it. For a whole event, the label of the one before."""
    lines: tuple[str, ...]
    """Each begins with `-` or `+`. Those of a system prompt keep only the words that changed, and their neighbours."""
    occurrence: int
    """Counts equal edits in one snapshot, since a refund that is added twice is not the same as one added once."""
    context: tuple[str, ...] = field(compare=False)
    """The lines that `place` stands for."""
    shown: tuple[str, ...] = field(compare=False)
    """The whole lines, redacted."""
    event: int = field(compare=False)
    """How many of the run's events come before it."""


@dataclass(frozen=True, slots=True)
class SharedChange:
    edits: list[Edit]
    holders: tuple[int, ...]
    """The indexes of the snapshots that have it."""

    @property
    def headline(self) -> str:
        return f"{count(len(self.holders), 'snapshot')} have the same change"

    @property
    def diff(self) -> list[str]:
        return as_diff(self.edits)


def edits_in(comparison: Comparison, *, as_written: bool = False) -> list[Edit]:
    """Returns the edits that make a run differ from its snapshot, or with `as_written` all that writing it makes.

    There are none for a new snapshot, for one that would hold a secret, and where no event differs.
    """
    if comparison.stored is None or comparison.leaks:
        return []
    texts = map(comparison.masked, (comparison.stored, comparison.actual if as_written else comparison.compared))
    seen = Counter[object]()
    edits = []
    for event, context, lines in _edits(*texts):
        place = tuple(map(line_pairs.label_of, context))
        key = _essential(place, lines)
        seen[place, key] += 1
        shown = _redacted(lines, comparison.redaction)
        context_shown = _redacted([f" {line}" for line in context], comparison.redaction)
        edits.append(Edit(place, key, seen[place, key], context_shown, shown, event))
    return edits


def _essential(place: tuple[str, ...], lines: tuple[str, ...]) -> tuple[str, ...]:
    """Returns what must be equal for two edits in one place to be the same."""
    if [line[0] for line in lines] != ["-", "+"]:
        return lines
    labels = [*place, line_pairs.label_of(lines[1][1:])]
    if len(labels) < 2 or not _SYSTEM_LABEL.fullmatch(labels[1]):
        return lines
    old, new = line_pairs.pieces(lines[0][1:], lines[1][1:])
    return f"-{_around_changes(old)}", f"+{_around_changes(new)}"


def _around_changes(pieces: list[line_pairs.Piece]) -> str:
    """Returns the changed pieces, each with the word before it and the word after it."""
    kept = []
    for index, (text, is_changed) in enumerate(pieces):
        if is_changed:
            before = pieces[index - 1][0].split()[-1:] if index else []
            after = pieces[index + 1][0].split()[:1] if index + 1 < len(pieces) else []
            kept.append([before, text, after])
    return as_json(kept)


def _redacted(lines: Sequence[str], redaction: Redaction) -> tuple[str, ...]:
    """Secrets are masked before the texts are compared, so only the scenario's patterns are left."""
    return tuple(line[0] + redaction.masks.text(line[1:]) for line in lines)


def _edits(before: str, after: str) -> Iterator[tuple[int, list[str], tuple[str, ...]]]:
    for event, previous, old, new in diff.changed_events(before, after):
        if not old or not new:
            yield event, previous[:1], _signed(old, new)
            continue
        for tag, i, end_i, j, end_j in SequenceMatcher(None, old, new).get_opcodes():
            if tag == "equal":
                continue
            for removed, added in line_pairs.aligned(old[i:end_i], new[j:end_j]):
                context = _enclosing(new, j + added[0]) if added else _enclosing(old, i + removed[0])
                yield event, context, _signed((old[i + n] for n in removed), (new[j + n] for n in added))


def _signed(removed: Iterable[str], added: Iterable[str]) -> tuple[str, ...]:
    return (*(f"-{line}" for line in removed), *(f"+{line}" for line in added))


def _enclosing(lines: list[str], index: int) -> list[str]:
    """Returns the lines under which a line is indented, outermost first."""
    enclosing = [lines[index]]
    for line in reversed(lines[:index]):
        if _indent(line) < _indent(enclosing[0]):
            enclosing.insert(0, line)
    return enclosing[:-1]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def find(snapshots: Sequence[Sequence[Edit]]) -> list[SharedChange]:
    """Returns the changes that are in more than one of these snapshots, the most widespread first."""
    holders = defaultdict[Edit, list[int]](list)
    for index, edits in enumerate(snapshots):
        for edit in edits:
            holders[edit].append(index)
    by_holders = defaultdict[tuple[int, ...], list[Edit]](list)
    for edit, indexes in holders.items():
        if len(indexes) > 1:
            by_holders[tuple(indexes)].append(edit)
    changes = [SharedChange(edits, indexes) for indexes, edits in by_holders.items()]
    return sorted(changes, key=lambda change: -len(change.holders))


def own_edits(edits: Sequence[Edit], changes: Iterable[SharedChange]) -> list[Edit]:
    """Returns the edits of a snapshot that are in none of these changes."""
    shared = {edit for change in changes for edit in change.edits}
    return [edit for edit in edits if edit not in shared]


def as_diff(edits: Sequence[Edit]) -> list[str]:
    """Returns the lines of a diff that has only these edits, each below the lines that say where it is."""
    lines: list[str] = []
    context: tuple[str, ...] = ()
    for edit in edits:
        for depth, line in enumerate(edit.context, 1):
            is_shown = context[:depth] == edit.context[:depth] or f"+{line[1:]}" in lines
            if not is_shown:
                lines.append(shorten(line, _LONGEST_CONTEXT))
        context = edit.context
        lines += edit.shown
    for removed, added in list(line_pairs.changed_blocks(lines)):
        block = removed + added
        lines[min(block) : max(block) + 1] = [lines[index] for index in block]
    return whitespace.made_visible(lines)
