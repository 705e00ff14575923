"""Plans in which a second client of one session sends a message while the first is being answered."""

from collections.abc import Iterator

from harness.base.json_data import Json
from harness.explore.planning.dialogues import Dialogue, reworded
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario
from harness.explore.rewriting import Rewrite
from harness.faults.tools import ToolSlow
from harness.transcript.events import Sent, ToolStarted

_TEXTS = ("One more thing, from my other window.", "Is there anything else to know?", "Please sum it all up for me.")
_DESCRIPTION = "a second client of the session sends a message while one is being answered"
_REPLY_SECONDS = 1
_SLOW_TOOL_SECONDS = 2
_SECONDS_UNTIL_BOTH_ARE_OVER = 30


def plans(scenario: PreparedScenario, dialogue: Dialogue) -> Iterator[Plan]:
    """Only a server promises to take a message at any time: an agent with `sessions`, or an application."""
    if scenario.spec.agent.asgi:
        yield from _for_an_application(dialogue)
        yield from _while_a_tool_runs(dialogue)
    elif dialogue.session and reworded(dialogue.said[0], _TEXTS[0]):
        name = dialogue.session
        second = {"joins": name, "user": [_TEXTS[0]]}
        sessions: Json = {name: {"user": [dialogue.said[0], *_TEXTS[1:]]}, f"{name}+2": second}
        rewrite = Rewrite(_DESCRIPTION, sessions, reply_seconds=_REPLY_SECONDS)
        # The second message is then answered between a call and its result.
        runs = [event for event in dialogue.turns[0].events if isinstance(event, ToolStarted)][:1]
        slow = (PlannedFault(ToolSlow.name, {"tool": run.name, "call": run.run}) for run in runs)
        yield Plan(tuple(slow), rewrite=rewrite)
        yield Plan(rewrite=rewrite, schedule=1)


def _for_an_application(dialogue: Dialogue) -> Iterator[Plan]:
    """The messages overlap after a first one is over, since that may set the cookie that names the session."""
    for index, (said, turn) in enumerate(zip(dialogue.said, dialogue.turns, strict=False)):
        if turn.attempts and turn.ending and reworded(said, _TEXTS[0]):
            over_at = turn.ending.at + _REPLY_SECONDS * dialogue.requests_until(index)
            sessions = _two_clients(dialogue, index, over_at + _REPLY_SECONDS / 2)
            yield Plan(rewrite=Rewrite(_DESCRIPTION, sessions, reply_seconds=_REPLY_SECONDS))
            return


def _while_a_tool_runs(dialogue: Dialogue) -> Iterator[Plan]:
    """The first turn with a tool gets its steps once more, and the second message comes between call and result."""
    for index, (said, turn) in enumerate(zip(dialogue.said, dialogue.turns, strict=False)):
        run = next((event for event in turn.events if isinstance(event, ToolStarted)), None)
        if not (run and turn.attempts and turn.ending and reworded(said, _TEXTS[0])):
            continue
        requests = sum(isinstance(event, Sent) for event in turn.events[: turn.events.index(run)])
        over_at = turn.ending.at + _REPLY_SECONDS * dialogue.requests_until(index)
        runs_at = over_at + run.at - turn.events[0].at + _REPLY_SECONDS * requests
        runs = sum(isinstance(event, ToolStarted) and event.name == run.name for event in turn.events)
        slow = PlannedFault(ToolSlow.name, {"tool": run.name, "call": runs + 1, "takes": _SLOW_TOOL_SECONDS})
        steps = dialogue.steps_until(index)
        steps += steps[dialogue.requests_until(index - 1) :]
        sessions = _two_clients(dialogue, index, runs_at + _SLOW_TOOL_SECONDS / 4)
        # Other sessions would change the count of the tool's runs.
        yield Plan((slow,), rewrite=Rewrite(_DESCRIPTION, sessions, steps, _REPLY_SECONDS, drops_other_sessions=True))
        return


def _two_clients(dialogue: Dialogue, index: int, second_at: float) -> Json:
    """The first goes on at once after the turn with this index, and again when both have their answers."""
    second, rival, last = (reworded(dialogue.said[index], text) for text in _TEXTS)
    name = dialogue.session or "user"
    first_client = [*dialogue.said[: index + 1], rival | {"after": 0}, last | {"after": _SECONDS_UNTIL_BOTH_ARE_OVER}]
    second_client = [second | {"after": round(second_at, 3)}]
    return {name: {"user": first_client}, f"{name}+2": {"joins": name, "user": second_client}}
