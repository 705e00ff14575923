"""Orders the runs of a campaign: each single fault at each place, faults that never end, pairs, then seeded mixes.

Each fault's class says where it is worth trying. This module only places and combines what the classes yield.
"""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, pairwise, zip_longest

from harness.explore import services
from harness.explore.planning import concurrency, forgotten_effects, lifecycle, other_tools, outcomes, quirks, values
from harness.explore.planning.errors import ErrorPlanner
from harness.explore.planning.growth import GrowthPlanner
from harness.explore.planning.later_turns import LaterTurnsPlanner
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.faults import FAULTS
from harness.faults.base import BaselineRequest, RequestFault, ToolFault
from harness.faults.replies import EmptyReply, ExtraCall, NeverFinishes, SplitText
from harness.faults.structured import InvalidOutput
from harness.faults.tools import ToolError, ToolSlow
from harness.providers import FORMATS, PROVIDERS
from harness.scenario.schema import ExploreSpec
from harness.transcript.events import Sent, ToolStarted
from harness.transcript.view import Turn, view

_LONG_CONVERSATION = 12
_REPEATS_WITHIN_A_TURN_LIMIT = (4, 7, _LONG_CONVERSATION)
_MOST_MIXED = 5


class Planner:
    """Makes the plans for one scenario from its run without faults."""

    def __init__(self, scenario: PreparedScenario, baseline: Run, options: ExploreSpec) -> None:
        self._avoided = scenario.avoided_faults
        self._options = options
        self._baseline = baseline
        self._can_restart = scenario.spec.can_restart
        self.growth = GrowthPlanner(scenario, baseline)
        self.later_turns = LaterTurnsPlanner(scenario, baseline)
        seen = view(baseline.transcript)
        answered = {call.request for call in seen.calls if call.result}
        self._requests = [
            BaselineRequest(sent, reply, FORMATS[sent.api], PROVIDERS[sent.provider], sent.number in answered)
            for attempt in baseline.transcript.attempts[:_LONG_CONVERSATION]
            if (sent := attempt.sent) and (reply := attempt.reply_as_read)
        ]
        self._of_servers = [*services.plans(scenario, baseline), *quirks.plans(self._requests, scenario.default_hosts)]
        self.errors = ErrorPlanner(self._requests, baseline, self.growth)
        self._of_crashes_after_effects = list(forgotten_effects.plans(scenario, baseline))
        self._of_values = list(values.plans(scenario, baseline, self._requests, options.include))
        self._of_other_tools = list(other_tools.plans(scenario, baseline, self._requests))
        self._first_turn = next((len(turn.answered) for turn in seen.turns if turn.answered), 0)
        self._tool_runs = [run for turn in seen.turns for run in _reported_runs(turn)][:_LONG_CONVERSATION]

        kinds = [kind for name, kind in FAULTS.items() if not kind.is_opt_in or name in options.include]
        self._tool_kinds = [kind for kind in kinds if issubclass(kind, ToolFault)]
        self._request_kinds = [kind for kind in kinds if issubclass(kind, RequestFault)]
        asks_for_a_tool = any(request.asks_for_a_tool for request in self._requests)
        if asks_for_a_tool and all(len(turn.attempts) < 2 for turn in seen.turns):
            self._request_kinds = [kind for kind in self._request_kinds if not kind.needs_second_request]

        by_request = [self._at_request(request, self._request_kinds) for request in self._requests]
        by_tool_run = [self._at_tool_run(run) for run in self._tool_runs]
        with_text = [request for request in self._requests if request.reply.text]
        stream_kinds = [kind for kind in self._request_kinds if kind.breaks_streams]
        at_first_text = [self._at_request(request, stream_kinds) for request in with_text[:1]]
        at_first_answer = [fault for faults in by_request for fault in faults if fault.name == SplitText.name][:1]
        # The first text, request and tool get every kind of fault before a small budget is spent on later ones.
        self._leading = self._allowed(chain(*at_first_text, *by_request[:1], *by_tool_run[:1], at_first_answer))
        in_rotation = chain(*zip_longest(*by_request[1:], *by_tool_run))
        self.singles = self._allowed(chain(self._leading, filter(None, in_rotation)))
        self._of_lifecycle = list(lifecycle.plans(scenario, baseline, self.singles, self.growth))

    def plans(self) -> list[Plan]:
        """As many as the budget allows, beside the run without faults."""
        return list(
            islice(chain(self.fixed_plans(), concurrency.with_schedules(self._mixes())), self._options.runs - 1)
        )

    def fixed_plans(self) -> list[Plan]:
        """The plans that do not depend on the seed."""
        singles = [Plan((fault,)) for fault in self.singles]
        extra = next((fault for fault in self.singles if fault.name == ExtraCall.name), None)
        by_kind = chain(
            self.growth.first_plans(),
            concurrency.crash_plans(self._baseline, extra) if self._can_restart else (),
            self._of_crashes_after_effects,
            self._of_lifecycle,
            self._of_servers,
            self._unreadable_outputs(),
            self._endless_at_requests(),
            self._pairs(),
            self._endless_at_tools(),
            self._uneven(),
            outcomes.plans(self._requests, self.growth),
            self.errors.first_plans(),
            self._of_values,
            self._of_other_tools,
            concurrency.schedule_plans(self._baseline, extra),
            self.later_turns.plans(),
            self._overtaken_failures(extra),
        )
        allowed = list(filter(self.allows, by_kind))
        return singles[: len(self._leading)] + allowed + singles[len(self._leading) :]

    def allows(self, plan: Plan) -> bool:
        return all(map(self._is_allowed, plan.faults))

    def _is_allowed(self, fault: PlannedFault) -> bool:
        is_avoided = {(fault.name, ""), (fault.name, fault.tool)} & self._avoided
        return not is_avoided and fault.name not in self._options.exclude

    def _allowed(self, faults: Iterable[PlannedFault]) -> list[PlannedFault]:
        """The faults that may be tried, each once."""
        return list({repr(fault): fault for fault in faults if self._is_allowed(fault)}.values())

    def _at_request(self, request: BaselineRequest, kinds: list[type[RequestFault]]) -> list[PlannedFault]:
        place = {"request": request.sent.number}
        kinds = [kind for kind in kinds if kind.could_happen_to(request.sent.prompt)]
        return [PlannedFault(kind.name, place | fields) for kind in kinds for fields in kind.worth_trying(request)]

    def _at_tool_run(self, run: ToolStarted) -> list[PlannedFault]:
        place = {"tool": run.name, "call": run.run}
        kinds = self._tool_kinds
        return [PlannedFault(kind.name, place | fields) for kind in kinds for fields in kind.worth_trying(run)]

    def _endless_at_requests(self) -> Iterator[Plan]:
        """Faults that never end. One user turn is enough, and an agent without a limit makes each one costly."""
        for kind in self._request_kinds:
            for request in self._requests[: self._first_turn]:
                if not kind.could_happen_to(request.sent.prompt):
                    continue
                endless = PlannedFault(kind.name, {"request": request.sent.number}).changed(times="forever")
                if field_sets := list(kind.worth_trying_forever(request)):
                    yield from (Plan((endless.changed(**fields),), turns=1) for fields in field_sets)
                    break

    def _endless_at_tools(self) -> Iterator[Plan]:
        for kind in self._tool_kinds:
            if first := next((fault for fault in self.singles if fault.name == kind.name), None):
                placed = PlannedFault(kind.name, {"tool": first.tool, "call": first.number})
                yield from (Plan((placed.changed(**fields, times="forever"),)) for fields in kind.tried_forever)

    def _unreadable_outputs(self) -> Iterator[Plan]:
        """Each kind of invalid output, at the last request that may get it."""
        by_kind = {fault.fields["kind"]: fault for fault in self.singles if fault.name == InvalidOutput.name}
        for fault in by_kind.values():
            yield from self.growth.in_a_second_round(fault)

    def _pairs(self) -> Iterator[Plan]:
        """Parallel calls, together with a fault of a tool or with a long conversation."""
        extra = next((fault for fault in self.singles if fault.name == ExtraCall.name), None)
        if not extra:
            return
        for fault in self._leading:
            if fault.tool and not FAULTS[fault.name].is_opt_in:
                # The first call of two fails or is overtaken, and then the second.
                yield Plan((extra, fault))
                yield Plan((extra, fault.moved(1)))
        # A history long enough to be trimmed, with the cut falling in different places.
        repeats = PlannedFault(NeverFinishes.name, {"request": extra.number, "times": _LONG_CONVERSATION})
        yield Plan((extra, repeats.moved(1)))
        yield Plan((repeats,))

    def _overtaken_failures(self, extra: PlannedFault | None) -> Iterator[Plan]:
        """A tool fails while another is still at work."""
        for failing, slow in pairwise(self._tool_runs):
            if failing.at == slow.at:
                error = PlannedFault(ToolError.name, {"tool": failing.name, "call": failing.run})
                yield Plan((error, PlannedFault(ToolSlow.name, {"tool": slow.name, "call": slow.run})))
        for run in self._tool_runs[:1] if extra else ():
            place = {"tool": run.name, "call": run.run}
            faults = (extra, PlannedFault(ToolError.name, place), PlannedFault(ToolSlow.name, place).moved(1))
            yield Plan(tuple(filter(None, faults)))

    def _uneven(self) -> Iterator[Plan]:
        """A long turn that ends with no reply to keep, so that two messages in a row are the user's.

        A window of an even number of messages cuts between a call and its result only then.
        """
        first = next((request.sent.number for request in self._requests if request.calls_were_answered), None)
        if not first or len(self._requests) == self._first_turn:
            return
        for times in _REPEATS_WITHIN_A_TURN_LIMIT:
            repeats = PlannedFault(NeverFinishes.name, {"request": first, "times": times})
            yield Plan((repeats, PlannedFault(EmptyReply.name, {"request": first + times})))

    def _mixes(self) -> Iterator[Plan]:
        """Half are swarms, of a few kinds with uneven weights, which repeat one fault more often than chance would."""
        by_kind: dict[str, list[PlannedFault]] = {}
        for fault in self.singles:
            by_kind.setdefault(fault.name, []).append(fault)
        if not by_kind:
            return
        for index in count():
            chance = random.Random(f"{self._options.seed} {index}")
            kinds = list(by_kind)
            weights = None
            if index % 2:
                kinds = chance.sample(kinds, min(len(kinds), chance.randint(1, 4)))
                weights = [chance.random() ** 2 + 0.01 for _ in kinds]
            places: dict[tuple[str, int], PlannedFault] = {}
            for kind in chance.choices(kinds, weights, k=chance.randint(2, _MOST_MIXED)):
                fault = chance.choice(by_kind[kind])
                fault = fault.moved(chance.randint(0, len(places)))  # Earlier faults add requests.
                fault = fault.changed(times=chance.choice((1, 1, 1, 2, 3)))
                places.setdefault((fault.tool, fault.number), fault)
            yield Plan(tuple(places[place] for place in sorted(places)))


def _reported_runs(turn: Turn) -> list[ToolStarted]:
    """The turn's tool runs that a request follows. Only then can the model be told of a failure."""
    last_request = max((index for index, event in enumerate(turn.events) if isinstance(event, Sent)), default=0)
    return [event for event in turn.events[:last_request] if isinstance(event, ToolStarted)]
