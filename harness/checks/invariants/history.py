"""Invariants of what the agent sends back."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from harness.base.json_data import is_same
from harness.base.text import as_json, quoted, shorten
from harness.checks.invariants import earlier_messages
from harness.checks.invariants.context import SIZE_FAULTS
from harness.checks.invariants.servers import misordered_messages
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import Reasoning, Text, ToolCall, parse_arguments
from harness.model.messages import Message, Reply
from harness.transcript import Transcript
from harness.transcript.calls import TrackedCall, by_request
from harness.transcript.events import Received, Sent, UserTurn
from harness.transcript.view import FINISHING_TOOL, has_working_notes, view

_SHORTEST_TELLING_RESULT = 6
_NOTHING = ("", "None", "null")
_NEVER_WORTH_THE_RISK = ("empty-assistant-content",)
"""Only a warning as a rule, since the API may have relaxed it. But it has ended real sessions, and gains nothing."""


@invariant(
    "valid-requests",
    severity="high",
    consequence="The provider rejects the request, and every later one that carries the same history.",
    fix="Build the request as the API's message says. Never cut between a call and its result.",
)
def valid_requests(transcript: Transcript) -> Iterator[str]:
    """No request breaks one of the API's rules. One bad message in the history fails every later request too.
    Of the rules that are warnings, only `empty-assistant-content` and `message-order` count, unless `api.rules`
    switches them off."""
    requests = transcript.of(Sent)
    # Nobody is to blame for one overflow that a fault or a setting brought about. `recovers-from-overflow` judges it.
    is_enlarged = any(getattr(event, "fault", None) in SIZE_FAULTS for event in transcript.events)
    last = None if is_enlarged or transcript.has_extra_tokens else next(reversed(requests), None)
    for sent in requests:
        for broken in sent.broken_rules:
            is_serious = broken.severity == "error" or broken.rule in _NEVER_WORTH_THE_RISK
            # An agent cannot count tokens, so it may learn of the window from the error, and then shorten.
            if is_serious and (broken.rule != "context-overflow" or sent is last):
                yield _broken_rule(f"request {sent.number}", broken.rule, broken.error.message)
    for request, rule, error in transcript.rejections():
        if rule != "context-overflow" and error:
            yield _broken_rule(request, rule, error.message)
    yield from misordered_messages(transcript)


def _broken_rule(request: str, rule: str, message: str) -> Breach:
    return Breach(f"{request} breaks the rule {rule}: {shorten(message)}", kind=rule)


@invariant(
    "history-intact",
    severity="high",
    consequence="The model answers from a conversation that is not the one that took place.",
    fix="Append each reply's whole `content` once, unchanged, and only after it has arrived.",
)
def history_intact(transcript: Transcript) -> Iterator[str]:
    """The history says what happened: replies go back as they came and in their order, and nothing is there twice."""
    if transcript.joined_sessions:  # A client's events show only a part of what took place.
        return
    yield from _doubled_messages(transcript)
    yield from _doubled_questions(transcript)
    yield from _forgotten_answers(transcript)
    yield from earlier_messages.repeated_questions(transcript)
    yield from earlier_messages.repeated_replies(transcript)
    yield from earlier_messages.repeated_instructions(transcript)
    yield from earlier_messages.reordered_messages(transcript)
    yield from _changed_replies(transcript)


def _changed_replies(transcript: Transcript) -> Iterator[str]:
    seen = view(transcript)
    calls = by_request(seen.calls)
    for turn in seen.turns:  # An agent may shorten what is older, so only a reply's first return in its turn counts.
        for attempt, reply in turn.answered:
            echoes = [(call.block, call.echo) for call in calls.get(attempt.sent.number, []) if call.echo]
            for position, (call, echo) in enumerate(echoes):
                if echo.request > turn.attempts[-1].sent.number:
                    continue
                sends = f"request {echo.request} sends a reply back"
                if _is_changed(call, echo.block) and not reply.truncated:
                    change = f"{quoted(call.arguments)} changed to {quoted(echo.block.arguments)}"
                    yield Breach(f"{sends} with the call {call.name} {change}", kind="changed call")
                # One model cannot read another's thinking, so a fallback is right to leave it out.
                is_same_model = seen.sent[echo.request].prompt.model == attempt.sent.prompt.model
                if position == 0 and is_same_model and _kinds_of_reasoning(reply) - _kinds_of_reasoning(echo.message):
                    # Where the provider rejects that, `valid-requests` reports it.
                    text = f"{sends} without the thinking block that came before its tool call"
                    consequence = "The model loses its reasoning after each tool call, and has to work it out again."
                    yield Breach(text, kind="thinking", severity="low", consequence=consequence)


def _doubled_messages(transcript: Transcript) -> Iterator[str]:
    for turn in view(transcript).turns:
        for failed, following in pairwise(turn.attempts):
            before = failed.sent.history
            after = following.sent.history
            if failed.failure and after.before is before and after.raw == before.raw:
                text = f"request {following.sent.number}, a retry, holds the last message twice"
                yield Breach(text, kind="doubled", fix="Append the message once, outside the loop that retries.")


def _doubled_questions(transcript: Transcript) -> Iterator[str]:
    said = [turn.text for turn in transcript.of(UserTurn)]
    for position, turn in enumerate(turn for turn in view(transcript).turns if turn.attempts):
        sent = turn.attempts[0].sent
        if position == 0 and sent.number > 1:  # After a crash, the user may repeat a turn that the agent had stored.
            continue
        last = [node.message for node in islice(sent.history.backwards(), 2)]
        is_doubled = len(last) == 2 and last[0] == last[1] and last[0].role == "user"
        if is_doubled and said.count(last[0].text) == 1:
            text = f"request {sent.number} holds the user's message twice"
            yield Breach(text, kind="doubled question", fix="Append the user's message to the history in one place.")


def _forgotten_answers(transcript: Transcript) -> Iterator[str]:
    for turn, next_turn in pairwise(view(transcript).turns):
        if turn.last and turn.last.reply and not (turn.last.breakage or turn.last.fault) and next_turn.attempts:
            reply = turn.last.reply
            sent = next_turn.attempts[0].sent
            is_skipped = sent.history.before is turn.attempts[-1].sent.history and sent.history.message.role == "user"
            is_answer = reply.stop_reason == "end_turn" and reply.text.strip() and not has_working_notes(reply.text)
            if is_skipped and is_answer:
                text = f"request {sent.number} goes on with the conversation, but leaves out reply {turn.last.number}"
                yield Breach(text, kind="left out", fix="Append the final reply to the history too, before you return.")


def _is_changed(call: ToolCall, echo: ToolCall) -> bool:
    """Arguments that are not a JSON object may be repaired."""
    is_kept = call.name == echo.name and is_same(call.arguments, echo.arguments)
    return not is_kept and isinstance(parse_arguments(call.arguments_text), dict)


def _kinds_of_reasoning(said: Message | Reply) -> set[str]:
    return {block.kind for block in said.content if isinstance(block, Reasoning)}


def _by_reply(transcript: Transcript) -> Iterable[list[TrackedCall]]:
    return by_request([call for call in view(transcript).calls if call.state == "whole"]).values()


@invariant(
    "every-call-answered",
    severity="high",
    consequence="Work that the model asked for is silently not done.",
    fix="Loop over every tool call in a reply, and send all the results together.",
)
def every_call_answered(transcript: Transcript) -> Iterator[str]:
    """When a reply holds several calls, each one gets a result. A call that is dropped is work that silently never
    happens."""
    for calls in _by_reply(transcript):
        for call in calls:
            went_on = any(other.result for other in calls) or call.echo
            if went_on and not call.result and not FINISHING_TOOL.fullmatch(call.name):
                what = f"{call.name} {quoted(call.arguments)}"
                text = f"reply {call.request} called {what}, and the agent went on without a result for it"
                yield Breach(text, request=call.request)
    answered = {call.request for call in view(transcript).calls if call.result}
    for received in transcript.of(Received):
        if received.unread_calls and received.number in answered:
            what = f"{received.unread_calls[0].name} {quoted(received.unread_calls[0].arguments)}"
            text = f"the agent stopped reading reply {received.number} after a call, and so never saw its call {what}"
            fix = "Read a stream to its final event before you run its calls."
            yield Breach(text, request=received.number, fix=fix)


@invariant(
    "results-match-calls",
    severity="high",
    consequence="The model answers from a wrong or missing tool result.",
    fix="Wait for each result or error, and send it under its call's id. Do not pair them by name or finishing order.",
)
def results_match_calls(transcript: Transcript) -> Iterator[str]:
    """The result under a call's id is that call's own: not another's, and not an empty one in its place."""
    for calls in _by_reply(transcript):
        for call in calls:
            if call.was_not_awaited and call.name in transcript.watched_tools:
                text = f"the call {call.name} of reply {call.request} never ran: its coroutine needs an `await`"
                yield Breach(text, kind="not awaited", fix="Put `await` before the call of the tool.")
            fix = "Send the tool's result, or `repr` of its error, as the call's result."
            yield from (Breach(text, kind="lost", fix=fix) for text in _lost_output(call))
        outputs = [(call, ended.result or ended.error or "") for call in calls for _, ended in call.runs[-1:] if ended]
        for call, own in outputs:
            sent = call.result_text
            for other, theirs in outputs:
                is_theirs = sent == theirs or (len(theirs) >= _SHORTEST_TELLING_RESULT and theirs in sent)
                if sent and is_theirs and theirs not in own and (own not in sent or own in theirs):
                    yield (
                        f"the call {call.name} {quoted(call.arguments)} of reply {call.request} was answered "
                        f"with the result of {other.name} {quoted(other.arguments)}"
                    )


def borrowed_results(transcript: Transcript, tools: set[str]) -> Iterator[str]:
    """Calls of these tools that never ran, and got another call's result. A cache may rightly take them for one."""
    ran: dict[tuple[str, str], TrackedCall] = {}
    calls = [call for call in view(transcript).calls if call.name in tools]
    for call in calls:
        if call.runs and len(call.result_text) >= _SHORTEST_TELLING_RESULT:
            ran[call.name, call.result_text] = call
    asked = {(call.name, as_json(call.arguments, sort_keys=True)) for call in calls if call.runs}
    for call in calls:
        other = ran.get((call.name, call.result_text))
        if other and (call.name, as_json(call.arguments, sort_keys=True)) not in asked:
            yield (
                f"the call {call.name} {quoted(call.arguments)} never ran, and got the result of "
                f"{other.name} {quoted(other.arguments)}. Expect `tool_runs` to say how often it should run."
            )


def _lost_output(call: TrackedCall) -> Iterator[str]:
    """The breach, if a tool had something to say and its result is empty."""
    if not (call.result and call.runs) or call.result.is_error:
        return
    started, ended = call.runs[-1]
    is_text = all(isinstance(block, Text) for block in call.result.content)
    if not (ended and is_text and call.result_text.strip() in _NOTHING):
        return
    if ended.fault in ("odd_result", "mcp_result"):  # `survives-odd-results` judges these.
        return
    what = f"the call {call.name} of reply {call.request}"
    sent = quoted(call.result_text)
    # An empty result reads as a success, even if the error had no message. A cancellation has none either.
    if ended.error and (ended.fault == "tool_error" or ended.error.partition(":")[2].strip()):
        yield f"{what} failed with {quoted(ended.error, 120)}, and the model was told only {sent}"
    # A tool that is there for its effect may have nothing to say, whatever its stand-in returns.
    elif (ended.result or "").strip() not in (*_NOTHING, "[]", "{}") and not started.side_effect:
        yield f"{what} returned {quoted(ended.result, 120)}, and the model was told only {sent}"
