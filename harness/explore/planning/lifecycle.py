"""The plans that change the user's turns: cancellations, restarts, second messages, other users and approvals."""

from collections.abc import Iterator, Sequence

from harness.explore.planning import approvals, interruptions, other_users, second_messages
from harness.explore.planning.dialogues import dialogues_in
from harness.explore.planning.growth import GrowthPlanner
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run


def plans(
    scenario: PreparedScenario, baseline: Run, singles: Sequence[PlannedFault], growth: GrowthPlanner
) -> Iterator[Plan]:
    """Each is tried in one session only."""
    dialogues = list(dialogues_in(scenario, baseline))
    if not dialogues or scenario.spec.joined_sessions:
        return
    yield from approvals.plans(dialogues, can_restart=scenario.spec.can_restart)
    yield from interruptions.cancel_plans(scenario, baseline, dialogues[0])
    yield from interruptions.stalled_tool_plans(baseline, dialogues[0])
    yield from second_messages.plans(scenario, dialogues[0])
    if scenario.spec.agent.asgi:
        yield from other_users.plans(dialogues)
    if scenario.spec.can_restart:
        long_plan = next((plan for plan in growth.first_plans() if not plan.faults), None)
        yield from interruptions.restart_plans(dialogues[0], singles, long_plan)
