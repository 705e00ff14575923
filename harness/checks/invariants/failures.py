"""Invariants of a failure that the agent catches, and then passes on as if it were content."""

import re
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

from harness.base.json_data import decode, mapping
from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants.memory import strings_in, texts_of
from harness.checks.invariants.table import Breach, invariant
from harness.model.http import SERVICE_FAILED
from harness.transcript import Transcript
from harness.transcript.events import Returned, Sent, ServiceAnswered, UserTurn
from harness.transcript.view import Turn, printed, view

_ADMITS_FAILURE = re.compile(
    r"err|fail|sorry|invalid|pars(e|ing)|malformed|unable|unknown|unexpected|unreadable|cannot|"
    r"(could|did|can)( not|n?['\u2019]t)|again|rephrase|wrong|problem|json|format|review|fallback",
    re.IGNORECASE,
)
_SUCCESSES = ("completed", "complete", "success", "succeeded", "ok", "done")
_FAILURE_FIELD = re.compile("err|fail|warn|exception|degraded", re.IGNORECASE)
_SHORTEST_TELLING_TEXT = 8
_INVALID = 422
_NAMES_A_REJECTION = re.compile(f"{_INVALID}|unprocessable|invalid|reject", re.IGNORECASE)


@invariant(
    "no-silent-parse-failure",
    severity="high",
    consequence="The user gets an empty or default result, with nothing to say that the model's output was lost.",
    fix="When the output does not parse or lacks a field, ask again or report the failure. Do not return a default.",
)
def no_silent_parse_failure(transcript: Transcript) -> Iterator[str]:
    """Output that the agent cannot read does not turn into an ordinary answer. It shows when a question is asked twice,
    and what the model said reaches the user only the first time."""
    turns = view(transcript).turns
    for plain, odd in combinations(turns, 2):
        if not (odd.last and odd.last.fault == "invalid_output" and odd.last.reply):
            continue
        if not (plain.last and plain.last.reply) or plain.last.fault or _question(plain) != _question(odd):
            continue
        answer = _answer(odd)
        if not answer or _ADMITS_FAILURE.search(answer + printed(odd.after_last)):
            continue
        said = strings_in(decode(plain.last.reply.text))
        shown = [value for value in said if value in _answer(plain) and value in odd.last.reply.text]
        if shown and not any(value in answer for value in shown):
            lost = f"reply {odd.last.number} held {quoted(shown[0], 80)} in a form that the agent did not read"
            yield Breach(f"{lost}, and the agent answered {quoted(answer, 120)}", request=odd.last.number)


def _question(turn: Turn) -> str | None:
    return next((event.text for event in turn.events if isinstance(event, UserTurn)), None)


def _answer(turn: Turn) -> str:
    ending = turn.ending
    if not isinstance(ending, Returned) or ending.outcome != "answered":
        return ""
    return (ending.text or "") if ending.value is None else as_json(ending.value)


@invariant(
    "error-is-not-content",
    severity="high",
    consequence="A provider's error message is taken for what the model said.",
    fix="Keep a failure apart from a reply's text: raise it, or return it under a status of its own.",
)
def error_is_not_content(transcript: Transcript) -> Iterator[str]:
    """A provider's error is not returned as an answer whose status says that it succeeded, and does not take the place
    of the messages that were to be summarised."""
    for turn in view(transcript).turns:
        yield from _returned_as_a_success(turn)
    yield from _kept_as_a_summary(transcript)


def _returned_as_a_success(turn: Turn) -> Iterator[str]:
    failure = turn.last
    if not (failure and failure.error and failure.error.message):
        return
    answer = _answer(turn)
    fields = mapping(decode(answer))
    admits_it = any(value and _FAILURE_FIELD.search(name) for name, value in fields.items())
    holds_it = any(failure.error.message in text for text in strings_in(fields))
    if holds_it and _claims_success(fields) and not admits_it:
        yield Breach(
            f"request {failure.number} failed, and the agent returned the error as a success: {shorten(answer, 200)}",
            kind="answer",
            consequence="The caller takes an error message for a successful answer.",
        )


def _claims_success(fields: dict[str, Any]) -> bool:
    statuses = [str(fields.get(name)).lower() for name in ("status", "state")]
    return any(status in _SUCCESSES for status in statuses) or fields.get("success") is True or fields.get("ok") is True


def _kept_as_a_summary(transcript: Transcript) -> Iterator[str]:
    seen = view(transcript)
    said = [turn.text for turn in transcript.of(UserTurn) if len(turn.text) >= _SHORTEST_TELLING_TEXT]
    for turn in seen.turns:
        for failed, following in pairwise(turn.attempts):
            error = failed.failure.error if failed.failure else None
            if not (error and error.message) or _is_shortened_retry(failed.sent, following.sent):
                continue
            before = _text_of(failed.sent)
            after = _text_of(following.sent)
            if error.message not in after or error.message in before:
                continue
            if lost := [text for text in said if text in before and text not in after and text != _question(turn)]:
                yield Breach(
                    f"request {failed.sent.number} failed, and request {following.sent.number} holds its error in "
                    f"place of the earlier messages, such as {quoted(lost[0], 80)}",
                    kind="summary",
                    consequence="One failed request for a summary loses the earlier conversation for good.",
                    fix="Replace the old messages only once a whole summary has arrived.",
                )


def _is_shortened_retry(failed: Sent, following: Sent) -> bool:
    """An agent that cuts its history after an error may tell the model why."""
    has_the_same_tools = bool(failed.prompt.tools) and failed.prompt.tools == following.prompt.tools
    return has_the_same_tools or failed.history.message == following.history.message


def _text_of(sent: Sent) -> str:
    return "\n".join(texts_of(sent))


@invariant(
    "explains-rejected-calls",
    severity="low",
    consequence="The model cannot tell what was wrong with its call, so it repeats the call or gives up.",
    fix="Put the response's status and body in the tool's result.",
)
def explains_rejected_calls(transcript: Transcript) -> Iterator[str]:
    """When a service rejects a tool's request as invalid, the model is told the status or the service's words."""
    rejections = [
        answer
        for answer in transcript.of(ServiceAnswered)
        if answer.fault and answer.status == _INVALID and answer.service in transcript.scripted_services
    ]
    events = transcript.events
    for call in view(transcript).calls if rejections else ():
        if not (call.result and call.runs and (ended := call.runs[-1][1])):
            continue
        during = events[events.index(call.runs[-1][0]) : events.index(ended)]
        answers = [event for event in during if isinstance(event, ServiceAnswered)]
        if not answers or any(answer not in rejections for answer in answers):
            continue
        told = call.result_text
        if not (_NAMES_A_REJECTION.search(told) or SERVICE_FAILED in told):
            rejected = f"the service `{answers[0].service}` rejected the request of {call.name} with a {_INVALID}"
            yield f"{rejected}, and the model was told only {quoted(told, 120)}"
