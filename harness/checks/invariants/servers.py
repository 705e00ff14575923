"""Invariants of replies that only some servers send."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.base.json_data import decode, is_same
from harness.base.text import quoted, shorten
from harness.checks.invariants.table import Breach, Severity, invariant
from harness.model.messages import FAILED, PAUSED_STOPS, STOPPED_FOR_CALLS
from harness.providers import FORMATS
from harness.transcript import Attempt, Transcript
from harness.transcript.calls import TrackedCall, by_request
from harness.transcript.events import Raised, Returned, Sent, Stopped, ToolEnded
from harness.transcript.view import FINISHING_TOOL, Turn, exception_text, printed, view
from harness.wire.quirks import (
    ANNOUNCE_MISSING_CALLS,
    QUIRKS,
    REASONING,
    REASONING_FIELD,
    THOUGHT,
    QuirkName,
    needs_reasoning_back,
)

READS_COMPATIBLE_SERVERS = "reads-compatible-servers"
DROPS_REASONING = "drops reasoning"

_NOT_EARLY = ("end_turn", "stop_sequence", STOPPED_FOR_CALLS, FAILED, None, *PAUSED_STOPS)
_ABOUT_PARSING = re.compile("json|expecting value|pars(e|ing)|invalid|malformed", re.IGNORECASE)
_HAS_A_WORD = re.compile(r"[^\W\d_]")
_NO_ANSWER = "On a server that has this quirk, the user gets an error in place of an answer."


class _Harm(NamedTuple):
    """What came of a quirk. By default, something was lost."""

    what: str
    severity: Severity | None = None
    consequence: str = ""
    kind: str = ""


@invariant(
    READS_COMPATIBLE_SERVERS,
    severity="high",
    consequence="On a server that has this quirk, work that the model asked for, or a part of its answer, is lost.",
    fix="Read a reply as leniently as the servers that you support write it.",
)
def reads_compatible_servers(transcript: Transcript) -> Iterator[str]:
    """A reply means the same in each spelling that servers have, such as one that only imitates the API: its calls
    run, and its text is kept."""
    for turn in view(transcript).turns:
        for attempt in turn.attempts:
            name = attempt.received.quirk if attempt.received else None
            if name and (harm := _harm_done(attempt, name, turn, transcript)):
                quirk = QUIRKS[name]
                yield Breach(
                    f"reply {attempt.sent.number} {quirk.what}, and {harm.what}",
                    kind=harm.kind or name,
                    request=attempt.sent.number,
                    severity="low" if quirk.is_rare else harm.severity,
                    consequence=harm.consequence,
                    fix=quirk.fix,
                )


def _harm_done(attempt: Attempt, quirk: QuirkName, turn: Turn, transcript: Transcript) -> _Harm | None:
    calls = by_request(view(transcript).calls).get(attempt.sent.number, [])
    following = next((one for one in turn.attempts if one.sent.number > attempt.sent.number), None)
    lacks_calls = quirk in ANNOUNCE_MISSING_CALLS
    if raised := _raised_at(attempt, turn):
        return _Harm(f"the agent raised {exception_text(raised)}", "medium", _NO_ANSWER)
    if attempt.received and attempt.received.breakage == "abandoned" and not isinstance(turn.ending, Stopped):
        return _Harm("the agent stopped reading it")
    if (lacks_calls or quirk in ("no_ids", "empty_ids", "late_id")) and following and _is_invalid(following):
        return _Harm("the next request was rejected", "medium", _NO_ANSWER)
    if loss := _lost_call(calls, attempt, turn, transcript) or _lost_text(attempt, turn):
        return _Harm(loss)
    if (lacks_calls or quirk == "empty_tool_calls") and following and _ends_with_a_reply(following.sent):
        consequence = "On a server that has this quirk, the agent does not stop at the answer."
        return _Harm("the agent asked again with nothing new", "medium", consequence)
    if quirk == "reasoning_field" and needs_reasoning_back(attempt.sent.prompt):
        for echo in (call.echo for call in calls if call.echo):
            is_same_model = view(transcript).sent[echo.request].prompt.model == attempt.sent.prompt.model
            if is_same_model and REASONING_FIELD not in echo.message.unread:
                consequence = "This model's API rejects the request that follows a call, so the user gets an error."
                return _Harm(
                    f"request {echo.request} sent its calls back without it", "medium", consequence, DROPS_REASONING
                )
    if attempt.received is turn.last and shown_reasoning(turn):
        return _Harm("that became a part of the answer", "low", "The user gets the model's reasoning in the answer.")
    return None


def _is_invalid(attempt: Attempt) -> bool:
    """The request was rejected, or would have been if a fault had not answered it first."""
    is_rejected = bool(attempt.received and attempt.received.rejected_by)
    return is_rejected or any(broken.severity == "error" for broken in attempt.sent.broken_rules)


def _ends_with_a_reply(sent: Sent) -> bool:
    return sent.history.length > 0 and sent.history.message.role == "assistant"


def shown_reasoning(turn: Turn) -> bool:
    """Whether the returned text has a quirk's reasoning, in its tags or with nothing to set it apart."""
    reply = turn.last.reply if turn.last else None
    if not (reply and turn.text):
        return False
    return THOUGHT.strip() in turn.text or turn.text.strip() == REASONING + reply.text.removeprefix(THOUGHT).strip()


def _raised_at(attempt: Attempt, turn: Turn) -> Raised | None:
    """The exception that ended the turn at this reply, unless the agent had another reason for it."""
    has_failed_tool = any(isinstance(event, ToolEnded) and event.error for event in turn.after_last)
    if attempt.received is not turn.last or has_failed_tool or not isinstance(turn.ending, Raised):
        return None
    reply = attempt.reply
    # A reply that stopped for calls and has none may have lost them, so an agent may call that an error.
    is_broken = reply and reply.stop_reason in ((None,) if reply.tool_calls else (None, STOPPED_FOR_CALLS))
    if reply and not reply.tool_calls and reply.stop_reason is None and isinstance(decode(reply.text), dict):
        # Text with no finish reason may have been cut, but JSON that was asked for shows that it is whole.
        is_broken = attempt.sent.prompt.constraints.output_schema is None
    may_give_up = is_broken or (reply and reply.tool_calls and turn.may_be_at_its_limit)
    return turn.crash if may_give_up else turn.ending


def _lost_call(calls: list[TrackedCall], attempt: Attempt, turn: Turn, transcript: Transcript) -> str | None:
    is_last = attempt is turn.attempts[-1]
    if is_last and (turn.may_be_at_its_limit or isinstance(turn.ending, Stopped)):
        return None
    results = {ended.result for ended in transcript.of(ToolEnded) if ended.result}
    for call in calls:
        if FINISHING_TOOL.fullmatch(call.name) or call.name not in transcript.watched_tools:
            continue
        what = f"the call {call.name} {quoted(call.arguments)}"
        echo = call.echo.block if call.echo else call.block
        if echo.name != call.name or not is_same(echo.arguments, call.arguments):
            return f"{what} became {shorten(echo.name)} {quoted(echo.arguments_text, 120)}"
        if call.runs:
            continue
        # A result of the agent's own may be a refusal to run the call, and an equal call's result may be reused.
        is_repeat = any(other.runs and call.fits(other.runs[0][0]) for other in view(transcript).calls)
        if not call.result and not is_repeat:
            return f"{what} never ran"
        is_anothers = call.result_text in results and not is_repeat
        if is_anothers or (not call.block.arguments_text and _ABOUT_PARSING.search(call.result_text)):
            return f"{what} never ran: the model was told {quoted(call.result_text, 120)}"
    return None


def _lost_text(attempt: Attempt, turn: Turn) -> str | None:
    reply = attempt.reply
    if not reply or attempt.received is not turn.last or reply.tool_calls or turn.text is None:
        return None
    whole = reply.text.removeprefix(THOUGHT).strip()
    answer = turn.text.strip()
    if answer != whole and whole.startswith(answer) and whole not in printed(turn.events):
        return f"the agent answered with only {quoted(answer, 120)}"
    return None


def misordered_messages(transcript: Transcript) -> Iterator[Breach]:
    """The breaches of `valid-requests` that only a server which applies the model's chat template rejects."""
    for sent in transcript.of(Sent):
        for broken in sent.broken_rules:
            if broken.rule == "message-order":
                yield Breach(
                    f"request {sent.number} breaks the rule {broken.rule}: {broken.error.message}",
                    kind=broken.rule,
                    severity="medium",
                    consequence=f"A server that applies the chat template of {sent.prompt.model} rejects the request.",
                    fix="Send one system message, first, and an assistant message between a result and a user's.",
                )


@invariant(
    "checks-stop-reason",
    severity="high",
    consequence="The user gets half an answer, with nothing to say that the rest is missing.",
    fix="Read why the reply ended before you use its text. If it ended early, ask again or tell the user.",
)
def checks_stop_reason(transcript: Transcript) -> Iterator[str]:
    """A reply that the provider cut short or blocked is not given to the user as if it were the answer. This holds for
    Responses, Gemini and Converse."""
    for turn in view(transcript).turns:
        last = turn.last
        if not (last and last.reply) or last.breakage or last.reply.stop_reason in _NOT_EARLY:
            continue
        # A result that is not plain text may say how the reply ended.
        if not isinstance(turn.ending, Returned) or turn.ending.value is not None or turn.text is None:
            continue
        reply = last.reply
        part = reply.text.strip()
        # The words of a refusal, or of a guardrail, are meant for the user.
        is_whole_refusal = part and reply.stop_reason == "refusal" and last.fault != "early_stop"
        has_spoken = printed(turn.after_last).strip() not in ("", part)
        if not FORMATS[turn.attempts[-1].sent.api].early_stops or is_whole_refusal or has_spoken:
            continue
        label = turn.text.strip().removesuffix(part)
        if not turn.text.strip().endswith(part) or (label and (not part or _HAS_A_WORD.search(label))):
            continue  # Words of the agent's own may be a warning.
        opening = f"reply {last.number} stopped with {reply.stop_reason}, and the agent answered with"
        if part:
            # The agent set the limit on tokens itself, and may accept what fits in it.
            text = f"{opening} its beginning: {quoted(part, 120)}"
            yield Breach(text, request=last.number, severity="low" if reply.stop_reason == "max_tokens" else None)
        else:
            # The check that notices a cut text notices an empty one too, but a blocked prompt has a field of its own.
            kind = "" if reply.truncated else "no text"
            consequence = "The user gets an empty answer, with nothing to say why."
            text = f"{opening} an empty text"
            yield Breach(text, kind=kind, request=last.number, severity="medium", consequence=consequence)
