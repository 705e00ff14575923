"""Plans in which two users of a web application are answered at the same time, though the scenario has none such.

Sessions that `after` keeps apart are moved together, and a single user gets a second one with another id. The second
user may need what the first has yet to write, or be unknown to the application. So these runs are judged only by
whether the two users' data stay apart.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from harness.base.json_data import Json, mapping, without
from harness.explore import scripts
from harness.explore.lengthening import numbered_step
from harness.explore.planning import other_ids
from harness.explore.planning.concurrency import only_for
from harness.explore.planning.dialogues import Dialogue, reworded
from harness.explore.prepared import Plan
from harness.explore.rewriting import Rewrite
from harness.transcript.overwrites import NO_LOST_UPDATE

_JUDGED_BY = ("sessions-stay-apart", NO_LOST_UPDATE)
_REPLY_SECONDS = 1
_DELAYS_SECONDS = (_REPLY_SECONDS / 2, 0)
"""The second user arrives while the first waits for the model, or together with the first."""
_SECONDS_UNTIL_BOTH_ARE_OVER = 30
_OPENING = "Hello, I am somebody else, with a matter of my own."
_FOLLOW_UP = "What have I told you so far?"
_COMMON_WORDS = ("default", "main", "test", "demo", "user", "session")


def plans(dialogues: Sequence[Dialogue]) -> Iterator[Plan]:
    """For the dialogues of an `asgi` scenario."""
    if not dialogues[0].session:
        yield from _with_a_second_user(dialogues[0])
        return
    in_order = sorted(dialogues, key=_asks_at)
    for first, second in pairwise(in_order):
        if _asks_at(first) < _asks_at(second) and _are_peers(first, second):
            yield from _moved_together(first, second)
            return


def _first_asking(dialogue: Dialogue) -> int:
    return next(index for index, turn in enumerate(dialogue.turns) if turn.attempts)


def _asks_at(dialogue: Dialogue) -> float:
    return round(dialogue.turns[_first_asking(dialogue)].events[0].at, 3)


def _are_peers(first: Dialogue, second: Dialogue) -> bool:
    """Whether both use a like route and the same tools. Another kind of user may be meant to see all data."""
    one, other = (each.turns[_first_asking(each)].route.partition("?")[0].split("/") for each in (first, second))
    tools = [each.transcript.attempts[0].sent.prompt.tools for each in (first, second)]
    return len(one) == len(other) and one[:2] == other[:2] and tools[0] == tools[1]


def _moved_together(first: Dialogue, second: Dialogue) -> Iterator[Plan]:
    """The first user's earlier requests stay before all of the second's, so that ids are handed out as they were."""
    description = f"`{second.session}` does not wait for `{first.session}`"
    for delay in _DELAYS_SECONDS:
        moved = _starting_at(_asks_at(first) + delay, _one_conversation(second), _first_asking(second))
        sessions = {first.session: {"user": _one_conversation(first)}, second.session: {"user": moved}}
        yield Plan(rewrite=Rewrite(description, sessions, reply_seconds=_REPLY_SECONDS, judged_by=_JUDGED_BY))


def _one_conversation(dialogue: Dialogue) -> list[Json]:
    """The turns until the user leaves the first route that asks the model. A later one may read the other's work."""
    asking = _first_asking(dialogue)
    target = other_ids.target_of(dialogue.said[asking])
    return [*dialogue.said[:asking], *takewhile(lambda one: other_ids.target_of(one) == target, dialogue.said[asking:])]


def _starting_at(seconds: float, said: list[Json], asking: int) -> list[Json]:
    opening, *rest = [without(one, "after") if index <= asking else one for index, one in enumerate(said)]
    return [opening | {"after": seconds} if seconds else opening, *rest]


def _with_a_second_user(dialogue: Dialogue) -> Iterator[Plan]:
    """Each says something of their own, and later both ask the same question, whose answer depends on that."""
    asking = _first_asking(dialogue)
    *before, request = dialogue.said[: asking + 1]
    *other_before, other_request = map(other_ids.of_another_user, dialogue.said[: asking + 1])
    ids = [one for each in (request, other_request) if (one := other_ids.conversation_id(each))]
    if len(set(ids)) < 2 or not reworded(request, _OPENING):
        return
    # A session's name is looked for in the other's tool arguments, where a common word may stand by chance.
    first, second = (f"id {one}" if ids[0] in _COMMON_WORDS else one for one in ids)
    own = [*before, request, reworded(request, _FOLLOW_UP) | {"after": _SECONDS_UNTIL_BOTH_ARE_OVER}]
    follow_up = reworded(other_request, _FOLLOW_UP) | {"after": 2 * _SECONDS_UNTIL_BOTH_ARE_OVER}
    others = [*other_before, reworded(other_request, _OPENING), follow_up]
    steps = [*dialogue.steps_until(asking), {"say": scripts.final_answer(dialogue.script), "optional": True}]
    taken = [(name, step) for name in (first, second) for step in steps if mapping(step)]
    script = [only_for(name, numbered_step(step, number)) for number, (name, step) in enumerate(taken, 1)]
    for delay in _DELAYS_SECONDS:
        sessions = {first: {"user": own}, second: {"user": _starting_at(_asks_at(dialogue) + delay, others, asking)}}
        description = "a second user sends the same kind of request, with another id"
        yield Plan(rewrite=Rewrite(description, sessions, script, _REPLY_SECONDS, judged_by=_JUDGED_BY))
