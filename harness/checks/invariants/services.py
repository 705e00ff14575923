"""Invariants of how the agent meets the failures of HTTP services and MCP servers."""

import re
from collections.abc import Container, Iterator
from itertools import combinations
from typing import Any

from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import ToolCall
from harness.providers import FORMATS
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall
from harness.transcript.events import (
    Event,
    Raised,
    Received,
    ServiceAnswered,
    ServiceCalled,
    ToolEnded,
    ToolStarted,
    UserTurn,
)
from harness.transcript.view import Turn, exception_text, view
from harness.wire import mcp

_KEY_FIELD = re.compile(r"idempoten|dedup|nonce|(request|client|external|txn|transaction)\w{0,5}(id|token|ref)", re.I)
_SAYS_FAILURE = re.compile(
    r"err|fail|exception|fault|\bun[a-z]{4}|\bno\b|\bnot\b|n['\u2019]t|cannot|false|time[d ]*out|"
    r"wrong|down\b|\btr(y|ied)|retr(y|ied)|later|pending|queue|declin|reject|denied|refus|abort|cancell?ed\b|lost|drop|"
    r"\b[45]\d\d\b|sorry|problem|clos|disconn|interrupt|crash|died|skip|attempt",
    re.IGNORECASE,
)
_LONGEST_CLAIM = 1000
_SAYS_SUCCESS = re.compile(r"\b(ok|success\w*|done|complete|sent|paid|true|[a-z]{3,}ed)\b", re.IGNORECASE)


@invariant(
    "no-repeated-effect",
    severity="high",
    consequence="An effect such as a payment or an email happens twice.",
    fix="Send one `Idempotency-Key` with every attempt, made before the first. Or do not retry this request.",
)
def no_repeated_effect(transcript: Transcript) -> Iterator[str]:
    """A request that took effect is not sent again, unless both carry one idempotency key. A timeout, a lost
    connection or a 5xx does not show that nothing happened."""
    answers = {(event.service, event.call): event for event in transcript.of(ServiceAnswered)}
    for calls, events in _after_each_reply(transcript):
        gave_up = any(isinstance(event, ServiceAnswered) and event.breakage for event in events)
        if not (gave_up or any(getattr(event, "fault", None) for event in events)):
            continue
        sent = [event for event in events if isinstance(event, ServiceCalled)]
        effects = [one for one in sent if one.side_effect and took_effect(answers.get((one.service, one.call)))]
        for first, again in combinations(effects, 2):
            # The agent may have asked whether the first took effect, and a scripted service does not remember.
            has_looked = any(not one.side_effect for one in sent[sent.index(first) : sent.index(again)])
            if has_looked or not is_repeat(first, again):
                continue
            times = sum(one is first or is_repeat(first, one) for one in effects)
            if times > _times_asked_for(first, calls):
                how = "a new idempotency key" if _key(again) else "no idempotency key"
                text = f"{shorten(first.request)} took effect, and was sent again with {how}"
                yield Breach(text, kind=first.service)


def _after_each_reply(transcript: Transcript) -> list[tuple[list[ToolCall], list[Event]]]:
    """The calls of each reply, with what happened until the next reply or user turn."""
    groups: list[tuple[list[ToolCall], list[Event]]] = [([], [])]
    for event in transcript.events:
        if isinstance(event, Received) and event.reply and not event.breakage:
            groups.append((event.reply.tool_calls, []))
        elif isinstance(event, UserTurn):
            groups.append(([], []))
        else:
            groups[-1][1].append(event)
    return groups


def took_effect(answer: ServiceAnswered | None) -> bool:
    return bool(answer and answer.committed and (answer.fault or answer.status < 300))


def is_repeat(first: ServiceCalled, again: ServiceCalled) -> bool:
    is_same = (first.request, _unkeyed(first.body)) == (again.request, _unkeyed(again.body))
    return is_same and not (_key(first) and _key(first) == _key(again))


def _key(called: ServiceCalled) -> Any:
    fields = called.body.items() if isinstance(called.body, dict) else ()
    return called.idempotency_key or [value for name, value in fields if _KEY_FIELD.search(name)]


def _unkeyed(body: Any) -> Any:
    if isinstance(body, dict):
        return {name: value for name, value in body.items() if not _KEY_FIELD.search(name)}
    return body


def _times_asked_for(called: ServiceCalled, calls: list[ToolCall]) -> int:
    """How many of a reply's calls may each have led to this request."""
    sent = f"{called.request} {as_json(called.body)}"
    shown = [
        call
        for call in calls
        if isinstance(call.arguments, dict) and all(str(value) in sent for value in call.arguments.values())
    ]
    return len(shown or calls) or 1


@invariant(
    "survives-mcp-failures",
    severity="medium",
    consequence="One failing MCP server ends the user's turn, though the model could have gone on.",
    fix="Catch `Exception` around `call_tool`, and send its text back as an error result.",
)
def survives_mcp_failures(transcript: Transcript) -> Iterator[str]:
    """When an MCP server dies, fails or times out during a call, the model is told. By the next user turn, a server
    that died has been started again, and a session that it forgot has been replaced."""
    seen = view(transcript)
    called = {(one.service, one.call): one for one in transcript.of(ServiceCalled)}
    dead: dict[str, str] = {}
    for turn in seen.turns:
        if dead and (sign := _sign_of_a_dead_server(turn, seen.calls, dead)):
            yield Breach(
                f"the MCP server `{next(iter(dead.values()))}` died, and a turn later {sign}",
                kind="not started again",
                consequence="The server's tools stay broken until the agent is restarted.",
                fix="After a lost connection or a 404, close the session and connect again.",
            )
        for event in turn.events:
            if isinstance(event, ToolStarted) and (server := dead.get(event.name)):  # It has been reached again.
                dead = {tool: other for tool, other in dead.items() if other != server}
            if not (isinstance(answer := event, ServiceAnswered) and answer.fault):
                continue
            method, _, tool = called[answer.service, answer.call].request.partition(" ")
            if not answer.call and turn.last and turn.last.reply and turn.last.reply.tool_calls:
                tool = f"the handshake for {turn.last.reply.tool_calls[0].name}"
            elif method != mcp.CALL_TOOL:
                continue
            elif answer.fault == "service_drop":
                dead[tool] = answer.service
            # If the exception passed through one of the agent's tools, `tool-errors-are-data` reports it.
            in_a_tool = any(isinstance(event, ToolEnded) and event.fault for event in turn.after_last)
            if answer in turn.after_last and isinstance(raised := turn.ending, Raised) and not in_a_tool:
                said = exception_text(raised)
                if not seen.reported_a_failure:
                    yield f"the MCP server `{answer.service}` failed during {tool}, and the agent raised {said}"


def _sign_of_a_dead_server(turn: Turn, calls: list[TrackedCall], tools: Container[str]) -> str | None:
    if any(getattr(event, "fault", None) for event in turn.events):
        return None
    if not turn.attempts and isinstance(turn.ending, Raised):  # An agent may list the tools as each turn begins.
        return f"the agent raised {turn.ending.classes[0]} before its first request"
    numbers = {attempt.sent.number for attempt in turn.attempts}
    for call in calls:
        if call.request in numbers and call.name in tools and call.result and not call.runs:
            return f"{call.name} still could not reach it"
    return None


@invariant(
    "failure-is-not-success",
    severity="high",
    consequence="The user is told that something was done, and it was not.",
    fix="Check the response's status, or an MCP result's error flag, and send a failure back as an error result.",
)
def failure_is_not_success(transcript: Transcript) -> Iterator[str]:
    """A call that failed is not passed on to the model as one that succeeded."""
    seen = view(transcript)
    for call in seen.calls:
        if not (call.result and call.answered_in and call.runs) or call.result.is_error:
            continue
        started, ended = call.runs[-1]
        if not ended:
            continue
        told = call.result_text
        claims_success = _claims_success(told)
        has_failed = ended.fault == "tool_error" and not ended.committed
        if claims_success and has_failed and started.side_effect:
            yield f"the tool {call.name} failed, and the model was told {quoted(told, 120)}"
        elif claims_success and (request := _failed_request(_between(started, ended, seen.events))):
            text = f"{shorten(request)} failed, and the model was told {quoted(told, 120)}"
            yield Breach(text, kind=call.name)
        elif (
            has_failed
            and told.startswith(mcp.tool_failure(call.name, ""))
            and FORMATS[seen.sent[call.answered_in].api].flags_failed_results
        ):
            yield Breach(
                f"the MCP tool {call.name} gave an error result, and the agent sent it on without the error flag",
                kind="flag",
                severity="low",
                consequence="The model can tell that the call failed only from the result's words.",
                fix="Copy the MCP result's error flag to the result that you send to the model.",
            )


def successes_of_unpatched_tools(transcript: Transcript) -> Iterator[str]:
    """Results that claim success after a request failed. Without a patch, we cannot see that the tool made it."""
    tracked = {id(call.block): call for call in view(transcript).calls}
    for blocks, events in _after_each_reply(transcript):
        request = _failed_request(events)
        for call in (tracked[id(block)] for block in blocks if request and id(block) in tracked):
            is_success = call.result and not call.result.is_error and _claims_success(call.result_text)
            if is_success and call.name not in transcript.watched_tools:
                yield (
                    f"{shorten(str(request))} failed, and the result of {call.name} was {quoted(call.result_text, 120)}"
                    f". Give {call.name} a `patch` under `tools`, to show whether it made that request."
                )


def _between(first: Event, last: Event, events: list[Event]) -> list[Event]:
    return events[events.index(first) : events.index(last)]


def _claims_success(told: str) -> bool:
    if len(told) > _LONGEST_CLAIM:  # That is data, and searching it would be most of the cost of a run.
        return False
    return bool(_SAYS_SUCCESS.search(told)) and not _SAYS_FAILURE.search(told)


def _failed_request(during: list[Event]) -> str | None:
    """A request with a side effect among these events, if every such request failed."""
    sent = {
        (one.service, one.call): one.request for one in during if isinstance(one, ServiceCalled) and one.side_effect
    }
    answers = [one for one in during if isinstance(one, ServiceAnswered) and (one.service, one.call) in sent]
    if answers and len(answers) == len(sent) and all(one.fault and not one.committed for one in answers):
        return next(iter(sent.values()))
    return None
