"""Finds the turns of sub-agents: conversations with tools of their own that an agent holds to answer a call."""

from collections.abc import Iterator

from harness.transcript import Transcript
from harness.transcript.calls import by_request
from harness.transcript.events import Returned, ToolEnded
from harness.transcript.view import Turn, view


def delegations(transcript: Transcript) -> Iterator[tuple[str, Turn]]:
    """Each call's tool, with a turn that ends by returning the result that the calling model got.

    Parallel calls are left out, since their requests cannot be told apart.
    """
    seen = view(transcript)
    calls = by_request(seen.calls)
    for turn in seen.turns:
        for asking in (attempt for attempt in turn.attempts if len(calls.get(attempt.sent.number, ())) == 1):
            [call] = calls[asking.sent.number]
            if not (call.result and call.answered_in and asking.received) or call.result.is_error:
                continue
            inner = [one for one in turn.attempts if asking.sent.number < one.sent.number < call.answered_in]
            tools = [one.sent.prompt.tools for one in inner]
            if inner and all(tools) and asking.sent.prompt.tools not in tools:
                answering = seen.sent[call.answered_in]
                during = turn.between(asking.received, answering)
                events = [event for event in during if not (isinstance(event, ToolEnded) and event.name == call.name)]
                yield call.name, Turn([*events, Returned(answering.at, call.result_text)], inner)
