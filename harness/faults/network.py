"""Faults of the provider and of the connection to it."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from email.utils import formatdate
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from harness.base.json_data import Json
from harness.config.validation import Count, Seconds, Text
from harness.faults.base import BaselineRequest, RequestFault
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.gateway.observer import Observer
from harness.model.http import Ending
from harness.model.ids import Ids
from harness.model.messages import ApiError, Prompt
from harness.providers.provider import Provider

_OVERLOADED = 529
_OVERLOAD_FIELDS: list[Json] = [{}, {"retry_after": 7}]


class _StatusFault(RequestFault):
    """Answers with an HTTP error."""

    retry_after: Seconds | None = None
    """Seconds, sent in the `retry-after` header."""
    retry_after_as: Literal["seconds", "date", "milliseconds"] = "seconds"
    """`date`: as an HTTP date, which some gateways send. `milliseconds`: also in `retry-after-ms`."""
    should_retry: bool | None = None
    """Sent in the `x-should-retry` header."""
    message: Text | None = None
    """In place of the provider's usual words."""
    code: Text | None = None
    """The provider's finer code, such as `context_length_exceeded`."""
    html: bool = False
    """The body is a proxy's error page, and not the provider's JSON."""

    @abstractmethod
    def error(self) -> ApiError: ...

    def instead(self, request: ModelRequest) -> ModelResponse:
        error = self.error() if self.message is None else replace(self.error(), message=self.message)
        advice = self._retry_advice(request)
        if self.html:
            page = f"<html><body><h1>Error {error.status}</h1></body></html>\r\n"
            return ModelResponse(error.status, advice | {"content-type": "text/html"}, [(0, page.encode())])
        return request.error_response(replace(error, code=self.code or error.code), advice)

    def _retry_advice(self, request: ModelRequest) -> dict[str, str]:
        headers = request.provider.write_retry_advice(self.retry_after, self.should_retry)
        if self.retry_after is None or "retry-after" not in headers:
            return headers
        if self.retry_after_as == "date":
            headers["retry-after"] = formatdate(math.ceil(request.wall_time + self.retry_after), usegmt=True)
        elif self.retry_after_as == "milliseconds":
            headers["retry-after-ms"] = str(round(self.retry_after * 1000))
        return headers


class Overloaded(_StatusFault):
    """A 529."""

    name = "overloaded"
    tried_forever = _OVERLOAD_FIELDS

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.provider.overload_status == _OVERLOADED:
            yield from _OVERLOAD_FIELDS

    def error(self) -> ApiError:
        return ApiError(_OVERLOADED, "Overloaded")


class RateLimit(_StatusFault):
    """A 429."""

    name = "rate_limit"
    tried_forever = ({"retry_after": 30}, {})

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from _sendable(cls.tried_forever, request.provider)

    @classmethod
    def worth_trying_forever(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from cls.worth_trying(request)

    def error(self) -> ApiError:
        return ApiError(429, "This request would exceed your organization's rate limit. Please try again later.")


class HttpError(_StatusFault):
    """An error with any status."""

    name = "http_error"
    status: Annotated[int, Field(ge=400, le=599)]
    """From 400 to 599."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from _other_overloads(request.provider)
        yield {"status": 400}
        yield {"status": 503}
        if request.sent.history.length > 1:  # There is something to trim.
            yield overflow_fields(request.provider)

    @classmethod
    def worth_trying_forever(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from _other_overloads(request.provider)
        yield {"status": 401}
        yield overflow_fields(request.provider)

    def error(self) -> ApiError:
        return ApiError(self.status, f"The request failed with status {self.status}.")


class ServerError(_StatusFault):
    """A 500."""

    name = "server_error"

    def error(self) -> ApiError:
        return ApiError(500, "Internal server error")


class Timeout(RequestFault):
    """No response comes, so the client's own limit passes."""

    name = "timeout"
    tried_forever = ({},)

    def instead(self, request: ModelRequest) -> ModelResponse:
        return ModelResponse(0, ending=lambda: "timeout")


class Disconnect(RequestFault):
    """The connection is lost before any response."""

    name = "disconnect"

    def instead(self, request: ModelRequest) -> ModelResponse:
        return ModelResponse(0, ending=lambda: "drop")


class SpendCap(_StatusFault):
    """The 429 that says the account's budget is spent. Waiting does not help."""

    name = "spend_cap"
    tried_forever = ({},)

    def error(self) -> ApiError:
        return ApiError(429, "You have reached your usage limit for this billing period.", "spend_cap")


class FailedReply(RequestFault):
    """A 200 whose reply has no content, and says that the server failed. The SDKs raise nothing."""

    name = "failed_reply"
    needs = "a request in a format whose replies can fail, such as Responses"
    needs_valid_request = True

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return prompt.stream  # A plain request usually gets a 500 instead.

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.format.failed_reply(request.sent.prompt, Ids(0), 0):
            yield {}

    def instead(self, request: ModelRequest) -> ModelResponse | None:
        failed = request.format.failed_reply(request.prompt, request.ids, request.wall_time)
        return request.reply_response(failed) if failed else None


class _StreamFault(RequestFault):
    """Breaks a stream after some of its events."""

    breaks_streams = True
    needs = "a streamed reply that is not yet whole after that many events"
    ends_with: ClassVar[Ending] = "end"

    after: Count | None = None
    """Events delivered first. By default, half of them."""

    @classmethod
    def break_points(cls, request: BaselineRequest) -> list[int]:
        """The values of `after` that exploration tries, beside the default."""
        return [1, _last_break_point(request)]

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.sent.prompt.stream:
            yield {}
            yield from ({"after": after} for after in cls.break_points(request))

    def closing_events(self, request: ModelRequest) -> list[tuple[float, bytes]]:
        return []

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        if response.status != 200 or not response.is_stream:
            return None
        events = list(response.chunks)
        response.chunks = events  # The response is still delivered if the fault does not apply.
        after = len(events) // 2 if self.after is None else self.after
        delivered = events[:after]
        observer = Observer(request, response)
        for _, event in delivered:
            observer.feed(event)
        if observer.stream.whole or observer.stream.ended:
            return None
        return replace(
            response, chunks=delivered + self.closing_events(request), ending=lambda: self.ends_with, reply=None
        )


class StreamError(_StreamFault):
    """An `overloaded` error event inside a 200 stream."""

    name = "stream_error"

    @classmethod
    def break_points(cls, request: BaselineRequest) -> list[int]:
        return [1]

    def closing_events(self, request: ModelRequest) -> list[tuple[float, bytes]]:
        provider = request.provider
        body = provider.write_error(
            ApiError(provider.overload_status, "Overloaded"), provider.new_request_id(request.ids)
        )
        return [(0, request.format.write_error_event(body))]


class StreamCut(_StreamFault):
    """The stream ends cleanly, but early. The SDKs raise nothing."""

    name = "stream_cut"
    tried_forever = ({},)


class StreamDrop(_StreamFault):
    """The connection is lost in the middle of the stream."""

    name = "stream_drop"
    ends_with = "drop"


class StreamStall(_StreamFault):
    """The stream goes silent until the client's limit passes."""

    name = "stream_stall"
    ends_with = "timeout"

    @classmethod
    def break_points(cls, request: BaselineRequest) -> list[int]:
        return []


def _other_overloads(provider: Provider) -> Iterator[Json]:
    """Yields the fields of an overload, for a provider whose status for it is not the one that `overloaded` sends."""
    if provider.overload_status != _OVERLOADED:
        yield from ({"status": provider.overload_status} | fields for fields in _sendable(_OVERLOAD_FIELDS, provider))


def overflow_fields(provider: Provider) -> Json:
    fields = {"status": 400, "message": provider.overflow_message}
    return fields | {"code": provider.overflow_code} if provider.overflow_code else fields


def _sendable(field_sets: Iterable[Json], provider: Provider) -> Iterator[Json]:
    return (fields for fields in field_sets if provider.sends_retry_after or "retry_after" not in fields)


def _last_break_point(request: BaselineRequest) -> int:
    """How many events can arrive before the reply ends or, if it has no calls, before its text is complete.

    By then every call has arrived, and an eager agent has run it.
    """
    reply = request.reply
    parser = request.format.event_parser()
    reader = request.format.stream_reader()
    chunks = request.format.write_stream(reply, request.sent.prompt, 0)
    for delivered, chunk in enumerate(chunks):
        for event in parser.feed(chunk):
            reader.feed(event)
        so_far = request.format.read_reply(reader.body())
        if reader.whole or so_far.stop_reason or (not reply.tool_calls and so_far.text == reply.text):
            return delivered
    return len(chunks) - 1
