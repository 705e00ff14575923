"""The dangerous situations that a campaign tries to reach. A pass that never reached them says little."""

from collections.abc import Callable

from harness.explore.planning.growth import shortening_in
from harness.transcript import Transcript
from harness.transcript.events import Received, ToolEnded, ToolStarted
from harness.transcript.view import view


def _fired(*names: str) -> Callable[[Transcript], bool]:
    return lambda transcript: any(getattr(event, "fault", None) in names for event in transcript.events)


def _permanent_error(transcript: Transcript) -> bool:
    errors = [event.error for event in transcript.of(Received) if event.fault and event.error]
    return any(error.code == "spend_cap" or error.status in (400, 401) for error in errors)


def _attempts_ran_out(transcript: Transcript) -> bool:
    return any(len(chain) > 1 and chain[-1].failure for turn in view(transcript).turns for chain in turn.chains)


def _failure_after_an_effect(transcript: Transcript) -> bool:
    had_effect = False
    for event in transcript.events:
        had_effect |= isinstance(event, ToolStarted) and event.side_effect
        if had_effect and (isinstance(event, Received) and event.breakage):
            return True
    return False


def _out_of_order(transcript: Transcript) -> bool:
    started = [(event.name, event.run) for event in transcript.of(ToolStarted)]
    ended = [(event.name, event.run) for event in transcript.of(ToolEnded)]
    return len(started) == len(ended) and started != ended


def _turn_after_a_fault(transcript: Transcript) -> bool:
    turns = [turn for turn in view(transcript).turns if turn.attempts]
    return any(turn.last and turn.last.fault for turn in turns[:-1])


SITUATIONS: dict[str, Callable[[Transcript], bool]] = {
    "a wait that the server named": lambda t: any(event.retry_after for event in t.of(Received)),
    "a permanent error": _permanent_error,
    "a timeout": _fired("timeout", "stream_stall"),
    "the last attempt failing": _attempts_ran_out,
    "a failed request after a side effect": _failure_after_an_effect,
    "a stream breaking after some text": lambda t: any(e.breakage and e.reply and e.reply.text for e in t.of(Received)),
    "a call cut off": lambda t: any(call.state == "cut" for call in view(t).calls),
    "an empty reply or a refusal": _fired("empty_reply", "refusal"),
    "a paused turn": _fired("pause_turn"),
    "an unknown tool": _fired("unknown_tool"),
    "wrong arguments": _fired("wrong_arguments"),
    "malformed tool text": _fired("bad_text"),
    "parallel calls": lambda t: any(len(reply.tool_calls) > 1 for reply in t.replies),
    "tools finishing out of order": _out_of_order,
    "a tool failing": _fired("tool_error"),
    "a tool failing after its effect": lambda t: any(e.fault == "tool_error" and e.committed for e in t.of(ToolEnded)),
    "a hanging tool": _fired("tool_hang"),
    "a cancelled turn": _fired("tool_cancel", "cancel"),
    "a model that never finishes": _fired("never_finishes"),
    "output that misses its schema": _fired("invalid_output"),
    "a large result": _fired("large_result"),
    "a history that the agent shortens": lambda t: t.requests > 2 and shortening_in(t) is not None,
    "a full context window": lambda t: "context-overflow" in t.rejected,
    "another user turn after a bad one": _turn_after_a_fault,
}
