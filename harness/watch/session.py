"""Decides which files are due, has the warm process run them, and waits for the next change."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import InvalidInput
from harness.base.files import absolute, shown
from harness.config import project
from harness.suite.runner import Entry, Suite
from harness.watch import inputs, messages
from harness.watch.dependencies import Dependencies, nearest_folder
from harness.watch.folders import FolderWatcher
from harness.watch.warm import WarmProcess

_PATIENCE_SECONDS = 1.0
"""A file that has run for this long is interrupted by a save."""
_SECONDS_UNTIL_NOTE = 15.0


class RoundEnded(NamedTuple):
    entries: list[Entry]
    latest: list[Entry]
    """The last outcome of every scenario, in the suite's order."""


class Waiting(NamedTuple):
    """The libraries are loaded, and nothing is due."""


class StillRunning(NamedTuple):
    """A file has run for a long time. The round goes on."""

    file: Path


Event = Entry | RoundEnded | Waiting | StillRunning | InvalidInput | str
"""A text is a note for the user."""


class Session:
    """`reports` are the files that the caller writes when a round has ended."""

    def __init__(
        self, paths: Sequence[Path], mode: str | None, *, update: bool, reports: Sequence[Path], keeps_transcripts: bool
    ) -> None:
        self._reports = reports
        self._paths = paths
        self._mode = mode
        self._update = update
        self._keeps_transcripts = keeps_transcripts
        self._dependencies = Dependencies()
        self._entries: dict[Path, list[Entry]] = {}
        self._problem = ""
        self._unexplained_rounds = 0
        """How many rounds in a row ended with a change that they were not seen to make."""
        self._imports: list[messages.Import] = []
        """Those that the warm process has yet to make."""
        self._held: list[messages.Import] = []
        self._next_look = 0.0
        self._avoided: set[str] = set()
        self._outdated: set[str] = set()
        """The modules that were outdated in the last round."""

    def events(self) -> Generator[Event, None, None]:
        """Runs rounds until it is interrupted or closed. Either ends every process that it started."""
        with ExitStack() as stack:
            self._watcher = FolderWatcher()
            stack.callback(self._watcher.close)
            self._warm = WarmProcess()
            stack.callback(lambda: self._warm.close())
            has_news = True
            while True:
                self._watcher.clear()
                self._watch_folders()
                has_run = yield from self._run_what_is_due()
                if has_run:
                    has_news = True
                    self._preload()
                    continue
                if has_news:
                    yield Waiting()
                has_news = False
                wait([self._watcher.wakes])

    def _watch_folders(self) -> None:
        tops = list(map(absolute, self._paths))
        if not tops:
            with suppress(InvalidInput):  # Finding the scenarios reports it.
                tops = project.find(Path.cwd()).folders
        folders = {folder for top in tops for folder, _ in inputs.walk(top)}
        folders |= {nearest_folder(str(top)) for top in (*tops, project.find_root(Path.cwd()))}
        self._watcher.watch(folders | self._dependencies.folders())

    def _run_what_is_due(self) -> Generator[Event, None, bool]:
        """Returns whether there was a round."""
        try:
            suite = Suite(self._paths, self._mode, update=self._update)
        except InvalidInput as error:
            if str(error) != self._problem:
                yield error
            self._problem = str(error)
            for file in self._entries:  # So that the save that mends it gives a verdict.
                self._dependencies.forget(file)
            return False
        self._problem = ""
        removed = sorted(self._entries.keys() - set(suite.files))
        for file in removed:
            del self._entries[file]
            self._dependencies.forget(file)
            yield f"{shown(file)} is no longer among the scenarios"
        affected = self._dependencies.affected_by(self._dependencies.changed())
        due = [file for file in suite.files if file in affected or file not in self._dependencies]
        if not (due or removed):
            return False
        due.sort(key=lambda file: not any(entry.failures for entry in self._entries.get(file, ())))
        yield from self._round(suite, due)
        return True

    def _round(self, suite: Suite, due: list[Path]) -> Iterator[Event]:
        for file in due:
            self._dependencies.forget(file)
        left = deque(due)
        outdated_before = self._outdated
        self._outdated = set()
        is_cancelled = False
        while left and not is_cancelled:
            is_cancelled = yield from self._run_in_one_fork(suite, left)
        self._avoided |= self._outdated & outdated_before  # Holding it would only make every round slower.
        self._dependencies.accept_writes()
        yield from self._ignore_unseen_writes()
        if is_cancelled:
            self._dependencies.forget(left[0])
            yield f"{shown(left[0])} was interrupted, as a file has changed"
            return
        yield from (f"no scenario uses {orphan}" for orphan in suite.orphaned_snapshots())
        latest = [entry for file in suite.files for entry in self._entries.get(file, ())]
        yield RoundEnded([entry for file in due for entry in self._entries[file]], latest)
        for report in self._reports:
            self._dependencies.note_write(str(report))
        self._dependencies.accept_writes()

    def _ignore_unseen_writes(self) -> Iterator[str]:
        """Ends a series of rounds that each cause the next, through writes by another program or by native code."""
        doubtful = {source for source in self._dependencies.changed() if not self._dependencies.is_source_code(source)}
        self._unexplained_rounds = self._unexplained_rounds + 1 if doubtful else 0
        if self._unexplained_rounds > 1:
            self._unexplained_rounds = 0
            self._dependencies.accept(doubtful)
            names = ", ".join(sorted({shown(Path(source.path)) for source in doubtful})[:5])
            yield f"taken for the agent's output, as they changed during a round again: {names}. If not, save again."

    def _run_in_one_fork(self, suite: Suite, left: deque[Path]) -> Generator[Event, None, bool]:
        """Runs files and removes them from `left`, until the fork ends. Returns whether a save interrupted it."""
        self._send(messages.Run(suite, list(left), self._keeps_transcripts))
        self._dependencies.begin(left[0])
        is_cancelled = False
        is_outdated = False
        started = time.monotonic()
        has_noted = False
        while not isinstance(message := self._receive(_PATIENCE_SECONDS / 4), messages.Ended):
            if isinstance(message, messages.Finished) and not is_cancelled:
                self._imports += message.imports
                yield from self._finish(left, suite.adopt(left[0], message.outcome))
                started = time.monotonic()
                has_noted = False
            elif isinstance(message, messages.Outdated):
                self._outdated.add(message.module)
                is_outdated = True
            elif left:
                self._note_access(left[0], message)
            waited = time.monotonic() - started
            if left and waited > _PATIENCE_SECONDS and not is_cancelled and self._was_saved():
                self._send(messages.Cancel())
                is_cancelled = True
            if left and waited > _SECONDS_UNTIL_NOTE and not has_noted:
                has_noted = True
                yield StillRunning(left[0])
        if is_outdated:
            self._restart()
        elif left and not is_cancelled:
            yield from self._finish(left, [Entry.of_dead_process(left[0], message.how)])
        return is_cancelled

    def _note_access(self, file: Path, message: object) -> None:
        if isinstance(message, messages.Read):
            self._dependencies.add(file, message.source, message.stamp)
        elif isinstance(message, messages.Wrote):
            self._dependencies.note_write(message.path)
        elif isinstance(message, messages.StartedProgram):
            self._dependencies.add_whole_project(file)

    def _finish(self, left: deque[Path], entries: list[Entry]) -> list[Entry]:
        file = left.popleft()
        self._entries[file] = entries
        own = inputs.Input("file", str(file))
        self._dependencies.add(file, own, own.stamp())  # Its process may have died before it read even this.
        if left:
            self._dependencies.begin(left[0])
        return entries

    def _was_saved(self) -> bool:
        """Says whether the user has saved code. It reads stamps, as the folders may not be watched yet."""
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + _PATIENCE_SECONDS / 4
        return any(map(self._dependencies.is_source_code, self._dependencies.changed()))

    def _preload(self) -> None:
        """Has the warm process import what the last round imported, leaving out what it cannot hold."""
        imports = [one for one in self._imports if one.name not in self._avoided]
        self._imports = []
        while imports:
            self._send(messages.Preload(imports, self._avoided))
            answer = self._receive(None)
            if isinstance(answer, messages.Preloaded) and answer.instead is None:
                self._held += imports
                return
            held = self._held
            instead = answer.instead if isinstance(answer, messages.Preloaded) else None
            dropped = {one.name for one in imports} - {one.name for one in instead or ()}
            self._avoided |= dropped
            self._restart()
            imports = list({one.name: one for one in (*held, *(instead or ()))}.values()) if dropped else []

    def _restart(self) -> None:
        self._warm.close()
        self._warm = WarmProcess()
        self._held = []

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # `_receive` reports it.
            self._warm.connection.send(message)

    def _receive(self, timeout: float | None) -> Any:
        """Returns the next message, or None after the timeout."""
        try:
            return self._warm.connection.recv() if self._warm.connection.poll(timeout) else None
        except (EOFError, OSError):
            self._restart()
            return messages.Ended("was lost, because the warm process ended")
