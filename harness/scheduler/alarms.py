"""Puts `signal.alarm` and `setitimer(ITIMER_REAL)` on the virtual clock.

The process's real timer is never touched, so an alarm from before the run still fires in real time.

An alarm interrupts whatever the main thread waits for. One with no handler fails the run, and one that is pending at
the end is dropped with a warning. The agent can neither see nor cancel an alarm from before the run. SIGALRM has only
one handler, so if that alarm fires after the agent has set its own, the agent's is called.
"""

import _thread
import importlib
import math
import signal
import threading
from collections.abc import Callable
from typing import Any, Literal, NoReturn

from harness.base.patches import Patches
from harness.scheduler import real
from harness.scheduler.clock import NANOSECONDS
from harness.scheduler.managed_thread import current
from harness.scheduler.redirection import Redirection, copy_of
from harness.scheduler.scheduler import Scheduler

Problem = Literal["no_handler", "not_main_thread"]

_builtins = importlib.import_module("_signal")  # A test may have put a mock in `signal`.
real_setitimer = copy_of(_builtins.setitimer)
_real_getitimer = copy_of(_builtins.getitimer)
_real_alarm = copy_of(_builtins.alarm)
_real_pause = copy_of(_builtins.pause)
_TICK_SECONDS = 0.05
_SHORTEST_BUSY_SECONDS = 2.0  # Or a short alarm would fire on a slow machine and not on a fast one.


class Alarm:
    """The one timer of a run. It cuts the main thread's waits short, and raises SIGALRM there."""

    active: "Alarm | None" = None

    def __init__(self, scheduler: Scheduler, stop_run: Callable[[Problem], NoReturn], patches: Patches) -> None:
        self._scheduler = scheduler
        self._clock = scheduler.clock
        self._stop_run = stop_run
        self._due_ns: int | None = None
        self._interval_seconds = 0.0
        self._busy_since = 0.0
        self._is_watching = False
        self._mutex = real.Mutex()
        self._wait_uninterrupted = scheduler.main.wait
        patches.set(scheduler.main, "wait", self._wait)
        patches.set(Alarm, "active", self)
        patches.callback(self._close)
        for function, redirection in _REDIRECTIONS:
            redirection.apply(function, patches)

    def read(self) -> tuple[float, float]:
        """Returns the seconds that are left and the interval, as `getitimer` does."""
        if self._due_ns is None:
            return 0.0, 0.0
        return max(1e-6, (self._due_ns - self._clock.now_ns) / NANOSECONDS), self._interval_seconds

    def set(self, seconds: float, interval_seconds: float) -> tuple[float, float]:
        """Sets the timer, or cancels it if `seconds` is 0. Returns what it was before."""
        before = self.read()
        main = self._scheduler.main
        self._interval_seconds = float(interval_seconds)
        self._busy_since = real.monotonic()
        self._due_ns = self._clock.deadline_after(seconds) if seconds else None
        if self._due_ns is None:
            return before
        if main.thread is not threading.main_thread():
            self._stop_run("not_main_thread")
        if main.deadline_ns is None or self._due_ns < main.deadline_ns:  # Another thread may set it while main waits.
            main.deadline_ns = self._due_ns
        if not self._is_watching:
            self._is_watching = True
            _thread.start_new_thread(self._watch_busy_main_thread, ())
        return before

    def _close(self) -> None:
        with self._mutex:
            self._due_ns = None
            self._is_watching = False

    def _wait(self, condition: Callable[[], object] | None, timeout: float | None, *args: Any, **options: Any) -> bool:
        """Replaces the main thread's `wait`. If the handler returns, the wait goes on for the time that it had left."""
        end_ns = None if timeout is None else self._clock.deadline_after(timeout)
        while True:
            if self._due_ns is not None and (end_ns is None or self._due_ns < end_ns):
                timeout = self._seconds_until(self._due_ns)
            holds = self._wait_uninterrupted(condition, timeout, *args, **options)
            if not self._is_watching:
                return holds
            self._busy_since = real.monotonic()
            if self._due_ns is not None and self._due_ns <= self._clock.now_ns:
                self._fire()
            if holds or (end_ns is not None and end_ns <= self._clock.now_ns):
                return holds
            timeout = None if end_ns is None else self._seconds_until(end_ns)

    def _seconds_until(self, time_ns: int) -> float:
        return max(0, time_ns - self._clock.now_ns) / NANOSECONDS

    def _fire(self) -> None:
        self._restart()
        if signal.getsignal(signal.SIGALRM) == signal.SIG_DFL:  # The real signal would end the whole suite.
            self._stop_run("no_handler")
        signal.raise_signal(signal.SIGALRM)

    def _restart(self) -> None:
        self._due_ns = self._clock.deadline_after(self._interval_seconds) if self._interval_seconds else None

    def _watch_busy_main_thread(self) -> None:
        """Fires in real time if the main thread computes or blocks that long, because the clock stands still then."""
        main = self._scheduler.main
        while self._is_watching:
            real.sleep(_TICK_SECONDS)
            with self._mutex:
                due_ns = self._due_ns
                if due_ns is None or main.in_real_time or self._scheduler.stopped:
                    continue
                busy_seconds = real.monotonic() - max(self._busy_since, self._scheduler.progress_at)
                is_due = busy_seconds > max(self._seconds_until(due_ns), _SHORTEST_BUSY_SECONDS)
                if is_due and signal.getsignal(signal.SIGALRM) != signal.SIG_DFL:
                    self._clock.advance_to(max(due_ns, self._clock.now_ns))
                    self._restart()
                    self._busy_since = real.monotonic()
                    signal.pthread_kill(main.thread.ident or 0, signal.SIGALRM)


def _alarm_of_caller() -> Alarm | None:
    return Alarm.active if current() else None


def _set_alarm(seconds: int, /) -> int:
    alarm = _alarm_of_caller()
    if alarm is None or not isinstance(seconds, int):  # The real one raises the right error for a wrong type.
        return int(_real_alarm(seconds))
    return math.ceil(alarm.set(max(0, seconds), 0)[0])


def _set_timer(which: int, seconds: float, interval: float = 0.0, /) -> Any:
    alarm = _alarm_of_caller()
    if alarm is None or which != signal.ITIMER_REAL or not (seconds >= 0 and interval >= 0):
        return real_setitimer(which, seconds, interval)
    return alarm.set(seconds, interval)


def _get_timer(which: int, /) -> Any:
    alarm = _alarm_of_caller()
    if alarm is None or which != signal.ITIMER_REAL:
        return _real_getitimer(which)
    return alarm.read()


def _pause() -> None:
    """Replaces `signal.pause`, which returns once the alarm's handler has run."""
    managed = current()
    seconds = _get_timer(signal.ITIMER_REAL)[0]
    if managed and seconds:
        managed.wait(None, seconds, "time")
    else:
        _real_pause()


_REDIRECTIONS = [
    (_builtins.alarm, Redirection("alarm", _set_alarm)),
    (_builtins.setitimer, Redirection("setitimer", _set_timer)),
    (_builtins.getitimer, Redirection("getitimer", _get_timer)),
    (_builtins.pause, Redirection("pause", _pause)),
]
