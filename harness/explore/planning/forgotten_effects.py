"""Plans in which the agent dies just after an effect, and the model, if it is not told of that, asks for it again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from harness.config.validation import listed
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.explore.rewriting import Rewrite
from harness.faults.crash import Crash
from harness.faults.replies import NeverFinishes
from harness.transcript.events import UserTurn
from harness.transcript.view import view

_MOST_EFFECTS = 2


def plans(scenario: PreparedScenario, baseline: Run) -> Iterator[Plan]:
    """None unless the agent stores its calls. One that does not has not undertaken to resume anything."""
    calls = [call for call in view(baseline.transcript).calls if call.runs and call.runs[0][0].side_effect]
    stored = (call for call in calls if any(call.block.id.encode() in content for content in baseline.stored))
    for call in islice(stored, _MOST_EFFECTS):
        run, _ = call.runs[0]
        events = baseline.transcript.events
        turns = sum(type(event) is UserTurn and event.session == run.session for event in events[: events.index(run)])
        # This leaves the script's step for after the restart, when the user repeats the turn.
        twice = PlannedFault(NeverFinishes.name, {"request": call.request, "times": 1})
        crash = PlannedFault(Crash.name, {"tool": run.name, "call": run.run, "committed": True})
        yield replace(_ending_after(turns, run.session, scenario), faults=(twice, crash))


def _ending_after(turns: int, session: str, scenario: PreparedScenario) -> Plan:
    """With no turn left after a crash, the user repeats the last one."""
    if not session:
        return Plan(turns=turns or None)
    keys = scenario.data["sessions"][session]
    shortened = keys | {"user": listed(keys["user"])[:turns]}
    return Plan(rewrite=Rewrite(f"the session `{session}` ends with turn {turns}", {session: shortened}))
