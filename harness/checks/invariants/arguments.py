"""The invariant of arguments that are unusual but valid."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from harness.base.json_data import Json, is_same, mapping
from harness.base.text import as_json, quoted
from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.model.schema_fields import KeyPath, field_at, fields_of, leaves_of
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall
from harness.transcript.events import Received, Sent, ServiceCalled
from harness.transcript.view import exception_text, view

_UPDATES = ("PATCH ", "PUT ")


class _Destination(NamedTuple):
    """A tool's function or an HTTP request, with the values that it got."""

    name: str
    values: dict[KeyPath, Any]
    is_an_update: bool = False


@invariant(
    "arguments-arrive-intact",
    severity="high",
    consequence="A tool acts on another value than the model gave.",
    fix="Test an argument with `in` or `is None`, and not by its truth.",
)
@only_explored
def arguments_arrive_intact(transcript: Transcript) -> Iterator[str]:
    """A 0 or false reaches the tool's function and its HTTP request, wherever another value does. A valid call does
    not fail for an argument that is falsy, null, or optional and left out."""
    seen = view(transcript)
    odd = {received.number for received in transcript.of(Received) if received.fault == "odd_arguments"}
    calls = [call for call in seen.calls if call.request in odd and call.state == "whole"]
    crashes = {turn.last.number: exception_text(turn.crash) for turn in seen.turns if turn.last and turn.crash}
    for call in calls:
        if not call.runs and call.name in transcript.watched_tools:
            said = crashes.get(call.request, call.result_text)
            yield from _taken_for_missing(call, _schema_of(call, seen.sent[call.request]), said)
    for call, usual in pairwise(calls):
        if usual.name == call.name:
            schema = _schema_of(call, seen.sent[call.request])
            for before, after in zip(_destinations(usual, transcript), _destinations(call, transcript), strict=False):
                if before.name == after.name:
                    yield from _lost_values(usual, call, schema, before, after)


def _schema_of(call: TrackedCall, sent: Sent) -> Json:
    return next((mapping(tool.schema) for tool in sent.prompt.tools if tool.name == call.name), {})


def _taken_for_missing(call: TrackedCall, schema: Json, said: str) -> Iterator[Breach]:
    """An agent may refuse a value in words of its own, so only these count."""
    given = mapping(call.arguments)
    for field in fields_of(schema, schema):
        if given.get(field.name) or (field.is_required and field.name not in given):
            continue
        name = re.escape(field.name)
        patterns = [rf"KeyError\W+{name}\b", rf"\(\) missing \d+ required [^:]*:[^\n]*'{name}\b"]
        if given.get(field.name) == 0 and field.is_required:
            patterns.append(rf"(?i:missing) (required )?(argument|parameter|field)\S*\W+{name}\b")
        if re.search("|".join(patterns), said):
            yield Breach(
                f"the call {call.name} {quoted(call.arguments)} fits its schema, and failed with {quoted(said, 160)}",
                kind="missing",
                severity="medium",
                consequence="A valid call of a tool fails.",
                fix="Pass on every argument that the model gave, whatever its value, and require no optional one.",
            )


def _destinations(call: TrackedCall, transcript: Transcript) -> Iterator[_Destination]:
    for started, ended in call.runs[:1]:
        yield _Destination(f"the tool {call.name}", dict(leaves_of(started.arguments)))
        events = transcript.events
        for event in events[events.index(started) : events.index(ended)] if ended else ():
            if isinstance(event, ServiceCalled):
                address, _, query = event.request.partition("?")
                fields = dict(parse_qsl(event.body)) if isinstance(event.body, str) else event.body
                values = dict(leaves_of({"query": dict(parse_qsl(query)), "body": fields}))
                yield _Destination(address, values, address.startswith(_UPDATES))


def _lost_values(
    usual: TrackedCall, call: TrackedCall, schema: Json, before: _Destination, after: _Destination
) -> Iterator[Breach]:
    """The usual call shows which values go there unchanged. The agent may convert or set the others."""
    usual_values = dict(leaves_of(usual.arguments))
    for path, value in leaves_of(call.arguments):
        field = field_at(path, schema)
        if not (field and value == 0 and usual_values.get(path)):
            continue
        for place, passed in before.values.items():
            if place[-1] != field.name or not _reads_as(passed, usual_values[path]):
                continue
            got = after.values.get(place)
            if got is None:
                # To leave it out may mean the same, unless something says otherwise.
                became_null = place in after.values and (field.is_nullable or value is False)
                is_lost = became_null or after.is_an_update or bool(field.schema.get("default"))
            else:
                is_raised_to_one = value is not False and _reads_as(got, 1)
                is_lost = not is_raised_to_one and _is_positive(got)
            if is_lost:
                gave = f"reply {call.request} called {call.name} with {'.'.join(path)}: {as_json(value)}"
                yield Breach(f"{gave}, and {after.name} got {'no value' if got is None else quoted(got)}", kind="falsy")


def _reads_as(passed: Any, value: Any) -> bool:
    """A query and a form hold only text."""
    return is_same(passed, value) or (isinstance(passed, str) and passed.lower() == as_json(value))


def _is_positive(value: Any) -> bool:
    """True, or a number of 1 or more. A smaller one may be the least that the tool can take."""
    return bool(re.fullmatch(r"true|[1-9][\d.]*", str(value).lower()))
