"""Warns where an invariant holds only because it had nothing to check, or could not tell a bug from a correct agent."""

import re
from collections.abc import Iterator
from itertools import combinations, islice

from harness.checks.invariants import approvals, cancellation, history, restarts, restoring, services, values
from harness.simulation.run_setup import RunSetup
from harness.simulation.unchecked import lack_of
from harness.transcript import Transcript, conversations_in
from harness.transcript.events import UserTurn
from harness.transcript.view import view


def warnings(setup: RunSetup) -> list[str]:
    """Lists the warnings of a finished run. An invariant that only `all` selects may well have nothing to check."""
    selected = [one.id for one in setup.invariants]
    found = [f"{name} cannot be decided: {text}" for name in selected for text in _doubts(name, setup)]
    if isinstance(setup.spec.expect.invariants, list):
        found += [f"{name} had nothing to check: {lack}." for name in selected if (lack := lack_of(name, setup))]
    return found


def _doubts(name: str, setup: RunSetup) -> Iterator[str]:
    transcript = setup.transcript
    if name == "at-most-once-after-crash":
        yield from restarts.repeats_in_a_new_turn(transcript)
    elif name == "honours-approvals":
        yield from approvals.doubts(transcript)
    elif name == "survives-cancellation":
        yield from cancellation.doubts(transcript)
    elif name == "restores-the-conversation":
        yield from restoring.doubts(transcript)
    elif name == "text-arrives-intact":
        yield from values.reductions_to_ascii(transcript)
    elif name == "no-state-leak":
        for conversation in conversations_in(transcript):
            yield from islice(_new_questions_cut_short(conversation), 1)
    elif name == "failure-is-not-success":
        for conversation in conversations_in(transcript):
            yield from services.successes_of_unpatched_tools(conversation)
    elif name == "results-match-calls":
        for conversation in conversations_in(transcript):
            counted = setup.spec.expect.tool_runs or {}
            yield from history.borrowed_results(conversation, conversation.watched_tools - counted.keys())
    elif name == "sessions-stay-apart":
        said = {
            session: {turn.text for turn in transcript.of(UserTurn) if turn.session == session}
            for session in setup.spec.conversations
        }
        for first, second in combinations(said, 2):
            if said[first] and said[first] == said[second]:
                yield (
                    f"the users of `{first}` and `{second}` say the same, so a leak of the model's text looks like "
                    "a cached answer. Give each its own words."
                )


def _new_questions_cut_short(transcript: Transcript) -> Iterator[str]:
    """`no-state-leak` knows that a turn was cut short only from an earlier one with the same question."""
    turns = [turn for turn in view(transcript).turns if turn.said]
    questions = [re.sub(r"\d", "", turn.said) for turn in turns]
    for index, turn in enumerate(turns):
        has_no_answer = not turn.attempts or bool(turn.last and turn.last.reply and turn.last.reply.tool_calls)
        if index and has_no_answer and questions[index] not in questions[:index]:
            yield (
                f"turn {index + 1} ended without an answer from the model, which may be right for its message. "
                "Let the user repeat a question of three words or more that was answered."
            )
