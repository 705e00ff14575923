"""Runs out the work that an agent leaves when it returns, and warns of what does not end.

`InProcessRun` owns one `Leftovers`. Whether work ends is known only afterwards, so what endless work recorded in the
meantime is then taken out of the transcript, and so is the time that was spent waiting for it.
"""

import asyncio
import signal
import sys
import threading
import time
import traceback
from concurrent.futures.thread import _WorkItem
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from harness.base import frames
from harness.base.patches import Patches
from harness.runtime.virtual_run import VirtualRun
from harness.scheduler import real, task_hooks, thread_hooks
from harness.scheduler.clock import NANOSECONDS
from harness.scheduler.unwinding import Stop
from harness.simulation.loops import is_in_a_loop
from harness.transcript import parts
from harness.transcript.events import Event, Printed, Received, Sent, Stopped, ToolEnded, ToolStarted, Yielded
from harness.transcript.leftovers import Leftover, finished
from harness.transcript.view import View

_SHORTEST_STEP_SECONDS = 0.001


class _Patience(NamedTuple):
    virtual_seconds: float
    real_seconds: float


_UNTIL_EXIT = _Patience(24 * 3600, 5)
"""For what Python would finish before it exits."""
_IN_BACKGROUND = _Patience(60, 2)
"""For tasks, callbacks and daemon threads."""


class _Work(NamedTuple):
    """A thread, task or callback that has not ended."""

    owner: object
    description: str
    holds_exit: bool = False
    is_idle: bool = False
    """No timer will wake it, as with a consumer whose queue is empty."""
    is_in_a_loop: bool = False


class Leftovers:
    """The work that is left when the agent of one run returns."""

    def __init__(self, run: VirtualRun, warnings: list[str]) -> None:
        self._run = run
        self._warnings = warnings
        self._loop: Any = None
        self._resumed_at_index = 0
        self._skipped_seconds = 0.0
        self.is_judged = False
        """An invariant reads what is left, so it is also looked at after a turn that raised."""
        self._turn = 0
        self._started_in: dict[object, int] = {}
        """The turn in which each thread or task began. Setting the agent up is turn 0."""

    def begin_turn(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if self.is_judged:
            threads = [managed.thread for managed in self._run.scheduler.started]
            for owner in (*threads, *(asyncio.all_tasks(loop) if loop else ())):
                self._started_in.setdefault(owner, self._turn)
            self._turn += 1

    def forget(self) -> None:
        """A process that has ended leaves nothing running. The turns of the next one count from 1."""
        self._turn = 0
        self._started_in.clear()
        self._run.transcript.leftovers.clear()
        self._run.transcript.open_streams.clear()

    def look_after_failure(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Notes what becomes of the work that a failed turn left. The transcript's events stay as if it had ended."""
        run = self._run
        self._loop = loop
        if not self.is_judged:
            return
        failed_at = run.now
        events = run.transcript.events
        first = len(events)
        if self._has_work():
            requests = {event.number for event in events if isinstance(event, Sent)}
            self._wait_and_note(_IN_BACKGROUND)
            if run.crashed:
                return
            late = [event for event in events[first:] if isinstance(event, Received) and event.number in requests]
            events[first:] = [Received(failed_at, one.number, None, "abandoned", fault=one.fault) for one in late]
            self._resumed_at_index = len(events)
            self._skipped_seconds = run.now - failed_at
        self._note_open_streams()

    def run_out(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """Lets the threads go on, and the tasks of `loop`, which is not running. Other tasks are only reported."""
        self.wait(loop)
        self.warn()

    def wait(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Does the first half of `run_out`, for a caller that can still ask endless work to end."""
        self._loop = loop
        if self._has_work():
            self._wait_and_keep_what_ends()
        self._note_open_streams()

    def warn(self) -> None:
        """Warns of the work that is left now."""
        if self._run.is_active:
            left = [work.description for work in self._find()]
            if signal.getitimer(signal.ITIMER_REAL)[0]:
                left.append("an alarm still set.")
            if self._loop is None:
                left += [f"a task still at work, at:\n{stack}" for stack in task_hooks.describe() if stack]
            for description in dict.fromkeys(left):
                self._warn(f"the agent returned with {description}\nThe rest of that was not run or checked.")

    def remove_skipped_time(self) -> None:
        """Moves the events after the wait, such as the end of the run, back by the time in which nothing counted."""
        events = self._run.transcript.events
        if self._skipped_seconds:
            for index in range(self._resumed_at_index, len(events)):
                events[index] = replace(events[index], at=round(events[index].at - self._skipped_seconds, 9))

    def _has_work(self) -> bool:
        run = self._run
        return run.is_active and bool(run.scheduler.started or (self._loop and (self._loop._ready or self._find())))

    def _note_open_streams(self) -> None:
        """Work that is left may still be reading one."""
        if self._turn and self._run.is_active and not self._find():
            attempts = View(parts.by_start(self._run.transcript.events)[-1]).attempts
            self._run.transcript.open_streams = [
                attempt.sent.number for attempt in attempts if attempt.sent.prompt.stream and not attempt.received
            ]

    def _wait_and_note(self, longest: _Patience) -> list[tuple[object, Event]]:
        """Waits, and tells the transcript of the work that a turn started, with what it went on to do."""
        before = self._find() if self._turn else []
        recorded = self._wait(longest)
        after = {work.owner: work for work in self._find()} if self._turn and self._run.is_active else {}
        for work in ({one.owner: one for one in before} | after).values():
            turn = self._started_in.get(work.owner, self._turn)
            if turn and work.owner is not threading.current_thread():
                left = after.get(work.owner)
                is_endless = left is not None and (left.is_idle or left.is_in_a_loop)
                action = self._first_action(work.owner, recorded)
                if left or action:
                    self._run.transcript.leftovers.append(Leftover(turn, work.description, is_endless, action))
        return recorded

    def _first_action(self, owner: object, recorded: list[tuple[object, Event]]) -> str:
        """A thread cannot be cancelled, so only a task is to blame for finishing a tool that had begun."""
        with_effect = {started.name for started in self._run.transcript.of(ToolStarted) if started.side_effect}
        cancellable = with_effect if isinstance(owner, asyncio.Task) else set()
        for event in (event for one, event in recorded if one is owner):
            if isinstance(event, Sent):
                return f"request {event.number} was sent"
            if isinstance(event, ToolStarted) and event.side_effect:
                return f"the tool {event.name} was started"
            if isinstance(event, ToolEnded) and event.name in cancellable and not event.error:
                return finished(event.name)
        return ""

    def _warn(self, text: str) -> None:
        self._warnings.append(text.replace("\n", "\n  "))

    def _wait_and_keep_what_ends(self) -> None:
        run = self._run
        returned_at = run.now
        threads = [managed.thread for managed in run.scheduler.started]
        older: set[object] = {*threads, *(asyncio.all_tasks(self._loop) if self._loop else ())}
        recorded = self._wait_and_note(_UNTIL_EXIT)
        if run.crashed:
            return
        endless = {work.owner for work in self._find() if not work.is_idle}
        events = run.transcript.events
        first = len(events) - len(recorded)
        requests = {event.number for event in events[:first] if isinstance(event, Sent)}
        kept = []
        for owner, event in recorded:
            # Endless work may start a new thread or task for each round.
            counts = owner not in endless and (owner in older or not endless)
            if run.stopped:  # What was unwound might never have ended, unless Python would have waited for it.
                counts = owner is not threading.current_thread() and not getattr(owner, "daemon", True)
            if counts or (isinstance(event, Received) and event.number in requests):
                kept.append(event)
            elif isinstance(event, Stopped):
                self._warn(f"work that the agent left running was cut short: {event.failure.message}")
        if all(isinstance(event, ToolEnded) for event in kept):  # The agent had given up waiting for these tools.
            kept = []
        events[first:] = kept
        self._resumed_at_index = len(events)
        self._skipped_seconds = run.now - (kept[-1].at if kept else returned_at)

    def _wait(self, longest: _Patience) -> list[tuple[object, Event]]:
        """Waits while there is work and patience. Returns the events of that time, each with its task or thread."""
        run = self._run
        recorded: list[tuple[object, Event]] = []
        record = run.record

        def record_with_owner(event: Event) -> None:
            if run.is_active:
                task = asyncio.current_task() if asyncio._get_running_loop() else None
                record(event)
                recorded.append((task or threading.current_thread(), run.transcript.events[-1]))  # With its session.

        def record_text(kind: type[Printed | Yielded], text: str) -> None:
            if text:  # Pieces are not joined, as they may have different owners.
                record_with_owner(kind(run.now, text))

        started_at = run.now
        really_started_at = real.monotonic()
        last_moment = run.scheduler.clock.limit_ns / NANOSECONDS - _SHORTEST_STEP_SECONDS
        run.made_progress()
        with Patches() as patches, suppress(Stop):
            patches.set(run, "record", record_with_owner)
            patches.set(run, "record_text", record_text)
            self._sleep(0)
            while run.is_active and (left := self._find()):
                patience = longest if any(work.holds_exit for work in left) else _IN_BACKGROUND
                seconds_left = min(started_at + patience.virtual_seconds, last_moment) - run.now
                is_overdue = real.monotonic() - really_started_at > patience.real_seconds
                if seconds_left < _SHORTEST_STEP_SECONDS or is_overdue:
                    break
                self._sleep(min(seconds_left, max(_SHORTEST_STEP_SECONDS, (run.now - started_at) / 4)))
        return recorded

    def _sleep(self, seconds: float) -> None:
        if self._loop:
            self._loop.run_until_complete(asyncio.sleep(seconds))
        if not (self._loop and seconds):
            time.sleep(seconds)

    def _find(self) -> list[_Work]:
        """Lists the agent's unfinished work. A library's own threads and tasks, such as idle workers, are not that."""
        found = []
        running = sys._current_frames()
        for managed in list(self._run.scheduler.started):
            thread = managed.thread
            frame = running.get(thread.ident or 0)
            place = frames.describe_stack(frame, managed.unwinding.outermost)
            has_job = frame and any(one.f_code is _WorkItem.run.__code__ for one, _ in traceback.walk_stack(frame))
            if place or has_job or isinstance(thread, threading.Timer):
                holds_exit = thread_hooks.is_pool_worker(thread) or not thread.daemon
                description = f"a thread still at work, at:\n{place or type(thread).__name__}"
                loops = self.is_judged and bool(place) and is_in_a_loop(one for one, _ in traceback.walk_stack(frame))
                found.append(_Work(thread, description, holds_exit, managed.deadline_ns is None, loops))
        if self._loop:
            found += self._find_in_loop()
        return found

    def _find_in_loop(self) -> list[_Work]:
        found = []
        timers = [timer for timer in self._loop._scheduled if not timer.cancelled()]
        for task in task_hooks.all_tasks_in_order(self._loop):
            stack = task_hooks.stack_of(task.get_coro())
            place = frames.describe((frame, frame.f_lineno) for frame in stack)
            is_ours = bool(stack) and stack[0].f_globals.get("__name__", "").startswith("harness.")
            if place or is_ours:
                description = f"a task still at work, at:\n{place or 'a tool'}"
                found.append(_Work(task, description, False, not timers, self.is_judged and is_in_a_loop(stack)))
        for timer in timers:
            callback = getattr(timer._callback, "func", timer._callback)
            code = getattr(callback, "__code__", None)
            if code and (not frames.is_library(code.co_filename) or callback.__module__.startswith("harness.")):
                place = f"{code.co_filename}:{code.co_firstlineno} in {code.co_name}"
                found.append(_Work(threading.current_thread(), f"a callback still due, at:\n{place}"))
        return found
