"""Carries out a `crash`: keeps the scratch folder as it was at that instant, and says how the user goes on.
A `restart` is a crash that comes after the agent has ended by itself.

A thread cannot be killed, so the agent is unwound as in any stopped run. Its own lines no longer run, but libraries
still flush files and end transactions. So the folder is copied at the crash, and the copy takes its place afterwards.
"""

import gc
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import NoReturn, TypeVar

from harness.faults.crash import CrashAtOverwrite
from harness.faults.interruptions import Restart
from harness.launch.spec import LaunchSpec
from harness.runtime.run import Run
from harness.scheduler.managed_thread import real_time
from harness.simulation import overwrites
from harness.simulation.in_process import InProcessRun
from harness.transcript import parts
from harness.transcript.events import WHILE_OVERWRITING, Cancelled, Event, Raised, Returned, UserTurn

T = TypeVar("T")


class SavedFolder:
    """Copies of a scratch folder. They are kept beside it, and so are removed with it."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._copy = ""

    def save(self) -> None:
        with real_time():
            self._copy = os.path.join(tempfile.mkdtemp(dir=os.path.dirname(self._home)), "copy")
            shutil.copytree(self._home, self._copy, symlinks=True, copy_function=_copy_if_regular)

    def restore(self) -> None:
        """Puts the copy in the folder's place. A file that is still open stays behind in the old folder."""
        with real_time():
            gc.collect()  # Some objects, such as a `shelve` or an SQLite connection, change files by name as they go.
            os.rename(self._home, os.path.join(os.path.dirname(self._copy), "replaced"))
            os.rename(self._copy, self._home)


def _copy_if_regular(source: str, target: str) -> None:
    if os.path.isfile(source):  # Not a socket or a pipe.
        shutil.copy2(source, target)


@contextmanager
def older_objects_hidden() -> Iterator[None]:
    """Keeps the collector to the run's own objects. Going through an SDK's took ten times as long as the run."""
    gc.collect(1)
    gc.freeze()
    try:
        yield
    finally:
        gc.collect()  # Unfreezing counts every object as old, and garbage among those would stay for long.
        gc.unfreeze()


def crash_at_overwrites(faults: Sequence[CrashAtOverwrite], home: str, simulation: InProcessRun) -> None:
    """Kills the agent once it has opened a file with truncation, and before it has written anything."""
    numbers = count(1)

    def crash_if_due(file: str) -> None:
        if not simulation.run.is_active:
            return
        number = next(numbers)
        if fault := next((one for one in faults if one.covers(number)), None):
            os.truncate(os.path.join(home, file), 0)  # Python reports an `open` before it takes effect.
            simulation.run.crash(f"{WHILE_OVERWRITING} {file}", simulation.setup.faults.fired(fault))

    overwrites.watch_truncations(home, crash_if_due, simulation.lasting)


def shut_down(run: Run) -> NoReturn:
    """Ends what is left of an agent that is restarted. Python would flush the files that it has not closed."""
    with real_time():
        for file in gc.get_objects():
            if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with suppress(ValueError, OSError):  # It is closed, or not ready for use.
                    if isinstance(getattr(file, "name", None), str):
                        file.flush()
    for on_fired in run.due_restarts:
        on_fired()
    run.crash("between turns", Restart.name)


def has_turns_left(spec: LaunchSpec, events: Sequence[Event]) -> bool:
    """Whether a user whose conversation has not failed has more to say, after these events of one start."""
    conversations = [(session.user, parts.of_session(events, name)) for name, session in spec.sessions.items()]
    return any(
        sum(type(event) is UserTurn for event in own) < len(turns) and not _has_failed(spec, own)
        for turns, own in conversations or [(spec.user, list(events))]
    )


def _has_failed(spec: LaunchSpec, events: Sequence[Event]) -> bool:
    goes_on = spec.agent.asgi or (spec.agent.keep_going and not spec.sessions)
    return not goes_on and any(type(event) is Raised for event in events)


def with_turns_left(spec: LaunchSpec, events: Sequence[Event]) -> LaunchSpec:
    """Returns the scenario for the next start, given that of the start which crashed and its events."""
    if not spec.sessions:
        return spec.model_copy(update={"user": _turns_left(spec.user, events)})
    sessions = {}
    for name, session in spec.sessions.items():
        own = parts.of_session(events, name)
        begun = sum(type(event) is UserTurn for event in own)
        ended = sum(type(event) in (Returned, Cancelled) for event in own)
        is_over = _has_failed(spec, own) or ended >= begun == len(session.user)
        sessions[name] = session.model_copy(update={"user": [] if is_over else _turns_left(session.user, own)})
    return spec.model_copy(update={"sessions": sessions})


def _turns_left(turns: list[T], events: Sequence[Event]) -> list[T]:
    begun = sum(type(event) is UserTurn for event in events)
    return turns[begun:] or turns[-1:]
