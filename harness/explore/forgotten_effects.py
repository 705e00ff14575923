"""Plans in which the agent dies just after an effect, and the model, if it is not told of that, asks for it again."""

from collections.abc import Iterator
from itertools import islice

from harness.explore.prepared import Plan, PlannedFault, Run
from harness.faults.crash import Crash
from harness.faults.replies import NeverFinishes
from harness.transcript.events import UserTurn
from harness.transcript.view import view

_MOST_EFFECTS = 2


def plans(baseline: Run) -> Iterator[Plan]:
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
        yield Plan((twice, crash), turns=turns or None)
