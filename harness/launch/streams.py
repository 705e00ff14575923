"""The agent's standard streams: the user's turns go in, and what it prints goes to the transcript."""

import codecs
import io
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TextIO

from harness.base import frames
from harness.base.errors import Failure
from harness.base.patches import Patches
from harness.base.text import tail
from harness.launch import restart
from harness.runtime.run import Run
from harness.transcript.events import Printed, Returned, UserTurn

_DEBUGGER_DEPTH = 6
_TERMINAL = os.terminal_size((80, 24))
_READS_PAST_THE_END = 2
_SHOWN_ERROR_CHARACTERS = 2000
_KEPT_ERROR_BYTES = 500_000  # Far more than is shown, so that a secret which this limit cuts is not in view.

_listeners: dict[str, tuple[Callable[[bytes], None], TextIO]] = {}
"""For each stream, the function that takes its output during a run, and the real stream.

This is global because a logging handler can keep a `_Sink` beyond the run that made it.
"""


def _is_debugger() -> bool:
    """Says whether a debugger is using the stream. It must reach the real terminal."""
    return frames.is_in_debugger(sys._getframe(1), _DEBUGGER_DEPTH)


class _Sink(io.RawIOBase):
    """The raw stream under the agent's standard output or standard error."""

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
        """Does nothing. A program that wraps `sys.stdout.buffer` again drops the first wrapper, which closes this."""


class _TurnReader(io.RawIOBase):
    """The raw standard input. A read gives at most one line, so that a turn is recorded when the agent gets to it."""

    name = "<stdin>"

    def __init__(self, turns: Sequence[str] | None, run: Run) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  A real file, to have a descriptor.
        self._file.write("".join(turn.rstrip("\n") + "\n" for turn in turns or ()).encode("utf-8", "backslashreplace"))
        self._file.seek(0)
        self._run = run
        self._real = sys.stdin
        self._is_for_a_program = turns is not None
        self._line = b""
        self.reads_past_the_end = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._line:
            self._line = self._real.readline().encode() if _is_debugger() else self._next_turn()
        piece = self._line[: len(buffer)]
        self._line = self._line[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()
        super().close()

    def _next_turn(self) -> bytes:
        run = self._run
        line = self._file.readline()
        if line and run.is_restart_due:
            self._file.seek(-len(line), os.SEEK_CUR)
            if self.reads_past_the_end >= _READS_PAST_THE_END:
                restart.shut_down(run)
            line = b""
        if line:
            run.record(UserTurn(run.now, line.decode("utf-8", "replace").removesuffix("\n")))
        else:
            self.reads_past_the_end += 1
        if self.reads_past_the_end > _READS_PAST_THE_END:  # It catches EOFError and asks again, for ever.
            if not self._is_for_a_program:
                message = f"the agent keeps reading standard input\n{frames.describe_stack(sys._getframe())}"
                advice = "Start it with `main`, or `patch` the function that asks."
                run.stop("setup", Failure(message, "scenario", advice, ("agent", "entry")))
            run.record(Returned(run.now, None))
            run.halt("The user has no more to say.")
            run.raise_stop()
        return line


def redirect(on_output: Callable[[bytes], None], on_errors: Callable[[bytes], None], patches: Patches) -> None:
    """Passes what is written to standard output and standard error to the functions, until `patches` closes."""
    patches.callback(_listeners.clear)
    _listeners.update(stdout=(on_output, sys.stdout), stderr=(on_errors, sys.stderr))
    for name in ("stdout", "stderr"):
        patches.set(sys, name, io.TextIOWrapper(_Sink(name), "utf-8", "backslashreplace", write_through=True))


class Streams:
    """Replaces the standard streams until `patches` closes. `turns` is None unless the agent is a program."""

    def __init__(self, run: Run, turns: Sequence[str] | None, patches: Patches) -> None:
        self._run = run
        self._turns = _TurnReader(turns, run)
        self._errors = bytearray()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        patches.callback(self._turns.close)
        redirect(self._record_output, self._keep_errors, patches)
        self._stdin = io.TextIOWrapper(io.BufferedReader(self._turns), "utf-8")  # Dropping it would close the buffer.
        patches.set(sys, "stdin", self._stdin)
        patches.set(os, "get_terminal_size", lambda *_: _TERMINAL)  # The real one differs, and raises in CI.

    @property
    def input_ran_out(self) -> bool:
        return self._turns.reads_past_the_end > 0

    @property
    def end_of_errors(self) -> str:
        return tail(self._errors.decode("utf-8", "replace"), _SHOWN_ERROR_CHARACTERS).strip()

    def flush(self) -> None:
        with suppress(ValueError, AttributeError):
            sys.stdout.flush()

    def _record_output(self, data: bytes) -> None:
        self._run.record_text(Printed, self._decode(data))

    def _keep_errors(self, data: bytes) -> None:
        if not self._run.stopped:
            self._errors += data
            del self._errors[:-_KEPT_ERROR_BYTES]
