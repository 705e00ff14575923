"""Plans that end a turn without an answer, after the agent has seen other text that it could take for one."""

from collections.abc import Iterator, Sequence

from harness.explore.growth import GrowthPlanner
from harness.explore.prepared import Plan, PlannedFault
from harness.faults.base import BaselineRequest
from harness.faults.network import HttpError
from harness.faults.replies import EmptyReply, NeverFinishes, Truncate

_PREAMBLE = "Let me look into that first."
_BAD_REQUEST = 400


def plans(requests: Sequence[BaselineRequest], growth: GrowthPlanner) -> Iterator[Plan]:
    """A cut answer, a limit and a failure after words that precede a call, and empty replies after an answer."""
    if answer := next((request for request in requests if request.reply.text and not request.asks_for_a_tool), None):
        yield Plan((PlannedFault(Truncate.name, {"request": answer.sent.number}),))
    if first := next((request for request in requests if request.calls_were_answered), None):
        number = first.sent.number
        talking = PlannedFault(NeverFinishes.name, {"request": number, "say": _PREAMBLE})
        # In a second round, there is also an earlier answer to return, and to compare None with.
        yield next(growth.in_a_second_round(talking), Plan((talking,), turns=1))
        failure = PlannedFault(HttpError.name, {"request": number + 1, "status": _BAD_REQUEST, "times": "forever"})
        yield Plan((talking.changed(times=1), failure), turns=1)
    if all(EmptyReply.could_happen_to(request.sent.prompt) for request in requests):
        empty = PlannedFault(EmptyReply.name, {"request": 1, "times": "forever"})
        yield from growth.in_a_second_round(empty)
