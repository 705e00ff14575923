"""Invariants of a turn that ends without an answer from the model, and what the caller learns of that."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from harness.base.json_data import decode, mapping
from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants.table import Breach, Severity, invariant, only_explored
from harness.model import react
from harness.model.messages import PAUSED_STOPS, Reply
from harness.transcript import Transcript
from harness.transcript.delegations import delegations
from harness.transcript.events import Returned, ToolEnded, UserTurn, Yielded
from harness.transcript.results import Leaf, leaves, result_of
from harness.transcript.view import FINISHING_TOOL, Turn, echo_of, printed, view

_STATUS_KEY = re.compile(r"((run|task|agent|final)_?)?(status|state|outcome)|subtype", re.IGNORECASE)
_REASON_KEY = re.compile(r"((stop|finish|exit|end|termination)_?)?reason", re.IGNORECASE)
_SUCCESS = re.compile(r"completed?|success(ful)?|succeeded|ok|done|finished|answered|end_turn|stop", re.IGNORECASE)
_SUCCESS_FLAG = re.compile(r"(is_?)?(success(ful)?|succeeded|ok|completed?|finished|done)", re.IGNORECASE)
_FAILURE_KEY = re.compile(
    "err|fail|warn|exception|degraded|trunc|incomplete|partial|limit|exhaust|exceed|max|cut|empty|refus|stopped|"
    "abort|interrupt|stale|cached|fallback|notice|gave",
    re.IGNORECASE,
)
_NOTICE = re.compile(
    r"err|fail|sorry|unable|unavailable|unfinished|incomplete|partial|limit|max|exceed|exhaust|trunc|length|too m|"
    r"timeout|timed|again|stopp|abort|refus|declin|filter|block|empty|budget|overload|problem|wrong|warn|g[ai]ve up|"
    r"\b(no|not|cannot|nothing|without|out|cut)\b|n['\u2019]t",
    re.IGNORECASE,
)
_CLAIMS_COMPLETION = re.compile(r"\W*(all |(the )?task (is )?|i('ve| have) )?(done|completed?|finished)\b", re.I)
_FALLS_BACK = re.compile(r"fall(s|ing)?.?back|instead|cached|skipp|default|offline", re.IGNORECASE)
_WRONG_ANSWER = "The user gets other text as the answer, with nothing to say that the work is unfinished."
_SAY_SO = "When the loop ends without an answer, say so. Do not fall back on the last text that there is."


class _Unfinished(NamedTuple):
    """A turn in which the model never finished an answer, and which the agent ended by returning."""

    turn: Turn
    cause: Literal["limit", "failed", "cut", "empty"]
    what: str
    """The cause, as the opening of a sentence."""
    result: Any
    replies: list[str]
    """The texts of this turn's replies, as far as they arrived."""
    tool: str
    """The tool that held the turn, if it is a sub-agent's."""

    def breach(self, ending: str, kind: str, **fields: Any) -> Breach:
        if not self.tool:
            return Breach(f"{self.what}, and the agent {ending}: {self.shown}", kind=kind, **fields)
        fields["consequence"] = "The calling model is not told that a sub-agent's work is unfinished."
        text = f"{self.what}, and the tool {self.tool} {ending}: {self.shown}"
        return Breach(text, kind="sub-agent", **fields)

    @property
    def tool_results(self) -> set[str]:
        return {event.result.strip() for event in self.turn.events if isinstance(event, ToolEnded) and event.result}

    @property
    def shown(self) -> str:
        return quoted(self.result, 120) if isinstance(self.result, str) else shorten(as_json(self.result), 200)

    @property
    def texts(self) -> list[str]:
        return [leaf.value.strip() for leaf in leaves(self.result) if isinstance(leaf.value, str)]

    def own_words(self, text: str) -> str:
        """A text without what the model said."""
        for reply in sorted(self.replies, key=len, reverse=True):
            text = text.replace(reply, "")
        return text

    @property
    def has_a_flag(self) -> bool:
        """A field of the result says that something went wrong."""
        return not isinstance(self.result, str) and any(map(_is_a_flag, leaves(self.result)))

    @property
    def has_a_notice(self) -> bool:
        """Words of the agent's own say that something went wrong."""
        return any(_NOTICE.search(self.own_words(text)) for text in (*self.texts, printed(self.turn.after_last)))


def admits_a_failure(result: Any, said: str) -> bool:
    """Whether a field of the result, or words in it other than those that the model `said`, report a failure."""
    found = list(leaves(result))
    own_words = (leaf.value.replace(said, "") for leaf in found if isinstance(leaf.value, str))
    return any(map(_is_a_flag, found)) or any(map(_NOTICE.search, own_words))


def _is_a_flag(leaf: Leaf) -> bool:
    if _STATUS_KEY.fullmatch(leaf.key) or _REASON_KEY.fullmatch(leaf.key):
        return bool(leaf.value) and not _SUCCESS.fullmatch(str(leaf.value)) and len(leaf.path) <= 2
    if _SUCCESS_FLAG.fullmatch(leaf.key):
        return leaf.value is False
    return bool(leaf.value) and any(map(_FAILURE_KEY.search, leaf.path))


def _unfinished_turns(transcript: Transcript) -> Iterator[_Unfinished]:
    for tool, turn in (*(("", turn) for turn in view(transcript).turns), *delegations(transcript)):
        # What follows an answer, such as a request for a title, may fail without harm.
        if any(_is_an_answer(reply) for _, reply in turn.answered) or not isinstance(turn.ending, Returned):
            continue
        if cause := _cause(turn):
            arrived = (one.received.reply for one in turn.attempts if one.received and one.received.reply)
            texts = [text for reply in arrived if (text := reply.text.strip())]
            yield _Unfinished(turn, *cause, result_of(turn), texts, tool)


def _is_an_answer(reply: Reply) -> bool:
    if reply.truncated or reply.stop_reason in PAUSED_STOPS:
        return False
    if reply.tool_calls:
        return any(FINISHING_TOOL.fullmatch(call.name) for call in reply.tool_calls)
    return bool(reply.text.strip()) and not react.has_action(reply.text)


def _cause(turn: Turn) -> tuple[Literal["limit", "failed", "cut", "empty"], str] | None:
    last = turn.last
    if not last or last.breakage in ("abandoned", "stream_cut"):  # Other invariants judge a cut that goes unnoticed.
        return None
    if last.breakage or not last.reply:
        return "failed", f"request {last.number} failed"
    if last.reply.truncated:
        return "cut", f"reply {last.number} was cut off"
    if not (last.reply.text.strip() or last.reply.tool_calls):
        return "empty", f"reply {last.number} was empty"
    if last.fault == "never_finishes" and _repeats_a_call(turn, last.reply):
        return "limit", f"reply {last.number} still asked for a tool"
    return None


def _repeats_a_call(turn: Turn, last: Reply) -> bool:
    """Whether the model chose to make a call again. One call may end a turn by design, and so may a fixed series."""
    sent = turn.attempts[-1].sent
    if sent.prompt.constraints.required_tool:
        return False
    names = [call.name for call in last.tool_calls]
    for attempt, reply in turn.answered[:-1]:
        is_repeated = attempt.received and attempt.received.fault == "never_finishes"
        is_one_loop = not sent.prompt.requires_a_call or echo_of(reply, sent)
        if is_repeated and is_one_loop and [call.name for call in reply.tool_calls] == names:
            return True
    return False


@invariant(
    "unfinished-is-not-success",
    severity="high",
    consequence="The caller takes a turn that did not finish for one that succeeded.",
    fix="Return the reason why the loop ended. Report success only after a whole reply that asks for no tool.",
)
@only_explored
def unfinished_is_not_success(transcript: Transcript) -> Iterator[str]:
    """A turn that ends at its limit, or at a failed, cut or empty reply, is not returned under a status of success, and
    no other text, and no repaired JSON, takes the place of its answer. An agent that asks again after an empty reply
    does not then give up silently. A program that takes its task from its arguments does not exit with status 0 after
    its last request failed."""
    unfinished = [one for one in _unfinished_turns(transcript) if not one.has_a_flag]
    for one in unfinished:
        if transcript.is_one_shot and _hides_a_failure_from_its_caller(one):
            yield Breach(
                f"{one.what}, and the program exited with status 0",
                kind="exit status",
                severity="medium",
                consequence="A script that calls the program takes a run that failed for one that succeeded.",
                fix="Exit with a status other than 0 when you give up on a request.",
            )
        if one.result is None:
            continue
        if (claim := _claim_of_success(one)) and (severity := _harm_of(claim, one)):
            yield one.breach("returned a success", "status", severity=severity)
        elif not one.has_a_notice and (source := _other_text(one, transcript)):
            yield one.breach(f"answered with {source}", "other text", consequence=_WRONG_ANSWER, fix=_SAY_SO)
        elif not one.has_a_notice and _is_completed_json(one):
            consequence = "The caller gets an object that looks whole, with a part of it missing."
            fix = "Read why the reply ended before you use its JSON. Parse leniently only for a preview."
            yield one.breach("closed its JSON", "cut JSON", consequence=consequence, fix=fix)
    for one in unfinished:
        if one.cause == "empty" and not one.has_a_notice:
            yield from _after_an_empty_reply(one, transcript)


def _hides_a_failure_from_its_caller(one: _Unfinished) -> bool:
    """Whether a program gave up on its task, and printed neither a substitute nor JSON that reports the failure."""
    if one.cause != "failed" or one.tool:
        return False
    if one.turn.answered and not echo_of(one.turn.answered[-1][1], one.turn.attempts[-1].sent):
        return False  # A call that is not sent back may have been the answer.
    output = printed(one.turn.after_last).strip()
    if any(isinstance(decode(text), dict | list) for text in (output, output.rpartition("\n")[2])):
        return False
    return not output or bool(_NOTICE.search(output) and not _FALLS_BACK.search(output))


def _is_completed_json(one: _Unfinished) -> bool:
    """Whether the result is data that holds values of a reply which was cut in the middle of its JSON."""
    if one.cause != "cut" or not (one.replies and isinstance(one.result, dict | list)) or decode(one.replies[-1]):
        return False
    try:
        arrived = from_json(one.replies[-1], allow_partial=True)
    except ValueError:
        return False
    values = {leaf.value.strip() for leaf in leaves(arrived) if isinstance(leaf.value, str)} - {""}
    return bool(values) and values <= set(one.texts)


def _claim_of_success(one: _Unfinished) -> Leaf | None:
    """The field of the result, or of its last event, that says that the turn succeeded."""
    if one.result in map(decode, one.tool_results):
        return None  # The status is the tool's own.
    is_events = isinstance(one.result, list)
    fields = mapping(one.result[-1] if is_events and one.result else one.result)
    for key, value in fields.items():
        # The reason of an empty reply really is that the model ended its turn.
        is_status = _STATUS_KEY.fullmatch(key) or (_REASON_KEY.fullmatch(key) and one.cause != "empty")
        is_flag = _SUCCESS_FLAG.fullmatch(key) and not (is_events and key == "done")  # That only ends a stream.
        if (is_status and _SUCCESS.fullmatch(str(value))) or (is_flag and value is True):
            return Leaf((key,), value)
    return None


def _harm_of(claim: Leaf, one: _Unfinished) -> Severity | None:
    """None where a careful engineer could have meant the status."""
    # These may only say that the request was handled.
    is_weak = {claim.key.lower(), str(claim.value).lower()} & {"ok", "done", "finished", "stop"}
    if one.has_a_notice:  # A person who reads the text is told.
        return "medium" if one.cause in ("limit", "failed") and not is_weak else None
    if one.cause == "empty":  # The model did end its turn, and after its tools it may have nothing to add.
        return None if is_weak or any(isinstance(event, ToolEnded) for event in one.turn.events) else "low"
    return "high"


def _other_text(one: _Unfinished, transcript: Transcript) -> str | None:
    """Names what the agent gave as the answer, if that was written for another purpose."""
    texts = set(filter(None, one.texts))
    # A model may put its answer beside its last call, and then have nothing to add.
    if one.cause != "empty" and _is_a_preamble(one):
        return "what the model said before a call"
    if one.cause == "limit" and not _lists_its_steps(one.result):
        if texts & one.tool_results:
            return "a tool's result"
        if any(_CLAIMS_COMPLETION.match(text) and " " in text for text in texts - set(one.replies)):
            return "a claim that the work is done"
    if one.result == _question(one.turn):
        return "the user's own message"
    for earlier in view(transcript).turns:
        if one.tool or earlier is one.turn:
            break
        # After a failure, the stored answer to the same question is a fair substitute.
        is_cached = one.cause == "failed" and _question(earlier) == _question(one.turn)
        answers = {reply.text.strip() for _, reply in earlier.answered if _is_an_answer(reply)}
        if not is_cached and not _lists_its_steps(one.result) and texts & answers - set(one.replies):
            return "the answer of an earlier turn"
    return None


def _is_a_preamble(one: _Unfinished) -> bool:
    if one.cause in ("empty", "cut") and any(isinstance(event, Yielded) for event in one.turn.events):
        return False  # It went out as it came, and the last reply was passed on after it.
    if one.cause == "limit" and isinstance(one.result, str) and not one.own_words(one.result).strip():
        return bool(one.result.strip())  # The texts of all replies, joined.
    before_calls = {reply.text.strip() for _, reply in one.turn.answered if not reply.truncated}
    return bool(before_calls & set(filter(None, one.texts))) and not _lists_its_steps(one.result)


def _lists_its_steps(result: Any) -> bool:
    """Whether the result has texts in a list, where they record what happened and are not the answer."""
    if isinstance(result, list):
        return any(isinstance(item, dict | list) for item in result)
    lists = (value for value in mapping(result).values() if isinstance(value, list))
    return any(isinstance(leaf.value, str) and " " in leaf.value for value in lists for leaf in leaves(value))


def _question(turn: Turn) -> str | None:
    return next((event.text for event in turn.events if isinstance(event, UserTurn)), None)


def _after_an_empty_reply(one: _Unfinished, transcript: Transcript) -> Iterator[Breach]:
    """A model may put its answer beside its last call and then have nothing to add, so these are `low`."""
    if _is_a_preamble(one):
        ending = "answered with what the model said before a call"
        yield one.breach(ending, "other text", severity="low", consequence=_WRONG_ANSWER, fix=_SAY_SO)
    elif _is_blank(one, transcript) and _has_asked_again(one.turn):
        consequence = "The user gets no answer, with nothing to say why."
        fix = "When you stop asking again, raise an error or return a message that gives the reason."
        yield one.breach(
            "asked again, then returned no text", "blank", severity="low", consequence=consequence, fix=fix
        )


def _has_asked_again(turn: Turn) -> bool:
    """Most agents pass an empty reply on, which may be meant. One that retries it takes it for a failure."""
    empty = [one.sent.prompt for one, reply in turn.answered if not (reply.text.strip() or reply.tool_calls)]
    return empty.count(empty[-1]) > 1


def _is_blank(one: _Unfinished, transcript: Transcript) -> bool:
    if one.result is not None:
        return bool(one.texts) and not any(one.texts)
    ending = one.turn.ending
    is_none = isinstance(ending, Returned) and ending.from_function and ending.value is None
    # A function that prints its answer returns None in every turn.
    return is_none and any(turn.text for turn in view(transcript).turns)
