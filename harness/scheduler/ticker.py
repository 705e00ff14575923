"""Calls a function at intervals of real time, from a thread that runs which follow each other share.

Starting and joining a thread for each run took a third of its set-up. This one ends once it has had nothing to do for
a tick, and before a fork.
"""

import _thread
import os
from collections.abc import Callable

from harness.scheduler import real

_TICK_SECONDS = 0.05
_start_thread = _thread.start_new_thread  # A run replaces it.


class _Ticker:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._mutex = real.Mutex()
        self._on_tick: Callable[[], None] | None = None
        self._has_thread = False
        self._end_requested = real.held_lock()
        self._ended = real.held_lock()

    def start(self, on_tick: Callable[[], None]) -> None:
        with self._mutex:
            self._on_tick = on_tick
            if not self._has_thread:
                self._end_requested = real.held_lock()
                self._ended = real.held_lock()
                _start_thread(self._tick_until_idle, (self._end_requested, self._ended))
                self._has_thread = True

    def stop(self) -> None:
        """Once this returns, the function is not running, and is not called again."""
        with self._mutex:
            self._on_tick = None

    def end_idle_thread(self) -> None:
        """Python warns of a fork in a process that has threads."""
        if self._on_tick or not self._has_thread:  # Without the mutex, since a run's threads may be interrupted.
            return
        with self._mutex:
            if self._end_requested.locked():
                self._end_requested.release()
            ended = self._ended
        real.acquire(ended, True, _TICK_SECONDS)  # Another thread may begin a run meanwhile.

    def _tick_until_idle(self, end_requested: _thread.LockType, ended: _thread.LockType) -> None:
        goes_on = True
        while goes_on:
            real.acquire(end_requested, True, _TICK_SECONDS)
            with self._mutex:
                self._has_thread = goes_on = False  # It stays so if the function raises.
                if self._on_tick:
                    self._on_tick()
                    self._has_thread = goes_on = True
        ended.release()


_ticker = _Ticker()
start = _ticker.start
stop = _ticker.stop
os.register_at_fork(before=_ticker.end_idle_thread, after_in_child=_ticker.reset)
