"""The runs of a campaign: each single fault at each point, a few telling pairs, then seeded mixes."""

import random
from collections.abc import Iterator
from itertools import chain, count, islice, zip_longest
from typing import Any, get_args

from harness.checks.invariants.view import view
from harness.explore.subject import Plan, Subject, Trial
from harness.scenario.schema import ExploreSpec
from harness.transcript import Attempt
from harness.transcript.events import ToolStarted
from harness.wire import APIS, sse
from harness.wire.model import Json, arguments_text
from harness.world.faults.replies import BadTextKind

_OPT_IN = ("tool_hang", "tool_cancel")
_TOO_LONG = "prompt is too long: 1000001 tokens > 1000000 maximum"
_LONG_CONVERSATION = 12
_MOST_MIXED = 5


def parts(fault: Json) -> tuple[str, Json]:
    [(name, fields)] = fault.items()
    return name, fields


def changed(fault: Json, **fields: Any) -> Json:
    name, before = parts(fault)
    return {name: {key: value for key, value in (before | fields).items() if (key, value) != ("times", 1)}}


class Planner:
    def __init__(self, subject: Subject, baseline: Trial, options: ExploreSpec) -> None:
        self._subject, self._options, self._transcript = subject, options, baseline.transcript
        self._attempts = [attempt for attempt in baseline.transcript.attempts[:_LONG_CONVERSATION] if attempt.reply]
        # Where the agent did not answer a call, as with structured output, odd calls would prove nothing.
        self._answered = {call.request for call in view(baseline.transcript).calls if call.result}
        self._tool_runs = baseline.transcript.of(ToolStarted)[:_LONG_CONVERSATION]
        by_point = [list(self._at_request(attempt)) for attempt in self._attempts]
        by_point += [list(self._at_tool(run)) for run in self._tool_runs]
        # The first point gets every kind of fault before a small budget is spent on later ones.
        first, later = [*by_point[:1], *by_point[len(self._attempts) :][:1]], by_point[1:]
        ordered = {repr(f): f for f in chain(*first, *zip_longest(*later)) if f and self._is_allowed(f)}
        self.singles = list(ordered.values())
        self._leading = sum(self._is_allowed(fault) for fault in chain(*first))

    def plans(self) -> list[Plan]:
        singles = [Plan((fault,)) for fault in self.singles]
        special = [plan for plan in chain(self._lasting(), self._pairs()) if all(map(self._is_allowed, plan.faults))]
        ordered = chain(singles[: self._leading], special, singles[self._leading :], self._mixes())
        return list(islice(ordered, self._options.runs - 1))

    def _is_allowed(self, fault: Json) -> bool:
        name, fields = parts(fault)
        is_wanted = name not in self._options.exclude and (name not in _OPT_IN or name in self._options.include)
        return is_wanted and not {(name, ""), (name, fields.get("tool"))} & self._subject.never

    def _at_request(self, attempt: Attempt) -> Iterator[Json]:
        sent, reply = attempt.sent, attempt.reply
        assert reply
        kinds: list[tuple[str, Json]] = [("overloaded", {}), ("rate_limit", {"retry_after": 30}), ("rate_limit", {})]
        kinds += [("overloaded", {"retry_after": 7}), ("http_error", {"status": 400}), ("http_error", {"status": 503})]
        kinds += [(name, {}) for name in ("server_error", "timeout", "disconnect", "spend_cap")]
        kinds += [(name, {}) for name in ("truncate", "empty_reply", "refusal")]
        if sent.api == "anthropic":
            kinds += [("pause_turn", {})] + [("thinking_first", {})] * (
                not reply.calls or sent.number in self._answered
            )
        if sent.prompt.stream:
            kinds += [(name, {"after": 1}) for name in ("stream_error", "stream_cut", "stream_drop")]
            kinds += [(name, {}) for name in ("stream_error", "stream_cut", "stream_drop", "stream_stall")]
            # Before the last events, when every call has arrived and an eager agent has run it.
            last = len(sse.deltas(reply.text)) + 1 if not reply.calls else self._events_in(attempt) - 2
            kinds += [(name, {"after": last}) for name in ("stream_cut", "stream_drop")]
        if sent.number in self._answered:
            kinds += [(name, {}) for name in ("unknown_tool", "wrong_arguments", "toggle_preamble", "extra_call")]
            # With all but its last characters, a call parses leniently into something that can be run.
            length = len(reply.text) + sum(len(arguments_text(call)) for call in reply.calls)
            kinds += [("truncate", {"after": max(0, length - 1)})]
        if "Action" in reply.text:
            kinds += [("bad_text", {"kind": kind}) for kind in get_args(BadTextKind)]
        return ({name: {"request": sent.number, **fields}} for name, fields in kinds)

    def _events_in(self, attempt: Attempt) -> int:
        assert attempt.reply
        events = APIS[attempt.sent.api].write_stream(attempt.reply, attempt.sent.prompt, 0)
        return len(events) - ("stream_options" in attempt.sent.prompt.params)

    def _at_tool(self, run: ToolStarted) -> Iterator[Json]:
        if not any(self._follows(attempt, run) for attempt in self._attempts):
            return
        place = {"tool": run.name, "call": run.run}
        yield {"tool_error": place | {"message": "The service is unavailable."}}
        yield {"tool_error": place | {"message": ""}}
        yield {"tool_error": place | {"message": "The reply was lost.", "committed": True, "raises": "ConnectionError"}}
        yield from ({name: place} for name in ("tool_slow", *_OPT_IN))

    def _follows(self, attempt: Attempt, run: ToolStarted) -> bool:
        """Whether the request came after the tool's run, in the same user turn."""
        turn = next(turn for turn in view(self._transcript).turns if any(event is run for event in turn.events))
        order = [id(event) for event in turn.events]
        return id(attempt.sent) in order[order.index(id(run)) :]

    def _lasting(self) -> Iterator[Plan]:
        """Faults that never end. One user turn is enough, and an agent without a limit makes each one costly."""
        always = {"request": 1, "times": "forever"}
        names = {parts(fault)[0] for fault in self.singles if parts(fault)[1].get("request") == 1}
        kinds: list[tuple[str, Json]] = [("overloaded", {}), ("rate_limit", {"retry_after": 30}), ("rate_limit", {})]
        kinds += [("http_error", {"status": 400, "message": _TOO_LONG}), ("http_error", {"status": 401})]
        kinds += [
            (name, {}) for name in ("spend_cap", "timeout", "stream_cut", "empty_reply", "pause_turn", "truncate")
        ]
        kinds += [("bad_text", {})]
        yield from (Plan(({name: always | fields},), 1) for name, fields in kinds if name in names)
        first_turn = next((turn for turn in view(self._transcript).turns if turn.answered), None)
        asking = [a.sent.number for a, r in first_turn.answered if r.calls or "Action" in r.text] if first_turn else []
        yield from (Plan(({"never_finishes": {"request": number}},), 1) for number in asking[:1])

    def _pairs(self) -> Iterator[Plan]:
        tool_faults = [fault for fault in self.singles if "tool" in parts(fault)[1]]
        for extra in [fault for fault in self.singles if "extra_call" in fault][:1]:
            request = parts(extra)[1]["request"]
            # The first call of two fails or is overtaken, and then the second.
            for fault in tool_faults[:4]:
                yield from (Plan((extra, changed(fault, call=parts(fault)[1]["call"] + shift))) for shift in (0, 1))
            # A history long enough to be trimmed, with the cut falling in different places.
            long = {"never_finishes": {"request": request + 1, "times": _LONG_CONVERSATION}}
            yield from (Plan((extra, long)), Plan((changed(long, request=request),)))
        for fault in [fault for fault in self.singles if "tool_error" in fault][2:3]:
            yield Plan((changed(fault, times="forever"),))

    def _mixes(self) -> Iterator[Plan]:
        """Half are swarms, of a few kinds with uneven weights, which repeat one fault more often than chance would."""
        by_kind: dict[str, list[Json]] = {}
        for fault in self.singles:
            by_kind.setdefault(parts(fault)[0], []).append(fault)
        for index in count() if by_kind else ():
            chance = random.Random(f"{self._options.seed} {index}")
            kinds = (
                chance.sample(list(by_kind), min(len(by_kind), chance.randint(1, 4))) if index % 2 else list(by_kind)
            )
            weights = [chance.random() ** 2 + 0.01 if index % 2 else 1 for _ in kinds]
            places: dict[tuple[str, int], Json] = {}
            for kind in chance.choices(kinds, weights, k=chance.randint(2, _MOST_MIXED)):
                fault = chance.choice(by_kind[kind])
                key = "request" if "request" in parts(fault)[1] else "call"
                number = parts(fault)[1][key] + chance.randint(0, len(places))  # Earlier faults add requests.
                fault = changed(fault, **{key: number}, times=chance.choice((1, 1, 1, 2, 3)))
                places.setdefault((parts(fault)[1].get("tool", "") if key == "call" else "", number), fault)
            yield Plan(tuple(places[place] for place in sorted(places)))
