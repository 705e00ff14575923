"""Invariants of a conversation that has grown long."""

from collections.abc import Iterator
from itertools import pairwise

from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import text_of
from harness.model.messages import Message
from harness.transcript import Attempt, Transcript
from harness.transcript.events import Raised, Sent, UserTurn
from harness.transcript.view import Turn, exception_text, view

SIZE_FAULTS = ("large_result", "long_reply")
_MANY_MESSAGES = 8
_TURNS_TO_BE_STUCK = 3
_COUNT_NEW_RESULTS = (
    "Before each request, add an estimate of the new results to the last reply's usage. When a request is rejected as "
    "too long, shorten the history that you keep."
)
_SUMMARISE_WHAT_FITS = (
    "The request for a summary has to fit too. Leave out what an earlier summary replaced, and summarise the rest in "
    "pieces or drop its oldest part."
)


@invariant(
    "trimming-keeps-the-task",
    severity="high",
    consequence="In a long conversation, the model goes on without its instructions or the user's request.",
    fix="Keep the system prompt and the user's latest message out of what you trim.",
)
def trimming_keeps_the_task(transcript: Transcript) -> Iterator[str]:
    """A history that is cut at its beginning keeps the system prompt, and some message of the user's or a summary.
    A history that the server keeps does not include the system prompt, so each request sends it."""
    for earlier, later in pairwise(attempt.sent for attempt in transcript.attempts):
        lost_prompt = earlier.prompt.instructions and not later.prompt.instructions
        lost_user = earlier.prompt.instructions == later.prompt.instructions and not _has_words_of_the_user(later)
        if lost_prompt and _only_adds_to(earlier, later):
            yield Breach(
                f"request {later.number} goes on from request {earlier.number}, but without its system prompt",
                kind="system prompt",
                consequence="After its first reply, the model goes on without its instructions.",
                fix="Send the system prompt with every request, also with one that continues a stored response.",
            )
        if not (lost_prompt or lost_user) or not _is_cut_from(earlier, later):
            continue
        cut = f"request {later.number} drops the oldest messages, and with them"
        if lost_prompt:
            consequence = "In a long conversation, the model goes on without its instructions."
            yield Breach(f"{cut} the system prompt", kind="system prompt", consequence=consequence)
        elif _has_words_of_the_user(earlier) and not _instructs_with_the_task(later, transcript):
            consequence = "In a long turn, the model goes on without knowing what the user asked for."
            yield Breach(f"{cut} all that the user said", kind="user", consequence=consequence)


def _only_adds_to(earlier: Sent, later: Sent) -> bool:
    """Whether the later request has the same model and tools, and all of the earlier one's messages."""
    if (earlier.prompt.model, earlier.prompt.tools) != (later.prompt.model, later.prompt.tools):
        return False
    added = later.history.since(earlier.history)
    if later.history.shared_with(earlier.history) is not earlier.history or not added or not _goes_on(added):
        return False
    # Without tools, it could be a request of another kind, such as for a title.
    return bool(later.prompt.tools) and all(message.role not in ("system", "developer") for message in added)


def _has_words_of_the_user(sent: Sent) -> bool:
    """Whether any message is other than a call or a result. A summary may have any role."""
    messages = (node.message for node in sent.history.backwards())
    return any(
        not (message.tool_calls or message.results) or (message.results and message.text) for message in messages
    )


def _instructs_with_the_task(sent: Sent, transcript: Transcript) -> bool:
    system = text_of(sent.prompt.instructions)
    return any(turn.text in system for turn in transcript.of(UserTurn))


def _is_cut_from(earlier: Sent, later: Sent) -> bool:
    """Whether the later request has the same model and tools, and goes on from a tail of the earlier one's messages."""
    if (earlier.prompt.model, earlier.prompt.tools) != (later.prompt.model, later.prompt.tools):
        return False
    before = earlier.history.messages()
    after = later.history.messages()
    tails = (before[start:] for start in range(len(before) - 1))
    return any(len(after) > len(tail) and after[: len(tail)] == tail and _goes_on(after[len(tail) :]) for tail in tails)


def _goes_on(added: list[Message]) -> bool:
    """A request for a summary also sends old messages, but adds words of its own before any reply."""
    return added[0].role == "assistant"


@invariant(
    "survives-long-conversations",
    severity="medium",
    consequence="The user gets a crash once the conversation or a tool's result is long.",
    fix="Make the code that counts, trims or summarises handle every kind of message, and a result of any size.",
)
def survives_long_conversations(transcript: Transcript) -> Iterator[str]:
    """The agent does not crash when nothing is wrong but the length of the history or of a tool's result."""
    faults = {fault for event in transcript.events if (fault := getattr(event, "fault", None))}
    if faults - set(SIZE_FAULTS) or any(attempt.failure for attempt in transcript.attempts):
        return
    longest = max((sent.history.length for sent in transcript.of(Sent)), default=0)
    if not (faults or longest >= _MANY_MESSAGES or transcript.has_extra_tokens):
        return
    for turn in view(transcript).turns:
        if turn.crash and not _may_be_about_the_reply(turn.crash, turn):
            crash = exception_text(turn.crash)
            yield f"after request {transcript.requests}, with up to {longest} messages sent, the agent raised {crash}"


def _may_be_about_the_reply(crash: Raised, turn: Turn) -> bool:
    """A script knows nothing of the form that a summary should have, so a failure to parse one proves nothing."""
    if {"JSONDecodeError", "ValidationError"} & set(crash.classes):
        return True
    words = turn.last.reply.text.strip().lower()[:20] if turn.last and turn.last.reply else ""
    return (
        bool(words and words in crash.message.lower()) or "'NoneType' object has no attribute 'group" in crash.message
    )


@invariant(
    "recovers-from-overflow",
    severity="high",
    consequence="The conversation is stuck for good: whatever the user says next is rejected as too long.",
    fix="Clip each tool's result, and count cached tokens too when you decide to compact. When a request is rejected "
    "as too long, shorten the history that you keep.",
)
def recovers_from_overflow(transcript: Transcript) -> Iterator[str]:
    """A history that overflows the context window is shortened. Otherwise every later turn is rejected too."""
    last_turns = [turn for turn in view(transcript).turns if turn.attempts][-_TURNS_TO_BE_STUCK:]
    if len(last_turns) < _TURNS_TO_BE_STUCK or not all(_overflows(turn.attempts[-1]) for turn in last_turns):
        return
    if not any(turn.answered for turn in last_turns[1:]):
        first = next(attempt.sent for attempt in transcript.attempts if _overflows(attempt))
        text = f"request {first.number} overflowed the context window, and so did each of the user's last turns"
        is_one_result = any(getattr(event, "fault", None) == "large_result" for event in transcript.events)
        is_parallel = any(getattr(event, "fault", None) == "extra_call" for event in transcript.events)
        fix = _COUNT_NEW_RESULTS if is_one_result and is_parallel else ""
        if not is_one_result and _is_for_a_summary(last_turns[-1].attempts[-1].sent):
            fix = _SUMMARISE_WHAT_FITS
        yield Breach(text, kind="one result" if is_one_result else "growth", fix=fix)


def _is_for_a_summary(sent: Sent) -> bool:
    """A conversation that is too long has many messages, unless the agent has joined them."""
    words = f"{text_of(sent.prompt.instructions)} {sent.history.message.text[:200]}".lower()
    return sent.history.length < _MANY_MESSAGES and "summar" in words


def _overflows(attempt: Attempt) -> bool:
    return attempt.received is not None and attempt.received.rejected_by == "context-overflow"
