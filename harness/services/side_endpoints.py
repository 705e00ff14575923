"""Answers the calls to a provider that ask no model, such as listing models or uploading a file.

They take no step and no time, and the transcript leaves them out. A cassette does not hold them either, so a replay
answers them as a script does. A live run sends them on to the provider.

A run starts with no files, and they do not expire. Away from the provider's host only an SDK's calls are answered, so
the user's own service at `/files` is left alone.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

from harness import providers
from harness.base.json_data import encode
from harness.gateway.gateway import Answer
from harness.model.http import FORWARDED, HttpRequest, HttpResponse, end_to_end
from harness.model.ids import Ids
from harness.model.messages import ApiError
from harness.providers import PROVIDERS, side_endpoints
from harness.providers.provider import Provider
from harness.providers.side_endpoints import Account, SideEndpoints, SideRequest
from harness.runtime.run import Run
from harness.scheduler.managed_thread import real_time

_DESCRIPTION = "a request about the provider's models or files"
_LIVE_TIMEOUT_SECONDS = 600


class SideService:
    """Answers these calls offline, and keeps the run's files."""

    def __init__(
        self,
        run: Run,
        models: Mapping[str, Mapping[str, Any]],
        seed: int,
        recorded_requests: Callable[[], Iterable[bytes]],
    ) -> None:
        """`recorded_requests` gives the bodies that are being replayed, whose file ids the uploads have to get."""
        self.deleted_files: set[str] = set()
        self._run = run
        self._models = models
        self._ids = Ids(seed)
        self._recorded_requests = recorded_requests
        self._endpoints: dict[str, SideEndpoints] = {}

    def may_answer(self, method: str, url: str) -> bool:
        return side_endpoints.route(method, urlsplit(url).path) is not None

    def answer(self, request: HttpRequest) -> Answer | None:
        url = urlsplit(request.url)
        route = side_endpoints.route(request.method, url.path)
        if not route or not (provider := provider_asked(request)):
            return None
        self._run.ensure_going()
        is_at_host = providers.at_host(request.url) is provider
        asked = SideRequest(route, parse_qs(url.query), request.headers, request.body, self._run.wall_time, is_at_host)
        result = self._endpoints_of(provider).answer(asked)
        request_id = provider.new_request_id(self._ids)
        headers = {"content-type": "application/json", provider.request_id_header: request_id}
        status = 200
        if isinstance(result, ApiError):
            status = result.status
            body = encode(provider.write_error(result, request_id))
        elif isinstance(result, bytes):
            headers["content-type"] = "application/octet-stream"
            body = result
        else:
            body = encode(result)
        return Answer(HttpResponse(status, headers, [(0, body)]), _DESCRIPTION)

    def _endpoints_of(self, provider: Provider) -> SideEndpoints:
        if provider.name not in self._endpoints:
            assert provider.side_endpoints
            table = {name: model for endpoint in provider.endpoints for name, model in endpoint.format.models.items()}
            file_ids = self._file_ids(provider.side_endpoints.file_id_prefix)
            account = Account(table, self._models, file_ids, self.deleted_files)
            self._endpoints[provider.name] = provider.side_endpoints(account)
        return self._endpoints[provider.name]

    def _file_ids(self, prefix: str) -> Iterator[str]:
        """The recording's ids in the order of their first use, and then new ones."""
        recorded = [found for body in self._recorded_requests() for found in side_endpoints.file_ids_in(body)]
        yield from dict.fromkeys(recorded)
        while True:
            yield self._ids.new(prefix, 22)


class LiveSideService:
    """Sends these calls on to the provider."""

    def __init__(self, run: Run, *, is_behind_server: bool) -> None:
        """Whatever reaches our own server is meant for a provider, whichever client sent it."""
        self._is_behind_server = is_behind_server
        self._run = run

    def may_answer(self, method: str, url: str) -> bool:
        return side_endpoints.route(method, urlsplit(url).path) is not None

    def answer(self, request: HttpRequest) -> Answer | None:
        if not self.may_answer(request.method, request.url):
            return None
        if not (self._is_behind_server or provider_asked(request)):
            return None
        self._run.ensure_going()
        return Answer(_forward(request), _DESCRIPTION)


def _forward(request: HttpRequest) -> HttpResponse:
    import httpx2  # An offline run does not need it.

    headers = end_to_end(request.headers, "host", "accept-encoding")
    extensions = {"timeout": request.timeouts or httpx2.Timeout(_LIVE_TIMEOUT_SECONDS).as_dict(), FORWARDED: True}
    outgoing = httpx2.Request(request.method, request.url, headers=headers, content=request.body, extensions=extensions)
    try:
        with real_time(), httpx2.Client(follow_redirects=True) as client:
            incoming = client.send(outgoing)
    except httpx2.TimeoutException:
        return HttpResponse(0, ending=lambda: "timeout")
    except httpx2.RequestError:
        return HttpResponse(0, ending=lambda: "drop")
    return HttpResponse(incoming.status_code, end_to_end(incoming.headers), [(0, incoming.content)])


def provider_asked(request: HttpRequest) -> Provider | None:
    """The provider that a request with such a path is for. None if it may be for a service of the user's own."""
    url = urlsplit(request.url)
    if provider := providers.at_host(request.url):
        route = side_endpoints.route(request.method, url.path)
        is_served = route and url.path.rstrip("/") == provider.side_path(route)
        return provider if is_served else None
    for provider in map(PROVIDERS.__getitem__, providers.with_sdk()):
        if not provider.side_endpoints:
            continue
        is_from_its_sdk = re.match(provider.side_endpoints.user_agent, request.headers.get("user-agent", ""))
        has_its_header = provider.required_header and provider.required_header in request.headers
        if is_from_its_sdk or has_its_header:
            return provider
    return None
