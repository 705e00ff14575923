"""Matches the model's calls with what the agent sent back for them, and with the tool runs that served them.

It is read through `view.py`. A call is identified by its reply and its position there. Its id only narrows the
search, since some servers repeat ids and some send none.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from harness.model.blocks import ToolCall, ToolResult, parse_arguments
from harness.model.history import History
from harness.model.messages import MISSED_SCHEMA, Message, Reply
from harness.transcript.events import Event, Received, Sent, ToolEnded, ToolStarted, UserTurn

_COROUTINE = re.compile(r"<coroutine object \S+ at |Object of type coroutine is not JSON")
_KEY_PARAMETER = re.compile("idempoten", re.IGNORECASE)
_STOP_PARAMETER = re.compile("abort|cancel|stop|signal|deadline", re.IGNORECASE)
_OBJECT = re.compile(r"<\w+>")


class Echo(NamedTuple):
    """A call as the agent first sent it back."""

    request: int
    message: Message
    block: ToolCall


@dataclass(eq=False, slots=True)
class TrackedCall:
    """A call in a reply, and what the agent did with it."""

    block: ToolCall
    request: int
    state: Literal["whole", "spoiled", "cut"]
    """`spoiled`: it arrived whole, in a reply that then broke. `cut`: its arguments never finished."""
    runs: list[tuple[ToolStarted, ToolEnded | None]] = field(default_factory=list)
    echo: Echo | None = None
    result: ToolResult | None = None
    answered_in: int | None = None
    """The number of the request that first held the result."""

    @property
    def name(self) -> str:
        return self.block.name

    @property
    def arguments(self) -> Any:
        return self.block.arguments

    @property
    def result_text(self) -> str:
        return self.result.text if self.result else ""

    @property
    def was_not_awaited(self) -> bool:
        return not self.runs and bool(_COROUTINE.search(self.result_text))

    def fits(self, run: ToolStarted) -> bool:
        """Whether the run got every value that the model gave, under any name."""
        return run.name == self.name and _leaves(self.arguments) <= _leaves(run.arguments)


_ById = dict[str, list[TrackedCall]]


class _CallIndex:
    """The calls made so far, in which to look up the one that an echo sends back."""

    def __init__(self) -> None:
        self.histories: dict[int, History] = {}
        self._calls: dict[Hashable, list[TrackedCall]] = defaultdict(list)
        self.renamable: list[TrackedCall] = []
        """The calls of the latest whole reply that had any. An agent may give them ids of its own."""

    def add(self, call: TrackedCall) -> None:
        same_id = self._calls[call.block.id]
        same_id.append(call)
        if len(same_id) == 1:  # Most ids are unique, and need no other key.
            return
        unkeyed = same_id if len(same_id) == 2 else [call]
        for one in unkeyed:
            for key in _keys(one.block, self.histories[one.request]):
                self._calls[key].append(one)

    def match_echoes(self, request: int, nodes: list[History]) -> dict[History | None, _ById]:
        """Returns the calls that each new assistant message sends back.

        It goes from the newest to the oldest, so that calls which look alike are matched in order.
        """
        found: dict[History | None, _ById] = {}
        taken: set[TrackedCall] = set()
        remaining: dict[Hashable, Iterator[TrackedCall]] = {}
        for node in reversed(nodes):
            if node.message.role != "assistant":
                continue
            found[node] = {}
            for block in reversed(node.message.tool_calls):
                call_id = block.id
                echoed = found[node].setdefault(call_id, [])
                keys = _keys(block, node.before) if len(self._calls[call_id]) > 1 else []
                if not self._calls[call_id]:
                    self._calls[call_id] = self._renamed_to(block, taken)
                for key in [*keys, call_id]:
                    candidates = remaining.setdefault(key, reversed(self._calls[key]))
                    if call := next(filterfalse(taken.__contains__, candidates), None):
                        taken.add(call)
                        echoed.insert(0, call)
                        call.echo = call.echo or Echo(request, node.message, block)
                        break
        return found

    def _renamed_to(self, echo: ToolCall, taken: set[TrackedCall]) -> list[TrackedCall]:
        waiting = (call for call in self.renamable if call not in taken and not call.echo)
        return [call for call in waiting if (call.name, call.arguments) == (echo.name, echo.arguments)][-1:]


def track_calls(events: list[Event], new_messages: dict[int, list[History]]) -> list[TrackedCall]:
    """Returns the calls of every reply, each with its echo and its result."""
    calls = []
    index = _CallIndex()
    latest: _ById = {}  # From the last reply that used each id.
    due: dict[History | None, _ById] = {}  # From the last assistant message of each history.
    for event in events:
        if type(event) is Received and event.reply:
            by_id: _ById = {}
            for block in event.reply.tool_calls:
                call = TrackedCall(block, event.number, _state(block, event.reply, event))
                calls.append(call)
                index.add(call)
                by_id.setdefault(block.id, []).append(call)
            latest |= by_id
            if by_id and not event.breakage:
                index.renamable = [call for same_id in by_id.values() for call in same_id]
        elif type(event) is Sent:
            index.histories[event.number] = event.history
            nodes = new_messages[event.number]
            due |= index.match_echoes(event.number, nodes)
            for node in nodes:
                echoed = due.setdefault(node, due.get(node.before, {}))
                for result in node.message.results:
                    call_id = result.call_id
                    _answer_first(echoed.get(call_id, latest.get(call_id, [])), result, event.number)
    return calls


def results_of(calls: list[ToolCall], messages: list[Message]) -> list[TrackedCall]:
    """Matches the calls of one reply with their results in the messages that follow it."""
    tracked = [TrackedCall(block, 0, "whole") for block in calls]
    for message in messages:
        for result in message.results:
            _answer_first([call for call in tracked if call.block.id == result.call_id], result, None)
    return tracked


def _answer_first(calls: list[TrackedCall], result: ToolResult, request: int | None) -> None:
    """Gives a result to the first of these calls that has none."""
    if waiting := next((call for call in calls if not call.result), None):
        waiting.result = result
        waiting.answered_in = request


def _state(block: ToolCall, reply: Reply, received: Received) -> Literal["whole", "spoiled", "cut"]:
    is_last = block is reply.content[-1]
    if (is_last and reply.truncated) or reply.stop_reason == MISSED_SCHEMA:
        return "cut"
    if not received.breakage:
        return "whole"
    has_not_begun = not block.arguments and received.breakage != "abandoned"  # A call may have no arguments at all.
    is_unfinished = has_not_begun or parse_arguments(block.arguments_text) is None
    return "cut" if is_last and is_unfinished else "spoiled"


def _keys(block: ToolCall, before: History | None) -> list[Hashable]:
    """What a call and its echo may have in common besides the id, the most certain first."""
    call_id = block.id
    content = (call_id, block.name, repr(block.arguments))
    return [(before, content), (before, call_id), content]


def by_request(calls: list[TrackedCall]) -> dict[int, list[TrackedCall]]:
    """Groups calls by the request whose reply made them."""
    groups: dict[int, list[TrackedCall]] = {}
    for call in calls:
        groups.setdefault(call.request, []).append(call)
    return groups


def add_runs(calls: list[TrackedCall], events: list[Event]) -> None:
    """Gives each tool run to the call that it most likely served."""
    endings = {(event.name, event.run): event for event in events if type(event) is ToolEnded}
    made = by_request(calls)
    open_calls: list[TrackedCall] = []
    answered: set[TrackedCall] = set()
    newest = 0
    is_before_any_request = False
    for event in events:
        if type(event) is UserTurn:
            is_before_any_request = True
        elif type(event) is Received and event.reply:
            fresh = made.get(event.number, [])
            _inherit_runs(fresh, [call for call in open_calls if call.state == "spoiled" and call not in answered])
            open_calls = [call for call in open_calls if call.state == "whole" and not _is_replaced(call, fresh)]
            open_calls += fresh
            if fresh:
                newest = event.number
        elif type(event) is ToolStarted and (call := _served_by(event, open_calls, answered)):
            if call.runs and is_before_any_request:
                call = _queued_like(call, calls, answered) or call
            call.runs.append((event, endings.get((event.name, event.run))))
        elif type(event) is Sent:
            is_before_any_request = False
            answered.update(call for call in open_calls if call.answered_in == event.number)
            # One that is answered may still be run again, until the model asks for something else.
            open_calls = [call for call in open_calls if call not in answered or call.request == newest]


def _queued_like(call: TrackedCall, calls: list[TrackedCall], answered: set[TrackedCall]) -> TrackedCall | None:
    """An equal call that was answered without a run. It may have waited for a later turn, as for an approval."""
    queued = (other for other in calls if other in answered and not other.runs)
    return next((other for other in queued if (other.name, other.arguments) == (call.name, call.arguments)), None)


def _is_replaced(call: TrackedCall, fresh: list[TrackedCall]) -> bool:
    """A call that never gets a result is closed when a later reply uses its id."""
    return not call.result and any(other.block.id == call.block.id for other in fresh)


def _inherit_runs(fresh: list[TrackedCall], spoiled: list[TrackedCall]) -> None:
    """Moves the runs of a call in a broken reply to the same call in the retry, since the model meant it once."""
    for earlier in spoiled:
        for call in fresh:
            if call.state != "cut" and (call.name, call.arguments) == (earlier.name, earlier.arguments):
                call.runs += earlier.runs
                earlier.runs = []


def _served_by(run: ToolStarted, open_calls: list[TrackedCall], answered: set[TrackedCall]) -> TrackedCall | None:
    named = [call for call in open_calls if call.name == run.name]
    waiting = [call for call in named if call not in answered and not call.runs]
    fitting = [call for call in waiting if call.state != "cut" and call.fits(run)]
    again = [call for call in named if call.runs and _unkeyed(call.runs[-1][0]) == _unkeyed(run)]
    # A run that does not show the model's arguments looks the same for each call, so it is no sign of a repeat.
    surely_again = [call for call in again if call.fits(run)]
    due = [call for call in waiting if call.state == "whole"] if again else []
    return next(iter(fitting[:1] + surely_again[-1:] + due[-1:] + again[-1:] + waiting[-1:]), None)


def idempotency_key(run: ToolStarted) -> Any:
    return next((value for name, value in run.arguments.items() if _KEY_PARAMETER.search(name)), None)


def may_stop_by_itself(run: ToolStarted) -> bool:
    """Whether it got an object or an argument through which the real tool could be told to stop."""
    return any(_STOP_PARAMETER.search(name) or _OBJECT.fullmatch(str(value)) for name, value in run.arguments.items())


def _unkeyed(run: ToolStarted) -> dict[str, Any]:
    return {name: value for name, value in run.arguments.items() if not _KEY_PARAMETER.search(name)}


def _leaves(value: Any) -> set[str]:
    """The plain values anywhere in a value, as text. A whole number reads the same as its float."""
    if isinstance(value, dict):
        return _leaves(list(value.values()))
    if isinstance(value, list):
        return {leaf for item in value for leaf in _leaves(item)}
    if type(value) is int and abs(value) < 1e15:
        return {str(float(value))}
    return {str(value)}
