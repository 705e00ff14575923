"""Plans for a server's quirks and for a fallback to another provider, and the run that checks a finding.

Each quirk is tried on the first reply with calls and on the first without. For a fallback, the first model goes down
after a reply with calls, with thinking or with unusual ids.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from harness.checks.invariants.servers import DROPS_REASONING, READS_COMPATIBLE_SERVERS, shown_reasoning
from harness.explore.findings import Finding, Identity
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.faults.base import BaselineRequest
from harness.faults.network import HttpError
from harness.faults.replies import ExtraCall, NeverFinishes, ThinkingFirst, TogglePreamble
from harness.faults.servers import ServerQuirk
from harness.transcript.events import Returned, ToolStarted
from harness.transcript.view import view
from harness.wire import vendors
from harness.wire.quirks import QUIRKS, QuirkName, is_likely

_FOREIGN_IDS: tuple[QuirkName, ...] = ("punctuated_ids", "long_ids", "empty_ids")
_UNAVAILABLE = 503


def plans(requests: Sequence[BaselineRequest], default_hosts: Container[str]) -> Iterator[Plan]:
    """Each quirk on the first reply with calls and on the first without, text after calls, and outages of one model."""
    tried = set()
    for request in requests:
        for name in QUIRKS:
            place = (name, bool(request.reply.tool_calls))
            if place not in tried and _can_show(name, request, default_hosts):
                tried.add(place)
                yield Plan((_quirk(name, request),))
                if name == "finish_without_calls":  # Asking again is right, but not without end.
                    yield Plan((_quirk(name, request).changed(times="forever"),))
                if name == "reasoning_field" and _may_get_a_second_call(request):  # Each call needs it back.
                    yield Plan((_quirk(name, request).changed(extra_call=True),))
    if first := next((request for request in requests if request.calls_were_answered), None):
        if TogglePreamble.could_happen_to(first.sent.prompt) and first.format.may_write_after_calls(first.sent.prompt):
            yield Plan((PlannedFault(TogglePreamble.name, {"request": first.sent.number, "after_calls": True}),))
        yield from _fallbacks(first, default_hosts)


def _may_get_a_second_call(request: BaselineRequest) -> bool:
    is_allowed = request.sent.prompt.constraints.allows_parallel_calls
    return is_allowed and request.calls_were_answered and len(request.reply.tool_calls) == 1


def _can_show(name: QuirkName, request: BaselineRequest, default_hosts: Container[str]) -> bool:
    reply = request.reply
    if not QUIRKS[name].is_sent_by(request.format.name, is_compatible_server=request.sent.is_for_compatible_server):
        return False
    is_fixed = request.sent.host not in default_hosts
    if request.sent.is_for_compatible_server and is_fixed and not vendors.may_have(request.sent.host, name):
        return False
    if QUIRKS[name].calls and not request.calls_were_answered:
        return False
    if not is_likely(name, request.sent.prompt):
        return False
    if request.sent.prompt.constraints.allows_parallel_calls:
        reply = replace(reply, content=[*reply.content, *reply.tool_calls[:1]])
    return bool(request.format.write_with_quirk(replace(reply, extra={}), request.sent.prompt, 0, name))


def _quirk(name: QuirkName, request: BaselineRequest) -> PlannedFault:
    fault = PlannedFault(ServerQuirk.name, {"request": request.sent.number, "kind": name})
    return fault.changed(times=2) if name == "reused_ids" else fault


def _fallbacks(request: BaselineRequest, default_hosts: Container[str]) -> Iterator[Plan]:
    """The model goes down after a reply with calls, so that an agent which has a fallback takes the history there."""
    number = request.sent.number
    prompt = request.sent.prompt
    fields = {"request": number + 1, "status": _UNAVAILABLE, "when": {"model": prompt.model}, "times": "forever"}
    outage = PlannedFault(HttpError.name, fields)
    yield Plan((outage,))
    if prompt.constraints.allows_thinking and ThinkingFirst.could_happen_to(prompt):
        yield Plan((PlannedFault(ThinkingFirst.name, {"request": number}), outage))
    yield from (
        Plan((_quirk(name, request), outage)) for name in _FOREIGN_IDS if _can_show(name, request, default_hosts)
    )


def caused_by_quirk(scenario: PreparedScenario, run: Run, found: dict[Identity, Finding]) -> dict[Identity, Finding]:
    """Leaves out a finding about a quirk if the agent does the same with that reply from the provider itself."""
    # Reasoning that is not sent back shows only in the next request, and the provider's own reply has none.
    others = {
        identity: one
        for identity, one in found.items()
        if one.invariant != READS_COMPATIBLE_SERVERS or one.kind == DROPS_REASONING
    }
    if len(others) == len(found):
        return found
    faults = tuple(plain for fault in run.plan.faults for plain in _without_quirk(fault))
    return others if _outcome(scenario.run(replace(run.plan, faults=faults))) == _outcome(run) else found


def _without_quirk(fault: PlannedFault) -> Iterator[PlannedFault]:
    """The fault that gives the same calls in the provider's own spelling, if one is needed."""
    if fault.name != ServerQuirk.name:
        yield fault
    elif fault.fields["kind"] == "reused_ids":
        yield PlannedFault(NeverFinishes.name, {"request": fault.number, "times": 1})
    elif QUIRKS[fault.fields["kind"]].calls > 1 or fault.fields.get("extra_call"):
        yield PlannedFault(ExtraCall.name, {"request": fault.number})


def _outcome(run: Run) -> object:
    endings = [turn.ending for turn in view(run.transcript).turns]
    said = [ending.text if isinstance(ending, Returned) else getattr(ending, "classes", None) for ending in endings]
    runs = [(started.name, started.arguments) for started in run.transcript.of(ToolStarted)]
    shows_reasoning = any(shown_reasoning(turn) for turn in view(run.transcript).turns)
    return said, runs, run.transcript.requests, shows_reasoning
