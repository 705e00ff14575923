"""Runs an ASGI application as a server would: its lifespan starts, each user turn is a request, and the lifespan ends.

`asgi_protocol` has the messages of a lifespan and of a request.
"""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import httpx2

from harness.base.text import suggest
from harness.launch import entry, turns
from harness.launch.asgi_protocol import Application, Exchange, Lifespan
from harness.launch.cancelling import SECONDS_TO_NEXT_TURN
from harness.launch.modules import attribute
from harness.launch.spec import LaunchSpec
from harness.launch.web_request import WebRequest
from harness.runtime import sessions
from harness.simulation.in_process import InProcessRun
from harness.simulation.run_setup import InvalidKey
from harness.transcript.events import UserTurn

_ORIGIN = "https://localhost"
"""Over plain HTTP, a client would not send `Secure` cookies back."""
_SETTLING_SECONDS = 1e-6
"""Lets the application do all that it can at one instant. It is too short for any check or snapshot to see."""


def serve(module: ModuleType, spec: LaunchSpec, simulation: InProcessRun) -> None:
    """Runs the application that `agent.asgi` names in the module, from its start-up to its shutdown."""
    entry.require_patches(spec, "an application cannot be given `tools`")
    with turns.event_loop() as runner:
        application = turns.run_on(runner, _load(module, spec))
        lifespan = Lifespan(application, simulation)
        if not runner.run(lifespan.start()):
            return
        server = _Server(application, lifespan.state, simulation, spec.joined_sessions)
        runner.run(server.converse({name: one.user for name, one in spec.sessions.items()} or {"": spec.user}))
        runner.run(server.finish_requests())
        simulation.leftovers.wait(runner.get_loop())
        simulation.run.ensure_going()
        runner.run(lifespan.end())
        simulation.leftovers.warn()


async def _load(module: ModuleType, spec: LaunchSpec) -> Application:
    """Returns the application. A factory is called inside the event loop, as a server calls it."""
    name = str(spec.agent.asgi).rpartition(":")[2]
    found = attribute(module, name)
    if found is None:
        candidates = [key for key, value in vars(module).items() if _is_application(value)]
        raise InvalidKey(f"the agent has no application `{name}`. {suggest(name, candidates)}", "agent", "asgi")
    if _is_application(found):
        if spec.agent.args:
            raise InvalidKey(f"`args` would have no effect: `{name}` is not a factory", "agent", "args")
    elif _accepts(found, **spec.agent.args):
        found = found(**spec.agent.args)
        if inspect.isawaitable(found):
            found = await found
        if not _is_application(found):
            message = f"`{name}()` returned a {type(found).__name__}, which is not an ASGI application"
            raise InvalidKey(message, "agent", "asgi")
    else:
        message = f"`{name}` is neither an ASGI application nor a factory that can be called with `args`"
        raise InvalidKey(f"{message}. Wrap a WSGI application with asgiref's `WsgiToAsgi`.", "agent", "asgi")
    application: Application = found
    return application


def _is_application(value: Any) -> bool:
    """Says whether a value takes a scope, `receive` and `send`. A factory may take three optional arguments."""
    is_function = inspect.isroutine(value)
    if inspect.isclass(value) or (is_function and not inspect.iscoroutinefunction(value)):
        return False
    return _accepts(value, "scope", "receive", "send") and not (is_function and _accepts(value))


def _accepts(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return False
    return True


class _Server:
    """Sends users' requests to a started application, and keeps those whose background tasks are still at work."""

    def __init__(
        self, application: Application, state: dict[str, Any], simulation: InProcessRun, joined: Mapping[str, str]
    ) -> None:
        self._joined = joined
        self._cookies: dict[str, httpx2.Cookies] = defaultdict(httpx2.Cookies)
        self._application = application
        self._state = state
        self._simulation = simulation
        self._handlers: list[asyncio.Task[None]] = []

    async def converse(self, conversations: Mapping[str, Sequence[object]]) -> None:
        """Sends the requests of every session at the same time."""
        users = []
        for name, given in conversations.items():
            with sessions.working_for(name):
                users.append(asyncio.create_task(self._send([one for one in given if isinstance(one, WebRequest)])))
        await asyncio.gather(*users)

    async def _send(self, requests: Sequence[WebRequest]) -> None:
        """Sends one user's requests, each when the response before it is complete."""
        run = self._simulation.run
        cookies = self._cookies[self._joined.get(sessions.current(), sessions.current())]
        for index, turn in enumerate(requests):
            if index or turn.after:
                await asyncio.sleep(turn.after + _SETTLING_SECONDS)
            if index and run.is_restart_due:
                break
            if not run.has_sessions:  # Where turns overlap, it is not known which one started a task.
                self._simulation.leftovers.begin_turn(asyncio.get_running_loop())
            run.record(UserTurn(run.now, str(turn)))
            headers = [(name.encode(), value.encode()) for name, value in turn.headers.items()]
            request = httpx2.Request(
                turn.method, _ORIGIN + turn.target, json=turn.body, headers=headers, cookies=cookies
            )
            exchange = Exchange(request, self._simulation)
            self._handlers.append(asyncio.create_task(exchange.handle(self._application, self._state)))
            with run.cancelled_with(exchange.disconnect):
                await exchange.is_over.wait()
            run.ensure_going()
            if exchange.is_disconnected:
                await asyncio.sleep(SECONDS_TO_NEXT_TURN)
            if exchange.response:
                cookies.extract_cookies(exchange.response)

    async def finish_requests(self) -> None:
        for handler in self._handlers:
            await handler
