"""A run in progress: its transcript, its time, and how the harness ends it. Services record their events here."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, NoReturn

from harness.base.errors import Failure
from harness.runtime import sessions
from harness.scheduler import real
from harness.scheduler.unwinding import Stop
from harness.transcript import Transcript
from harness.transcript.events import Cancelled, Ended, Event, Printed, Stopped, UserTurn, Yielded

_LONGEST_JOINED_TEXT = 10_000

Canceller = Callable[[bool, Callable[[], object]], bool]
"""Takes the arguments of `Run.cancel_turn`, and gives its result."""
StopKind = Literal["limit", "hang", "backend", "network", "setup"]


class Run:
    """A run in real time, for an agent in another process. An agent in this process gets a `VirtualRun`."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.stopped = self.ended = False
        self.reason = "The simulated run has ended."
        self.too_early: Failure | None = None
        """The failure to report if the agent makes a request at this point, such as while it is being imported."""
        self.has_sessions = False
        """Every request to a model then has to come from one of them."""
        self.crashed = False
        """It is stopped by a `crash` fault, and goes on once the agent has been unwound."""
        self.due_restarts: list[Callable[[], object]] = []
        """For each `restart` fault whose request was made, what to call once the agent is really shut down."""
        self._cancellers: dict[str, Canceller] = {}
        self.simulated_waits: list[str] = []
        """The simulated waits in progress, such as a stand-in tool's, each described for a message."""
        self._started_at = real.monotonic()

    @property
    def now(self) -> float:
        """Seconds since the run began."""
        return real.monotonic() - self._started_at

    @property
    def wall_time(self) -> float:
        """The date and time that the agent sees, as a Unix timestamp."""
        return float(real.module.time())

    @property
    def is_restart_due(self) -> bool:
        """Whether this start of the agent is given no further turn."""
        return bool(self.due_restarts)

    @property
    def is_active(self) -> bool:
        """Whether the run has been neither stopped by the harness nor ended."""
        return not (self.stopped or self.ended)

    def record(self, event: Event) -> None:
        """Adds an event to the transcript, unless the run is over."""
        if self.is_active:
            session = sessions.current()
            self.transcript.events.append(replace(event, session=session) if session else event)

    def record_text(self, kind: type[Printed | Yielded], text: str) -> None:
        """Records a piece of output. Pieces that follow each other at one instant become one event."""
        events = self.transcript.events
        now = self.now
        last = events[-1] if events and self.is_active else None
        is_adjacent = last and last.at == now and last.session == sessions.current()
        if isinstance(last, kind) and is_adjacent and len(last.text) < _LONGEST_JOINED_TEXT:
            events[-1] = replace(last, text=last.text + text)
        elif text:
            self.record(kind(now, text))

    def made_progress(self) -> None:
        """Restarts the limit on real time."""

    def fail(self, kind: StopKind, failure: Failure) -> None:
        """Stores a failure and halts the run. The run fails even if the agent swallows what is raised afterwards."""
        self.record(Stopped(self.now, kind, failure))
        self.halt(failure.message)

    def halt(self, reason: str) -> None:
        """Marks the run as stopped, without a failure and without raising. The first reason is kept."""
        if not self.stopped:
            self.reason = reason
        self.stopped = True

    def stop(self, kind: StopKind, failure: Failure) -> NoReturn:
        """Fails the run, and raises `Stop` in the calling thread."""
        self.fail(kind, failure)
        self.raise_stop()

    def crash(self, place: str, fault: str) -> NoReturn:
        """Kills the agent, for a fault. Only a `VirtualRun` can, and the schema allows the fault in no other."""
        self.stop("setup", Failure("only an agent in this process can be crashed", "harness", "Remove the fault."))

    @contextmanager
    def cancelled_with(self, canceller: Canceller) -> Iterator[None]:
        """Says how the calling session's turn is cancelled during the block."""
        session = sessions.current()
        self._cancellers[session] = canceller
        try:
            yield
        finally:
            self._cancellers.pop(session, None)

    def cancel_turn(self, stops_reading: bool, on_fired: Callable[[], object]) -> bool:
        """Cancels the calling session's turn, for a fault. Returns whether the turn will notice when it next waits."""
        canceller = self._cancellers.get(sessions.current())
        return bool(canceller and canceller(stops_reading, on_fired))

    def is_turn_cancelled(self) -> bool:
        """Whether the calling session's latest turn has been cancelled."""
        own = (event for event in reversed(self.transcript.events) if event.session == sessions.current())
        return type(next((event for event in own if type(event) in (UserTurn, Cancelled)), None)) is Cancelled

    def stop_for_own_bug(self, error: Exception) -> NoReturn:
        """Stops the run for an exception of ours, which an SDK would take for a lost connection and retry."""
        message = "the harness itself failed:\n" + "".join(traceback.format_exception(error, limit=-4)).rstrip()
        self.stop("setup", Failure(message, "harness", "Please report this, with the scenario."))

    def raise_stop(self) -> NoReturn:
        raise Stop(self.reason)

    def ensure_going(self) -> None:
        """Raises `Stop` if the run is over."""
        if not self.is_active:
            self.raise_stop()

    @contextmanager
    def simulated_wait(self, what: str) -> Iterator[None]:
        """Lists a wait in `simulated_waits` for the length of the block."""
        self.simulated_waits.append(what)
        try:
            yield
        finally:
            self.simulated_waits.remove(what)

    def end(self, at: float | None = None) -> None:
        """Records the end of the run, once."""
        if not self.ended:
            self.transcript.events.append(Ended(self.now if at is None else at))
            self.ended = True
