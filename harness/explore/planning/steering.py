"""Spends a part of a campaign's runs on following up those that reached something new.

Plans are handed out in waves of a fixed size, and a wave depends only on the results of earlier ones. So the number of
workers does not change what is run.

A request that the run without faults never makes, such as one for a summary, gets each kind of fault. A run that
reached a new situation, or a new branch of the agent's code, is tried again with one more fault.
"""

import random
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from harness.explore.branches import Branch
from harness.explore.planning.errors import Recovery, recovery_in
from harness.explore.planning.full_windows import windows_to_fill
from harness.explore.planning.growth import Shortening, shortening_in
from harness.explore.planning.later_turns import BadEnding, bad_ending_in
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault, Run
from harness.faults.network import HttpError
from harness.transcript.events import UserTurn
from harness.transcript.view import view

_WAVE = 32
_FOLLOW_UPS_IN_A_WAVE = 8
_MOST_REQUESTS = 60
_MOST_REQUESTS_TO_VARY = 16
_MOST_FAULTS = 5


class Trail(NamedTuple):
    """What a run reached."""

    branches: frozenset[Branch] = frozenset()
    callers: tuple[tuple[Hashable, int, int], ...] = ()
    """Each different way in which the agent made a request, with the numbers of its first request and of that turn."""
    shortening: Shortening | None = None
    requests: int = 0
    recovery: Recovery | None = None
    bad_ending: BadEnding | None = None
    windows_to_fill: int = 0


def trail_of(run: Run) -> Trail:
    callers: dict[Hashable, tuple[Hashable, int, int]] = {}
    turns = [turn for turn in view(run.transcript).turns if turn.events and isinstance(turn.events[0], UserTurn)]
    for number, turn in enumerate(turns, 1):
        for sent in (attempt.sent for attempt in turn.attempts):
            key = (frozenset(run.places.stack_of(sent.number)), sent.prompt.model, len(sent.prompt.tools))
            callers.setdefault(key, (key, sent.number, number))
    shortening = shortening_in(run.transcript) if run.plan.growth else None
    requests = run.transcript.requests
    reasons = (recovery_in(run), bad_ending_in(run), windows_to_fill(run))
    return Trail(frozenset(run.branches), tuple(callers.values()), shortening, requests, *reasons)


class Steering:
    """Gives out the planner's plans, and puts follow-ups in the place of some. `shard` is as for a campaign."""

    def __init__(self, planner: Planner, baseline: Run, seed: int, shard: tuple[int, int]) -> None:
        index, shards = shard
        self._planner = planner
        self._planned = deque(planner.plans()[index - 1 :: shards])
        self._runs_left = len(self._planned)
        self._mixes = self._runs_left - len(planner.fixed_plans()[index - 1 :: shards])
        self._chance = random.Random(f"{seed} {index} steering")
        self._first_of_growth = list(planner.growth.first_plans())
        trail = trail_of(baseline)
        self._seen: set[Hashable] = {*trail.branches, *(key for key, _, _ in trail.callers)}
        self._follow_ups: deque[Iterator[Plan]] = deque()
        self._promising: list[tuple[Plan, int]] = []
        """The plans that reached something new, each with its number of requests."""
        self._tried: set[str] = set()

    def waves(self) -> Iterator[list[Plan]]:
        """`note` is to be called for each plan of a wave before the next is asked for."""
        while self._runs_left:
            size = min(_WAVE, self._runs_left)
            wave = list(islice(self._new(self._in_rotation()), min(_FOLLOW_UPS_IN_A_WAVE, size // 2)))
            if len(self._planned) <= self._mixes:  # Only seeded mixes are left, so follow-ups take half.
                wave += islice(self._new(self._in_rotation()), size // 2 - len(wave))
                wave += self._new(islice(self._variations(), size // 2 - len(wave)))
            wave += [self._planned.popleft() for _ in range(size - len(wave))]
            self._runs_left -= size
            yield wave

    def note(self, plan: Plan, trail: Trail, situations: set[str]) -> None:
        if trail.shortening and plan in self._first_of_growth:
            self._follow_ups.append(self._planner.growth.after(plan, trail.shortening))
        if trail.windows_to_fill:
            self._follow_ups.append(self._planner.growth.filled_with_text(trail.windows_to_fill))
        if trail.recovery:
            self._follow_ups.append(self._planner.errors.after(plan, trail.recovery))
        if (ending := trail.bad_ending) and (BadEnding, ending.kind) not in self._seen:
            self._seen.add((BadEnding, ending.kind))
            self._follow_ups.append(self._planner.later_turns.after(plan, ending))
        for key, request, turn in trail.callers:
            if key not in self._seen and request <= _MOST_REQUESTS:
                self._seen.add(key)
                self._follow_ups.append(self._faults_at(plan, request, turn))
        if not self._seen.issuperset(reached := trail.branches | situations):
            self._seen |= reached
            if 0 < trail.requests <= _MOST_REQUESTS_TO_VARY:
                self._promising.append((plan, trail.requests))

    def _new(self, plans: Iterator[Plan]) -> Iterator[Plan]:
        for plan in plans:
            if repr(plan) not in self._tried and self._planner.allows(plan):
                self._tried.add(repr(plan))
                yield plan

    def _in_rotation(self) -> Iterator[Plan]:
        while self._follow_ups:
            source = self._follow_ups.popleft()
            if plan := next(source, None):
                self._follow_ups.append(source)
                yield plan

    def _faults_at(self, plan: Plan, request: int, turn: int) -> Iterator[Plan]:
        """Each kind of fault at a request that the run without faults never makes, such as one for a summary."""
        kinds: dict[str, PlannedFault] = {}
        for fault in self._planner.singles:
            if not fault.tool and "request" in fault.fields:
                kinds.setdefault(fault.name, fault)
        # The SDK retries most errors unseen, so one that it does not retry comes first, and then the faults of replies.
        permanent = PlannedFault(HttpError.name, {"request": request, "status": 400})
        for fault in (permanent, *reversed(kinds.values())):
            if added := _with_fault(plan, fault.changed(request=request)):
                yield replace(added, turns=turn + 1) if plan.growth else added

    def _variations(self) -> Iterator[Plan]:
        """Plans that reached something new, each with one more fault."""
        if not (self._promising and self._planner.singles):
            return
        for _ in count():
            plan, requests = self._chance.choice(self._promising)
            fault = self._chance.choice(self._planner.singles)
            if "request" in fault.fields:
                fault = fault.changed(request=self._chance.randint(1, requests))
            yield _with_fault(plan, fault) or Plan((fault,))


def _with_fault(plan: Plan, fault: PlannedFault) -> Plan | None:
    """None if the plan is full, or has a fault in that place."""
    is_taken = any(other.build().place == fault.build().place for other in plan.faults)
    return None if is_taken or len(plan.faults) >= _MOST_FAULTS else replace(plan, faults=(*plan.faults, fault))
