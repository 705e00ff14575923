"""A run in this process, in virtual time. It assembles the parts of `harness.scheduler` and reports their hangs."""

import asyncio
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from harness.base import frames
from harness.base.errors import Failure
from harness.base.patches import Patches
from harness.base.text import seconds
from harness.runtime.run import Run
from harness.runtime.settings import ClockSettings, Limits
from harness.scheduler import io_hooks, lock_hooks, loop_hooks, task_hooks, thread_hooks, time_hooks, trio_hooks
from harness.scheduler.alarms import Alarm, Problem
from harness.scheduler.calendar import Calendar
from harness.scheduler.clock import NANOSECONDS, Clock
from harness.scheduler.library_hooks import LibraryHooks
from harness.scheduler.managed_thread import current
from harness.scheduler.policy import Policy, SeededPolicy
from harness.scheduler.scheduler import Hang, Scheduler
from harness.scheduler.unwinding import Unwinding
from harness.scheduler.watchdog import Watchdog
from harness.transcript import Transcript
from harness.transcript.events import Crashed, Received, Sent, ToolStarted

# An open pipe or socket may stay idle for the whole run, so a simulated wait gives it only this long to answer.
_BRIEF_WAIT_SECONDS = 0.25


def _loop_failure(loop: asyncio.AbstractEventLoop) -> Failure:
    name = f"{type(loop).__module__}.{type(loop).__qualname__}"
    message = f"the harness cannot run the event loop `{name}` in virtual time"
    advice = "Use asyncio's own loop or Trio in tests, or start the agent with `command`, which runs in real time."
    return Failure(message, "harness", advice)


class VirtualRun(Run):
    """Puts this process under a `Scheduler` until `patches` closes, and is that scheduler's `Supervisor`."""

    def __init__(
        self, transcript: Transcript, settings: ClockSettings, limits: Limits, patches: Patches, *, is_live: bool
    ) -> None:
        super().__init__(transcript)
        self._limits = limits
        self._is_live = is_live
        self.on_crash: Callable[[], None] = lambda: None
        """Called at the instant of a crash, before anything is unwound."""
        library_hooks = LibraryHooks()
        self._calendar = Calendar(settings.calendar, settings.start, patches)
        for hooks in (time_hooks, lock_hooks, io_hooks, thread_hooks, task_hooks):
            hooks.install(patches)
        clock = Clock(limits.virtual_seconds, self._calendar.move_to)
        policy = Policy() if settings.schedule is None else SeededPolicy(settings.schedule)
        self.scheduler = Scheduler(clock, policy, self)
        loop_hooks.install(clock, self._stop_for_loop, patches)
        library_hooks.install(self.scheduler, patches)
        Alarm(self.scheduler, self._stop_for_alarm, patches)
        task = asyncio.current_task() if asyncio._get_running_loop() else None
        self._enclosing_task = task and task_hooks.EnclosingTask(task, patches)
        self._watchdog = Watchdog(self.scheduler, limits.real_seconds, patches)
        patches.callback(self._close)
        if task and self._enclosing_task and not loop_hooks.can_drive(task.get_loop()):
            self.fail("setup", _loop_failure(task.get_loop()))
            self._enclosing_task.cancel()

    def begin_at(self, frame: FrameType) -> None:
        """Marks the frame that calls the agent. Frames outside it are never unwound by force or shown in a failure."""
        self.scheduler.main.unwinding.outermost = frame

    @property
    def now(self) -> float:
        return self.scheduler.clock.now_ns / NANOSECONDS

    @property
    def wall_time(self) -> float:
        return self._calendar.start + self.now

    def made_progress(self) -> None:
        self.scheduler.made_progress()

    def halt(self, reason: str) -> None:
        if not self.stopped:
            self.scheduler.made_progress()
        super().halt(reason)
        self.scheduler.stopped = True

    def raise_stop(self) -> NoReturn:
        if managed := current():
            managed.unwinding.raise_stop(self.reason)
        super().raise_stop()

    def crash(self, place: str, fault: str) -> NoReturn:
        self.ensure_going()
        self.on_crash()
        self.transcript.events.append(Crashed(self.now, place, fault))
        self.crashed = True
        self.halt("The agent was made to crash.")
        for managed in (self.scheduler.main, *self.scheduler.started):
            managed.unwinding.is_abrupt = True
        if managed_now := current():
            managed_now.unwinding.skip_own_code(task_hooks.suspended_frames())
        self.raise_stop()

    def end_crashed_agent(self) -> None:
        """Ends the threads and tasks that a crash left. The run stays stopped until `resume`."""
        unwinding = self.scheduler.main.unwinding
        outermost = unwinding.outermost
        unwinding.finish()
        thread_hooks.shut_down_pools(self.scheduler)
        self.scheduler.end_other_threads()
        task_hooks.end_leftovers()
        self.scheduler.main.unwinding = Unwinding()
        self.scheduler.main.unwinding.outermost = outermost

    def resume(self) -> None:
        """Lets the run go on after a crash, at the same virtual time."""
        self.due_restarts.clear()
        self.crashed = self.stopped = self.scheduler.stopped = False
        self.scheduler.main.polls_since_stop = 0
        self.made_progress()

    def leave_agent(self) -> None:
        """Marks the main thread as back in the harness's code, where it must not be interrupted."""
        self.scheduler.main.in_real_time = True
        self.scheduler.main.unwinding.finish()

    def longest_real_wait_seconds(self, *, expects_io: bool) -> float:
        """Returns how long to wait in real time before the clock jumps. Only the agent's own waits can be real."""
        if not (expects_io or self._is_live):
            return 0
        activity = (event for event in reversed(self.transcript.events) if type(event) in (Sent, Received, ToolStarted))
        latest = next(activity, None)
        failure = latest if isinstance(latest, Received) and latest.breakage else None
        if self._is_live and not self.simulated_waits and not (failure and failure.fault):
            self.scheduler.made_progress()
            return math.inf  # A real provider's rate limit has to be waited out for real.
        if not expects_io:
            return 0
        is_simulated = failure or self.simulated_waits or isinstance(latest, Sent)
        return _BRIEF_WAIT_SECONDS if is_simulated else math.inf

    def report_hang(self, hang: Hang) -> None:
        """Fails the run, showing where each thread and task is."""
        if hang == "deadlock":
            message = "the agent is deadlocked: every thread and task waits, and nothing is left to wake one"
            advice = "Look at what each place above is waiting for."
        elif hang == "virtual_limit":
            message = f"the agent would wait past the limit of {seconds(self._limits.virtual_seconds)} of virtual time"
            advice = "Give the agent a timeout, or raise `limits.virtual_seconds`."
        else:
            message = f"the agent ran for {seconds(self._limits.real_seconds)} of real time without a request"
            advice = "If it is not a busy loop or a blocked call, raise `limits.real_seconds`."
        lines = [message, *(f"It waits for {what}." for what in self.simulated_waits), *self._describe_stacks()]
        self.fail("hang", Failure("\n".join(lines), "agent", advice))
        if self._enclosing_task:
            self._enclosing_task.cancel()

    def _stop_for_loop(self, loop: asyncio.AbstractEventLoop) -> NoReturn:
        self.stop("setup", _loop_failure(loop))

    def _stop_for_alarm(self, problem: Problem) -> NoReturn:
        if problem == "no_handler":
            message = "the agent's alarm fired with no handler for SIGALRM, which would end its process"
            self.stop("hang", Failure(message, "agent", "Cancel the alarm, or set a handler with `signal.signal`."))
        message = "the harness cannot simulate an alarm in a run that began outside the main thread"
        self.stop("setup", Failure(message, "harness", "Start the run from the main thread."))

    def _describe_stacks(self) -> list[str]:
        running = sys._current_frames()
        places = []
        for managed in (self.scheduler.main, *self.scheduler.started):
            frame = running.get(managed.thread.ident or 0)
            places.append(("A thread", frames.describe_stack(frame, managed.unwinding.outermost)))
        places += [("A task", stack) for stack in task_hooks.describe() + trio_hooks.describe()]
        return [f"{who} is at:\n  " + stack.replace("\n", "\n  ") for who, stack in dict.fromkeys(places) if stack]

    def _close(self) -> None:
        """Ends the run, and the threads and tasks that it left."""
        self.leave_agent()
        self.end()
        try:
            thread_hooks.shut_down_pools(self.scheduler)
            loop_hooks.close_at_exit({managed.thread.ident or 0 for managed in self.scheduler.started})
            self.scheduler.close()
            task_hooks.end_leftovers()
        finally:
            self._watchdog.close()
            thread_hooks.forget_abandoned(self.scheduler)
