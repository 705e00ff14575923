"""Watches a run in real time, from another thread, for busy loops and blocked calls that no hook sees."""

import _thread
import ctypes
import signal
import sys
import threading
from contextlib import suppress

from harness.base import frames
from harness.base.patches import Patches
from harness.scheduler import real, thread_states, ticker
from harness.scheduler.managed_thread import ManagedThread, current
from harness.scheduler.scheduler import Scheduler
from harness.scheduler.unwinding import Stop

_TICKS_UNTIL_BLOCKED = 5
_IDLE_CPU_SECONDS = 0.0002
_CLEAN_UP_SECONDS = 2.0
_raise_in_thread = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


_abandoned: dict[int, ManagedThread] = {}


class _Interruption(Stop):
    """The `Stop` that is sent to another thread.

    Python creates the instance in the interrupted thread, which is our one chance to run code there.
    """

    def __init__(self, *_: object) -> None:
        if managed := _abandoned.pop(_thread.get_ident(), None) or current():
            managed.unwinding.force()


def _interrupt(ident: int) -> None:
    """Makes another thread raise `_Interruption` when it next runs Python code."""
    _raise_in_thread(ident, id(_Interruption))
    if sys.version_info < (3, 12):
        # One flag for the whole interpreter stays up until some thread takes an exception, and while it is up, traced
        # code spins for ever. So this thread takes one. The other raises the flag again when it next runs.
        try:
            _raise_in_thread(_thread.get_ident(), id(InterruptedError))
            while True:
                real.sleep(0)
        except InterruptedError:
            pass


def _on_signal(*_: object) -> None:
    """Does nothing: running any Python code is enough for the pending `_Interruption` to be raised."""


class Watchdog:
    """Unschedules a thread that is blocked while others wait, and ends a run that makes no progress in real time."""

    def __init__(self, scheduler: Scheduler, limit_seconds: float, patches: Patches) -> None:
        self._scheduler = scheduler
        self._limit_seconds = limit_seconds
        self._idle_ticks = 0
        self._cpu_before = 0.0
        self._running_before: ManagedThread | None = None
        self._has_signal = scheduler.main.thread is threading.main_thread()
        if self._has_signal:  # Only a signal gets a thread out of a system call. Nothing else uses this one.
            before = signal.signal(signal.SIGURG, _on_signal)
            patches.callback(signal.signal, signal.SIGURG, before or signal.SIG_DFL)
        ticker.start(self._check)

    def close(self) -> None:
        """Stops watching, and interrupts the threads that the run had to abandon."""
        ticker.stop()
        # An abandoned thread that comes back from its system call must not go on with real tools and connections.
        for managed in list(self._scheduler.started):
            if managed.thread.ident and not managed.in_real_time:
                _abandoned[managed.thread.ident] = managed
                _interrupt(managed.thread.ident)

    def _check(self) -> None:
        running = self._scheduler.running
        self._idle_ticks = self._idle_ticks + 1 if self._was_idle(running) else 0
        is_blocked = self._idle_ticks >= _TICKS_UNTIL_BLOCKED and bool(self._scheduler.waiting)
        if (is_blocked or self._is_overdue()) and self._is_exempt(running):
            self._scheduler.made_progress()
            return
        if self._is_overdue():
            self._end_run()
        if running and is_blocked:
            self._scheduler.unschedule(running)

    def _was_idle(self, running: ManagedThread | None) -> bool:
        """Says whether one thread has been running since the last tick, and has used no processor time."""
        cpu = real.module.process_time() - real.module.thread_time()
        cpu -= sum(map(thread_states.cpu_seconds, self._scheduler.older.threads()))  # Such as a heartbeat.
        is_idle = running is self._running_before and cpu - self._cpu_before < _IDLE_CPU_SECONDS
        self._cpu_before = cpu
        self._running_before = running
        # A thread that is runnable only waits for a processor or the disk.
        return is_idle and not (running and thread_states.is_runnable(running.thread))

    def _is_overdue(self) -> bool:
        limit = _CLEAN_UP_SECONDS if self._scheduler.stopped else self._limit_seconds
        return real.monotonic() - self._scheduler.progress_at > limit

    def _is_exempt(self, running: ManagedThread | None) -> bool:
        """Says whether the agent is importing a library, waiting for a live reply, or paused at a breakpoint."""
        if running and running.in_real_time and running not in self._scheduler.waiting and not self._scheduler.stopped:
            return True
        return any(map(frames.is_in_debugger, sys._current_frames().values()))

    def _end_run(self) -> None:
        """Reports the hang if the run is not yet stopped, and interrupts each thread that is in the agent's code."""
        if not self._scheduler.stopped:
            self._scheduler.supervisor.report_hang("real_limit")
            self._scheduler.progress_at -= _CLEAN_UP_SECONDS
        for managed in (self._scheduler.running, *self._scheduler.unscheduled):
            if managed and not managed.in_real_time and managed.thread.ident:
                _interrupt(managed.thread.ident)
                if managed is self._scheduler.main and self._has_signal:
                    with suppress(ProcessLookupError):
                        signal.pthread_kill(managed.thread.ident, signal.SIGURG)
