"""Holds the conversations of `sessions` with an `entry` at the same time, as a server does.

Each session calls the agent from a thread of its own. What has to be awaited runs as a task on one shared event loop.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from harness.base.errors import InvalidInput
from harness.base.patches import Patches
from harness.launch import turns
from harness.runtime import sessions
from harness.scheduler.policy import AlternatingPolicy
from harness.scheduler.unwinding import Stop
from harness.simulation.in_process import InProcessRun


def prepare(simulation: InProcessRun, patches: Patches) -> None:
    """Makes a run ready for sessions, whichever way its agent is started."""
    simulation.run.has_sessions = True
    sessions.pass_on_to_threads(patches)
    if simulation.setup.spec.clock.schedule is None:
        simulation.run.scheduler.policy = AlternatingPolicy()


def converse(simulation: InProcessRun, conversations: Mapping[str, Sequence[str]], ask: Callable[[str], Any]) -> None:
    """Gives each session's turns to `ask`. An exception ends only the session in which it is raised."""
    with turns.event_loop() as runner:
        turns.run_on(runner, _Overlap(simulation, ask).hold(conversations))
        simulation.run.ensure_going()
        simulation.leftovers.run_out(runner.get_loop())


class _Overlap:
    def __init__(self, simulation: InProcessRun, ask: Callable[[str], Any]) -> None:
        self._simulation = simulation
        self._ask = ask
        self._mistakes: list[InvalidInput] = []

    async def hold(self, conversations: Mapping[str, Sequence[str]]) -> None:
        self._loop = asyncio.get_running_loop()
        endings = []
        for name, texts in conversations.items():
            endings.append(asyncio.Event())
            with sessions.working_for(name):
                threading.Thread(target=self._hold_one, args=(texts, endings[-1]), name=f"session {name}").start()
        for ending in endings:
            await ending.wait()
        if self._mistakes:
            raise self._mistakes[0]

    def _hold_one(self, texts: Sequence[str], ending: asyncio.Event) -> None:
        try:
            for text in texts:
                turns.take_turn(self._simulation, text, self._ask, self._run_as_task)
                if self._simulation.run.is_restart_due:
                    break
        except Stop:
            return  # The loop's own wait raises it too.
        except InvalidInput as error:
            self._mistakes.append(error)
        except BaseException as error:
            self._simulation.note_raised(error)
        if self._simulation.run.is_active:
            self._loop.call_soon_threadsafe(ending.set)

    def _run_as_task(self, work: Coroutine[Any, Any, Any]) -> Any:
        value, error = asyncio.run_coroutine_threadsafe(_outcome(work), self._loop).result()
        if error:
            raise error
        return value


async def _outcome(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """Returns the result or the exception. Otherwise `sys.exit` in one session would stop the loop for all."""
    try:
        return await work, None
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        return None, error
