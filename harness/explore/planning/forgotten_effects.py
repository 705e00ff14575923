"""Plans in which the agent dies, or the provider or a service goes down, just after an effect.

A model that is then not told of the effect asks for it again.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from harness.config.validation import listed
from harness.explore.lengthening import Growth
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.explore.rewriting import Rewrite
from harness.faults.crash import Crash
from harness.faults.network import ServerError
from harness.faults.replies import NeverFinishes
from harness.faults.services import ServiceError
from harness.transcript.events import Sent, ServiceCalled, ToolEnded, ToolStarted, UserTurn
from harness.transcript.view import view

_MOST_EFFECTS = 2


def plans(scenario: PreparedScenario, baseline: Run) -> Iterator[Plan]:
    """No crash unless the agent stores its calls. One that does not has not undertaken to resume anything."""
    calls = [call for call in view(baseline.transcript).calls if call.runs and call.runs[0][0].side_effect]
    stored = (call for call in calls if any(call.block.id.encode() in content for content in baseline.stored))
    for call in islice(stored, _MOST_EFFECTS):
        run, _ = call.runs[0]
        # This leaves the script's step for after the restart, when the user repeats the turn.
        twice = PlannedFault(NeverFinishes.name, {"request": call.request, "times": 1})
        crash = PlannedFault(Crash.name, {"tool": run.name, "call": run.run, "committed": True})
        yield replace(_ending_after(run, scenario, baseline), faults=(twice, crash))
    if told := next((call for call in calls if call.answered_in), None):
        # The agent's own retry sees only a failure that outlasts the SDK's.
        outage = PlannedFault(ServerError.name, {"request": told.answered_in, "times": "forever"})
        yield replace(_ending_after(told.runs[0][0], scenario, baseline), faults=(outage,))
    if calls and (ended := calls[0].runs[0][1]):
        yield from _failing_hook(ended, scenario, baseline)


def _failing_hook(ended: ToolEnded, scenario: PreparedScenario, baseline: Run) -> Iterator[Plan]:
    """A service that the agent calls between a tool and the next request fails, and the user goes on all the same."""
    spec, events = scenario.spec, baseline.transcript.events
    if spec.agent.kind != "entry" or not spec.user or baseline.transcript.raised:
        return
    between = takewhile(lambda event: not isinstance(event, Sent | ToolStarted), events[events.index(ended) :])
    if called := next((one for one in between if isinstance(one, ServiceCalled) and one.service in spec.http), None):
        outage = PlannedFault(ServiceError.name, {"service": called.service, "call": called.call, "times": "forever"})
        yield Plan((outage,), growth=replace(Growth.of(baseline.transcript), rounds=2, keeps_going=True))


def _ending_after(run: ToolStarted, scenario: PreparedScenario, baseline: Run) -> Plan:
    """The run's turn is the last. With no turn left after a crash, the user repeats that one."""
    session, events = run.session, baseline.transcript.events
    turns = sum(type(event) is UserTurn and event.session == session for event in events[: events.index(run)])
    if not session:
        return Plan(turns=turns or None)
    keys = scenario.data["sessions"][session]
    shortened = keys | {"user": listed(keys["user"])[:turns]}
    return Plan(rewrite=Rewrite(f"the session `{session}` ends with turn {turns}", {session: shortened}))
