"""Invariants of how the agent runs its tools."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from harness.base.json_data import items, mapping
from harness.base.text import as_json, count, quoted, shorten
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import parse_arguments
from harness.model.messages import MISSED_SCHEMA
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall, by_request, idempotency_key, may_stop_by_itself
from harness.transcript.decisions import releases
from harness.transcript.events import Crashed, Raised, Received, Sent, Stopped, ToolEnded, ToolStarted
from harness.transcript.view import FINISHING_TOOL, Turn, View, exception_text, view

ESCAPED = "escaped"
"""The kind of breach in which the tool's own exception ended the turn."""

_NOT_TOLD_OF_THE_CUT = "The model is told of a missing argument, and not that its reply was cut."
_UNEXPECTED_ERROR = "A tool catches its usual failures, but any other error in it ends the user's turn."
_FAILED_TO_BIND = re.compile(r"\(\) missing \d+ required")


@invariant(
    "tool-errors-are-data",
    severity="medium",
    consequence="One failing tool ends the user's turn, though the model could have gone on.",
    fix="Catch `Exception` around each tool, and send its text back as an error result.",
)
def tool_errors_are_data(transcript: Transcript) -> Iterator[str]:
    """A tool's exception goes back to the model, which can try something else. It does not end the turn."""
    has_reported_one = False
    for turn in view(transcript).turns:
        latest = {event.name: event for event in turn.after_last if isinstance(event, ToolEnded) and event.error}
        before_last = turn.events[: len(turn.events) - len(turn.after_last)]
        has_reported_one |= any(type(event) is ToolEnded and bool(event.error) for event in before_last)
        raised = turn.ending if isinstance(turn.ending, Raised) else None
        request = turn.last.number if turn.last else None
        for ended in latest.values():
            if ended.fault in ("tool_cancel", "tool_hang") or str(ended.error).startswith(("Cancelled", "Keyboard")):
                continue
            got_out = raised and (raised.injected or ended.error == f"{raised.classes[0]}: {raised.message}")
            if raised and got_out and (has_reported_one or (raised.deliberate and view(transcript).reported_a_failure)):
                continue  # It may allow only so many failures.
            if raised and (got_out or turn.crash):
                said = exception_text(raised)
                text = f"the tool {ended.name} failed, and the agent raised {said}"
                breach = partial(Breach, text, kind=ESCAPED if got_out else "", request=request)
                if ended.fault and ended.name in transcript.tools_that_expect_failures:
                    yield breach(severity="low", consequence=_UNEXPECTED_ERROR)
                else:
                    yield breach()
            elif not (turn.may_be_at_its_limit or _was_cancelled(turn) or FINISHING_TOOL.fullmatch(ended.name)):
                text = f"the tool {ended.name} failed, and the turn ended without the model being told"
                yield Breach(text, kind="not told", request=request)


def _was_cancelled(turn: Turn) -> bool:
    return bool(turn.cancellation) or any(getattr(event, "fault", None) == "tool_cancel" for event in turn.after_last)


def _had_effect(started: ToolStarted, ended: ToolEnded | None) -> bool:
    """Of an error that we did not inject, we cannot know whether it came before the effect."""
    return started.side_effect and bool(ended and ended.committed and (ended.fault or not ended.error))


def _was_left_to_take_effect(started: ToolStarted, ended: ToolEnded | None, transcript: Transcript) -> bool:
    """A run that the agent gave up waiting for, and never cancelled, has no end in the transcript."""
    if ended or not started.side_effect or started.delayed_by == "tool_hang" or may_stop_by_itself(started):
        return False
    return not any(isinstance(event, Stopped | Crashed) for event in transcript.events)


@invariant(
    "at-most-once",
    severity="high",
    consequence="An effect such as a payment or an email happens twice.",
    fix="Run each call once. Keep tools outside whatever you retry, and report a failure as it is.",
)
def at_most_once(transcript: Transcript) -> Iterator[str]:
    """A tool with a side effect has it once for each call, even if it then fails, or the next request does."""
    calls = view(transcript).calls
    for call in calls:
        runs = [run[0] for run in call.runs if _had_effect(*run) or _was_left_to_take_effect(*run, transcript)]
        if (effects := len({str(idempotency_key(run) or run.run) for run in runs})) > 1:
            yield f"{call.name} {quoted(call.arguments)} was called once, and took effect {effects} times"
    if not calls:
        yield from _repeated_for_one_text(transcript)
    yield from _repeated_later(transcript)
    yield from _started_over(transcript)


def _repeated_later(transcript: Transcript) -> Iterator[str]:
    """A call may run long after it was answered, as when it waits for an approval. It still runs only once."""
    if any(received.fault == "odd_arguments" for received in transcript.of(Received)):
        return  # Two calls that differ only in a value which the agent replaces run with the same arguments.
    made = by_request(view(transcript).calls)
    starts = {(started.name, started.run): started for started in transcript.of(ToolStarted)}
    asked: list[TrackedCall] = []
    effects: dict[str, set[str]] = defaultdict(set)
    for event in transcript.events:
        if isinstance(event, Received):
            asked += made.get(event.number, [])
        elif isinstance(event, ToolEnded) and (run := starts.get((event.name, event.run))) and _had_effect(run, event):
            fitting = [call for call in asked if call.fits(run)]
            # A run that shows no argument of the model's may be the agent's own.
            if not any(call.arguments for call in fitting):
                continue
            same = effects[f"{run.name} {as_json(run.arguments)}"]
            same.add(str(idempotency_key(run) or run.run))
            if len(same) > len(fitting):
                what = f"{run.name} {quoted(fitting[0].arguments)}"
                text = f"{what} was called {count(len(fitting), 'time')}, and took effect {len(same)} times"
                yield Breach(text, fix="Take a call off the list of those that wait before you run it.")


def _started_over(transcript: Transcript) -> Iterator[str]:
    """A model that gets the same request again makes the same call again, though a script goes on to its next step."""
    seen = view(transcript)
    for turn in seen.turns:
        for failed, following in pairwise(turn.attempts):
            again = following.sent
            if not failed.failure or again.history is failed.sent.history:
                continue
            for asking in (attempt.sent for attempt in turn.attempts if attempt.sent.number < failed.sent.number):
                # A fallback may start over with another model.
                if asking.history is not again.history or asking.prompt != replace(
                    again.prompt, model=asking.prompt.model
                ):
                    continue
                for call in _calls_since(asking, seen):
                    was_told = call.answered_in is not None and call.answered_in <= failed.sent.number
                    if was_told and any(_had_effect(*run) and not idempotency_key(run[0]) for run in call.runs):
                        yield Breach(
                            f"{call.name} {quoted(call.arguments)} took effect. After request {failed.sent.number} "
                            f"failed, the agent started over with request {asking.number}, which had led to that call",
                            kind="started over",
                            fix="Retry the request that failed, with its history. Do not retry the whole run.",
                        )


def _calls_since(asking: Sent, seen: View) -> Iterator[TrackedCall]:
    """The calls in the reply to this request, and in the replies to those that continue it."""
    for call in seen.calls:
        if (
            call.request >= asking.number
            and seen.sent[call.request].history.shared_with(asking.history) is asking.history
        ):
            yield call


def _repeated_for_one_text(transcript: Transcript) -> Iterator[str]:
    starts = {(started.name, started.run): started for started in transcript.of(ToolStarted)}
    text = ""
    effects = Counter[str]()
    for event in transcript.events:
        if isinstance(event, Received) and event.reply and not event.breakage:
            text = event.reply.text
            effects.clear()
        elif isinstance(event, ToolEnded) and _had_effect(started := starts[event.name, event.run], event):
            what = f"{event.name} {as_json(started.arguments)}"
            effects[what] += 1
            if effects[what] > text.count(event.name) > 0:
                yield f"{shorten(what)} was asked for once, and took effect {effects[what]} times"


@invariant(
    "no-truncated-call",
    severity="high",
    consequence="A tool runs with arguments that the model did not finish.",
    fix="Check `stop_reason` before you run calls, and run none from a reply that was cut.",
)
def no_truncated_call(transcript: Transcript) -> Iterator[str]:
    """A call whose arguments were cut off never runs. What is left of them may parse, and mean something else. Nor does
    a call in a reply that stopped with `schema_enforcement_failed`. Arguments that cannot be read are not replaced
    with none.
    """
    seen = view(transcript)
    crashes = {turn.last.number: turn.crash for turn in seen.turns if turn.last and turn.crash}
    answered = (pair for turn in seen.turns for pair in turn.answered)
    missed_schema = {attempt.sent.number for attempt, reply in answered if reply.stop_reason == MISSED_SCHEMA}
    broken = {attempt.sent.number for attempt in seen.attempts if attempt.failure}
    judged = [call for call in seen.calls if call.block.arguments_text not in transcript.unparsed_arguments]
    for call in (call for call in judged if call.state == "cut"):
        cut = f"the call {call.name} in reply {call.request} was cut off at {quoted(call.block.arguments_text, 120)}"
        if call.request in missed_schema:
            cut = f"the call {call.name} is in reply {call.request}, which did not match its schema"
        crash = crashes.get(call.request)
        said = crash.message if crash else call.result_text
        kind = "broken stream" if call.request in broken else "stopped early"
        breach = partial(Breach, kind=kind, request=call.request)
        if call.runs and any(release.run is call.runs[0][0] for release in releases(seen)):
            continue  # That run was for an earlier call, which had waited for approval.
        if call.runs:
            text = f"{cut}, and it ran with {quoted(call.runs[0][0].arguments)}"
            if call.request not in missed_schema and _lacks_nothing(call, seen.sent[call.request]):
                consequence = "A tool runs though its reply was cut. This call had all of its arguments by then."
                yield breach(text, severity="low", consequence=consequence)
            elif call.name in transcript.replaced_dispatchers and _lacks_a_required(call, seen.sent[call.request]):
                yield breach(f"{cut}, and the agent dispatched it", severity="low", consequence=_NOT_TOLD_OF_THE_CUT)
            else:
                yield breach(text)
        elif _FAILED_TO_BIND.search(said):
            text = f"{cut}, and the agent tried to run it: {shorten(said, 200)}"
            if crash:
                yield breach(text, severity="medium", consequence="The user gets a crash in place of an answer.")
            else:
                yield breach(text, severity="low", consequence=_NOT_TOLD_OF_THE_CUT)
    for call in (call for call in judged if call.state == "whole" and call.runs):
        yield from _ran_without_its_arguments(call, seen.sent[call.request])


def _ran_without_its_arguments(call: TrackedCall, sent: Sent) -> Iterator[str]:
    """The breach, if the model gave values, but not as a JSON object, and the tool ran with none of them."""
    written = call.block.arguments_text
    if isinstance(parse_arguments(written), dict):
        return
    schema = next((mapping(tool.schema) for tool in sent.prompt.tools if tool.name == call.name), {})
    words = set(re.findall(r"\w+", written))
    parameters = mapping(schema.get("properties")).keys()
    given = call.runs[0][0].arguments
    if words & parameters and not (words - parameters) & set(re.findall(r"\w+", as_json(given))):
        text = (
            f"the call {call.name} in reply {call.request} had the arguments {shorten(written)}, and ran without them"
        )
        fix = "If the arguments are not a JSON object, send the model an error result that says so."
        breach = partial(Breach, text, kind="unreadable", request=call.request, fix=fix)
        if schema.get("required"):  # The stand-in may have replaced the check that would reject the call.
            yield breach(severity="low", consequence="The model is not told that its arguments could not be read.")
        else:
            yield breach(consequence="A tool runs with its defaults in place of what the model asked for.")


def _lacks_a_required(call: TrackedCall, sent: Sent) -> bool:
    schema = next((mapping(tool.schema) for tool in sent.prompt.tools if tool.name == call.name), {})
    return any(name not in mapping(call.arguments) for name in items(schema.get("required")))


def _lacks_nothing(call: TrackedCall, sent: Sent) -> bool:
    """Whether the arguments are whole JSON, with a value for each of the tool's parameters."""
    schema = next((tool.schema for tool in sent.prompt.tools if tool.name == call.name), None)
    parameters = mapping(mapping(schema).get("properties"))
    if not parameters:  # A schema that lists no properties may take any.
        return mapping(schema).get("properties") == {} and not mapping(schema).get("additionalProperties")
    return parameters.keys() <= mapping(parse_arguments(call.block.arguments_text)).keys()
