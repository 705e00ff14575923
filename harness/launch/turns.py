"""Gives the user's turns to an agent in this process, and records how each turn and the whole agent end."""

import asyncio
import inspect
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from harness.base.errors import InvalidInput
from harness.launch import results
from harness.launch.cancelling import SECONDS_TO_NEXT_TURN, CancellableTurn, cancellable
from harness.scheduler.unwinding import Stop
from harness.simulation.in_process import InProcessRun
from harness.transcript.events import Returned, UserTurn, Yielded

GENERATED_TURNS = ["Please look into this for me.", "Thank you. Now one more thing."]
"""What exploration has the user say if the scenario does not."""


class _Event(NamedTuple):
    """Something other than text that a generator yielded."""

    data: Any


@contextmanager
def running(simulation: InProcessRun) -> Iterator[None]:
    """Surrounds the agent, and closes the run afterwards.

    An exception from the agent goes into the transcript. A real Ctrl-C, `InvalidInput` and the test runner's
    exceptions are raised further.
    """
    interrupted = False

    def on_interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True  # A chat loop often catches it, and would carry on or seem to have ended well.
        simulation.run.halt("Interrupted.")
        if not simulation.run.ended:
            raise KeyboardInterrupt

    try:
        try:
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                simulation.lasting.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, on_interrupt))
            simulation.ctrl_c_handler = signal.getsignal(signal.SIGINT)
            yield
        finally:
            simulation.run.leave_agent()
    except BaseException as error:
        if not simulation.was_cancelled_by(error):
            if isinstance(error, KeyboardInterrupt) or (isinstance(error, InvalidInput) and not simulation.run.stopped):
                raise
            simulation.note_raised(error)
    finally:
        simulation.close()
    if interrupted:
        raise KeyboardInterrupt
    if simulation.runner_exception:
        raise simulation.runner_exception


def converse(
    simulation: InProcessRun,
    turns: Sequence[str],
    ask: Callable[[str], Any],
    read: Callable[[Any, float], Returned] = results.returned,
    *,
    keep_going: bool = False,
) -> None:
    """Calls `ask` with each turn, awaits or iterates what it returns, and records the event that `read` makes of it."""
    loop = None

    def run_async(work: Coroutine[Any, Any, Any]) -> Any:
        nonlocal loop
        if not asyncio._get_running_loop():
            loop = runner.get_loop()
        return run_on(runner, work)

    with event_loop() as runner:
        leftovers = simulation.leftovers
        has_failed = False
        for text in turns:
            leftovers.begin_turn(loop)
            try:
                take_turn(simulation, text, ask, run_async, read)
                has_failed = False
            except Exception as error:
                if isinstance(error, InvalidInput) or not (
                    simulation.run.is_active and (keep_going or leftovers.is_judged)
                ):
                    raise
                simulation.note_raised(error)
                has_failed = True
            if (has_failed and not keep_going) or simulation.run.is_restart_due:
                break
        if has_failed:
            leftovers.look_after_failure(loop)
        else:
            leftovers.run_out(loop)


def take_turn(
    simulation: InProcessRun,
    text: str,
    ask: Callable[[str], Any],
    run_async: Callable[[Coroutine[Any, Any, Any]], Any],
    read: Callable[[Any, float], Returned] = results.returned,
) -> None:
    """Does one turn of `converse`. `run_async` runs a coroutine to its end."""
    run = simulation.run
    run.record(UserTurn(run.now, text))
    try:
        with cancellable(simulation) as turn:
            value = ask(text)
            if isinstance(value, Future):
                value = value.result()
            if inspect.isawaitable(value) or hasattr(type(value), "__anext__"):
                value = run_async(_finish_async(value, simulation, turn))
            if hasattr(type(value), "__next__"):
                value = _collect(value, simulation, turn)
    except (KeyboardInterrupt, asyncio.CancelledError, BaseExceptionGroup) as error:
        if not simulation.was_cancelled_by(error):
            raise
    else:
        run.record(read(value, run.now))
    run.ensure_going()
    if turn.is_cancelled and turn.is_awaited:
        run_async(asyncio.sleep(SECONDS_TO_NEXT_TURN))
    elif turn.is_cancelled:
        time.sleep(SECONDS_TO_NEXT_TURN)


@contextmanager
def event_loop() -> Iterator[asyncio.Runner]:
    """Gives a runner, which makes its loop when it is first used, and cancels the tasks that are left afterwards."""
    runner = asyncio.Runner()
    try:
        yield runner
    finally:
        with suppress(Stop):
            runner.close()


def run_on(runner: asyncio.Runner, work: Any) -> Any:
    if asyncio._get_running_loop():
        work.close()
        raise InvalidInput("an async agent needs an event loop of its own: run the scenario from a plain function")
    return runner.run(work)


async def _finish_async(value: Any, simulation: InProcessRun, turn: CancellableTurn) -> Any:
    """Awaits a value until it is a plain one, and collects the text of an async generator."""
    with turn.awaited():
        while inspect.isawaitable(value):
            value = await value
        if hasattr(type(value), "__anext__"):
            value = await _collect_async(value, simulation, turn)
    return value


async def _collect_async(generator: Any, simulation: InProcessRun, turn: CancellableTurn) -> Any:
    simulation.run.transcript.is_iterated = True
    pieces = []
    async for piece in generator:
        pieces.append(_note_yield(piece, simulation))
        if turn.stops_reading():
            if hasattr(generator, "aclose"):
                await generator.aclose()
            raise asyncio.CancelledError
    return _joined(pieces)


def _collect(generator: Any, simulation: InProcessRun, turn: CancellableTurn) -> Any:
    simulation.run.transcript.is_iterated = True
    pieces = []
    for piece in generator:
        pieces.append(_note_yield(piece, simulation))
        if turn.stops_reading():
            if hasattr(generator, "close"):
                generator.close()
            raise asyncio.CancelledError
    return _joined(pieces)


def _note_yield(piece: Any, simulation: InProcessRun) -> Any:
    """Records a yielded piece if it is text, and returns it. Any other piece is copied, as the agent may change it."""
    if not isinstance(piece, str):
        return _Event(results.as_data(piece))
    simulation.run.record_text(Yielded, piece)
    return piece


def _joined(pieces: list[Any]) -> Any:
    """Joins a generator's text. If it also yielded other things it may have taken text back, so all are listed."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces) if pieces else None
    return [piece.data if isinstance(piece, _Event) else piece for piece in pieces]
