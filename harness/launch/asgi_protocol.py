"""The server's side of ASGI: a lifespan, and one request with its response. `asgi` puts them in order."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import httpx2

from harness.base.text import shorten
from harness.launch.orphans import Orphans
from harness.scheduler.unwinding import Stop
from harness.simulation import raised
from harness.simulation.in_process import InProcessRun
from harness.transcript.events import Cancelled, Raised, Responded, Returned, Yielded

Message = dict[str, Any]
Application = Callable[[Message, Callable[[], Awaitable[Message]], Callable[[Message], Awaitable[None]]], Any]

_VERSIONS = {"version": "3.0", "spec_version": "2.3"}
_RETURNED = "returned"
"""The type of the message that stands for the end of the call which runs the lifespan."""
_SERVER_ERROR = ("ServerError", "Exception", "BaseException")
"""The classes that a transcript gives for a failure which came with no exception."""


class Lifespan:
    """Starts and ends an application. One that does not support a lifespan is served without."""

    def __init__(self, application: Application, simulation: InProcessRun) -> None:
        self.state: dict[str, Any] = {}
        """What the application stores for its requests."""
        self._application = application
        self._simulation = simulation
        self._is_running = False
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._outbox: asyncio.Queue[Message] = asyncio.Queue()

    async def start(self) -> bool:
        """Runs the start-up, and says whether it succeeded. A failure is recorded."""
        scope = {"type": "lifespan", "asgi": _VERSIONS, "state": self.state}
        self._task = asyncio.ensure_future(self._application(scope, self._inbox.get, self._outbox.put))
        self._task.add_done_callback(lambda _: self._outbox.put_nowait({"type": _RETURNED}))
        reply = await self._announce("startup")
        self._is_running = reply["type"] != _RETURNED
        is_unsupported = not (self._is_running or self._inbox.empty())
        if is_unsupported:
            self._task.exception()  # Raising is how an application declines, so asyncio need not log it.
        return is_unsupported or await self._succeeded(reply, "start-up, so no request was sent")

    async def end(self) -> None:
        """Runs the shutdown. A failure is recorded."""
        if self._is_running:
            await self._succeeded(await self._announce("shutdown"), "shutdown")

    async def _announce(self, event: str) -> Message:
        self._inbox.put_nowait({"type": f"lifespan.{event}"})
        return await self._outbox.get()

    async def _succeeded(self, reply: Message, stage: str) -> bool:
        if reply["type"].endswith(".complete"):
            return True
        await asyncio.sleep(0)  # A framework reports a failure, and then raises the exception behind it.
        run = self._simulation.run
        if self._task.done() and not self._task.cancelled() and (error := self._task.exception()):
            failure = raised.describe(_only_cause(error), run.now, self._simulation.toolbox.injected)
        elif reply["type"] == _RETURNED:
            return True
        else:
            failure = Raised(run.now, _SERVER_ERROR, str(reply.get("message", "")).strip())
        run.record(replace(failure, where=f"{failure.where}\nThat was in the application's {stage}.".lstrip()))
        return False


class Exchange:
    """One request, and the response that the application gives. It records how the user's turn ends."""

    def __init__(self, request: httpx2.Request, simulation: InProcessRun) -> None:
        self.response: httpx2.Response | None = None
        """The status and headers, once they are sent."""
        self.is_over = asyncio.Event()
        """The response is complete, or never will be. Background tasks may still be at work."""
        self.is_disconnected = False
        self._loop = asyncio.get_running_loop()
        self._request = request
        self._simulation = simulation
        self._orphans = Orphans(simulation.run)
        self._body = bytearray()
        self._was_read = False
        self._is_complete = False

    async def handle(self, application: Application, state: dict[str, Any]) -> None:
        """Calls the application, which returns when the request's background tasks have finished."""
        run = self._simulation.run
        try:
            await application(self._scope(state), self._receive, self._send)
        except Stop:
            pass
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | asyncio.CancelledError | GeneratorExit):
                if not self._simulation.was_cancelled_by(error):
                    raise
            else:
                self._record_failure(raised.describe(_only_cause(error), run.now, self._simulation.toolbox.injected))
        else:
            if not self.is_disconnected and (problem := self._problem()):
                self._record_failure(Raised(run.now, _SERVER_ERROR, problem))
        finally:
            self.is_over.set()
        if self.is_disconnected and run.is_active:
            self._orphans.watch()

    def disconnect(self, stops_reading: bool, on_fired: Callable[[], object]) -> bool:
        """The client goes away, which is also how it stops reading. The application may go on if it likes."""
        run = self._simulation.run
        run.record(Cancelled(run.now, "disconnect", str(on_fired())))
        self.is_disconnected = True
        self._orphans.note_shields()
        self._loop.call_soon_threadsafe(self.is_over.set)
        return True

    def _scope(self, state: dict[str, Any]) -> Message:
        request = self._request
        return {
            "type": "http",
            "asgi": _VERSIONS,
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.url.scheme,
            "path": request.url.path,
            "raw_path": request.url.raw_path.partition(b"?")[0],
            "query_string": request.url.query,
            "root_path": "",
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "client": ("127.0.0.1", 50000),
            "server": (request.url.host, 443),
            "state": state.copy(),
        }

    async def _receive(self) -> Message:
        if not self._was_read:
            self._was_read = True
            return {"type": "http.request", "body": self._request.read(), "more_body": False}
        await self.is_over.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        run = self._simulation.run
        if message["type"] == "http.response.start" and not self.response:
            headers = [(name, value) for name, value in message.get("headers", ())]
            self.response = httpx2.Response(message["status"], headers=headers, request=self._request)
            run.record(Responded(run.now, message["status"]))
        elif message["type"] == "http.response.body" and self.response and not self._is_complete:
            self._body += message.get("body", b"")
            if not message.get("more_body"):
                self._is_complete = True
                if not (self.response.is_server_error or self.is_disconnected):
                    run.record(Returned(run.now, self._text))
                self.is_over.set()
        else:
            raise RuntimeError(f"the ASGI message {message['type']} is out of order")

    @property
    def _text(self) -> str:
        encoding = self.response and self.response.encoding
        return self._body.decode(encoding or "utf-8", "backslashreplace")

    def _problem(self) -> str | None:
        """Says why a request failed whose handler raised nothing, if it did."""
        request = f"{self._request.method} {self._request.url.path}"
        if not (self.response and self._is_complete):
            return f"the application returned without completing its response to {request}"
        if self.response.is_server_error:
            return f"{request} got the status {self.response.status_code}: {shorten(self._text, 1000)}"
        return None

    def _record_failure(self, failure: Raised) -> None:
        run = self._simulation.run
        if not self.response:
            run.record(Responded(run.now, 500))  # As a server does.
        elif not self._is_complete:
            run.record_text(Yielded, self._text)
        run.record(failure)


def _only_cause(error: BaseException) -> BaseException:
    """Takes a single exception out of the groups that a framework's task groups put around it."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
