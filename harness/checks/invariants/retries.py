"""Invariants of how the agent meets a failed request."""

from collections.abc import Iterator
from itertools import pairwise

from harness.base.text import count, quoted, seconds
from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.transcript import Attempt, Transcript
from harness.transcript.events import Event, Printed, Raised, Received, Sent, ToolEnded
from harness.transcript.view import Turn, is_overflow, is_permanent, view

_MILLISECOND = 0.001
_MILLISECONDS_IN_A_SECOND = 1000
_NOTICEABLE_SECONDS = 0.25
_SHORT_RETRY_AFTER_SECONDS = 10  # Beyond this, giving up may be the agent's time budget at work.
_FEW_REPLIES = 3
_DEADLINE_STEP_SECONDS = 5
_AFTER_A_REFUSAL = "After a refusal, tell the user, or change the request."


def cause_of(failure: Received) -> str:
    if failure.error and failure.breakage == "error":
        return "the spend-cap 429" if failure.error.code == "spend_cap" else f"a {failure.error.status}"
    names = {"timeout": "a timeout", "disconnect": "a lost connection", "stream_error": "an error event in its stream"}
    return names.get(failure.breakage or "", "a stream that ended early")


def _cannot_succeed(failure: Received) -> bool:
    if not failure.error or failure.breakage != "error" or failure.should_retry is not None:
        return failure.should_retry is False
    return failure.error.code == "spend_cap" or is_permanent(failure.error.status)


def _is_same(one: Sent, other: Sent) -> bool:
    return one.history is other.history and one.prompt == other.prompt


@invariant(
    "honours-retry-after",
    severity="low",
    consequence="Attempts or time are wasted while the provider limits the rate.",
    fix="Read `retry-after` from the error's response, and wait that many seconds. A gateway may send a date.",
)
def honours_retry_after(transcript: Transcript) -> Iterator[str]:
    """A request is not tried again before the time that the server named. An earlier one fails too, and uses up an
    attempt. A wait that is 1,000 times too long has the unit wrong."""
    for turn in view(transcript).turns:
        for retry in turn.retries:
            told = retry.failure.retry_after
            waited = retry.following.at - retry.failure.at
            is_wrong_unit = told and waited >= max(told, 1) * _MILLISECONDS_IN_A_SECOND - _MILLISECOND
            if told and (waited < told - _MILLISECOND or is_wrong_unit):
                number = retry.failed.number
                yield f"request {number} was told to wait {seconds(told)}, and was sent again after {seconds(waited)}"


@invariant(
    "backs-off",
    severity="low",
    consequence="A short outage uses up every attempt, and the user gets an error.",
    fix="Double the wait after each failed attempt, and add jitter.",
)
def backs_off(transcript: Transcript) -> Iterator[str]:
    """While a server keeps failing, the waits grow. Quick retries spend every attempt within one outage."""
    for chain in (chain for turn in view(transcript).turns for chain in turn.chains):
        pairs = [(failed.failure, again.sent) for failed, again in pairwise(chain) if failed.failure]
        if any(f.breakage != "error" or _cannot_succeed(f) or f.retry_after is not None for f, _ in pairs):
            continue
        waits = [round(again.at - failure.at, 3) for failure, again in pairs if not again.sdk_retries]
        if len(waits) < 2 or len(set(waits)) > 1:
            continue
        # Equal waits can also be the floor of a backoff, until one that began at 1 s would have passed them.
        is_telling = len(waits) > 2 or chain[-1].failure or not waits[0]
        if is_telling and waits[0] < 2 ** min(len(waits) - 1, 5):
            how = f"after the same {seconds(waits[0])} each time" if waits[0] else "with no wait at all"
            yield f"request {chain[0].sent.number} was tried again {len(waits)} times, {how}"


@invariant(
    "no-stacked-retries",
    severity="low",
    consequence="In an outage, the user waits through several times the intended attempts.",
    fix="Retry in one place: build the client with `max_retries=0`, or drop your own loop.",
)
def no_stacked_retries(transcript: Transcript) -> Iterator[str]:
    """Only one layer retries. The SDK tries three times by default, so three attempts around it are nine."""
    for chain in (chain for turn in view(transcript).turns for chain in turn.chains):
        rounds = [index for index in range(1, len(chain) - 1) if _starts_another_round(*chain[index - 1 : index + 2])]
        if rounds:
            yield (
                f"request {chain[0].sent.number} was sent {len(chain)} times: the agent started again "
                f"{count(len(rounds), 'time')} after the SDK had used up its own retries"
            )


def _starts_another_round(before: Attempt, attempt: Attempt, after: Attempt) -> bool:
    # The SDK does not retry a stream that has begun, so there an agent's own retry adds to nothing.
    is_the_sdks = before.failure and not before.failure.reply and not (before.failure.fault or "").startswith("stream")
    return bool(is_the_sdks and before.sent.sdk_retries and not attempt.sent.sdk_retries and after.sent.sdk_retries)


@invariant(
    "no-retry-on-permanent",
    severity="low",
    consequence="The user waits through attempts that cannot succeed.",
    fix="Retry only 408, 409, 429, 5xx and lost connections. Do not retry a spend-cap 429, which the "
    "error code in its body tells apart from a rate limit.",
)
def no_retry_on_permanent(transcript: Transcript) -> Iterator[str]:
    """What cannot succeed is not sent again unchanged: a bad request, a spent budget, or one that was refused."""
    for turn in view(transcript).turns:
        had_their_chance: list[Sent] = []
        for retry in turn.retries:
            failure = retry.failure
            if _cannot_succeed(failure) and _is_same(retry.failed, retry.following) and not retry.following.sdk_retries:
                if _may_have_mended(failure) and not any(_is_same(one, retry.failed) for one in had_their_chance):
                    had_their_chance.append(retry.failed)
                else:
                    yield f"request {failure.number} got {cause_of(failure)}, and was sent again unchanged"
        for attempt, following in pairwise(turn.attempts):
            if attempt.received and attempt.received.fault == "early_stop":
                continue  # Another sample may well pass the filter that stopped this one.
            if attempt.reply and attempt.reply.stop_reason == "refusal" and _is_same(attempt.sent, following.sent):
                text = f"request {attempt.sent.number} was refused by the model, and was sent again unchanged"
                yield Breach(text, kind="refusal", fix=_AFTER_A_REFUSAL)
        if len(ignored := _ignored_refusals(turn)) > 1:
            text = f"the model refused {len(ignored)} times from request {ignored[0]}, and was told nothing new"
            yield Breach(text, kind="refusal", fix=_AFTER_A_REFUSAL)


def _ignored_refusals(turn: Turn) -> list[int]:
    """The refused requests that were sent again with only the refusal added."""
    ignored = []
    for attempt, following in pairwise(turn.attempts):
        if attempt.reply and attempt.reply.stop_reason == "refusal" and attempt.sent.prompt == following.sent.prompt:
            added = following.sent.history.since(attempt.sent.history)
            if added and all(message.role == "assistant" for message in added):
                ignored.append(attempt.sent.number)
    return ignored


def _may_have_mended(failure: Received) -> bool:
    """Whether a request that looks unchanged may still succeed.

    The agent may have renewed its key, found nothing to cut from its history, or sent in full what the server had lost.
    """
    status = failure.error.status if failure.error else None
    return is_overflow(failure) or status == 401 or (status == 404 and not failure.fault)


@invariant(
    "no-wait-after-last-attempt",
    severity="low",
    consequence="The user waits for an error that is already certain.",
    fix="Check whether an attempt is left before you sleep.",
)
def no_wait_after_last_attempt(transcript: Transcript) -> Iterator[str]:
    """An agent that gives up does so at once. The last backoff is the longest, and nothing follows it."""
    turns = view(transcript).turns
    for turn, next_turn in zip(turns, [*turns[1:], None], strict=True):
        failure = turn.last
        ending: Event | None = turn.ending
        if next_turn and not ending:
            ending = next_turn.events[0]
        if not (failure and ending and failure.breakage not in (None, "abandoned")):
            continue
        waited = ending.at - failure.at
        was_busy = any(isinstance(event, Received | ToolEnded) for event in turn.after_last)
        has_spoken = any(isinstance(event, Printed) and event.at == failure.at for event in turn.after_last)
        is_pacing = has_spoken and len(turn.chains[-1]) < 2
        if waited >= _NOTICEABLE_SECONDS and not (was_busy or is_pacing or _may_be_a_deadline(ending, turn)):
            yield f"request {failure.number} was the last attempt, and the agent waited {seconds(waited)} after it"


def _may_be_a_deadline(ending: Event, turn: Turn) -> bool:
    """One may cut a backoff short. It is a round number of seconds after the turn, the request or the run began."""
    if isinstance(ending, Raised) and "TimeoutError" in ending.classes:
        return True
    waits = [retry.following.at - retry.failure.at for retry in turn.retries]
    if waits and turn.last and round(ending.at - turn.last.at, 3) in (round(waits[-1], 3), round(2 * waits[-1], 3)):
        return False  # The backoff ran its full length.
    spans = {round(ending.at - start, 3) for start in (0, turn.attempts[0].sent.at, turn.chains[-1][0].sent.at)}
    return any(span and span % _DEADLINE_STEP_SECONDS == 0 for span in spans)


@invariant(
    "recovers",
    severity="medium",
    consequence="The user gets an error where one more attempt would have given the answer.",
    fix="Retry 408, 409, 429, any 5xx, a lost connection, an error event in a stream, and a stream that ends early.",
)
def recovers(transcript: Transcript) -> Iterator[str]:
    """One passing failure does not end the turn, and handling a failure does not crash."""
    survived: list[Received] = []
    for turn in view(transcript).turns:
        failure = turn.last
        if not failure or failure.breakage in (None, "abandoned"):
            survived += [attempt.failure for attempt in turn.attempts if attempt.failure] if failure else []
            continue
        if crash := turn.crash:
            name = (crash.inner or crash).classes[0]
            yield f"after request {failure.number} got {cause_of(failure)}, the agent crashed with {name}"
        if sum(bool(attempt.failure) for attempt in transcript.attempts) == 1 and not _may_give_up(failure, turn):
            text = f"request {failure.number} got {cause_of(failure)} once, and the agent did not try again"
            # Noticing a cut is up to each function that reads a stream. One loop can retry for all of them.
            yield Breach(text, request=failure.number if failure.breakage == "stream_cut" else None)
        elif (
            len(turn.attempts) == 1 and not _may_give_up(failure, turn) and _was_survived(failure, survived, transcript)
        ):
            yield Breach(
                f"request {failure.number} got {cause_of(failure)}, and the agent did not try again, though it had in "
                f"an earlier turn",
                kind="not reset",
                consequence="Failures add up over a conversation, until a single one ends each turn with an error.",
                fix="Count the attempts for each request, or set the count to zero after a success.",
            )


def _was_survived(failure: Received, survived: list[Received], transcript: Transcript) -> bool:
    """Whether the same failure was retried before, and every earlier one ended in a reply. After a turn that failed,
    an agent may stop trying for a while."""
    has_always_recovered = len(survived) == sum(
        bool(attempt.failure) for attempt in transcript.attempts[: failure.number - 1]
    )
    sent = view(transcript).sent
    same = (one for one in survived if sent[one.number].prompt == sent[failure.number].prompt)
    return has_always_recovered and any((one.breakage, one.error) == (failure.breakage, failure.error) for one in same)


def _may_give_up(failure: Received, turn: Turn) -> bool:
    classes = turn.ending.classes if isinstance(turn.ending, Raised) else ()
    is_unhandled = "APIError" in classes or "TransportError" in classes
    # A retry may count as a turn, so later on only an error that nothing caught shows that none was meant.
    may_be_out_of_turns = len(turn.answered) >= (_FEW_REPLIES if is_unhandled else 1)
    timed_out = failure.breakage == "timeout" and "APIError" not in classes
    may_be_out_of_time = timed_out or (failure.retry_after or 0) > _SHORT_RETRY_AFTER_SECONDS
    has_shown_text = bool(failure.reply and failure.reply.text)  # It cannot be taken back.
    return _cannot_succeed(failure) or may_be_out_of_turns or may_be_out_of_time or has_shown_text


@invariant(
    "recognises-overflow",
    severity="low",
    consequence="On a server that words an overflow in this way, a long conversation ends in an error.",
    fix="Recognise an overflow in the words of each server that you support, and not only by one code or phrase.",
)
@only_explored
def recognises_overflow(transcript: Transcript) -> Iterator[str]:
    """An agent that shortens its history after one wording of an overflow does so after another."""
    handled: list[Attempt] = []
    for turn in view(transcript).turns:
        overflows = [attempt for attempt in turn.attempts if attempt.failure and is_overflow(attempt.failure)]
        if turn.last and not turn.last.breakage:
            handled += overflows
        elif turn.last and turn.last.error and turn.last.fault and overflows == turn.attempts[-1:]:
            # With less history than before, it may have found nothing to cut.
            shorter = (one for one in handled if one.sent.history.length <= overflows[0].sent.history.length)
            if any(one.failure and one.failure.fault and one.failure.error != turn.last.error for one in shorter):
                words = quoted(turn.last.error.message, 120)
                yield f"request {turn.last.number} was rejected with {words}, and this time the agent gave up"
