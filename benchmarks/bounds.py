"""The floor with one of a run's duties added at a time, and nothing else of ours. It shows which targets can be met."""

import json
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import anthropic
import httpx2
from pydantic_core import from_json, to_json

import harness
from benchmarks import conversation
from benchmarks.conversation import bare_client, converse
from benchmarks.measure import Figure, Race
from benchmarks.scripted import FLOOR
from harness.providers import FORMATS
from harness.wire.rules import Context


def _client_that_reads(turns: int, look_at: Callable[[Any], object]) -> anthropic.Anthropic:
    """The least that a fake model does. Both conversions are compiled code."""
    replies = cycle([json.loads(body) for body in conversation.replies(turns)])

    def answer(request: httpx2.Request) -> httpx2.Response:
        look_at(from_json(request.content))
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=to_json(next(replies)))

    http = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    return anthropic.Anthropic(api_key=conversation.KEY, http_client=http)


def _check_rules(body: Any) -> None:
    assert not FORMATS["anthropic"].check(body, Context())


def _run(turns: int, rounds: int, batch: int) -> Iterator[Figure]:
    bare = bare_client(conversation.replies(turns))
    reading, checking = _client_that_reads(turns, len), _client_that_reads(turns, _check_rules)

    def in_a_run(client: anthropic.Anthropic) -> None:
        with harness.simulate(script=[], expect={"requests": 0}):
            converse(client, turns)

    contenders = {
        FLOOR: lambda: converse(bare, turns),
        "parsing each request and writing its reply": lambda: converse(reading, turns),
        "that, and the API's rules": lambda: converse(checking, turns),
        "virtual time, seeds and the network guard alone": lambda: in_a_run(bare),
        "all of these, with no script, transcript or check": lambda: in_a_run(checking),
    }
    race = Race(contenders, rounds=rounds, batch=batch)
    yield race.time(FLOOR)
    yield from (race.ratio(name, FLOOR) for name in list(contenders)[1:])


def three_turns(folder: Path) -> Iterator[Figure]:
    """What a run of 3 turns cannot do without"""
    return _run(3, rounds=35, batch=5)


def hundred_turns(folder: Path) -> Iterator[Figure]:
    """What a run of 100 turns cannot do without"""
    return _run(100, rounds=10, batch=1)
