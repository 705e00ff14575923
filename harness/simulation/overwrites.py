"""Watches the files of a scratch folder for lost updates: a read, another's write, and then a write from what was read.

It also reports each time that the agent is about to empty a file by opening it.
It uses an audit hook, so it sees what Python opens and renames, and nothing inside a database.
"""

import os
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.base import frames
from harness.base.patches import Patches
from harness.runtime import sessions
from harness.services.tools.toolbox import real_tool_run
from harness.transcript import Transcript
from harness.transcript.overwrites import StaleOverwrite, Writer

_WORD = re.compile(r"\w+")
_active: list["_Watch"] = []
_on_truncation: list[Callable[[str], None]] = []


class _Write(NamedTuple):
    writer: Writer
    words_before: frozenset[str]
    writes_seen: int | None
    """How many writes the file had had when this writer last read it. None if it never did."""


def watch(folder: str, transcript: Transcript, patches: Patches) -> None:
    """Fills `transcript.stale_overwrites` when `patches` closes."""
    _listen()
    files = _Watch(folder)
    patches.callback(lambda: transcript.stale_overwrites.extend(files.stale_overwrites()))
    for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        patches.set(owner, name, files.noting_absence(getattr(owner, name)))
    _active.append(files)
    patches.callback(_active.clear)


def watch_truncations(folder: str, report: Callable[[str], object], patches: Patches) -> None:
    """Calls `report` with a file's path in the folder, just before the agent's own code discards what it holds."""
    _listen()
    prefix = os.path.realpath(folder) + os.sep

    def note(path: str) -> None:
        has_content = path.startswith(prefix) and os.path.isfile(path) and os.path.getsize(path)
        if has_content and os.access(path, os.W_OK) and _is_opened_by_the_agent():
            report(path.removeprefix(prefix))

    _on_truncation.append(note)
    patches.callback(_on_truncation.remove, note)


def _is_opened_by_the_agent() -> bool:
    """It may go through the standard library, as with `Path.write_text`. An installed package's files are its own."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    opener = next((file for file in files if not frames.is_ours_or_pythons(file)), None)
    return opener is not None and not frames.is_library(opener)


class _Watch:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.realpath(folder) + os.sep
        self._writes: defaultdict[str, list[_Write]] = defaultdict(list)
        self._writes_seen: dict[tuple[str, Writer], int] = {}
        self._is_reading = False

    def note(self, file: Any, *, is_write: bool) -> None:
        writer = Writer(sessions.current(), *real_tool_run.get())
        if self._is_reading or not any(writer) or not isinstance(file, str | bytes | os.PathLike):
            return
        path = os.path.realpath(os.fsdecode(file))
        if not path.startswith(self._folder):
            return
        if is_write:
            self._writes[path].append(_Write(writer, self._words_in(path), self._writes_seen.get((path, writer))))
        else:
            self._writes_seen[path, writer] = len(self._writes[path])

    def noting_absence(self, exists: Callable[..., bool]) -> Callable[..., bool]:
        """To find that a file is not there is to read it, but Python has no audit event for that."""

        def check(path: Any, **options: Any) -> bool:
            if not (is_there := exists(path, **options)):
                self.note(path, is_write=False)
            return is_there

        return check

    def _words_in(self, path: str) -> frozenset[str]:
        self._is_reading = True
        try:
            return frozenset(_WORD.findall(Path(path).read_text("utf-8", "replace")))
        except OSError:  # It is yet to be made, or is a folder.
            return frozenset()
        finally:
            self._is_reading = False

    def stale_overwrites(self) -> Iterator[StaleOverwrite]:
        for path, writes in self._writes.items():
            versions = [*(write.words_before for write in writes), self._words_in(path)]
            for index, write in enumerate(writes):
                for unseen in range(index if write.writes_seen is None else write.writes_seen, index):
                    added = versions[unseen + 1] - versions[unseen]
                    lost = (added & versions[index]).difference(*versions[index + 1 :])
                    if lost and writes[unseen].writer != write.writer:
                        yield StaleOverwrite(path.removeprefix(self._folder), write.writer, writes[unseen].writer, lost)


@cache
def _listen() -> None:
    """Adds an audit hook to the process. It cannot be removed, so it does nothing outside a run."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if _on_truncation and event == "open" and args[2] & os.O_TRUNC and not isinstance(args[0], int):
            for note in _on_truncation:
                note(os.path.realpath(os.fsdecode(args[0])))
        if _active and event == "open":
            _active[0].note(args[0], is_write=bool(args[2] & (os.O_WRONLY | os.O_RDWR)))
        elif _active and event == "os.rename":
            _active[0].note(args[1], is_write=True)

    sys.addaudithook(hook)
