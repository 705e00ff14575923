"""Makes a finding as simple as it can be while the same invariant breaks in the same way.

Simpler means, in this order: fewer faults, the default schedule, fewer user turns, fewer steps, shorter faults, and
earlier faults.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

from harness.explore import scripts
from harness.explore.findings import Finding
from harness.explore.planning import concurrency
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run

_REQUESTS_TO_SPEND = 600  # Counted in requests and not in seconds, so that every machine gets the same result.
_COSTLY_REQUESTS = 60
_MOST_TURNS_LEFT_OUT = 4  # At once. A long conversation is first made shorter by whole rounds.


def shrink(
    scenario: PreparedScenario,
    finding: Finding,
    attempt: Callable[[Plan], tuple[Run, Finding | None]],
    suits_a_fix: Callable[[Finding], bool] = lambda finding: True,
) -> Finding:
    """The simplest finding that the budget reaches. `attempt` runs a plan, and gives its finding of the same bug.

    `suits_a_fix` says whether enough of the script is left for the agent to go on, once its bug is fixed.
    """
    tried = [finding.run.plan]
    spent = 0
    candidates = _simpler(scenario, finding.run)
    while spent <= _REQUESTS_TO_SPEND and (plan := next(candidates, None)):
        if plan in tried or not _is_valid(plan):
            continue
        tried.append(plan)
        run, again = attempt(plan)
        spent += run.transcript.requests + 1
        if again and again.rank <= finding.rank and suits_a_fix(again):
            finding = again
            candidates = _simpler(scenario, finding.run)
    return finding


def _simpler(scenario: PreparedScenario, run: Run) -> Iterator[Plan]:
    """Yields plans that are one step simpler than the run's. Some may not be valid."""
    plan = run.plan
    yield from (replace(plan, faults=faults) for faults in _fewer_faults(run))
    yield from concurrency.simpler_schedules(plan)
    if plan.rewrite:
        yield replace(plan, rewrite=None)
    if plan.growth:
        yield from (replace(plan, growth=growth) for growth in plan.growth.simpler())
    if run.transcript.requests > _COSTLY_REQUESTS:
        return
    all_turns = min(plan.turns or sys.maxsize, len(scenario.lengthened(plan)[0].spec.user))
    for turns in range(max(1, all_turns - _MOST_TURNS_LEFT_OUT), all_turns):
        yield replace(plan, turns=turns)
    script = scenario.data["script"]
    removable = len(script) - scripts.count_closing_steps(script)
    steps = [index for index in range(removable) if index not in plan.without_steps]
    for keep in range(len(steps)):
        yield replace(plan, without_steps=plan.without_steps | set(steps[keep:]))
    for index in steps:
        fewer = replace(plan, without_steps=plan.without_steps | {index})
        yield fewer
        yield replace(fewer, faults=_earlier(plan.faults, 1))
    for index, fault in enumerate(plan.faults):
        if isinstance(most := fault.build().times, int):
            for times in range(1, most):
                shorter = fault.changed(times=times)
                yield replace(plan, faults=(*plan.faults[:index], shorter, *plan.faults[index + 1 :]))
    yield replace(plan, faults=_earlier(plan.faults, 1))


def _fewer_faults(run: Run) -> Iterator[tuple[PlannedFault, ...]]:
    faults = run.plan.faults
    yield tuple(compress(faults, run.times_fired))
    for index, fault in enumerate(faults):
        before = faults[:index]
        after = faults[index + 1 :]
        yield before + after
        if not fault.tool:  # Without its retries, what followed comes sooner.
            yield before + _earlier(after, run.times_fired[index])
    if len(faults) > 1 and not any(fault.tool for fault in faults):  # One may do the work of all.
        first = min(fault.number for fault in faults)
        yield from ((fault.changed(request=first, times=sum(run.times_fired)),) for fault in faults)


def _earlier(faults: tuple[PlannedFault, ...], requests: int) -> tuple[PlannedFault, ...]:
    return tuple(fault if fault.tool else fault.moved(-requests) for fault in faults)


def _is_valid(plan: Plan) -> bool:
    requests = [fault.number for fault in plan.faults if not fault.tool]
    return min(requests, default=1) >= 1 and len(set(requests)) == len(requests)
