"""Plans that make the conversation long, so that the agent's trimming, compaction and summarising code runs.

A few first plans show whether the agent shortens its history at all. `steering.py` asks for the rest only if it does.

The first plans repeat the turns and the script up to about 26 requests, or make one turn long. Results and replies are
long, or each message counts as many tokens, but nothing overflows. Turns and answers are numbered, so that a summary
can be followed. Later plans move the cut among parallel calls. One has short messages and then long ones, so that a
limit on their number is met before a limit on their size.

An overflow is tried in three ways, and is a finding only if the turns after it are rejected too:

- An agent that kept within the window while nothing was cached has its window filled with the prompt cache on.
- One result is larger than the window, if the tool's name suggests a file, a page or a command's output. For an agent
  that shortens its history, a search or a list counts too. A tool that seems to clip its own result gets no large one.
- An agent that shortens its history by size gets several large results at once, just before it would have done so.

`full_windows.py` has a fourth way.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from harness.explore.lengthening import Growth
from harness.explore.planning import full_windows
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.faults.replies import EmptyReply, ExtraCall, NeverFinishes
from harness.faults.sizes import LargeResult, LongReply
from harness.transcript import Transcript
from harness.transcript.calls import by_request
from harness.transcript.events import Sent, ToolStarted
from harness.transcript.view import view
from harness.wire.capabilities import capabilities

_REQUESTS = 26
_MESSAGES_IN_A_WINDOW = 50  # Each request adds about two, so the conversation fills the window at its end.
_REPEATS_IN_A_TURN = 9
_TURNS_AFTER = 3
_USUAL_WINDOW = 200_000
_CHARACTERS_PER_WINDOW_TOKEN = 4.1
_ORDINARY_CHARACTERS = 4000
_BULKY_CHARACTERS = 50_000
_LONGEST_REPLY_CHARACTERS = 12_000
_RESULTS_IN_A_WINDOW = 4
_PARALLEL_RESULTS = 6
_OTHER_SIZES = (700, 1900)

_UNBOUNDED = r"file|fetch|scrape|crawl|brows|download|url|bash|shell|exec|command|grep|logs?(_|$)|sql"
_IS_UNBOUNDED = re.compile(_UNBOUNDED, re.IGNORECASE)
_IS_BULKY = re.compile(rf"{_UNBOUNDED}|read|search|query|list|run|page|doc|export|dump|retriev", re.IGNORECASE)


class BulkyCall(NamedTuple):
    """A call whose result may be large."""

    request: int
    tool: str
    run: int
    has_own_message: bool
    """Whether each result is a message in this format."""


class Shortening(NamedTuple):
    """Where an agent first sent no more than in the request before."""

    request: int
    turn: int
    most_messages: int
    """In any request of the run."""
    last_bulky_call: BulkyCall | None = None
    """The last one whose result was sent with the whole history."""


def shortening_in(transcript: Transcript) -> Shortening | None:
    """None also for an agent that only begins each turn afresh."""
    turns = [turn for turn in view(transcript).turns if turn.attempts]
    openings = [turn.attempts[0].sent.history.length for turn in turns]
    remembers = any(length > openings[0] for length in openings)
    answered = [(number, attempt.sent) for number, turn in enumerate(turns, 1) for attempt, _ in turn.answered]
    most = max((sent.history.length for sent in transcript.of(Sent)), default=0)
    tools = max((sent.prompt.tools for _, sent in answered), key=len, default=[])
    main = [(number, sent) for number, sent in answered if sent.prompt.tools == tools]
    for (turn, before), (next_turn, after) in pairwise(main):
        is_shorter = after.history.tokens <= before.history.tokens and after.history is not before.history
        if is_shorter and before.history.length > 2 and (remembers or turn == next_turn):
            return Shortening(after.number, next_turn, most, _last_bulky_call(transcript, before.number))
    return None


def _last_bulky_call(transcript: Transcript, until: int) -> BulkyCall | None:
    seen = view(transcript)
    for first, *_ in reversed(by_request(seen.calls).values()):  # `extra_call` repeats a reply's first call.
        if first.runs and first.answered_in and first.answered_in <= until and _IS_BULKY.search(first.name):
            run = first.runs[0][0]
            if not run.side_effect:
                role = seen.sent[first.answered_in].history.message.role
                return BulkyCall(first.request, run.name, run.run, has_own_message=role != "user")
    return None


class GrowthPlanner:
    """Makes those plans for one scenario, from its run without faults."""

    def __init__(self, scenario: PreparedScenario, baseline: Run) -> None:
        transcript = baseline.transcript
        spec = scenario.spec
        self._baseline = transcript
        self._requests = max(1, transcript.requests)
        self._turns = len(spec.user)
        self._can_keep_going = spec.agent.kind == "entry"
        self._rounds = (
            math.ceil(_REQUESTS / self._requests) if spec.user and not (spec.sessions or transcript.raised) else 1
        )
        self._long = replace(Growth.of(transcript), rounds=self._rounds)
        self._first_call = next((call.request for call in view(transcript).calls if call.result), None)
        names = dict.fromkeys(run.name for run in transcript.of(ToolStarted))
        self._tools = [name for name in names if (LargeResult.name, name) not in scenario.avoided_faults]
        models = [sent.prompt.model for sent in transcript.of(Sent)]
        windows = [capabilities(model, spec.api.models).context_window or _USUAL_WINDOW for model in models]
        self._window = spec.api.context_window or max(windows, default=_USUAL_WINDOW)
        self._has_tried_a_huge_result = False
        self._has_tried_twice_as_long = False
        self._has_tried_late_sizes = False
        self._first_cuts: list[int] = []
        self._runs = Counter(run.name for run in transcript.of(ToolStarted))

    def first_plans(self) -> Iterator[Plan]:
        """Many turns and one long turn: each with long messages, and with short ones that count as many tokens."""
        numbered = replace(self._long, is_numbered=True)
        counted = replace(numbered, tokens_per_message=self._window // _MESSAGES_IN_A_WINDOW, without_cache=True)
        yield Plan((*self._large_results(), _endless(LongReply.name, request=1)), growth=numbered)
        yield Plan(growth=counted)
        if self._first_call:
            repeats = PlannedFault(NeverFinishes.name, {"request": self._first_call, "times": _REPEATS_IN_A_TURN})
            in_one_turn = replace(counted, rounds=1, tokens_per_message=self._window // (2 * _REPEATS_IN_A_TURN))
            yield Plan((repeats, *self._large_results()), growth=in_one_turn)
        if tool := next(filter(_IS_UNBOUNDED.search, self._tools), None):
            yield self._huge_result(tool)

    def in_a_second_round(self, fault: PlannedFault) -> Iterator[Plan]:
        """The conversation twice, with the fault only the second time, so that the two answers can be compared."""
        if self._rounds > 1:
            yield Plan((fault.moved(self._requests),), growth=replace(self._long, rounds=2))

    def filled_with_text(self, windows: int) -> Iterator[Plan]:
        if self._rounds > 1:
            yield from full_windows.plans(windows, self._enforced(self._long), self._baseline)

    def after(self, plan: Plan, shortening: Shortening) -> Iterator[Plan]:
        """Plans for an agent that shortened its history under one of the first plans."""
        growth = plan.growth
        if not growth or growth.window:
            return
        is_by_number = shortening.request in self._first_cuts  # Messages of another size were cut at the same place.
        self._first_cuts.append(shortening.request)
        if growth.tokens_per_message and growth.rounds > 1 and shortening.most_messages < _MESSAGES_IN_A_WINDOW:
            # It kept within the window while nothing was cached. Now the cache is on, and the window is enforced.
            rounds = growth.rounds + self._rounds_for(_TURNS_AFTER + 1)
            yield Plan(growth=replace(self._enforced(growth), rounds=rounds, without_cache=False))
        if growth.rounds > 1 and not self._has_tried_twice_as_long and not plan.faults:
            # A second compaction shows what becomes of the first one's summary, and of the messages that it kept.
            self._has_tried_twice_as_long = True
            twice = replace(growth, rounds=2 * growth.rounds + 1)
            yield Plan(growth=twice)
            # With long messages, it shows whether the request for a summary holds them all.
            ordinary = (fault.changed(characters=_ORDINARY_CHARACTERS) for fault in self._large_results())
            yield Plan((*ordinary, _endless(LongReply.name, request=1)), growth=twice)
        if growth.rounds > 1 and not (plan.faults or is_by_number):
            yield from self._parallel_results(growth, shortening)
        if growth.rounds > 1 and not self._has_tried_late_sizes:
            self._has_tried_late_sizes = True
            yield self._short_and_then_long()
        if not any(map(_IS_UNBOUNDED.search, self._tools)) and not self._has_tried_a_huge_result:
            self._has_tried_a_huge_result = True
            yield from [self._huge_result(tool) for tool in self._tools if _IS_BULKY.search(tool)][:1]
        yield from self._other_cuts(replace(plan, turns=shortening.turn + _TURNS_AFTER), shortening.request)

    def _parallel_results(self, growth: Growth, shortening: Shortening) -> Iterator[Plan]:
        """Results that each pass a usual clip, and together overflow a window that the last usage left room in."""
        call = shortening.last_bulky_call
        if not call or call.tool not in self._tools or shortening.most_messages >= _MESSAGES_IN_A_WINDOW:
            return
        parallel = PlannedFault(ExtraCall.name, {"request": call.request, "calls": _PARALLEL_RESULTS - 1})
        sizes = {"tool": call.tool, "call": call.run, "times": _PARALLEL_RESULTS, "characters": _BULKY_CHARACTERS}
        # No estimate of the new messages can see their extra tokens, so the window is larger by those.
        unseen = growth.tokens_per_message * (1 + (_PARALLEL_RESULTS if call.has_own_message else 1))
        rounds = growth.rounds + self._rounds_for(_TURNS_AFTER)
        longer = replace(self._enforced(growth), rounds=rounds, window=self._window + unseen)
        faults = (parallel, PlannedFault(LargeResult.name, sizes))
        yield Plan(faults, turns=shortening.turn + _TURNS_AFTER, growth=longer)

    def _short_and_then_long(self) -> Plan:
        short = self._rounds + 1
        faults = [_endless(LongReply.name, request=short * self._requests + 1, characters=_LONGEST_REPLY_CHARACTERS)]
        bulky = int(self._window * _CHARACTERS_PER_WINDOW_TOKEN / _RESULTS_IN_A_WINDOW)
        for tool in self._tools:
            characters = bulky if _IS_BULKY.search(tool) else _ORDINARY_CHARACTERS
            faults.append(
                _endless(LargeResult.name, tool=tool, call=short * self._runs[tool] + 1, characters=characters)
            )
        return Plan(tuple(faults), growth=replace(self._long, rounds=short + self._rounds, is_numbered=True))

    def _other_cuts(self, plan: Plan, request: int) -> Iterator[Plan]:
        """The same conversation with its cut in other places: amid parallel calls, or one message further on."""
        of_tools = tuple(fault for fault in plan.faults if fault.tool)
        repeats = [fault for fault in plan.faults if fault.name == NeverFinishes.name]
        if self._first_call and not repeats:
            yield replace(plan, faults=(*of_tools, _endless(ExtraCall.name, request=1)))
            same_place = range(self._first_call, request + self._requests, self._requests)
            for number in same_place[-3:]:
                for name, fields in ((ExtraCall.name, {}), (NeverFinishes.name, {"times": 1})):
                    yield replace(plan, faults=(*of_tools, PlannedFault(name, {"request": number} | fields)))
        for fault in repeats:
            parallel = PlannedFault(ExtraCall.name, {"request": fault.number})
            yield replace(plan, faults=(parallel, fault.moved(1), *of_tools))
        if not repeats and request > 2:
            yield replace(plan, faults=(*of_tools, PlannedFault(EmptyReply.name, {"request": request - 2})))
        for characters in _OTHER_SIZES if of_tools else ():
            resized = (fault.changed(characters=characters) if fault.tool else fault for fault in plan.faults)
            yield replace(plan, faults=tuple(resized), turns=None)

    def _large_results(self) -> Iterator[PlannedFault]:
        for tool in self._tools:
            characters = _BULKY_CHARACTERS if _IS_BULKY.search(tool) else _ORDINARY_CHARACTERS
            yield _endless(LargeResult.name, tool=tool, characters=characters)

    def _huge_result(self, tool: str) -> Plan:
        """One result that overflows the window by itself, and then more turns."""
        characters = int(self._window * _CHARACTERS_PER_WINDOW_TOKEN)
        fault = PlannedFault(LargeResult.name, {"tool": tool, "characters": characters})
        return Plan((fault,), growth=replace(self._enforced(self._long), rounds=1 + self._rounds_for(_TURNS_AFTER - 1)))

    def _enforced(self, growth: Growth) -> Growth:
        return replace(growth, window=self._window, keeps_going=self._can_keep_going)

    def _rounds_for(self, turns: int) -> int:
        return math.ceil(turns / max(1, self._turns))


def _endless(name: str, **fields: object) -> PlannedFault:
    return PlannedFault(name, fields | {"times": "forever"})
