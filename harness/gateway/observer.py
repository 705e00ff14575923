"""Reads a model's response as it is delivered, and says what came of the request."""

from dataclasses import replace

from harness.base.json_data import decode, mapping
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.model import tokens
from harness.model.messages import Reply, Usage
from harness.transcript.events import Breakage, Received


class Observer:
    def __init__(self, request: ModelRequest, response: ModelResponse) -> None:
        self._request = request
        self._response = response
        self._is_stream = response.is_stream and response.status == 200
        self._parser = request.format.event_parser()
        self.stream = request.format.stream_reader()
        self._body = b""

    def feed(self, chunk: bytes) -> bool:
        """Returns True once the API sends nothing more, where a client may stop reading."""
        if self._is_stream:
            for event in self._parser.feed(chunk):
                self.stream.feed(event)
        else:
            self._body += chunk
        return self.stream.ended

    def feed_all(self) -> "Observer":
        """Reads the whole response at once. Its chunks are kept, so that it can still be delivered."""
        self._response.chunks = list(self._response.chunks)
        for _, chunk in self._response.chunks:
            self.feed(chunk)
        return self

    def received(self, at: float, breakage: Breakage | None) -> Received:
        request = self._request
        status = self._response.status
        reply = self._reply()
        if failure := self.stream.error or (reply and request.format.error_in(reply)):
            error = request.provider.read_error(200, failure)
            return Received(at, request.number, reply, "stream_error", error)
        if status not in (0, 200) and (self._body or not breakage):
            error = request.provider.read_error(status, mapping(decode(self._body)))
            advice = request.provider.read_retry_advice(self._response.headers, request.wall_time)
            return Received(at, request.number, None, "error", error, *advice)
        if self.stream.whole or (reply and not self._is_stream and not breakage):
            return Received(at, request.number, reply, quirk=self._response.quirk)
        received = Received(at, request.number, reply, breakage or "stream_cut", quirk=self._response.quirk)
        if breakage == "abandoned" and reply and (planned := self._response.reply):
            return replace(received, unread_calls=tuple(planned.tool_calls[len(reply.tool_calls) :]))
        return received

    def _reply(self) -> Reply | None:
        """The reply, or as much of a stream as has arrived."""
        planned = self._response.reply
        if self._is_stream:
            reply = self._request.format.read_reply(self.stream.body())
            if not (reply.id or reply.content or self.stream.whole):
                return None
        elif planned and self._body:
            return planned
        elif self._response.status == 200 and (body := mapping(decode(self._body))):
            reply = self._request.format.read_reply(body)
        else:
            return None
        if reply.usage.all_input_tokens:
            return reply
        # It was billed, though the response does not say so.
        estimate = Usage(self._request.estimated_tokens, tokens.in_blocks(reply.content))
        return replace(reply, usage=planned.usage if planned else estimate)
