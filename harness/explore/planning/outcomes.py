"""Plans that end a turn without an answer, after the agent has seen other text that it could take for one."""

from collections.abc import Iterator, Sequence

from harness.explore.planning.growth import GrowthPlanner
from harness.explore.prepared import Plan, PlannedFault
from harness.faults.base import BaselineRequest
from harness.faults.network import HttpError
from harness.faults.replies import EmptyReply, NeverFinishes, Truncate
from harness.faults.servers import ThinkingOnly

_PREAMBLE = "Let me look into that first."
_BAD_REQUEST = 400


def plans(requests: Sequence[BaselineRequest], growth: GrowthPlanner) -> Iterator[Plan]:
    if answer := next((request for request in requests if request.reply.text and not request.asks_for_a_tool), None):
        yield Plan((PlannedFault(Truncate.name, {"request": answer.sent.number}),))
    if calling := [request for request in requests if request.calls_were_answered]:
        yield from _after_a_preamble(calling[0], growth)
        yield from _at_a_sub_agents_limit(calling)
    if all(EmptyReply.could_happen_to(request.sent.prompt) for request in requests):
        yield from growth.in_a_second_round(PlannedFault(EmptyReply.name, {"request": 1, "times": "forever"}))


def _after_a_preamble(request: BaselineRequest, growth: GrowthPlanner) -> Iterator[Plan]:
    """The model says something before a call, and then never finishes, fails, or has no text to give."""
    number = request.sent.number
    talking = PlannedFault(NeverFinishes.name, {"request": number, "say": _PREAMBLE})
    # In a second round, there is also an earlier answer to return, and to compare None with.
    yield next(growth.in_a_second_round(talking), Plan((talking,), turns=1))
    place = {"request": number + 1, "times": "forever"}
    endings = [PlannedFault(HttpError.name, place | {"status": _BAD_REQUEST})]
    kinds = (ThinkingOnly, EmptyReply)
    endings += [PlannedFault(kind.name, place) for kind in kinds if kind.could_happen_to(request.sent.prompt)]
    yield from (Plan((talking.changed(times=1), ending), turns=1) for ending in endings)


def _at_a_sub_agents_limit(calling: list[BaselineRequest]) -> Iterator[Plan]:
    """Only the requests that offer a tool which the first one lacks never finish."""
    own = {tool.name for tool in calling[0].sent.prompt.tools}
    called = (call.name for request in calling for call in request.reply.tool_calls)
    if tool := next((name for name in called if name not in own), None):
        yield Plan((PlannedFault(NeverFinishes.name, {"request": 1, "when": {"tool": tool}, "say": _PREAMBLE}),))
