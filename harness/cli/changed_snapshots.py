"""Prints the outcomes of `harness run` so that a change which is in many snapshots is shown once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.base.errors import Failure
from harness.cli import output

if TYPE_CHECKING:
    from harness.report.github import Problem
    from harness.report.shared_changes import Edit, SharedChange
    from harness.scenario.result import FailureRecord
    from harness.suite.runner import Entry

_NEXT_STEP = "Next: `harness review` asks once about each change. `--update` accepts them all."


class Outcomes:
    """Prints each outcome at once, but keeps those with a changed snapshot until it is known what they share."""

    def __init__(self) -> None:
        self._kept: list[tuple[Entry, list[Edit]]] = []
        self.problems: list[Problem] = []
        """What GitHub is told, if this runs there. It shows only ten, so a shared change counts as one."""

    def add(self, entry: "Entry") -> None:
        if entry.snapshot and any(record.is_about_snapshot for record in entry.failure_records):
            from harness.report.shared_changes import edits_in

            if edits := edits_in(entry.snapshot):
                self._kept.append((replace(entry, transcript=None, snapshot=None), edits))
                return
        output.outcome(entry.status, entry.title, [*entry.failures, *entry.notes])
        self._note_problems(entry)

    def finish(self) -> None:
        """Prints the outcomes that were kept, and then each change that they share."""
        if not self._kept:
            return
        from harness.report import shared_changes
        from harness.snapshots import shortened_diff

        changes = shared_changes.find([edits for _, edits in self._kept])
        for index, (entry, edits) in enumerate(self._kept):
            held = {number: change for number, change in enumerate(changes, 1) if index in change.holders}
            failures = [
                _without_shared(record, edits, held) if held and record.is_about_snapshot else record
                for record in entry.failure_records
            ]
            output.outcome(entry.status, entry.title, [*failures, *entry.notes])
            self._note_problems(replace(entry, failures=[one for one in failures if not isinstance(one, str)]))
        for number, change in enumerate(changes, 1):
            output.say()
            output.labelled("CHANGE", "yellow", f"{number}: {change.headline}")
            output.diff(shortened_diff(change.diff), indent=2)
            self._note_shared_problem(number, change)
        if changes:
            output.say(_NEXT_STEP, indent=2)
        self._kept.clear()

    def _note_problems(self, entry: "Entry") -> None:
        if output.is_on_github():
            from harness.report.github import problems_of

            self.problems += problems_of(entry)

    def _note_shared_problem(self, number: int, change: "SharedChange") -> None:
        if output.is_on_github():
            from harness.report.github import problem_of_change

            holders = [self._kept[index][0] for index in change.holders]
            self.problems.append(problem_of_change(number, change, holders, _NEXT_STEP))


def _without_shared(
    record: "FailureRecord", edits: Sequence["Edit"], held: dict[int, "SharedChange"]
) -> "FailureRecord | str":
    """Returns a snapshot's failure with the numbers of its shared changes in place of their lines."""
    from harness.report.shared_changes import as_diff, own_edits
    from harness.snapshots import shortened_diff

    names = " and ".join(f"change {number}" for number in held)
    own = own_edits(edits, held.values())
    if not own:
        return f"{record.place}: the snapshot differs by {names} below"
    assert isinstance(record.failure, Failure)
    details = (f"@@ besides {names} below @@", *shortened_diff(as_diff(own)))
    return replace(record, failure=replace(record.failure, details=details))
