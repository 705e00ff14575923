"""The `Scheduler`'s record of one thread, and how a hook finds the record of the thread that calls it."""

import os
import threading
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from harness.scheduler import real
from harness.scheduler.unwinding import Unwinding

if TYPE_CHECKING:
    from harness.scheduler.scheduler import Scheduler

WaitsFor = Literal["time", "thread", "io"]
"""What can end a wait: only its deadline, another thread, or a socket or child process."""


class ManagedThread:
    """A thread that takes part in the run, and what it is waiting for."""

    def __init__(self, scheduler: "Scheduler", thread: threading.Thread) -> None:
        self.scheduler = scheduler
        self.thread = thread
        self.wakeup = real.held_lock()
        """The thread blocks on this lock until another releases it to give it its turn."""
        self.unwinding = Unwinding()
        self.condition: Callable[[], object] | None = None
        self.deadline_ns: int | None = 0
        self.waits_for: WaitsFor = "time"
        self.in_real_time = False
        """True while it runs the scheduler's own code or does real work. Hooks then call the real function."""
        self.is_borrowed = False
        """It is older than the run, and goes on after it. See `portal_hooks`."""
        self.polls_since_stop = 0
        self.deferred_error: BaseException | None = None
        """What a signal's handler raised inside a callback from native code. The next wait raises it."""
        self.is_interrupted = False
        """A simulated Ctrl-C. The wait that is in progress raises `KeyboardInterrupt`, unless its condition holds."""

    def is_ready(self) -> bool:
        """Says whether its deadline has come or its condition holds."""
        if self.deadline_ns is not None and self.deadline_ns <= self.scheduler.clock.now_ns:
            return True
        return bool(self.condition and self.condition())

    def wait(self, condition: Callable[[], object] | None, timeout: float | None, waits_for: WaitsFor) -> bool:
        """Lets other threads run until the condition holds or the timeout passes, and says whether it holds.

        If the run has been stopped and the condition does not hold, it raises `Stop`.
        """
        if error := self.deferred_error:
            self.deferred_error = None
            raise error
        self.condition = condition
        self.waits_for = waits_for
        self.deadline_ns = None if timeout is None else self.scheduler.clock.deadline_after(timeout)
        self.in_real_time = True
        try:
            self.scheduler.suspend(self)
            if condition and condition():
                return True
        finally:
            self.in_real_time = False
        self.raise_if_stopped()
        if self.is_interrupted:
            self.is_interrupted = False
            raise KeyboardInterrupt
        return False

    def raise_if_stopped(self) -> None:
        if self.scheduler.stopped:
            self.unwinding.raise_stop(self.scheduler.supervisor.reason)


BY_IDENT: dict[int, ManagedThread] = {}
os.register_at_fork(after_in_child=BY_IDENT.clear)  # A child has none of the other threads, so it lives in real time.


def current() -> ManagedThread | None:
    """Returns the calling thread's record, or None if that thread is in real time."""
    managed = BY_IDENT.get(get_ident())
    return None if managed is None or managed.in_real_time else managed


def active_scheduler() -> "Scheduler | None":
    """Returns the scheduler of the run in progress, whichever thread asks."""
    return next((managed.scheduler for managed in BY_IDENT.copy().values()), None)


@contextmanager
def real_time() -> Iterator[None]:
    """Runs a block in real time. The run's other threads stay paused, and the limit on real time does not count it."""
    managed = current()
    if managed is None:
        yield
        return
    managed.in_real_time = True
    try:
        yield
    finally:
        managed.scheduler.made_progress()
        managed.in_real_time = False
