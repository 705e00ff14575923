"""What a scenario can say about an HTTP service."""

import json
import re
from functools import lru_cache
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import Field, field_validator, model_validator

from harness.base.json_data import is_same
from harness.config.validation import Model, Seconds, Text, mistake
from harness.model.http import unquote_path

_REQUEST = re.compile(r"(?P<method>[A-Z]+|\*) +(?P<place>https?://[^\s?#/]+[^\s?#]*)(\?(?P<query>[^\s#]*))?")
_LOCALHOST = re.compile(r"^(127\.0\.0\.1|\[::1\])(?=:|$)")
_HeaderName = Annotated[str, Field(pattern=r"^[\w-]+$")]
_HeaderValue = Annotated[Text, Field(pattern="^[^\r\n\x00]*$")]


class Response(Model):
    returns: Any = ""
    """The body. A string is sent as it is, and anything else as JSON. In Python, also bytes."""
    status: Annotated[int, Field(ge=200, le=599)] = 200
    """The HTTP status."""
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict)
    """The response's headers."""
    takes: Seconds = 0
    """Virtual seconds before the response."""

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if self.status in (204, 304) and self.returns != "":
            raise mistake(f"a response with the status {self.status} has no body", "returns")
        try:
            json.dumps(None if isinstance(self.returns, bytes) else self.returns)
        except (TypeError, ValueError) as error:
            raise mistake(f"should be text, bytes or JSON data: {error}", "returns") from None
        return self


class HttpCase(Response):
    """Keys of the response that it leaves out are the entry's."""

    body: Any = Field(None, alias="json")
    """The case applies to a request whose JSON body has these fields, whatever its others."""
    query: dict[str, Text] = Field(default_factory=dict)
    """The case applies to a request whose query has these fields, whatever its others."""

    def applies_to(self, url: str, body: Any) -> bool:
        has_query = self.query.items() <= set(_query_fields(url))
        return has_query and ("body" not in self.model_fields_set or _contains(body, self.body))


class HttpSpec(Response):
    request: Text
    """A method and a URL: `POST https://shop.example/orders/*/refund`. `*` is any text without a slash, or any method.
    The query is ignored but for the fields that are given. `*` matches no empty segment. `localhost`, `127.0.0.1` and
    `[::1]` are one host."""
    cases: list[HttpCase] = Field(default_factory=list)
    """Responses that depend on the request. Cases that match the same call are used in order, and the last repeats."""
    side_effect: bool = False
    """Repeating a call that took effect is a bug, unless both carry the same `Idempotency-Key`."""
    optional: bool = False
    """The run may end without calling it."""

    @field_validator("request")
    @classmethod
    def _is_a_request(cls, request: str) -> str:
        if not _REQUEST.fullmatch(request.strip()):
            raise mistake("should be a method and a whole URL, such as `GET https://shop.example/orders/*`")
        return request.strip()

    @property
    def has_default_response(self) -> bool:
        return not self.cases or bool(self.model_fields_set & {"returns", "status"})

    def matches(self, method: str, url: str) -> bool:
        wanted_method, place, query = _parsed(self.request)
        if wanted_method not in ("*", method.upper()) or not place.fullmatch(_plain(url)):
            return False
        fields = _query_fields(url)
        return all(any(name == key and value.fullmatch(text) for key, text in fields) for name, value in query)


@lru_cache(maxsize=256)
def _parsed(request: str) -> tuple[str, re.Pattern[str], list[tuple[str, re.Pattern[str]]]]:
    parts = _REQUEST.fullmatch(request)
    assert parts
    query = [(name, _wildcards(value, ".*")) for name, value in _query_fields(request)]
    # A `*` that is a whole segment needs some text, or `/orders/*/refund` would answer a call that left out the order.
    segments = _plain(parts["place"]).split("/")
    place = "/".join("[^/]+" if part == "*" else _wildcards(part, "[^/]*").pattern for part in segments)
    return parts["method"], re.compile(place), query


def _wildcards(text: str, anything: str) -> re.Pattern[str]:
    return re.compile(anything.join(map(re.escape, text.split("*"))), re.DOTALL)


def _plain(url: str) -> str:
    """The URL up to its query, spelt in one way."""
    scheme, _, rest = re.split("[?#]", url)[0].partition("://")
    host, _, path = rest.partition("/")
    host = host.rpartition("@")[2].lower().removesuffix(":443" if scheme == "https" else ":80")
    return f"{scheme}://{_LOCALHOST.sub('localhost', host)}/{unquote_path(path)}"


def _query_fields(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2].partition("#")[0], keep_blank_values=True)


def _contains(value: Any, part: Any) -> bool:
    if isinstance(value, dict) and isinstance(part, dict):
        return all(key in value and _contains(value[key], item) for key, item in part.items())
    return is_same(value, part)
