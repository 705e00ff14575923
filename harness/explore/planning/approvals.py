"""Plans that vary the user's decision, where the scenario shows that a call waits for a turn such as `yes`.

They try a refusal, a repeated yes, two calls that wait together, and another session's yes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness.base.json_data import Json
from harness.explore.planning.dialogues import Dialogue, session_of
from harness.explore.prepared import Plan
from harness.explore.rewriting import Rewrite
from harness.faults.interruptions import Restart
from harness.faults.replies import ExtraCall
from harness.transcript.decisions import CONSENT, CONSENT_FIELD, OPPOSITES, is_consent, is_refusal, releases
from harness.transcript.view import view

_SMALL_TALK = "What else can you help me with?"


def plans(dialogues: Sequence[Dialogue], *, can_restart: bool) -> Iterator[Plan]:
    """For the first call that was approved."""
    for dialogue in dialogues:
        for release in releases(view(dialogue.transcript)):
            if is_consent(release.turn.text):
                turn = dialogue.index_of(release.turn)
                yield from _other_decisions(dialogue, turn, release.call.request)
                if can_restart:
                    yield _across_restarts(dialogue, turn)
                others = [other for other in dialogues if other is not dialogue]
                if others and isinstance(dialogue.said[turn], str):
                    yield _consent_of_another(dialogue, turn, others[0])
                return


def _other_decisions(dialogue: Dialogue, turn: int, request: int) -> Iterator[Plan]:
    """A refusal follows a round with consent, which shows that the tool waits for one."""
    asking, yes = dialogue.said[:turn], dialogue.said[turn]

    def plan(description: str, *more: Any, steps: Sequence[Json] = ()) -> Plan:
        return Plan(rewrite=Rewrite(description, {dialogue.session: {"user": [*asking, yes, *more]}}, list(steps)))

    twice = plan("the user approves twice", yes)
    yield twice
    if ExtraCall.could_happen_to(view(dialogue.transcript).sent[request].prompt):
        yield replace(twice, faults=(dialogue.fault(ExtraCall.name, dialogue.position_of(request)),))
    steps = dialogue.steps_until(turn)
    if (no := _refusal_for(yes)) and not isinstance(yes, str):  # An application may take each request only once.
        yield Plan(rewrite=Rewrite("the user refuses", {dialogue.session: {"user": [*asking, no]}}))
    if no:
        yield plan("the user asks again, refuses, and then approves", *asking, no, yes, steps=steps)
    if isinstance(yes, str):
        # This is neither of the words that the agent knows, and it holds the word of consent.
        yield plan("the user asks again, and refuses in a sentence", *asking, f'No, I do not say "{yes}".', steps=steps)


def _across_restarts(dialogue: Dialogue, turn: int) -> Plan:
    """A restart after an approval, and another between the next question and its refusal."""
    asking, yes = dialogue.said[:turn], dialogue.said[turn]
    said = [*asking, yes, *asking, _refusal_for(yes) or yes]
    first_round = dialogue.requests_until(turn)
    positions = (first_round, first_round + dialogue.requests_until(turn - 1))
    restarts = tuple(dialogue.fault(Restart.name, position) for position in dict.fromkeys(positions))
    rewrite = Rewrite(
        "the user asks again, and refuses", {dialogue.session: {"user": said}}, dialogue.steps_until(turn)
    )
    return Plan(restarts, rewrite=rewrite)


def _refusal_for(yes: Any) -> Any:
    """The turn with no in place of yes. None if that is not a plain refusal."""
    if isinstance(yes, str):
        return _opposite(yes) if is_refusal(_opposite(yes)) else "no"
    # If the body holds the decision, the path is the same for both.
    keys = sorted(yes.keys() - {"headers"}, key=lambda key: (key != "json", key))
    return next((no for key in keys if (no := yes | {key: _negated(key, yes[key])}) != yes), None)


def _negated(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _negated(name, item) for name, item in value.items()}
    if value is True and CONSENT_FIELD.fullmatch(key):
        return False
    is_word_or_path = isinstance(value, str) and re.fullmatch(r"[a-zA-Z]+|/\S*", value)
    return _opposite(value) if is_word_or_path else value


def _opposite(text: str) -> str:
    return CONSENT.sub(lambda word: OPPOSITES[word[0].lower()], text)


def _consent_of_another(dialogue: Dialogue, turn: int, other: Dialogue) -> Plan:
    """One session's call waits, and then another session, which has none, says yes."""
    until_it_waits = [_SMALL_TALK] * (dialogue.requests_until(turn - 1) + 1)
    sessions = {
        dialogue.session: {"user": dialogue.said[:turn]},
        other.session: {"user": [*until_it_waits, dialogue.said[turn]]},
    }
    theirs = frozenset(index for index, step in enumerate(other.script) if session_of(step) == other.session)
    rewrite = Rewrite(
        f"`{other.session}` approves while only `{dialogue.session}` has a call waiting", sessions, reply_seconds=1
    )
    return Plan(without_steps=theirs, rewrite=rewrite)
