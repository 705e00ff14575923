"""Plans in which the user cancels a turn and sends it again, or the agent is restarted between turns.

A turn is cancelled at a request, in mid-stream and in a tool, if the agent is async, a generator or an application, or
catches `KeyboardInterrupt` around its loop. An application's client also leaves while tools are slow. With `scratch`,
there is a clean restart between turns, one late in a long conversation, and one that a crash follows.
An async agent also gets a tool with a side effect that outlasts its patience.
"""

import ast
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.checks.invariants.restarts import SECONDS_FOR_A_LOCK_TO_EXPIRE
from harness.explore.places import Place
from harness.explore.planning.dialogues import Dialogue
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.explore.rewriting import Rewrite
from harness.faults.crash import Crash
from harness.faults.interruptions import Cancel, Restart
from harness.faults.replies import ExtraCall, ThinkingFirst
from harness.faults.tools import ToolSlow
from harness.providers import FORMATS
from harness.transcript.calls import TrackedCall
from harness.transcript.decisions import releases
from harness.transcript.events import Sent, ToolStarted
from harness.transcript.leftovers import LEAVES_NOTHING_RUNNING
from harness.transcript.view import Turn, view

_AFTER_EVERY_EVENT = 1000
_SENT_AGAIN = "the user sends the cancelled message again"
_SLOW_TOOL_SECONDS = 2
"""Longer than an application usually takes to notice that its client has gone."""
_SECONDS_FOR_BACKGROUND_WORK = 60
_STALLED_TOOL_SECONDS = 700
"""Longer than the usual limits for a tool, which go up to ten minutes."""
_REPEATED = "the user goes through the first turns several times"


def cancel_plans(scenario: PreparedScenario, baseline: Run, dialogue: Dialogue) -> Iterator[Plan]:
    """A cancellation while the agent waits for the model, in mid-stream and in a tool, if its caller can cancel."""
    agent = scenario.spec.agent
    transcript = baseline.transcript
    can_interrupt = bool(transcript.is_awaited or agent.asgi or (not dialogue.session and _expects_ctrl_c(baseline)))
    call = next((call for call in view(dialogue.transcript).calls if call.runs and call.answered_in), None)
    places: list[tuple[int, list[PlannedFault]]] = []

    def at_request(number: int, **fields: object) -> None:
        places.append((number, [dialogue.fault(Cancel.name, dialogue.position_of(number), **fields)]))

    if can_interrupt:
        at_request(call.answered_in if call and call.answered_in else dialogue.transcript.of(Sent)[0].number)
    if can_interrupt and not (transcript.is_awaited or agent.asgi) and (effect := _first_effect(dialogue)):
        at_request(effect.request)  # A handler that only sets a flag lets this reply arrive.
    if (can_interrupt or transcript.is_iterated) and (middle := _middle_of_a_stream(dialogue)):
        at_request(middle[0], after=middle[1], **({"stops_reading": True} if transcript.is_iterated else {}))
    if call and transcript.is_iterated:
        at_request(call.request, after=_AFTER_EVERY_EVENT, stops_reading=True)
    if call and (can_interrupt or transcript.is_iterated):
        in_tool = _in_tool(call.runs[0][0], stops_reading=not can_interrupt)
        places.append((call.request, [in_tool]))
        if ExtraCall.could_happen_to(view(dialogue.transcript).sent[call.request].prompt) and not dialogue.session:
            places.append((call.request, [PlannedFault(ExtraCall.name, {"request": call.request}), in_tool.moved(1)]))
    for request, faults in places:
        if (turn := dialogue.turn_of(request)) >= 0 and not _is_in_the_background(request, dialogue.turns[turn]):
            yield (_after_a_round_that_goes_well if agent.asgi else _sent_again)(dialogue, turn, faults)
            if agent.asgi and any(fault.tool for fault in faults):
                yield _with_slow_tools(scenario, dialogue, turn, faults)
            elif transcript.is_awaited and faults[0].tool and not dialogue.session:
                yield _after_a_tool_was_waited_for(dialogue, turn, faults)


def stalled_tool_plans(baseline: Run, dialogue: Dialogue) -> Iterator[Plan]:
    """Only an async agent can cancel a tool that it has given up on."""
    call = _first_effect(dialogue)
    if call and baseline.transcript.is_awaited and (turn := dialogue.turn_of(call.request)) >= 0:
        run, _ = call.runs[0]
        slow = PlannedFault(ToolSlow.name, {"tool": run.name, "call": run.run, "takes": _STALLED_TOOL_SECONDS})
        said = {dialogue.session: {"user": dialogue.said[: turn + 1]}}
        yield Plan(
            (slow,), rewrite=Rewrite("the user says no more after that", said, judged_by=(LEAVES_NOTHING_RUNNING,))
        )


def _first_effect(dialogue: Dialogue) -> TrackedCall | None:
    answered = (call for call in view(dialogue.transcript).calls if call.runs and call.answered_in)
    return next((call for call in answered if call.runs[0][0].side_effect), None)


def _with_slow_tools(scenario: PreparedScenario, dialogue: Dialogue, turn: int, faults: list[PlannedFault]) -> Plan:
    """The tools outlast the request. The user comes back when a turn that goes on in the background is over."""
    plan = _after_a_round_that_goes_well(dialogue, turn, faults)
    said = [*dialogue.said[: turn + 1] * 2, dialogue.said[turn] | {"after": _SECONDS_FOR_BACKGROUND_WORK}]
    ran = {run.name for run in dialogue.transcript.of(ToolStarted)}
    slow = {name: max(tool.takes, _SLOW_TOOL_SECONDS) for name, tool in scenario.spec.tools.items() if name in ran}
    rewrite = Rewrite(
        f"tools take {_SLOW_TOOL_SECONDS} seconds, and {_SENT_AGAIN}",
        {dialogue.session: {"user": said}},
        dialogue.steps_until(turn),
        tool_seconds=slow,
        drops_other_sessions=True,
    )
    return replace(plan, rewrite=rewrite)


def _after_a_tool_was_waited_for(dialogue: Dialogue, turn: int, faults: list[PlannedFault]) -> Plan:
    """Only that shows that a tool which outlives its turn is not meant to run in the background."""
    plan = _after_a_round_that_goes_well(dialogue, turn, faults)
    return replace(plan, rewrite=plan.rewrite and replace(plan.rewrite, judged_by=("survives-cancellation",)))


def _is_in_the_background(request: int, turn: Turn) -> bool:
    after_the_end = turn.events[turn.events.index(turn.ending) :] if turn.ending else []
    return any(isinstance(event, Sent) and event.number == request for event in after_the_end)


def _sent_again(dialogue: Dialogue, turn: int, faults: list[PlannedFault]) -> Plan:
    said = [*dialogue.said[: turn + 1], *dialogue.said[turn:]]
    return Plan(tuple(faults), rewrite=Rewrite(_SENT_AGAIN, {dialogue.session: {"user": said}}))


def _after_a_round_that_goes_well(dialogue: Dialogue, turn: int, faults: list[PlannedFault]) -> Plan:
    """That round shows that the application takes the same request again."""
    runs = [event.name for one in dialogue.turns[: turn + 1] for event in one.events if isinstance(event, ToolStarted)]
    later = (fault.moved(runs.count(fault.tool) if fault.tool else dialogue.requests_until(turn)) for fault in faults)
    said = [*dialogue.said[: turn + 1] * 2, dialogue.said[turn]]
    return Plan(
        tuple(later), rewrite=Rewrite(_SENT_AGAIN, {dialogue.session: {"user": said}}, dialogue.steps_until(turn))
    )


def _in_tool(run: ToolStarted, *, stops_reading: bool) -> PlannedFault:
    fields = {"stops_reading": True} if stops_reading else {}
    return PlannedFault(Cancel.name, {"tool": run.name, "call": run.run} | fields)


def _middle_of_a_stream(dialogue: Dialogue) -> tuple[int, int] | None:
    """The first request whose answer is streamed, and half the number of its events."""
    for attempt in dialogue.transcript.attempts:
        sent, reply = attempt.sent, attempt.reply
        if sent.prompt.stream and reply and reply.text and not reply.tool_calls:
            return sent.number, max(1, len(FORMATS[sent.api].write_stream(reply, sent.prompt, 0)) // 2)
    return None


def _expects_ctrl_c(baseline: Run) -> bool:
    """Whether code that leads to a request names `KeyboardInterrupt` or SIGINT. Otherwise Ctrl-C ends the process."""
    places = {place for sent in baseline.transcript.of(Sent) for place in baseline.places.stack_of(sent.number)}
    return any(map(_is_guarded_against_ctrl_c, places))


def _is_guarded_against_ctrl_c(place: Place) -> bool:
    try:
        with tokenize.open(place.file) as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError):  # A notebook is not Python.
        return False
    code = ast.unparse(tree)
    if "SIGINT" in code:  # A handler applies wherever it was installed.
        return True
    if place.function == "<module>":
        return "KeyboardInterrupt" in code
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    around = (node for node in functions if node.lineno <= place.line <= (node.end_lineno or 0))
    return any("KeyboardInterrupt" in ast.unparse(node) for node in around)


def restart_plans(dialogue: Dialogue, singles: Sequence[PlannedFault], long_plan: Plan | None) -> Iterator[Plan]:
    """The first turns several times over, with a restart after the second round. The first shows what is kept."""
    call = next((call for call in view(dialogue.transcript).calls if call.result), None)
    first_asking = next(index for index, turn in enumerate(dialogue.turns) if turn.attempts)
    turn = max(first_asking, dialogue.turn_of(call.request) if call else 0)
    if approved := next(releases(view(dialogue.transcript)), None):  # A round must not end with a call that waits.
        turn = max(turn, dialogue.index_of(approved.turn))
    round_length = dialogue.requests_until(turn)
    said, steps = dialogue.repeated(turn, 4)
    rewrite = Rewrite(_REPEATED, {dialogue.session: {"user": said}}, steps)
    restart = dialogue.fault(Restart.name, 2 * round_length)
    yield Plan((restart,), rewrite=rewrite)
    if (
        call
        and not approved
        and dialogue.position_of(call.request) < round_length
        and dialogue.turn_of(call.request) == turn
    ):
        position = dialogue.position_of(call.request)
        for name in (ExtraCall.name, ThinkingFirst.name):
            if any(fault.name == name and fault.number == call.request for fault in singles):
                in_both_rounds = (dialogue.fault(name, position), dialogue.fault(name, position + round_length))
                yield Plan((*in_both_rounds, restart), rewrite=rewrite)
    said, steps = dialogue.repeated(turn, 6)
    if isinstance(said[-1], dict):
        said.append(dialogue.said[first_asking] | {"after": SECONDS_FOR_A_LOCK_TO_EXPIRE})
    longer = Rewrite(_REPEATED, {dialogue.session: {"user": said}}, steps)
    yield Plan((restart, dialogue.fault(Crash.name, 3 * round_length + 1)), rewrite=longer)
    if long_plan and long_plan.growth and long_plan.growth.rounds > 2:
        late = PlannedFault(Restart.name, {"request": (long_plan.growth.rounds - 1) * dialogue.transcript.requests})
        yield replace(long_plan, faults=(late,))
