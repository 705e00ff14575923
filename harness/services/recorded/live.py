"""Sends a service's requests for real, and keeps the exchanges for a cassette.

As with a live model, the run's other threads stay paused meanwhile, so that a recording and its replay share one order.

A provider's sign-in traffic is never recorded, since a replay has dummy credentials.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import NoReturn
from urllib.parse import urlsplit

from harness import providers
from harness.base.errors import Failure
from harness.base.text import shorten
from harness.cassette.model import ServiceExchange
from harness.model.http import HttpRequest, HttpResponse, RealResponse, response_headers
from harness.scheduler import real
from harness.scheduler.managed_thread import real_time
from harness.services.calls import ServiceCalls, whole
from harness.services.recorded.traffic import response_of
from harness.wire import mcp, sse


class LiveServices:
    def __init__(self, next_number: Callable[[], int], warnings: list[str], *, timed: bool) -> None:
        """`next_number` gives an exchange its place among those with the model."""
        self.exchanges: list[ServiceExchange] = []
        self._next_number = next_number
        self._warnings = warnings
        self._timed = timed

    def may_answer(self, method: str, url: str) -> bool:
        """A replay has dummy credentials for the providers, and never signs in."""
        return not providers.is_sign_in_host(urlsplit(url).hostname or "")

    def unused(self) -> list[Failure]:
        return []

    def pass_on(self, request: HttpRequest, sent: ServiceExchange) -> HttpResponse:
        assert request.forward
        if request.method != "GET":  # That stream never ends, and a server need not offer it.
            with suppress(OSError), real_time():
                request.forward().close()
        return whole(202 if request.method == "POST" else 405, {}, b"")

    def exchange(
        self, request: HttpRequest, sent: ServiceExchange, calls: ServiceCalls
    ) -> tuple[ServiceExchange, HttpResponse]:
        assert request.forward
        message = sent.mcp_message
        if mcp.opens_older_transport(request.method, request.url, request.headers):
            _refuse(calls, "the agent connects to an MCP server with the older SSE transport")
        if message and message.method == mcp.LISTEN:
            _refuse(calls, "the agent subscribes to an MCP server's changes")
        exchange = ServiceExchange(sent.method, sent.url, sent.request_headers, sent.request)
        exchange.number = self._next_number()
        self.exchanges.append(exchange)
        started = real.monotonic()
        arriving = None
        try:
            with real_time():
                incoming = request.forward()
            exchange.status = incoming.status
            exchange.headers = response_headers(exchange.method, incoming.headers)
            if message:
                _read_until_response(incoming, exchange, calls)
            elif "text/event-stream" in exchange.headers.get("content-type", ""):
                arriving = incoming
            else:
                with closing(incoming), real_time():
                    exchange.body = b"".join(incoming.chunks)
        except OSError as error:
            exchange.status = 0
            exchange.headers = {}
            self._note_loss(exchange, error)
        exchange.wait_seconds = round(real.monotonic() - started, 3)
        calls.note_reply(exchange.headers, exchange.body)
        response = response_of(exchange, timed=self._timed)
        if arriving:
            response.chunks = self._events(arriving, exchange, calls)
            response.close = arriving.close
        return sent, response

    def _events(
        self, incoming: RealResponse, exchange: ServiceExchange, calls: ServiceCalls
    ) -> Iterator[tuple[float, bytes]]:
        """Each event is passed on as it arrives, and recorded only then, so that a tool may stop reading."""
        try:
            for event in _raw_events(incoming):
                exchange.body += event
                calls.note_reply({}, event)
                yield 0, event
        except OSError as error:
            self._note_loss(exchange, error)

    def _note_loss(self, exchange: ServiceExchange, error: OSError) -> None:
        exchange.ending = "timeout" if isinstance(error, TimeoutError) else "drop"
        self._warnings.append(f"{exchange.method} {shorten(exchange.url)} got no whole response: {error}")


def _raw_events(incoming: RealResponse) -> Iterator[bytes]:
    """The events of a stream. Any other body comes as one piece."""
    parser = sse.Parser()
    while True:
        with real_time():
            piece = next(incoming.chunks, None)
        if piece is None:
            break
        yield from (event.raw for event in parser.feed(piece))
    if parser.pending:
        yield parser.pending


def _read_until_response(incoming: RealResponse, exchange: ServiceExchange, calls: ServiceCalls) -> None:
    with closing(incoming):
        for event in _raw_events(incoming):
            exchange.body += event
            for message in mcp.read_received(event):
                if message.is_request:  # The client is paused, so the server would wait for ever.
                    _refuse(calls, f"an MCP server asks its client for `{shorten(message.method)}` during a call")
                if message.is_response:
                    return


def _refuse(calls: ServiceCalls, what: str) -> NoReturn:
    advice = "Replace the call with `patch`, or stand in for the server under `mcp`."
    calls.run.stop("network", Failure(f"{what}, which cannot be recorded", "harness", advice))
