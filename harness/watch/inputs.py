"""The files and folders that a run depends on, and how to tell that one has changed."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from harness.base.files import SKIPPED_FOLDERS

_stat = os.stat  # The observer replaces it.
_BY_PRODUCTS = ("~", ".swp", ".swx", ".tmp", ".log", ".out")
"""The endings of what editors and shells leave in a folder."""


class FileStamp(NamedTuple):
    modified: int
    changed: int
    size: int
    inode: int


class Input(NamedTuple):
    """A file's content, the names in a folder, or only those of its names that can be imported."""

    kind: Literal["file", "names", "modules"]
    path: str

    def stamp(self) -> object:
        """Returns a value that changes whenever the input does. It is None for one that is missing."""
        try:
            if self.kind == "file":
                status = _stat(self.path)
                if not stat.S_ISREG(status.st_mode):
                    return "not a file"
                return FileStamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
            is_wanted = _is_importable if self.kind == "modules" else _is_visible
            with os.scandir(self.path) as entries:
                return frozenset(entry.name for entry in entries if is_wanted(entry))
        except (OSError, ValueError):
            return None

    def differs(self, before: object, now: object) -> bool:
        """Compares two stamps. A module that is gone matters only to the runs that read its file."""
        if self.kind == "modules" and isinstance(before, frozenset) and isinstance(now, frozenset):
            return not now <= before
        return now != before


def _is_visible(entry: os.DirEntry[str]) -> bool:
    return not (entry.name.startswith((".", "#")) or entry.name.endswith(_BY_PRODUCTS) or entry.name in SKIPPED_FOLDERS)


def _is_importable(entry: os.DirEntry[str]) -> bool:
    is_module = entry.name.endswith((".py", ".so")) or (entry.name.isidentifier() and entry.is_dir())
    return is_module and _is_visible(entry)


def walk(top: Path) -> Iterator[tuple[str, list[str]]]:
    """Yields each folder under one with its files' names. It skips hidden folders, caches and installed packages."""
    seen: set[str] = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        if os.path.realpath(folder) in seen or "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        seen.add(os.path.realpath(folder))
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in SKIPPED_FOLDERS]
        yield folder, names


def everything_under(top: Path) -> dict[Input, object]:
    """Stamps a whole project, for a scenario whose reads are unknown."""
    found = []
    for folder, names in walk(top):
        found.append(Input("names", folder))
        found += [Input("file", os.path.join(folder, name)) for name in names if not name.endswith(_BY_PRODUCTS)]
    return {one: one.stamp() for one in found if not _is_our_output(one.path)}


def _is_our_output(path: str) -> bool:
    """Says whether standard output or standard error is redirected to a file."""
    try:
        return any(os.path.samestat(_stat(path), os.fstat(descriptor)) for descriptor in (1, 2))
    except OSError:
        return False
