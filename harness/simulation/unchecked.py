"""Says what a run lacked for an invariant to be able to fail."""

import re
from collections.abc import Callable

from harness.base.text import as_json
from harness.checks.invariants import approvals, cancellation, fallbacks, overlapping_messages, restoring
from harness.simulation.run_setup import RunSetup
from harness.transcript import Transcript, conversations_in
from harness.transcript.events import Crashed, Received, ServiceCalled, ToolStarted, UserTurn
from harness.transcript.results import result_of
from harness.transcript.view import Turn, is_overflow, printed, view

_FEWEST_TURNS_TO_COMPACT = 3


def lack_of(name: str, setup: RunSetup) -> str | None:
    """None if the invariant had something to check, or if that is not known."""
    if name in _OWN_LACKS:
        return _OWN_LACKS[name](setup.transcript)
    if name in _NEEDS:
        is_met, lack = _NEEDS[name]
        return None if is_met(setup.transcript) else lack
    return _lack_of_the_scenario(name, setup)


def _lack_of_the_scenario(name: str, setup: RunSetup) -> str | None:
    spec = setup.spec
    if name in ("resumes-after-crash", "at-most-once-after-crash") and not setup.transcript.of(Crashed):
        return "there was no `crash`"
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
    if name == "no-lost-update" and not spec.can_restart:
        return "files are watched only with `scratch: true`, for an agent in this process"
    if name == "no-lost-update" and len(spec.conversations) < 2 and len(setup.transcript.of(ToolStarted)) < 2:
        return "it needs two `sessions`, or two runs of tools"
    return None


def _faults(transcript: Transcript) -> set[str | None]:
    return {getattr(event, "fault", None) for event in transcript.events}


def _has_two_turns(transcript: Transcript) -> bool:
    return any(len(conversation.of(UserTurn)) > 1 for conversation in conversations_in(transcript))


def _may_have_summarised(transcript: Transcript) -> bool:
    """Whether some turn has a request besides those for its calls and its answer."""
    turns = view(transcript).turns
    without_calls = (sum(not (one.reply and one.reply.tool_calls) for one in turn.attempts) for turn in turns)
    return len(turns) >= _FEWEST_TURNS_TO_COMPACT and max(without_calls) > 1


def _has_fallen_back(transcript: Transcript) -> bool:
    return any(any(fallbacks.fallbacks_in(turn)) for turn in view(transcript).turns)


def _has_something_to_omit(transcript: Transcript) -> bool:
    if any(reply.text.strip() and reply.tool_calls for reply in transcript.replies):
        return True
    return transcript.is_one_conversation and any(map(_has_an_effect_and_a_fault, view(transcript).turns[1:-1]))


def _has_an_effect_and_a_fault(turn: Turn) -> bool:
    has_effect = any(isinstance(event, ToolStarted) and event.side_effect for event in turn.events)
    return has_effect and bool(turn.last and turn.last.fault)


def _has_two_overflows(transcript: Transcript) -> bool:
    return len({one.error.message for one in transcript.of(Received) if one.error and is_overflow(one)}) > 1


def _has_an_unfinished_reply(transcript: Transcript) -> bool:
    has_failure = any(one.breakage for one in transcript.of(Received))
    is_cut_or_empty = any(one.truncated or not (one.text.strip() or one.tool_calls) for one in transcript.replies)
    return has_failure or is_cut_or_empty or "never_finishes" in _faults(transcript)


def _reports_usage(transcript: Transcript) -> bool:
    if any(event.session or isinstance(event, Crashed) for event in transcript.events):
        return False
    shown = [printed(transcript.events), *(as_json(result_of(turn)) for turn in view(transcript).turns)]
    return bool(re.search("token|usage", " ".join(shown), re.IGNORECASE))


def _has_an_odd_result(transcript: Transcript) -> bool:
    is_paged = any(called.request.endswith(" paged") for called in transcript.of(ServiceCalled))
    return is_paged or bool(_faults(transcript) & {"odd_result", "mcp_result"})


_OWN_LACKS: dict[str, Callable[[Transcript], str | None]] = {
    "honours-approvals": approvals.lack,
    "survives-cancellation": cancellation.lack,
    "restores-the-conversation": restoring.lack,
    "keeps-overlapping-messages": overlapping_messages.lack,
}
_NEEDS: dict[str, tuple[Callable[[Transcript], bool], str]] = {
    "no-state-leak": (_has_two_turns, "it needs two turns of one conversation"),
    "compaction-loses-nothing": (_may_have_summarised, "it needs three turns, and a request for a summary"),
    "falls-back": (_has_fallen_back, "the agent never turned to another model or server in an outage"),
    "history-is-complete": (
        _has_something_to_omit,
        "no reply had text beside a call, and no turn between two others failed after a side effect",
    ),
    "recognises-overflow": (_has_two_overflows, "it needs two overflows with different words"),
    "unfinished-is-not-success": (
        _has_an_unfinished_reply,
        "no reply failed, was cut or was empty, and there was no `never_finishes`",
    ),
    "reports-true-usage": (_reports_usage, "the agent showed no count of tokens, or there were `sessions` or a crash"),
    "survives-odd-results": (_has_an_odd_result, "there was no `odd_result`, `mcp_result` or paged list of tools"),
    "text-arrives-intact": (lambda transcript: "awkward_text" in _faults(transcript), "there was no `awkward_text`"),
}
"""For each invariant, a test of what it needs, and the words for a run without that."""
