"""The warm process: it holds libraries, forks each round, and passes the round's messages on without reading them."""

import gc
import os
import platform
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from harness.base import workers
from harness.base.text import hiding
from harness.redaction import secrets
from harness.watch import messages
from harness.watch.held import Held
from harness.watch.observer import Observer
from harness.watch.preloading import preload
from harness.watch.round import Round

_START = "import sys; sys.path[:] = sys.argv[2:]; from harness.watch.warm import serve; serve(int(sys.argv[1]))"
_SECONDS_TO_END = 5
_SECONDS_BETWEEN_CHECKS = 0.5


class WarmProcess:
    """The command's handle on a warm process. It is a new interpreter, so that it has none of the watcher's threads."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, *options, "-c", _START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def close(self) -> None:
        """Ends it, and its round. It also ends by itself if the command is killed, as the connection closes."""
        self.connection.close()
        try:
            self._process.terminate()
            self._process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def serve(descriptor: int) -> None:
    """Answers the command until it closes the connection."""
    os.set_inheritable(descriptor, False)
    command: Connection[Any, Any] = Connection(descriptor)
    gc.set_threshold(20_000)
    platform.platform()  # The SDKs ask for this, and the first time it starts `uname`.
    tempfile.gettempdir()  # The first time, it writes a file.
    held = Held()
    observer = Observer()
    with suppress(EOFError, ConnectionError), hiding(secrets.mask_environment):
        while True:
            request = command.recv()
            if isinstance(request, messages.Preload):
                command.send(preload(request, held, observer))
                gc.freeze()  # This also empties the young generations, whose collection in a fork would copy pages.
            elif isinstance(request, messages.Run):
                command.send(messages.Ended(_fork_round(request, command, held, observer)))


def _fork_round(request: messages.Run, command: "Connection[Any, Any]", held: Held, observer: Observer) -> str:
    """Runs a round until it ends or the command sends anything. Returns how its process ended."""
    ours, theirs = Pipe()

    def work() -> None:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        command.close()
        ours.close()
        gc.unfreeze()  # A patch finds a library's functions through the collector, which lists no frozen object.
        Round(theirs, held, observer).run(request)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The round must be ended first. The closed connection says when.
    pid = workers.fork(work)
    theirs.close()
    try:
        with suppress(EOFError):
            while command not in (ready := wait([command, ours], _SECONDS_BETWEEN_CHECKS)):
                if ready:
                    command.send_bytes(ours.recv_bytes())
                elif not _is_running(pid):  # A fork that the agent made keeps the connection open.
                    break
    finally:
        status = workers.interrupt(pid, ours)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)  # The programs that the agent left running.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return workers.ending(status)


def _is_running(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
