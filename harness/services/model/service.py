"""Answers a request to a model: reads it, checks the API's rules, lays faults over the backend, and records it all."""

import sys
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from harness import providers
from harness.base import frames
from harness.base.errors import Failure
from harness.base.json_data import decode, encode, mapping
from harness.base.text import count, printable
from harness.faults import FaultPlan
from harness.faults.crash import CrashAtRequest
from harness.faults.interruptions import SECONDS_TO_NOTICE, Interruption
from harness.gateway.gateway import Answer
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.gateway.observer import Observer
from harness.model.http import HttpRequest, HttpResponse
from harness.model.messages import ApiError
from harness.providers.provider import Endpoint
from harness.runtime import sessions
from harness.runtime.run import Run
from harness.runtime.settings import Limits
from harness.services.model.backend import Backend, NoAnswer
from harness.services.model.embeddings import embedding_event
from harness.services.model.requests import RequestReader, as_event
from harness.services.model.settings import ApiSettings
from harness.transcript.events import Breakage, TokensCounted
from harness.wire.rules import Context, Severity, Violation, first_error


class ModelService:
    def __init__(
        self,
        run: Run,
        backend: Backend,
        faults: FaultPlan,
        settings: ApiSettings,
        limits: Limits,
        seed: int,
        deleted_files: Collection[str] = (),
    ) -> None:
        self._run = run
        self._backend = backend
        self._faults = faults
        self._settings = settings
        self._deleted_files = deleted_files
        self._reader = RequestReader(seed, settings.extra_tokens_per_message)
        run.transcript.has_extra_tokens = bool(settings.extra_tokens_per_message)
        self._most_requests = limits.requests + backend.provided_requests
        self._requests = 0
        self._has_sent_a_quirk = False
        self._token_counts_in_a_row = 0

    def may_answer(self, method: str, url: str) -> bool:
        return providers.route(method, url) is not None

    def answer(self, http: HttpRequest) -> Answer | None:
        endpoint = providers.route(http.method, http.url)
        if not (endpoint and endpoint.is_meant(http)):
            return None
        endpoint = endpoint.for_body(http.body)
        self._admit(endpoint)
        request = self._reader.read(http, endpoint, self._requests, self._run.now, self._run.wall_time)
        request.is_for_compatible_server = self._is_compatible(request)
        self._refuse_unsimulated(request)
        if endpoint.embeddings:
            return self._embed(request)
        server = self._reader.server_state(request.format)
        request.estimated_tokens -= server.tokens_removed(request.prompt, request.history)
        if endpoint.counts_tokens:
            return self._count_tokens(request)
        violations: list[Violation] = []
        rejection = None
        if self._backend.is_fake:
            rejection = request.missing_history or server.admit(mapping(request.body), request.now)
            violations = [] if rejection else self._check(request)
            if broken := first_error(violations):
                rejection = broken.error
        self._run.record(as_event(request, tuple(violations)))
        response, fault = self._respond(request, rejection)
        if self._faults.may_cancel and self._run.is_turn_cancelled():
            response.wait_seconds += SECONDS_TO_NOTICE
        self._has_sent_a_quirk |= bool(response.quirk)
        observer = Observer(request, response)
        on_end = partial(self._record_outcome, request, observer, fault, violations)
        return Answer(response, f"the response to request {request.number}", observer.feed, on_end)

    def _admit(self, endpoint: Endpoint) -> None:
        """Counts a request, and stops the run if it may not make one."""
        run = self._run
        run.ensure_going()
        if run.too_early:
            run.stop("setup", run.too_early)
        if endpoint.embeddings:  # Any number is allowed, so only the limit on real time ends a loop of them.
            return
        run.made_progress()
        if endpoint.counts_tokens:
            self._token_counts_in_a_row += 1
        else:
            self._token_counts_in_a_row = 0
            self._requests += 1
            if run.has_sessions and not sessions.current():
                run.stop("setup", _not_in_a_session(self._requests))
        if max(self._requests, self._token_counts_in_a_row) > self._most_requests:
            message = f"the agent was still going after {count(self._most_requests, 'request')}"
            run.stop("limit", Failure(message, "agent", "Give it a turn limit, or raise `limits.requests`."))

    def _refuse_unsimulated(self, request: ModelRequest) -> None:
        body = mapping(request.body)
        is_fake = self._backend.is_fake
        endpoint = request.endpoint
        if feature := endpoint.unsimulated or request.provider.unsimulated_feature(
            request.http, endpoint, body, is_fake=is_fake
        ):
            asker = f"request {request.number}" if endpoint.is_turn else "the agent"
            message = printable(f"{asker} asks for {feature}, which is not simulated")
            self._run.stop("network", Failure(message, "harness", "Replace the call with `patch`."))

    def _is_compatible(self, request: ModelRequest) -> bool:
        if self._settings.server:
            return self._settings.server == "compatible"
        return request.provider.is_imitated_at(request.http.url)

    def _check(self, request: ModelRequest) -> list[Violation]:
        severities = self._settings.rules
        if self._has_sent_a_quirk and request.is_for_compatible_server:
            relaxed: dict[str, Severity] = dict.fromkeys(request.format.rules_that_quirks_break, "off")
            severities = relaxed | severities
        context = Context(
            severities=severities,
            models=self._settings.models,
            served=self._reader.server_state(request.format),
            context_window=self._settings.context_window,
            estimated_tokens=request.estimated_tokens,
            size_bytes=len(request.http.body),
            counting_tokens=request.endpoint.counts_tokens,
            model_in_url=request.endpoint.model,
            headers=request.http.headers,
            is_at_providers_host=urlsplit(request.http.url).hostname in request.provider.hosts,
            deleted_files=self._deleted_files,
        )
        return request.format.check(request.body, context)

    def _respond(self, request: ModelRequest, rejection: ApiError | None) -> tuple[ModelResponse, str | None]:
        """The response, and the name of the fault that made or changed it."""
        fault = self._faults.for_request(request)
        if fault and fault.if_possible and not fault.could_happen_to(request.prompt):
            fault = None
        if isinstance(fault, CrashAtRequest):
            self._run.crash(f"at request {request.number}", self._faults.fired(fault))
        if fault and not (rejection and fault.needs_valid_request) and (response := fault.instead(request)):
            return response, self._faults.fired(fault)
        if rejection:
            return request.error_response(rejection), None
        response = self._ask_backend(request)
        if self._backend.is_fake:
            self._complete(response, request)
        if fault and (altered := fault.alter(response, request)):
            if fault.uses_step:
                response.commit()
            return altered, self._faults.fired(fault)
        if isinstance(fault, Interruption):
            fault.strike(response, self._run, partial(self._faults.fired, fault))
        response.commit()
        return response, None

    def _ask_backend(self, request: ModelRequest) -> ModelResponse:
        try:
            return self._backend.answer(request)
        except NoAnswer as refusal:
            failure = refusal.failure
        self._run.stop("backend", failure)

    def _complete(self, response: ModelResponse, request: ModelRequest) -> None:
        """Adds to a scripted reply what the server itself would."""
        if response.reply is None:
            return
        server = self._reader.server_state(request.format)
        reply = server.completed(response.reply, request.prompt, request.history, request.ids)
        if reply is not response.reply:
            rewritten = request.reply_response(reply)
            response.chunks = rewritten.chunks
            response.reply = rewritten.reply

    def _record_outcome(
        self,
        request: ModelRequest,
        observer: Observer,
        fault: str | None,
        violations: list[Violation],
        breakage: Breakage | None,
        latency: float,
    ) -> None:
        if breakage == "abandoned" and fault in ("timeout", "stream_stall"):
            breakage = "timeout"  # The agent's own timer gave up on the silence.
        received = observer.received(self._run.now, breakage)
        if not self._backend.is_fake and received.error and received.error.status == 400:
            violations = self._check(request)  # To name the rule behind a real provider's rejection.
        broken = None if fault else first_error(violations)
        if fault or broken or latency:
            received = replace(received, fault=fault, rejected_by=broken.rule if broken else None, latency=latency)
        self._run.record(received)
        self._reader.remember(request, received)
        if self._backend.is_fake:
            whole_reply = None if received.breakage else received.reply
            self._reader.server_state(request.format).finish(mapping(request.body), whole_reply, self._run.now)

    def _count_tokens(self, request: ModelRequest) -> Answer:
        """Faults do not apply to this request, and it takes no time."""
        if self._backend.is_fake and (broken := first_error(self._check(request))):
            self._run.record(TokensCounted(request.now, broken.rule, broken.error))
            response = request.error_response(broken.error)
        else:
            self._run.record(TokensCounted(request.now))
            response = self._ask_backend(request)
            response.commit()
            if self._backend.is_fake:
                self._complete_count(response, request)
        return Answer(_at_once(response), "a count of tokens")

    def _embed(self, request: ModelRequest) -> Answer:
        """Faults do not apply to this request, and it takes no time."""
        self._run.record(embedding_event(request, is_fake=self._backend.is_fake))
        response = self._ask_backend(request)
        response.commit()
        return Answer(_at_once(response), "embeddings")

    def _complete_count(self, response: ModelResponse, request: ModelRequest) -> None:
        if details := self._reader.server_state(request.format).token_count_details(request.prompt, request.history):
            response.chunks = [(0, encode(decode(body) | details)) for _, body in response.chunks]


def _not_in_a_session(number: int) -> Failure:
    message = f"request {number} comes from a thread or task that no session started, so it belongs to none"
    place = frames.describe_stack(sys._getframe())
    advice = "The harness cannot follow work into start-up code or a shared worker. Test this without `sessions`."
    return Failure(f"{message}\n{place}".strip(), "harness", advice, ("sessions",))


def _at_once(response: ModelResponse) -> HttpResponse:
    at_once = HttpResponse(response.status, response.headers, response.chunks, close=response.close)
    if not response.status:
        at_once.ending = lambda: "drop"
    return at_once
