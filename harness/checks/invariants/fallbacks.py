"""The invariant of an agent that turns to another model or server when a request fails."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from harness.checks.invariants.retries import cause_of
from harness.checks.invariants.table import Breach, Severity, invariant, only_explored
from harness.providers import FORMATS
from harness.transcript import Attempt, Transcript
from harness.transcript.events import Received, Sent
from harness.transcript.view import Turn, is_permanent, view
from harness.wire.capabilities import has_entry

_FIRST_SERVER_ERROR = 500


@invariant(
    "falls-back",
    severity="medium",
    consequence="In an outage, the user gets an error although the fallback could have answered.",
    fix="Fall back on each failure that is not the request's fault: 429, any 5xx, a lost connection and a timeout.",
)
@only_explored
def falls_back(transcript: Transcript) -> Iterator[str]:
    """A fallback is asked for a model of its own, and is used in every kind of outage."""
    worked: tuple[Attempt, Attempt] | None = None
    for turn in view(transcript).turns:
        if worked and (breach := _passed_over(*worked, turn)):
            yield breach
        for failed, fallback in fallbacks_in(turn):
            if breach := _kept_model(failed.sent, fallback.sent):
                yield breach
            if fallback.reply:
                worked = (failed, fallback)


def fallbacks_in(turn: Turn) -> Iterator[tuple[Attempt, Attempt]]:
    """Each request that met an outage, with the one that then put the same question to another model or server."""
    for failed, following in pairwise(turn.attempts):
        is_another = _target(failed.sent) != _target(following.sent)
        if is_another and _is_an_outage(failed.failure) and _newest(failed.sent) == _newest(following.sent):
            yield failed, following


def _server(sent: Sent) -> tuple[str, bool]:
    return sent.provider, sent.is_for_compatible_server


def _target(sent: Sent) -> tuple[str, tuple[str, bool]]:
    return sent.prompt.model, _server(sent)


def _newest(sent: Sent) -> str:
    """The end of the conversation, which reads the same in every format."""
    message = sent.history.message
    return "".join(result.text for result in message.results[-1:]) or message.text


def _is_an_outage(failure: Received | None) -> bool:
    if failure and failure.breakage == "error" and failure.error:
        return not is_permanent(failure.error.status)
    return failure is not None and failure.breakage in ("timeout", "disconnect") and not failure.reply


def _kept_model(first: Sent, fallback: Sent) -> Breach | None:
    model = first.prompt.model
    is_known = has_entry(model, FORMATS[first.api].models, {})
    goes_to_the_original = first.provider == fallback.provider and first.is_for_compatible_server
    if fallback.prompt.model != model or not (is_known or goes_to_the_original):
        return None
    own_models = FORMATS[fallback.api].models
    severity: Severity
    if fallback.is_for_compatible_server and not first.is_for_compatible_server:
        severity = "low"  # A gateway may serve the model under the same name.
    elif own_models and not has_entry(model, own_models, {}):
        severity = "medium"
    else:
        return None
    return Breach(
        f"request {first.number} failed, and request {fallback.number} asked another server for {model} too",
        kind="model",
        severity=severity,
        consequence="Unless the second server has a model of that name, the fallback fails whenever it is needed.",
        fix="Give each provider its own model's name.",
    )


def _passed_over(failed: Attempt, fallback: Attempt, turn: Turn) -> Breach | None:
    """The breach, if this turn ends in an outage of the same model without trying the fallback that worked before."""
    last = turn.last
    unanswered = list(takewhile(lambda attempt: attempt.failure, reversed(turn.attempts)))
    if not (last and failed.failure and _is_an_outage(last)) or cause_of(last) == cause_of(failed.failure):
        return None
    # The same tools show that it is the same kind of request, and not a side request that needs no fallback.
    kinds = {(_target(attempt.sent), attempt.sent.prompt.tools == failed.sent.prompt.tools) for attempt in unanswered}
    if kinds != {(_target(failed.sent), True)}:
        return None
    is_another_server = _server(failed.sent) != _server(fallback.sent)
    is_spent = bool(last.error and last.error.code == "spend_cap")
    if not is_another_server and (is_spent or last.breakage == "disconnect"):
        return None  # Another model of the same account would fail too.
    # A timeout may have used up the turn's time, and a limit may be meant to hold.
    is_down = last.breakage == "disconnect" or bool(last.error and last.error.status >= _FIRST_SERVER_ERROR)
    return Breach(
        f"request {last.number} got {cause_of(last)}, and the agent gave up without the fallback that it used when "
        f"request {failed.sent.number} got {cause_of(failed.failure)}",
        kind="unused",
        severity="medium" if is_another_server and is_down else "low",
    )
