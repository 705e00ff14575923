"""Plans that show what one user turn leaves behind for the next: a history, a counter, a flag or a cache.

Each way in which a turn ends badly is tried again between good turns, even if the agent raises. One more run has many
ordinary turns.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from harness.base.json_data import mapping
from harness.explore.lengthening import Growth
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.faults.network import HttpError
from harness.faults.replies import NeverFinishes
from harness.transcript.events import Crashed, Raised, Stopped, ToolEnded, ToolStarted
from harness.transcript.view import Turn, is_permanent, view

_REQUESTS = 32  # More than the usual limits of one turn.
_TURNS = 28  # More than fit in a history of 50 messages.
_MOST_REQUESTS = 60
_MOST_REQUESTS_IN_A_ROUND = 12


class BadEnding(NamedTuple):
    """How a run's one fault ended a turn."""

    kind: Hashable
    times_fired: int


def bad_ending_in(run: Run) -> BadEnding | None:
    plan = run.plan
    transcript = run.transcript
    if len(plan.faults) != 1 or plan.growth or "service" in plan.faults[0].fields or not any(run.times_fired):
        return None
    was_interrupted = any(isinstance(event, Stopped | Crashed) for event in transcript.events)
    if was_interrupted or transcript.requests > _MOST_REQUESTS:
        return None
    kind = next(filter(None, map(_how_it_failed, view(transcript).turns)), None)
    return BadEnding(kind, run.times_fired[0]) if kind else None


def _how_it_failed(turn: Turn) -> Hashable:
    """Endings are of one kind if they are likely to leave the same behind."""
    last = turn.last
    runs = [event for event in turn.events if isinstance(event, ToolStarted)]
    had_effect = any(run.side_effect for run in runs)
    if not last:
        return None
    if last.breakage:
        if not (last.error and is_permanent(last.error.status)):
            return "an outage"
        return None if had_effect else ("a rejected request", bool(runs))  # `plans` has the one after an effect.
    if isinstance(turn.ending, Raised) and any(isinstance(one, ToolEnded) and one.fault for one in turn.after_last):
        return "a failed tool"
    if last.fault == NeverFinishes.name or (not last.fault and _repeats(turn)):
        return "the limit"
    if not (last.fault and last.reply):
        return None
    if last.reply.tool_calls:
        return "an unanswered call"
    return None if last.reply.text.strip() and not last.reply.truncated else ("no answer", had_effect)


def _repeats(turn: Turn) -> bool:
    return any(attempt.received and attempt.received.fault == NeverFinishes.name for attempt in turn.attempts)


class LaterTurnsPlanner:
    """Makes those plans for one scenario, from its run without faults."""

    def __init__(self, scenario: PreparedScenario, baseline: Run) -> None:
        spec = scenario.spec
        transcript = baseline.transcript
        self._transcript = transcript
        self._requests = transcript.requests
        self._is_repeatable = bool(spec.user) and not (spec.sessions or transcript.raised)
        self._is_repeatable &= 0 < self._requests <= _MOST_REQUESTS_IN_A_ROUND
        self._turns = len(spec.user)
        self._script = scenario.data["script"]
        self._can_keep_going = spec.agent.kind == "entry"
        self._growth = replace(Growth.of(transcript), is_numbered=True)

    def plans(self) -> Iterator[Plan]:
        """A turn that fails after a side effect, many ordinary turns, and one more pass of a loop within a turn."""
        if not self._is_repeatable:
            return
        effects = (call for call in view(self._transcript).calls if any(run.side_effect for run, _ in call.runs))
        if number := next((call.answered_in for call in effects if call.answered_in), None):
            yield self._between_good_turns(PlannedFault(HttpError.name, {"request": number, "status": 400}))
        for_many_turns = min(math.ceil(_TURNS / self._turns), _MOST_REQUESTS // self._requests)
        yield Plan(growth=replace(self._growth, rounds=max(math.ceil(_REQUESTS / self._requests), for_many_turns)))
        if steps := self._steps_in_a_cycle():
            yield Plan(growth=Growth(repeated_steps=steps))

    def _steps_in_a_cycle(self) -> int:
        """How many requests it takes the first turn to come back to its first prompt, as from a reviewer to a writer.

        It is 0 unless the prompts go on to repeat in the same order, each answered by a step of its own.
        """
        turn = next(turn for turn in view(self._transcript).turns if turn.attempts)
        prompts = [attempt.sent.prompt for attempt in turn.attempts]
        length = next((index for index, prompt in enumerate(prompts) if index and prompt == prompts[0]), 0)
        is_one_each = all(set(mapping(step)).isdisjoint(("when", "times")) for step in self._script[:length])
        return length if length > 1 and is_one_each and prompts[:length] == prompts[length : 2 * length] else 0

    def after(self, plan: Plan, ending: BadEnding) -> Iterator[Plan]:
        """The same bad turn, with good ones before and after it. The user goes on even if the agent raises."""
        [fault] = plan.faults
        if self._is_repeatable:
            yield self._between_good_turns(fault.changed(times=ending.times_fired))

    def _between_good_turns(self, fault: PlannedFault) -> Plan:
        in_a_round = self._transcript.tool_runs.get(fault.tool, 0) if fault.tool else self._requests
        growth = replace(self._growth, rounds=3 if self._turns > 1 else 4, keeps_going=self._can_keep_going)
        return Plan((fault.moved(in_a_round),), growth=growth)
