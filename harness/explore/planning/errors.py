"""Plans for the other forms of a provider's errors, and for errors that come again later in a conversation.

`steering.py` asks for the follow-ups, which apply only to an agent that has a fallback or recovers from an overflow.

An error comes as a proxy's HTML page, and once in each of six rounds, which finds a count of attempts that is never
reset. A compatible server may also give `retry-after` as a date, and word an overflow in its own way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from harness.checks.invariants.fallbacks import fallbacks_in
from harness.explore.planning.growth import GrowthPlanner
from harness.explore.prepared import Plan, PlannedFault, Run
from harness.faults.base import BaselineRequest
from harness.faults.network import Disconnect, HttpError, RateLimit, ServerError, SpendCap, Timeout, overflow_fields
from harness.transcript.view import is_overflow, view

_BAD_GATEWAY = 502
_SHORT_WAIT_SECONDS = 7
_SEPARATE_FAILURES = 6
_MOST_REQUESTS = 40
_OTHER_OVERFLOW = "request (9216 tokens) exceeds the available context size (8192 tokens), try increasing it"
"""As llama.cpp and LM Studio word it."""


class Recovery(NamedTuple):
    """How an agent got past the one fault of a run."""

    kind: Literal["fallback", "overflow"]
    requests: int
    """Those before the fallback's first, or all of the run with the overflow."""


def recovery_in(run: Run) -> Recovery | None:
    if len(run.plan.faults) != 1 or run.plan.growth:
        return None
    fault = run.plan.faults[0]
    turns = view(run.transcript).turns
    if fault.fields.get("times") == "forever":
        fallback = next((fallback for turn in turns for _, fallback in fallbacks_in(turn)), None)
        is_from_the_start = fault.fields.get("request") == 1 and "when" not in fault.fields
        return Recovery("fallback", fallback.sent.number - 1) if fallback and is_from_the_start else None
    for turn in turns:
        if any(one.failure and is_overflow(one.failure) for one in turn.attempts) and turn.attempts[-1].reply:
            return Recovery("overflow", run.transcript.requests)
    return None


class ErrorPlanner:
    """Makes those plans for one scenario, from the requests of its run without faults."""

    def __init__(self, requests: Sequence[BaselineRequest], baseline: Run, growth: GrowthPlanner) -> None:
        self._first = requests[0] if requests else None
        self._longer = next((request for request in requests if request.sent.history.length > 1), None)
        self._requests = baseline.transcript.requests
        self._growth = growth
        self._followed_up: set[str] = set()

    def first_plans(self) -> Iterator[Plan]:
        if not self._first:
            return
        page = PlannedFault(HttpError.name, {"request": 1, "status": _BAD_GATEWAY, "html": True})
        yield Plan((page,), turns=1)
        yield Plan((page.changed(times="forever"),), turns=1)
        limited = PlannedFault(RateLimit.name, {"request": 1, "retry_after": _SHORT_WAIT_SECONDS})
        if self._first.sent.is_for_compatible_server:
            yield Plan((limited.changed(retry_after_as="date"),), turns=1)
            if self._longer:  # Early, so that a small budget has room for the follow-up.
                fields = {"request": self._longer.sent.number} | overflow_fields(self._first.provider)
                yield Plan((PlannedFault(HttpError.name, fields),))
        elif self._first.provider.sends_retry_after_ms:
            yield Plan((limited.changed(retry_after_as="milliseconds"),), turns=1)
        # One failure in each round uses up a count of attempts that is never reset.
        rounds = min(_SEPARATE_FAILURES, _MOST_REQUESTS // (self._requests + 1))
        numbers = (1 + done * (self._requests + 1) for done in range(rounds))
        if rounds > 1:
            yield from self._repeated([PlannedFault(RateLimit.name, {"request": one}) for one in numbers], rounds)

    def after(self, plan: Plan, recovery: Recovery) -> Iterator[Plan]:
        """The same recovery, and in a second round another failure that calls for it. Each kind is followed up once."""
        if recovery.kind in self._followed_up or not self._first:
            return
        self._followed_up.add(recovery.kind)
        [fault] = plan.faults
        if recovery.kind == "fallback":
            place = {"request": recovery.requests + self._requests + 1, "times": "forever"}
            outages = [
                PlannedFault(kind.name, place) for kind in (ServerError, RateLimit, Disconnect, Timeout, SpendCap)
            ]
            outages.append(PlannedFault(HttpError.name, place | {"status": self._first.provider.overload_status}))
            for outage in outages:
                yield from self._repeated([fault.changed(times=recovery.requests), outage], 2)
        elif self._first.sent.is_for_compatible_server:
            fields = {"request": recovery.requests + fault.number, "status": 400, "message": _OTHER_OVERFLOW}
            yield from self._repeated([fault, PlannedFault(HttpError.name, fields)], 2)

    def _repeated(self, faults: list[PlannedFault], rounds: int) -> Iterator[Plan]:
        """The faults in a conversation of so many rounds, unless the scenario cannot be repeated."""
        for plan in self._growth.in_a_second_round(faults[0]):
            yield Plan(tuple(faults), growth=plan.growth and replace(plan.growth, rounds=rounds))
