"""A plan that fills the context window with text, for an agent whose way of shortening may itself overflow.

Tokens that are only counted for each message vanish when the agent joins the messages for a summary. So here each
answer is long. That makes a slow run, which only two kinds of agent get:

- One that drops messages after an overflow. It meets a real one, where its request for a summary may not fit either.
- One that sends messages again which it had dropped, as to a summariser. It gets twice what the window holds.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from harness.checks.invariants.traces import Contents, question_of, trace_of
from harness.explore.lengthening import Growth
from harness.explore.prepared import Plan, PlannedFault, Run
from harness.faults.sizes import LongReply
from harness.transcript import Transcript
from harness.transcript.view import Turn, is_overflow, view

_ANSWERS_IN_A_WINDOW = 30  # So a history that is limited to 50 messages fits.
_MOST_CHARACTERS = 24_000
_CHARACTERS_PER_TOKEN = 4
_TURNS_AFTER = 4
_MOST_REQUESTS = 240


def windows_to_fill(run: Run) -> int:
    """How many windows of text this run gives a reason to try."""
    turns = [turn for turn in view(run.transcript).turns if turn.attempts]
    growth = run.plan.growth
    if not growth:
        return int(any(map(_drops_messages_after_an_overflow, turns)))
    return 2 if growth.is_numbered and not run.plan.faults and _sends_dropped_messages_again(turns) else 0


def _drops_messages_after_an_overflow(turn: Turn) -> bool:
    last = turn.attempts[-1]
    rejected = (one.sent for one in turn.attempts if one.failure and is_overflow(one.failure))
    return bool(last.reply) and any(last.sent.history.length < sent.history.length for sent in rejected)


def _sends_dropped_messages_again(turns: list[Turn]) -> bool:
    """Whether an early question is in no request of some turn, and is back in a later one. The first may be pinned."""
    asked = Counter(trace_of(question_of(turn)) for turn in turns[1:])
    trace = next((trace for trace, times in asked.items() if trace and times == 1), None)
    if not trace:
        return False
    contents = Contents()
    is_held = (any(trace in contents.of(one.sent) for one in turn.attempts) for turn in turns)
    return sum(held for held, _ in groupby(is_held)) > 1


def plans(windows: int, growth: Growth, baseline: Transcript) -> Iterator[Plan]:
    """`growth` has the window. There is no plan if the answers that `max_tokens` allows are too short to fill it."""
    answers = [turn.attempts[-1].sent for turn in view(baseline).turns if turn.last and turn.last.reply]
    if not (growth.window and answers):
        return
    characters = min(_MOST_CHARACTERS, growth.window * _CHARACTERS_PER_TOKEN // _ANSWERS_IN_A_WINDOW)
    fault = PlannedFault(LongReply.name, {"request": 1, "characters": characters, "times": "forever"})
    in_a_round = sum(LongReply.room(characters, sent.prompt.constraints.max_tokens or None) for sent in answers)
    rounds = math.ceil(windows * growth.window * _CHARACTERS_PER_TOKEN / in_a_round + _TURNS_AFTER / len(answers))
    if rounds * baseline.requests <= _MOST_REQUESTS:
        yield Plan((fault,), growth=replace(growth, rounds=rounds, is_numbered=True))
