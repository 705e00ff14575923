"""The invariant of what an agent leaves out of a history that it otherwise keeps."""

from collections.abc import Iterator
from itertools import pairwise

from harness.base.text import quoted
from harness.checks.invariants.memory import strings_in, went_well
from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.checks.invariants.traces import Contents, letters, question_of, trace_of
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall, by_request, idempotency_key
from harness.transcript.events import ToolEnded, ToolStarted
from harness.transcript.view import Turn, is_overflow, view


@invariant(
    "history-is-complete",
    severity="medium",
    consequence="The model does not know what a failed turn already did, so it may do that again.",
    fix="When a turn fails, keep the calls that took effect, with their results.",
)
@only_explored
def history_is_complete(transcript: Transcript) -> Iterator[str]:
    """The history keeps the text beside a call, and a side effect beside invalid output. In an agent with `setup`, it
    also keeps a side effect whose turn then failed."""
    if transcript.is_one_conversation:
        yield from _forgotten_effects(transcript)
    yield from _effects_beside_invalid_output(transcript)
    yield from _dropped_preambles(transcript)


def _forgotten_effects(transcript: Transcript) -> Iterator[Breach]:
    """It is judged only if the agent passes on the calls of a turn that went well, and still has the turn before."""
    seen = view(transcript)
    made = by_request(seen.calls)
    contents = Contents()

    def calls_of(turn: Turn) -> list[TrackedCall]:
        return [call for attempt in turn.attempts for call in made.get(attempt.sent.number, [])]

    def ids_in(turn: Turn) -> set[str]:
        messages = (message for attempt in turn.attempts for message in attempt.sent.history.messages())
        return {call.id for message in messages for call in message.tool_calls}

    def is_kept(call: TrackedCall, ids: set[str]) -> bool:
        return call.block.id in ids or bool(call.echo and call.echo.block.id in ids)

    for before, bad, turn in zip(seen.turns, seen.turns[1:], seen.turns[2:], strict=False):
        effects = [call for call in calls_of(bad) if any(_took_effect(*run) for run in call.runs)]
        if not (effects and bad.last and bad.last.fault and turn.answered) or went_well(bad):
            continue
        if bad.last.breakage and is_overflow(bad.last):
            continue
        ids = ids_in(turn)
        if any(is_kept(call, ids) for call in calls_of(bad)) or not ids & ids_in(bad):
            continue
        last = bad.attempts[0].sent
        following = turn.attempts[0].sent
        held = contents.of(following)
        call = effects[0]
        if not _is_noted(call, contents.of(last), held) and letters(question_of(before)) in held:
            yield Breach(
                f"{call.name} {quoted(call.arguments)} took effect in a turn that then failed, and request "
                f"{following.number} holds no record of that",
                kind="effect",
            )


def _is_noted(call: TrackedCall, before: str, after: str) -> bool:
    """Whether a note of the agent's own may tell of the call."""
    traces = filter(None, map(letters, [call.name, call.result_text, *strings_in(call.arguments)]))
    return any(after.count(trace) > before.count(trace) for trace in traces)


def _effects_beside_invalid_output(transcript: Transcript) -> Iterator[Breach]:
    """An agent may discard a reply and ask again, unless it has run a call of that reply."""
    seen = view(transcript)
    made = by_request(seen.calls)
    contents = Contents()
    for turn in seen.turns:
        for asked, again in pairwise(turn.attempts):
            if not (asked.received and asked.received.fault == "invalid_output"):
                continue
            if again.sent.prompt.tools != asked.sent.prompt.tools:
                continue  # It may only have the output repaired.
            for call in made.get(asked.sent.number, []):
                between = turn.between(asked.received, again.sent)
                runs = [started for started, ended in call.runs if started in between and _took_effect(started, ended)]
                if call.echo or call.result or all(map(idempotency_key, runs)):
                    continue
                if not _is_noted(call, contents.of(asked.sent), contents.of(again.sent)):
                    yield Breach(
                        f"{call.name} {quoted(call.arguments)} took effect beside the invalid output of reply "
                        f"{call.request}, and request {again.sent.number} asks again with no record of that",
                        kind="beside output",
                        severity="high",
                        consequence="The model does not know that its call ran, so the effect happens twice.",
                        fix="Keep the reply, and answer each of its calls: with a result, or with the output's error.",
                    )


def _took_effect(started: ToolStarted, ended: ToolEnded | None) -> bool:
    return started.side_effect and bool(ended and not ended.error)


def _dropped_preambles(transcript: Transcript) -> Iterator[Breach]:
    seen = view(transcript)
    contents = Contents()
    echoed_in = {call.request: call.echo.request for call in seen.calls if call.echo}
    for turn in seen.turns:
        for attempt, reply in turn.answered:
            number = echoed_in.get(attempt.sent.number, 0)
            trace = trace_of(reply.text)
            if trace and 0 < number <= turn.attempts[-1].sent.number and trace not in contents.of(seen.sent[number]):
                yield Breach(
                    f"request {number} sends the calls of reply {attempt.sent.number} back without its text",
                    kind="preamble",
                    severity="low",
                    consequence="The model loses what it said before a tool call, such as its plan.",
                    fix="Send a reply's text back together with its calls.",
                )
