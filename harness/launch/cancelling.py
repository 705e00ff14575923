"""Carries out a `cancel` fault in the way that suits the turn in progress."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from harness.base.patches import Patches
from harness.launch.orphans import Orphans
from harness.runtime import sessions
from harness.simulation.in_process import InProcessRun
from harness.transcript.events import Cancelled, CancelledBy

SECONDS_TO_NEXT_TURN = 5
"""The user's pause after a cancellation, in which the agent can clean up."""


class CancellableTurn:
    """One turn of a function, or all the turns of a program."""

    def __init__(self, simulation: InProcessRun, patches: Patches) -> None:
        self.task: asyncio.Task[Any] | None = None
        """The task that awaits the turn, if one does."""
        self.is_cancelled = False
        self.is_awaited = False
        self._simulation = simulation
        self._patches = patches
        self._on_closing: Callable[[], object] | None = None
        self._orphans: Orphans | None = None

    @contextmanager
    def awaited(self) -> Iterator[None]:
        """Surrounds the turn in the task that awaits it."""
        run = self._simulation.run
        run.transcript.is_awaited = self.is_awaited = True
        self.task = asyncio.current_task()
        # Sessions share a loop, in which a new task may be another's.
        self._orphans = None if sessions.current() else Orphans(run)
        try:
            yield
        finally:
            self.task = None
            if self._orphans and self.is_cancelled and run.is_active:
                self._orphans.watch()

    def cancel(self, stops_reading: bool, on_fired: Callable[[], object]) -> bool:
        """Returns whether the turn has been told, and should notice when it next waits."""
        if stops_reading:
            self._on_closing = on_fired
            return False
        if self.task:
            self._note("task", on_fired)
            self.task.get_loop().call_soon_threadsafe(self.task.cancel)
            return True
        return not sessions.current() and self._press_ctrl_c(on_fired)

    def stops_reading(self) -> bool:
        """Says whether the caller closes the generator, which has just yielded."""
        if self._on_closing:
            self._note("closing", self._on_closing)
        return self._on_closing is not None

    def _note(self, by: CancelledBy, on_fired: Callable[[], object]) -> None:
        run = self._simulation.run
        run.record(Cancelled(run.now, by, str(on_fired())))
        self.is_cancelled = True
        if self._orphans:
            self._orphans.note_shields()
        # This makes `was_cancelled_by` take a cancellation that gets out of the agent for the fault's own.
        self._simulation.toolbox.injected.append(asyncio.CancelledError())

    def _press_ctrl_c(self, on_fired: Callable[[], object]) -> bool:
        main = self._simulation.run.scheduler.main
        is_in_main = threading.current_thread() is main.thread
        handler = signal.getsignal(signal.SIGINT)
        if handler is not self._simulation.ctrl_c_handler:
            if not (is_in_main and main.thread is threading.main_thread() and callable(handler)):
                return False  # When Python would run the agent's own handler is chance.
            self._note("Ctrl-C", on_fired)
            signal.raise_signal(signal.SIGINT)
            return True
        self._note("Ctrl-C", on_fired)
        if is_in_main and not asyncio._get_running_loop():
            raise KeyboardInterrupt
        self._interrupt_the_wait_of_main()
        return True

    def _interrupt_the_wait_of_main(self) -> None:
        """The main thread waits for a worker, or in its event loop."""
        scheduler = self._simulation.run.scheduler
        scheduler.main.deadline_ns = scheduler.clock.now_ns
        scheduler.main.is_interrupted = True
        self._patches.callback(setattr, scheduler.main, "is_interrupted", False)


@contextmanager
def cancellable(simulation: InProcessRun) -> Iterator[CancellableTurn]:
    """Lets a fault cancel what the calling session does in the block."""
    with Patches() as patches:
        turn = CancellableTurn(simulation, patches)
        with simulation.run.cancelled_with(turn.cancel):
            yield turn
