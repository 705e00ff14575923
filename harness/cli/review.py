"""Defines `harness review`, which asks about each changed snapshot. `report/review.py` describes the changes."""

import sys
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from harness.base.errors import InvalidInput
from harness.base.files import shown
from harness.base.text import count
from harness.cli import output
from harness.cli.run import Paths, run_with_progress

if TYPE_CHECKING:
    from harness.report.review import Change
    from harness.report.shared_changes import Edit, SharedChange

_MOST_NAMES = 10


def review(paths: Paths = None) -> None:
    """Run scenarios offline, and accept or skip each new or changed snapshot. A change in many is asked about once.

    A snapshot is not written if it would hold a secret, or changed on disk since the run. Exit status: 0 nothing is
    left to review and nothing else failed, 2 a scenario is invalid, otherwise 1.
    """
    changes, others = _find_changes(paths)
    session = _Review(changes)
    with suppress(_Quit):
        session.ask_about_shared_changes()
        session.ask_about_the_rest()
    accepted = len(session.written)
    mismatches = sum(not one.comparison.matches for index, one in enumerate(changes) if index not in session.written)
    left = len(changes) - accepted
    failing = others["failed"] + sum(1 for change in changes if change.other_failures)
    decisions = f": {accepted} accepted, {left} left" if changes else ""
    output.say(f"\n{count(len(changes), 'snapshot')} to review{decisions}")
    if failing or others["invalid"]:
        also = count(failing + others["invalid"], "scenario")
        output.say(f"{also} failed for other reasons, which accepting a snapshot does not fix.", colour="red")
    output.exit_with(invalid=others["invalid"], failed=mismatches or failing)


class _Quit(Exception):
    """The user ended the review."""


class _Review:
    """Asks about the changes. A snapshot is written only when every edit in it has been accepted."""

    def __init__(self, changes: list["Change"]) -> None:
        self._changes = changes
        self._edits = [change.edits for change in changes]
        self._accepted: list[SharedChange] = []
        self._skipped: list[SharedChange] = []
        self._settled: set[int] = set()
        """The indexes of the snapshots that need no question of their own."""
        self.written: set[int] = set()

    def ask_about_shared_changes(self) -> None:
        from harness.report import shared_changes

        found = shared_changes.find(self._edits)
        for number, shared in enumerate(found, 1):
            self._present_shared(shared, f"{number} of {len(found)}")
            answer = _ask("accept", "skip", "one by one")
            if answer == "one by one":
                continue
            (self._accepted if answer == "accept" else self._skipped).append(shared)
            for index in shared.holders:
                if self._is_covered(index, self._accepted + self._skipped):
                    self._settled.add(index)
                if self._is_covered(index, self._accepted):
                    self._write(index)

    def ask_about_the_rest(self) -> None:
        rest = [index for index in range(len(self._changes)) if index not in self._settled]
        for number, index in enumerate(rest, 1):
            change = self._changes[index]
            _present(change, f"{number} of {len(rest)}", self._diff_left(index))
            if any(index in shared.holders for shared in self._skipped):
                output.say("It has a change that you skipped. Accepting it writes that too.", colour="red")
            if not change.comparison.leaks and _ask("accept", "skip") == "accept":
                self._write(index)

    def _edits_besides(self, index: int, shared: list["SharedChange"]) -> list["Edit"]:
        from harness.report.shared_changes import own_edits

        return own_edits(self._edits[index], shared)

    def _is_covered(self, index: int, shared: list["SharedChange"]) -> bool:
        """Whether these shared changes are all that is wrong with a run."""
        return not self._changes[index].other_failures and not self._edits_besides(index, shared)

    def _diff_left(self, index: int) -> list[str]:
        """Returns a snapshot's diff without the changes that have been accepted."""
        from harness.report.shared_changes import as_diff

        left = self._edits_besides(index, self._accepted)
        if len(left) == len(self._edits[index]):
            return self._changes[index].diff
        return ["@@ besides what you accepted @@", *as_diff(left)] if left else ["@@ only what you accepted @@"]

    def _present_shared(self, shared: "SharedChange", position: str) -> None:
        output.say()
        output.labelled("CHANGE", "yellow", f"{shared.headline} ({position})")
        for index in shared.holders[:_MOST_NAMES]:
            output.say(self._changes[index].title, indent=8)
        if len(shared.holders) > _MOST_NAMES:
            output.say(f"and {len(shared.holders) - _MOST_NAMES} more", indent=8)
        output.diff(shared.diff, indent=2)
        if waiting := sum(not self._is_covered(index, [*self._accepted, shared]) for index in shared.holders):
            output.say(f"Another change or failure is in {waiting} of them, which this answer alone does not write.")

    def _write(self, index: int) -> None:
        if _accept(self._changes[index]):
            self.written.add(index)


def _find_changes(paths: Paths) -> tuple[list["Change"], Counter[str]]:
    """Runs the scenarios. Returns the changed snapshots, and the number of other scenarios with each status."""
    from harness.report.review import change_in
    from harness.suite.runner import Suite

    suite = Suite(paths or [])
    changes = []
    others = Counter[str]()
    for entry in run_with_progress(suite):
        if change := change_in(entry):
            changes.append(change)
            continue
        others[entry.status] += 1
        if entry.failures:
            output.outcome(entry.status, entry.title, entry.failures)
    if not suite.any_suits_mode and not others["invalid"]:
        raise InvalidInput("No scenario was run.")
    return changes, others


def _present(change: "Change", position: str, diff: list[str]) -> None:
    """Prints a change's diff, and any reason not to accept it."""
    comparison = change.comparison
    output.say()
    label = "NEW" if comparison.stored is None else "CHANGED"
    if comparison.matches:
        label = "UPGRADE"
    output.labelled(label, "yellow", f"{change.title} ({position})")
    output.say(shown(comparison.path), indent=8)
    output.diff(diff, indent=2)
    if change.other_failures:
        also = count(len(change.other_failures), "other failure")
        output.say(f"This run also has {also}, so its snapshot may pin a mistake:", colour="red")
        output.details("\n".join(map(str, change.other_failures)))
    if comparison.leaks:
        failure = comparison.leak_failure()
        output.say(f"{failure.message}. {failure.advice}", colour="red")


def _ask(*choices: str) -> str:
    """Asks until the answer is one of the choices. Raises `_Quit` for "quit", and at the end of the input."""
    answers = {spelling: word for word in (*choices, "quit") for spelling in (word, word[0])}
    offered = ", ".join(f"[{word[0]}]{word[1:]}" for word in choices)
    while True:
        typer.echo(f"{offered} or [q]uit? ", nl=False)
        try:
            line = sys.stdin.readline() if sys.stdin else ""
        except (KeyboardInterrupt, UnicodeDecodeError):
            line = ""
        if not line:
            output.say("\nThere was no answer, so this one and the rest stay as they are.")
            raise _Quit
        if not sys.stdin.isatty():
            output.say(line.strip())
        answer = answers.get(line.strip().lower())
        if answer == "quit":
            raise _Quit
        if answer:
            return answer


def _accept(change: "Change") -> bool:
    """Writes a snapshot, and returns whether that succeeded."""
    try:
        change.accept()
    except InvalidInput as error:
        output.problem(str(error))
        return False
    output.say(f"wrote {shown(change.comparison.path)}", colour="green")
    return True
