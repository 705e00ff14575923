"""The agent's standard streams: the user's turns go in, and what it prints goes to the transcript."""

import codecs
import io
import logging
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from traceback import walk_stack
from typing import Any, TextIO

from harness.transcript.events import Printed, Returned, UserTurn
from harness.world.patches import Patches
from harness.world.run import Run

_DEBUGGERS = ("pdb.py", "bdb.py", "cmd.py")
_READS_PAST_THE_END = 2
_KEPT_ERROR_CHARACTERS = 2000

_listeners: dict[str, tuple[Callable[[bytes], None], TextIO]] = {}
"""For each stream, who hears it during a run, and the real one. A logging handler can outlive the run that made it."""


def _is_debugger() -> bool:
    return any(frame.f_code.co_filename.endswith(_DEBUGGERS) for frame, _ in islice(walk_stack(sys._getframe(1)), 3))


class _Sink(io.RawIOBase):
    def __init__(self, name: str) -> None:
        self.name = f"<{name}>"
        self._stream = name

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        listener, real = _listeners.get(self._stream, (None, getattr(sys, f"__{self._stream}__")))
        if listener and not _is_debugger():
            listener(bytes(data))
        else:
            real.write(bytes(data).decode("utf-8", "replace"))
            real.flush()
        return len(data)

    def fileno(self) -> int:
        return 1 if self._stream == "stdout" else 2

    def close(self) -> None:
        """A program that wraps `sys.stdout.buffer` again drops the first wrapper, which would close it."""


class _Input(io.TextIOWrapper):
    """A real file, so that it has a descriptor. Each line that is read is a turn."""

    def __init__(self, turns: Sequence[str], run: Run) -> None:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write("".join(turn.rstrip("\n") + "\n" for turn in turns).encode("utf-8", "backslashreplace"))
        file.seek(0)
        super().__init__(file, encoding="utf-8")
        self._run, self._real, self.reads_past_the_end = run, sys.stdin, 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._real.readline(size) if _is_debugger() else self._noted(super().readline(size))

    def read(self, size: int | None = -1, /) -> str:
        return self._noted(super().read(size))

    def _noted(self, text: str) -> str:
        run = self._run
        if text:
            run.record(UserTurn(run.now, text.removesuffix("\n")))
        self.reads_past_the_end += not text
        if self.reads_past_the_end > _READS_PAST_THE_END:  # It catches EOFError and asks again, for ever.
            run.record(Returned(run.now, None))
            run.halt("The user has no more to say.")
            run.raise_stop()
        return text


def redirect(run: Run, turns: Sequence[str], patches: Patches) -> Callable[[], str]:
    """Returns a function that gives the end of what went to standard error."""
    decode, errors = codecs.getincrementaldecoder("utf-8")("replace").decode, bytearray()

    def hear_output(data: bytes) -> None:
        run.record_text(Printed, decode(data))

    def hear_errors(data: bytes) -> None:
        errors[:] = (errors + data * (not run.stopped))[-_KEPT_ERROR_CHARACTERS:]

    patches.callback(_listeners.clear)
    _listeners.update(stdout=(hear_output, sys.stdout), stderr=(hear_errors, sys.stderr))
    patches.set(sys, "stdin", _Input(turns, run))
    patches.callback(sys.stdin.close)
    for name in ("stdout", "stderr"):
        stream = io.TextIOWrapper(_Sink(name), "utf-8", "backslashreplace", write_through=True)
        patches.set(sys, name, stream)
    root = logging.getLogger()  # `basicConfig` does nothing the second time, unless it is undone.
    patches.callback(_restore_level, root, root.level)
    patches.set(root, "handlers", [])
    return lambda: errors.decode("utf-8", "replace")


def _restore_level(logger: logging.Logger, level: int) -> None:
    if logger.level != level:  # Setting it visits every logger.
        logger.setLevel(level)


def input_ran_out() -> bool:
    return bool(getattr(sys.stdin, "reads_past_the_end", True))


def flush() -> None:
    with suppress(ValueError, AttributeError):
        sys.stdout.flush()
