"""Plans for the tools that the agent offers and the script never calls.

The model calls each of the first three, and answers. One that has an effect also meets the faults that could repeat it.
Each gives the unusual results that it could give and no earlier tool could.
A call that does not run may be waiting for approval, so the user says yes, and `approvals.py` goes on from there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.explore import scripts, stand_ins
from harness.explore.planning import approvals, values
from harness.explore.planning.dialogues import dialogues_in, reworded
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.explore.rewriting import Rewrite
from harness.faults.base import BaselineRequest
from harness.faults.crash import Crash
from harness.faults.network import HttpError
from harness.faults.tools import LOST_REPLY, ToolError
from harness.model.messages import ToolDefinition
from harness.transcript.view import view

_MOST_TOOLS = 3
_SERVER_ERROR = {"status": 500, "times": 3}  # Enough to get past an SDK's own retries.


def plans(scenario: PreparedScenario, baseline: Run, requests: Sequence[BaselineRequest]) -> Iterator[Plan]:
    prompt = next((request.sent.prompt for request in requests if request.sent.prompt.tools), None)
    if not prompt or prompt.requires_a_call or baseline.transcript.raised:
        return
    replaced = {name for name, tool in scenario.spec.all_tools.items() if tool.is_replaced}
    uncalled = (scenario.callable_tools & replaced).difference(scripts.called_tools(scenario.data["script"]))
    tools = [tool for tool in scripts.tools_to_call(prompt, uncalled) if not scripts.seems_to_hand_off(tool.name)]
    tried_results = {fault.fields["kind"] for fault in values.odd_results(scenario, baseline)}
    for tool in tools[:_MOST_TOOLS]:
        yield from _plans_for(tool, scenario, tried_results)


def _plans_for(tool: ToolDefinition, scenario: PreparedScenario, tried_results: set[str]) -> Iterator[Plan]:
    answer = {"say": scripts.final_answer(scenario.data["script"]), "when": {"tool": tool.name}}
    steps = [step | {"optional": True} for step in (scripts.call_of(tool, 0), answer, answer)]
    calling = Rewrite(f"the model calls {tool.name}", {"": {}}, steps)
    plan = Plan(rewrite=calling, turns=1)
    trial = scenario.run(plan)
    call = next((call for call in view(trial.transcript).calls if call.name == tool.name), None)
    if not call:
        return
    if not call.runs:
        yield from _with_decisions(calling, scenario)
    elif not stand_ins.find_failed(scenario, trial):
        place = {"tool": tool.name, "call": 1}
        faults = [PlannedFault(ToolError.name, place | LOST_REPLY)]
        if scenario.spec.all_tools[tool.name].side_effect:
            faults.append(PlannedFault(HttpError.name, {"request": call.request + 1} | _SERVER_ERROR))
            faults += [PlannedFault(Crash.name, place | {"committed": True})] * scenario.spec.can_restart
        for fault in values.odd_results(scenario, trial):
            if fault.fields["kind"] not in tried_results:
                tried_results.add(fault.fields["kind"])
                faults.append(fault)
        yield plan
        yield from (replace(plan, faults=(fault,)) for fault in faults)


def _with_decisions(calling: Rewrite, scenario: PreparedScenario) -> Iterator[Plan]:
    """There are none unless a yes releases the call."""
    if scenario.spec.sessions or not scenario.spec.user:
        return
    first = scenario.spec.user[0]
    asking = first if isinstance(first, str) else first.as_written()
    if not (yes := "yes" if isinstance(asking, str) else reworded(asking, "yes")):
        return
    approved, _ = scenario.lengthened(Plan(rewrite=replace(calling, sessions={"": {"user": [asking, yes]}})))
    dialogues = list(dialogues_in(approved, approved.run(Plan())))
    for plan in approvals.plans(dialogues, can_restart=scenario.spec.can_restart):
        assert plan.rewrite, "each decision changes the user's turns"
        steps = [*plan.rewrite.first_steps, *calling.first_steps]
        yield replace(plan, rewrite=replace(plan.rewrite, first_steps=steps))
