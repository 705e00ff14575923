"""Runs of one kind of bug's triggers on the correct agents, as many as are asked for and no two alike.

A campaign has only a few plans of each kind. Here each is varied with other faults and other orders.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from harness.checks import invariants
from harness.explore.findings import breaches, is_possible
from harness.explore.planning import quirks
from harness.explore.planning.plans import Planner
from harness.transcript.events import Stopped
from tests.explore.zoo.specimens import CORRECT, VARIATIONS, options_for

_TURNS_OF_A_LONG_RUN = (3, 8)


class Kind(NamedTuple):
    agents: tuple[str, ...]
    takes: Callable
    """Whether a plan triggers it."""


def has(*names):
    return lambda plan: any(fault.name.startswith(names) for fault in plan.faults)


KINDS = {
    "long-conversations": Kind(("archivist", "compacts"), lambda plan: plan.growth and plan.growth.rounds > 2),
    "compatible-servers": Kind(("relay",), has("server_quirk")),
    "order": Kind(("editor", "streamer"), lambda plan: plan.schedule),
    "sessions": Kind(("clinic",), lambda plan: plan.schedule or plan.rewrite),
    "crashes": Kind(("clinic",), has("crash", "restart")),
    "leftovers": Kind(("archivist", "streamer", "desk"), has("cancel", "spend_cap", "stream_stall")),
    "structured-output": Kind(("reviewer",), has("invalid_output", "truncate", "refusal")),
    "formats-and-services": Kind(
        ("guide", "relay", "stockist"), has("early_stop", "thinking_only", "service_", "mcp_")
    ),
    "values": Kind(("plain", "cleans_its_answer"), has("odd_result", "awkward_text", "mixed_calls")),
    "approvals": Kind(("teller",), lambda plan: plan.rewrite),
}


def false_alarms(kind, runs, folder, seed=0):
    """Yields a line for each finding in this many runs, and for each run that could not be judged.

    A run counts only if it could happen, and the faults that trigger its kind struck.
    """
    chance = random.Random(seed)
    agents = [_Agent(one, KINDS[kind], folder) for one in CORRECT + VARIATIONS if one.name in KINDS[kind].agents]
    tried = set()
    for agent in cycle(agents):
        if not runs:
            return
        trigger, plan = agent.varied_plan(chance)
        if (agent, repr(plan)) in tried:
            continue
        tried.add((agent, repr(plan)))
        run = agent.scenario.run(plan)
        if is_possible(run) and all(run.times_fired[: len(trigger.faults)]):
            runs -= 1
            yield from (f"{agent.name}: {problem}: {plan}" for problem in agent.problems_in(run))


class _Agent:
    def __init__(self, specimen, kind, folder):
        self.name = specimen.name
        own = folder / specimen.name
        own.mkdir()
        report = specimen.search(own, runs=1)
        self.scenario = replace(report.scenario, scratch_folder=str(own))
        planner = Planner(self.scenario, report.baseline, options_for(self.scenario.variant, **specimen.explore))
        self._triggers = list(filter(kind.takes, planner.fixed_plans()))
        self._singles = planner.singles
        self._invariants = invariants.explored(self.scenario.spec.waive)

    def varied_plan(self, chance):
        trigger = chance.choice(self._triggers)
        faults = list(trigger.faults)
        for fault in chance.sample(self._singles, chance.randint(0, 3)):
            fault = fault.moved(chance.randint(0, 2))
            if all(fault.build().place != other.build().place for other in faults):
                faults.append(fault)
        schedule = chance.randint(1, 10**6) if trigger.schedule or self.scenario.spec.sessions else None
        turns = trigger.turns or (trigger.growth and chance.randint(*_TURNS_OF_A_LONG_RUN))
        return trigger, replace(trigger, faults=tuple(faults), schedule=schedule, turns=turns)

    def problems_in(self, run):
        for finding in quirks.caused_by_quirk(self.scenario, run, breaches(run, self._invariants)).values():
            yield f"{finding.invariant}: {finding.breach}"
        yield from (f"not judged: {stop.failure.message}" for stop in run.transcript.of(Stopped))
