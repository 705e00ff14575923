"""Warns where an invariant holds only because it had nothing to check, or could not tell a bug from a correct agent."""

from collections.abc import Iterator
from itertools import combinations

from harness.checks.invariants import history, restarts, services
from harness.simulation.run_setup import RunSetup
from harness.transcript import conversations_in
from harness.transcript.decisions import releases
from harness.transcript.events import Cancelled, Crashed, UserTurn
from harness.transcript.view import view


def warnings(setup: RunSetup) -> list[str]:
    """Lists the warnings of a finished run. An invariant that only `all` selects may well have nothing to check."""
    selected = [one.id for one in setup.invariants]
    found = [f"{name} cannot be decided: {text}" for name in selected for text in _doubts(name, setup)]
    if isinstance(setup.spec.expect.invariants, list):
        found += [f"{name} had nothing to check: {lack}." for name in selected if (lack := _lack(name, setup))]
    return found


def _doubts(name: str, setup: RunSetup) -> Iterator[str]:
    transcript = setup.transcript
    if name == "at-most-once-after-crash":
        yield from restarts.repeats_in_a_new_turn(transcript)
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


def _lack(name: str, setup: RunSetup) -> str | None:
    """What the scenario lacks for this invariant to be able to fail."""
    spec = setup.spec
    if name in ("resumes-after-crash", "at-most-once-after-crash") and not setup.transcript.of(Crashed):
        return "there was no `crash`"
    if name == "restores-the-conversation" and not any(one.is_clean for one in setup.transcript.of(Crashed)):
        return "there was no `restart`"
    if name == "survives-cancellation" and not setup.transcript.of(Cancelled):
        return "there was no `cancel`"
    if name == "keeps-overlapping-messages" and not setup.transcript.joined_sessions:
        return "no session `joins` another"
    if name == "honours-approvals" and not any(any(releases(view(one))) for one in conversations_in(setup.transcript)):
        return "no call waited for a later turn"
    has_effects = any(tool.side_effect for tool in spec.all_tools.values())
    if name == "at-most-once-after-crash" and any(entry.side_effect for entry in spec.http.values()):
        return None
    if name in ("at-most-once", "at-most-once-after-crash") and not has_effects:
        return "no tool has `side_effect: true`"
    if name == "no-repeated-effect" and not any(entry.side_effect for entry in spec.http.values()):
        return "no `http` entry has `side_effect: true`"
    if name == "sessions-stay-apart" and len(spec.conversations) < 2:
        return "it needs two `sessions`"
    if name == "remembers-earlier-turns" and not setup.transcript.is_one_conversation:
        return "the agent has no `setup`"
    return None
