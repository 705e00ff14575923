"""What a provider has to say about itself: where it serves which format, its credentials, errors and limits."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from harness.base.json_data import Json, decode, mapping
from harness.base.patches import Patches
from harness.model.http import HttpRequest
from harness.model.ids import Ids
from harness.model.messages import ApiError, Prompt
from harness.providers.prompt_cache import PromptCache
from harness.providers.side_endpoints import Route, SideEndpoints
from harness.wire.embeddings import EmbeddingFormat
from harness.wire.format import Format


class Endpoint(NamedTuple):
    """What a URL asks for."""

    provider: "Provider"
    format: Format
    path: str
    """How the URL's path ends. Any host or gateway may come before it."""
    counts_tokens: bool = False
    model: str = ""
    """The model, if the URL names it."""
    streams: bool = False
    """The URL asks for a stream."""
    has_common_path: bool = False
    """A user's own service may have a path that ends in the same way."""
    embeddings: EmbeddingFormat | None = None
    """Set if the request is for embeddings. `format` then only gives the spelling that replay matches on."""
    unsimulated: str = ""
    """Names what the body asks for, if no format can read it. That fails a run, and a cassette's reader skips it."""

    @property
    def is_turn(self) -> bool:
        """Whether it asks for a reply. Only such a request uses a step, is counted, and can meet a fault."""
        return not (self.counts_tokens or self.embeddings)

    def for_body(self, body: bytes) -> "Endpoint":
        """Returns the endpoint that a request is for, where its URL does not settle that."""
        return self.provider.for_body(self, decode(body)) if self.provider.depends_on_body else self

    def is_meant(self, request: HttpRequest) -> bool:
        """Whether a request that has this endpoint's path is really for a model."""
        if not self.has_common_path or urlsplit(request.url).hostname in self.provider.hosts:
            return True
        return self.provider.retry_count_header in request.headers or self.provider.recognises(
            mapping(decode(request.body))
        )

    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        """As the format reads it, with what the URL adds."""
        prompt, messages = self.format.read_request(body)
        if self.model or self.streams:
            prompt = replace(prompt, model=prompt.model or self.model, stream=prompt.stream or self.streams)
            prompt = self.format.for_model(prompt)
        return prompt, messages


class Sdk(NamedTuple):
    """Where the client that is handed to an agent comes from."""

    module: str
    client: str
    async_client: str
    default_model: str
    loop_api: str | None = None
    """The `api` of the built-in loops, where the client has more than one."""


class Bucket(NamedTuple):
    """The state of one rate limit."""

    kind: str
    """`requests`, `input-tokens` or `output-tokens`, or `tokens` for the scarcer of those two."""
    per_minute: int
    remaining: int
    seconds_until_full: float


class HostPattern:
    """The hosts of a provider that has one in each region."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def __contains__(self, host: object) -> bool:
        return isinstance(host, str) and bool(self._pattern.fullmatch(host))


class Provider(ABC):
    name: ClassVar[str]
    endpoints: list[Endpoint]
    """The first is the one that a request without a URL is taken to be for."""
    depends_on_body: ClassVar[bool] = False
    """One URL takes bodies of several formats, which `for_body` tells apart."""
    hosts: ClassVar[Container[str]] = ()
    sign_in_hosts: ClassVar[Container[str]] = ()
    """Where its clients get their tokens. That traffic is never recorded."""
    socket_api: ClassVar[str] = ""
    """The name of an API on its hosts that is reached by a WebSocket, which is not simulated."""
    unsimulated_paths: ClassVar[tuple[str, ...]] = ()
    """How the paths of its other model APIs end. A request to one fails the run."""
    compatible_paths: ClassVar[tuple[str, ...]] = ()
    """The whole paths at which its own host also serves another provider's format."""
    side_endpoints: ClassVar[type[SideEndpoints] | None] = None
    base_url: ClassVar[str] = ""
    base_url_variable: ClassVar[str] = ""
    sdk: ClassVar[Sdk | None] = None

    key_variables: ClassVar[tuple[str, ...]] = ()
    """Any one of these lets a live run start. Offline, the first holds a dummy key."""
    default_variables: ClassVar[Mapping[str, str]] = {}
    """Offline, these are set unless the user has them."""
    variable_prefixes: ClassVar[tuple[str, ...]] = ()
    """Offline, the variables that begin so are removed."""
    dummy_variables: ClassVar[Mapping[str, str]] = {}
    """Offline, a variable whose whole name matches one of these patterns gets its value, and is not removed."""
    offline_variables: ClassVar[Mapping[str, str]] = {}
    """Offline, these are set whether or not the user has them."""
    kept_variables: ClassVar[str] = "(?!)"
    """Matches the whole names of variables that hold no credential and that replay needs. Offline, they stay."""
    credential_headers: ClassVar[tuple[str, ...]] = ("authorization",)
    credential_query: ClassVar[tuple[str, ...]] = ()
    """The fields of a URL's query that may hold a credential."""
    key_patterns: ClassVar[Mapping[str, str]] = {}
    """What its keys look like, by a description such as `an Acme key`."""
    stored_headers: ClassVar[tuple[str, ...]] = ()
    """How the names of its headers that a cassette may keep begin."""
    stored_query: ClassVar[tuple[str, ...]] = ()

    request_id_header: ClassVar[str] = "request-id"
    required_header: ClassVar[str] = ""
    """A header that only its clients send."""
    server_time_header: ClassVar[str] = ""
    """It gives the milliseconds that a response took."""
    retry_count_header: ClassVar[str] = ""
    """In it, the SDK says how often it has already tried a request."""
    timeout_header: ClassVar[str] = ""
    """In it, the SDK says how many seconds it will wait."""
    opening_events: ClassVar[tuple[Json, ...]] = ()
    """What it sends at the start of a stream, before the format's own events."""
    sends_retry_after: ClassVar[bool] = True
    """Its errors may have that header."""
    sends_retry_after_ms: ClassVar[bool] = False
    overload_status: ClassVar[int] = 503
    overflow_message: ClassVar[str] = "The prompt is too long."
    overflow_code: ClassVar[str] = ""
    limits_cached_tokens: ClassVar[bool] = True
    """What is read from the prompt cache counts against the rate limit."""

    def route(self, path: str) -> Endpoint | None:
        """The endpoint that a POST to this path is for."""
        return next((endpoint for endpoint in self.endpoints if path.endswith(endpoint.path)), None)

    def for_body(self, endpoint: Endpoint, body: Any) -> Endpoint:
        return endpoint

    def sdk_retries(self, headers: Mapping[str, str]) -> int:
        """Returns how often the SDK has already tried the request that has these headers."""
        retries = headers.get(self.retry_count_header, "")
        return int(retries) if retries.isdecimal() else 0

    def is_imitated_at(self, url: str) -> bool:
        """Whether the URL is taken to be that of another vendor's server, which only imitates this API."""
        return False

    def signed_headers(self, headers: Mapping[str, str]) -> list[str]:
        """Names the headers that a request's signature covers, which a live run has to pass on."""
        return []

    def serves(self, path: str) -> bool:
        """Whether its own host has a model's endpoint at this very path."""
        if not (endpoint := self.route(path)):
            return path in self.compatible_paths
        return bool(endpoint.model) or path == urlsplit(self.base_url).path + endpoint.path

    def side_path(self, route: Route) -> str | None:
        """The whole path of a side endpoint on its own host."""
        if not self.side_endpoints:
            return None
        return urlsplit(self.base_url).path + self.side_endpoints.path_prefix + route.path

    def recognises(self, body: Json) -> bool:
        """Whether a body is a request to one of its endpoints that have a common path."""
        return False

    @abstractmethod
    def read_error(self, status: int, body: Json) -> ApiError: ...

    @abstractmethod
    def write_error(self, error: ApiError, request_id: str) -> Json: ...

    def write_error_response(
        self, error: ApiError, headers: Mapping[str, str], request_id: str
    ) -> tuple[int, dict[str, str], Json]:
        """Returns the status, headers and body of an error, for a provider that may not send them as they are given."""
        return error.status, dict(headers), self.write_error(error, request_id)

    def unsimulated_feature(self, request: HttpRequest, endpoint: Endpoint, body: Json, *, is_fake: bool) -> str | None:
        """Names what a request to a simulated endpoint asks for that the harness cannot give. That fails the run."""
        return None

    def new_request_id(self, ids: Ids) -> str:
        return ids.new("req_", 32)

    def write_retry_advice(self, retry_after: float | None, should_retry: bool | None) -> dict[str, str]:
        headers = {}
        if retry_after is not None:
            headers["retry-after"] = f"{retry_after:f}".rstrip("0").rstrip(".")
        if should_retry is not None:
            headers["x-should-retry"] = str(should_retry).lower()
        return headers

    def read_retry_advice(self, headers: Mapping[str, str], wall_time: float) -> tuple[float | None, bool | None]:
        """The seconds to wait, and whether to retry at all, as far as an error's headers say."""
        should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        with suppress(KeyError, ValueError):
            return float(headers["retry-after-ms"]) / 1000, should_retry
        with suppress(KeyError, ValueError):
            return float(headers["retry-after"]), should_retry
        with suppress(KeyError, ValueError):
            return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - wall_time), should_retry
        return None, should_retry

    def rate_limit_headers(self, bucket: Bucket, wall_time: float) -> dict[str, str]:
        return {}

    def rate_limit_message(self, bucket: Bucket, needed: int, wait_seconds: int | None) -> str:
        """The text of a 429. `wait_seconds` is None if no wait would help."""
        return f"The limit of {bucket.per_minute} {bucket.kind} per minute is reached."

    def new_prompt_cache(self) -> PromptCache:
        return PromptCache()

    def prepare_offline(self, patches: Patches) -> None:  # noqa: B027
        """Lets clients work without credentials, where a dummy key in the environment is not enough."""
