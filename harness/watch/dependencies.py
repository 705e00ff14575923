"""Remembers what each scenario file read, and says which files a change affects."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from harness.config import project
from harness.watch import logs
from harness.watch.inputs import Input, everything_under

_SOURCE_SUFFIXES = (".py", ".ipynb", ".yaml", ".yml", ".toml")


class Dependencies:
    """The stamp of each input as each scenario file saw it."""

    def __init__(self) -> None:
        self._stamps: dict[Path, dict[Input, object]] = {}
        self._seen: dict[Path, set[Input]] = {}
        """Those that it was seen to read. The others are only possible inputs."""
        self._distinct: dict[object, object] = {}
        self._written: set[str] = set()
        self._projects: dict[Path, dict[Input, object]] = {}
        self._logs: set[Input] = set()
        """The files that receive our output. Each round changes them, so they must start none."""

    def __contains__(self, file: Path) -> bool:
        return file in self._stamps

    def begin(self, file: Path) -> None:
        self._stamps[file] = {}
        self._seen[file] = set()

    def forget(self, file: Path) -> None:
        self._stamps.pop(file, None)
        self._seen.pop(file, None)

    def add(self, file: Path, source: Input, stamp: object) -> None:
        # Every scenario in a folder has the same large stamp of its names, so equal ones are kept once.
        self._stamps[file].setdefault(source, self._distinct.setdefault(stamp, stamp))
        self._seen[file].add(source)

    def add_whole_project(self, file: Path) -> None:
        """For a file whose inputs are not all known."""
        for root in {project.find_root(file.parent), project.find_root(Path.cwd())}:
            if root not in self._projects:
                self._projects[root] = everything_under(root)
            self._stamps[file] = self._projects[root] | self._stamps[file]

    def note_write(self, path: str) -> None:
        self._written.add(os.path.realpath(path))

    def accept_writes(self) -> None:
        """Takes the round's own writes for no change, or it would cause the next."""
        if self._written:
            self.accept({source for source in self._changes() if self._was_written(source)})
        self._written.clear()
        self._projects.clear()
        self._distinct.clear()

    def _was_written(self, source: Input) -> bool:
        path = Path(source.path).resolve()
        if not self._written.isdisjoint(map(str, (path, *path.parents))):
            return True
        return source.kind != "file" and any(os.path.dirname(one) == str(path) for one in self._written)

    def changed(self) -> set[Input]:
        """Returns the inputs that have changed, but not those that the current round wrote."""
        return {source for source in self._changes() if not self._was_written(source)}

    def _changes(self) -> set[Input]:
        pairs = {pair for stamps in self._stamps.values() for pair in stamps.items()}
        now = {source: source.stamp() for source in {source for source, _ in pairs}}
        changes = {(source, stamp) for source, stamp in pairs if source.differs(stamp, now[source])}
        for source, stamp in changes:
            if source in self._logs or self.is_source_code(source):
                continue
            if logs.has_gained_output(source.path, stamp, now[source]):
                self._logs.add(source)
        return {source for source, _ in changes} - self._logs

    def affected_by(self, changed: set[Input]) -> set[Path]:
        now = {source: source.stamp() for source in changed}
        return {
            file
            for file, stamps in self._stamps.items()
            if any(source.differs(stamps[source], now[source]) for source in changed & stamps.keys())
        }

    def is_source_code(self, source: Input) -> bool:
        """Says whether an input is a scenario's own code or settings, whose change is surely the user's."""
        return source.path.endswith(_SOURCE_SUFFIXES) and any(source in seen for seen in self._seen.values())

    def accept(self, sources: Iterable[Input]) -> None:
        """Takes the inputs as they are now for unchanged."""
        now = {source: source.stamp() for source in sources}
        for stamps in self._stamps.values():
            stamps.update({source: now[source] for source in now.keys() & stamps.keys()})

    def folders(self) -> set[str]:
        """Returns the folders in which a change to an input would show."""
        sources = {source for stamps in self._stamps.values() for source in stamps}
        files = {source.path for source in sources if source.kind == "file" and not os.path.isdir(source.path)}
        files |= {os.path.realpath(file) for file in files if os.path.islink(file)}
        folders = set(map(os.path.dirname, files)) | {source.path for source in sources if source.kind != "file"}
        # All that is left of a run's temporary files is the folder that every program uses.
        return set(map(nearest_folder, folders)) - ({tempfile.gettempdir(), os.sep} - folders)


def nearest_folder(path: str) -> str:
    """Returns the path if it is a folder, or else the nearest one above it."""
    return path if os.path.isdir(path) else nearest_folder(os.path.dirname(path))
