"""What exploration varies besides replies and tools' results: the order of threads and tasks, and when the agent dies.

`plans.py` puts these plans among its own, and `shrink.py` asks here for a simpler order.

With `scratch`, the agent crashes at its first 8 requests and tool runs, and while it overwrites each of 2 files. Where
sessions, calls or requests overlap, 16 schedules are tried. Every third mix of faults has a schedule of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from harness.base.json_data import Json, without
from harness.explore.prepared import Plan, PlannedFault, Run
from harness.faults.crash import Crash
from harness.transcript import Transcript
from harness.transcript.events import Received, Sent, ToolEnded, ToolStarted

_SCHEDULES = 16
_SCHEDULES_WITH_A_FAULT = 4
_MOST_CRASH_PLACES = 8
_MOST_OVERWRITTEN_FILES = 2


def with_one_script(data: Json) -> Json:
    """Moves the steps of each session to the scenario's `script`, where exploration adapts and shrinks them."""
    if not (sessions := data.get("sessions")):
        return data
    steps = [only_for(str(name), step) for name, session in sessions.items() for step in session.get("script", ())]
    data = data | {"sessions": {name: without(session, "script", "expect") for name, session in sessions.items()}}
    return data | {"script": steps} if steps else data


def only_for(session: str, step: Json) -> Json:
    if not isinstance(step, dict):  # A function, from Python.
        return step
    when = step.get("when", {})
    return step | {"when": (when if isinstance(when, dict) else {"last": when}) | {"session": session}}


def crash_plans(baseline: Run, parallel_calls: PlannedFault | None) -> Iterator[Plan]:
    """A crash at each request, and before and after each tool's effect. Then also amid the calls of one reply, and
    at the first overwrite of a file."""
    transcript = baseline.transcript
    at_requests = [{"request": sent.number} for sent in transcript.of(Sent)]
    at_tools: list[Json] = [{"tool": run.name, "call": run.run} for run in transcript.of(ToolStarted)]
    for request, tool in list(zip_longest(at_requests, at_tools))[:_MOST_CRASH_PLACES]:
        places = [tool, tool and tool | {"committed": True}, request]
        yield from (Plan((PlannedFault(Crash.name, place),)) for place in places if place)
    if parallel_calls and at_tools:
        yield Plan((parallel_calls, PlannedFault(Crash.name, at_tools[0]).moved(1)))
    files = list(baseline.overwritten)
    for file in list(dict.fromkeys(files))[:_MOST_OVERWRITTEN_FILES]:
        yield Plan((PlannedFault(Crash.name, {"overwrite": files.index(file) + 1}),))


def schedule_plans(baseline: Run, parallel_calls: PlannedFault | None) -> Iterator[Plan]:
    """Other orders of what overlaps without a fault, and of the parallel calls that a fault adds."""
    if _has_overlap(baseline.transcript):
        yield from (Plan(schedule=seed) for seed in range(1, _SCHEDULES + 1))
    if parallel_calls:
        yield from (Plan((parallel_calls,), schedule=seed) for seed in range(1, _SCHEDULES_WITH_A_FAULT + 1))


def _has_overlap(transcript: Transcript) -> bool:
    """Whether there are sessions or parallel calls, or requests or tools that were under way together."""
    if any(event.session for event in transcript.events) or any(len(one.tool_calls) > 1 for one in transcript.replies):
        return True
    under_way = 0
    for event in transcript.events:
        under_way += isinstance(event, Sent | ToolStarted) - isinstance(event, Received | ToolEnded)
        if under_way > 1:
            return True
    return False


def with_schedules(mixes: Iterator[Plan]) -> Iterator[Plan]:
    """Gives every third plan an order of its own, which costs no further run."""
    for index, plan in enumerate(mixes):
        yield replace(plan, schedule=index) if index % 3 == 2 else plan


def simpler_schedules(plan: Plan) -> Iterator[Plan]:
    """The default order first, and then the lowest seeds."""
    if plan.schedule is not None:
        seeds: Sequence[int | None] = [None, *range(1, min(plan.schedule, _SCHEDULES_WITH_A_FAULT + 1))]
        yield from (replace(plan, schedule=seed) for seed in seeds)
