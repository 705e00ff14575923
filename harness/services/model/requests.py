"""Reads the requests of one run or one cassette, which share their history and what the server remembers."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json

from harness.base.json_data import decode, exact_bytes, mapping
from harness.gateway.model_request import ModelRequest
from harness.model import tokens
from harness.model.history import History
from harness.model.http import HttpRequest
from harness.model.ids import Ids
from harness.model.messages import ApiError, Prompt
from harness.providers.provider import Endpoint
from harness.transcript.events import Received, Sent
from harness.wire.format import Format
from harness.wire.rules import ServerState, Violation


class RequestReader:
    def __init__(self, seed: int, extra_tokens_per_message: int = 0) -> None:
        self._ids = Ids(seed)
        self._root = History(extra_tokens=extra_tokens_per_message)
        self._prompt: Prompt | None = None
        self._prompt_key = b""
        self._prompt_tokens = 0
        self._states: dict[str, ServerState] = {}

    def read(self, http: HttpRequest, endpoint: Endpoint, number: int, now: float, wall_time: float) -> ModelRequest:
        body = _parse(http.body)
        missing_history = None
        if isinstance(body, dict):
            whole = self.server_state(endpoint.format).with_history(body)
            if isinstance(whole, ApiError):
                missing_history = whole
            else:
                body = whole
        prompt, messages = endpoint.read_request(mapping(body))
        key = _exact_key(prompt, endpoint.format)
        if self._prompt is None or key != self._prompt_key:  # Equal prompts share one copy, however long the run.
            self._prompt = prompt
            self._prompt_key = key
            self._prompt_tokens = tokens.in_prompt(prompt)
        history = self._root.extend(messages, endpoint.format)
        size = self._prompt_tokens + history.tokens
        return ModelRequest(
            http, endpoint, number, body, self._prompt, history, size, self._ids, now, wall_time, missing_history
        )

    def server_state(self, wire_format: Format) -> ServerState:
        if wire_format.name not in self._states:
            self._states[wire_format.name] = wire_format.new_server_state()
        return self._states[wire_format.name]

    def remember(self, request: ModelRequest, received: Received) -> None:
        if received.reply and not received.breakage and isinstance(request.body, dict):
            self.server_state(request.format).remember(received.reply, request.body)


def as_event(request: ModelRequest, violations: tuple[Violation, ...] = ()) -> Sent:
    provider = request.provider
    return Sent(
        request.now,
        request.number,
        request.format.name,
        request.prompt,
        request.history,
        provider.sdk_retries(request.http.headers),
        violations,
        provider.name,
        request.is_for_compatible_server,
        urlsplit(request.http.url).hostname or "",
    )


def _exact_key(prompt: Prompt, wire_format: Format) -> bytes:
    """Returns a key that tells apart prompts which `==` takes as equal, such as one with `true` and one with 1."""
    tools = [(tool.name, tool.description, tool.has_description, tool.schema, tool.extra) for tool in prompt.tools]
    settings = (wire_format.name, prompt.model, prompt.stream, prompt.stop_sequences, prompt.params)
    return exact_bytes((settings, prompt.system, tools, prompt.unread))


def _parse(body: bytes) -> Any:
    with suppress(ValueError):
        return from_json(body)  # Twice as quick, but it refuses a lone surrogate, which a rule has to name.
    return decode(body)
