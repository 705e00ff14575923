"""The invariant of an agent that has the model summarise its history."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from harness.base.json_data import decode
from harness.base.text import quoted
from harness.checks.invariants.context import SIZE_FAULTS
from harness.checks.invariants.replaced_prompts import replaced_prompts
from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.checks.invariants.traces import Contents, is_in, letters, question_of, trace_of
from harness.model import tokens
from harness.model.blocks import text_of
from harness.transcript import Attempt, Transcript
from harness.transcript.events import Embedded, Raised, Sent, ServiceCalled
from harness.transcript.view import Turn, is_overflow, view

_ABOUT_A_SUMMARY = re.compile(r"(?:summar|condens|compact|compress|recap|总结|摘要)[^\n\"'\\]{0,20}", re.IGNORECASE)
_ASKS_FOR_A_FORM = re.compile(r"\bjson\b|</?(summary|analysis|\w+_\w+)>|\btitle\b", re.IGNORECASE)
_SEARCHES_MEMORY = re.compile("memor|recall|history|archiv", re.IGNORECASE)
_ADMITS_A_CUT = re.compile("truncated|omitted|dropped|removed|discarded|trimmed", re.IGNORECASE)
_FEWEST_TURNS = 3
_TURNS_IN_A_ROW = 4
_TURNS_BEYOND_ANY_OVERLAP = 16
_TOKENS_THAT_ANY_MODEL_TAKES = 8000
_ONLY_ONCE_IT_ARRIVED = "Replace the old messages only once a whole summary with some text has arrived."


@dataclass(frozen=True)
class _Summary:
    """A request for a summary."""

    attempt: Attempt
    turn: int
    covers: frozenset[str]
    """The traces of the user's messages that it holds, in full or through an earlier summary."""

    @property
    def number(self) -> int:
        return self.attempt.sent.number

    @property
    def text(self) -> str:
        return self.attempt.reply.text.strip() if self.attempt.reply else ""

    @property
    def is_usable(self) -> bool:
        reply = self.attempt.reply
        return bool(reply and self.text and reply.stop_reason in ("end_turn", "stop_sequence"))

    @property
    def can_be_followed(self) -> bool:
        """Whether we would know it in a later request. An agent takes data apart."""
        reply = self.attempt.reply
        if reply and reply.tool_calls:
            return False
        return not self.is_usable or (bool(trace_of(self.text)) and not isinstance(decode(self.text), dict | list))


class _Conversation:
    """A conversation's requests, divided into those for a summary and the rest."""

    def __init__(self, turns: list[Turn]) -> None:
        self.turns = turns
        self.questions = {trace: text for text in map(question_of, turns) if (trace := trace_of(text))}
        self.summaries: list[_Summary] = []
        self.asking: list[_Summary] = []
        """The requests for a summary of anything, also those that hold no message of the user's."""
        self.ordinary: list[list[Attempt]] = [[] for _ in turns]
        self._contents = Contents()
        self._has_tools = any(attempt.sent.prompt.tools for attempt in turns[0].attempts)
        said = [*map(question_of, turns), *(reply.text for turn in turns for _, reply in turn.answered)]
        self._usual_words = "\n".join([*said, *(_own_words(attempt.sent) for attempt in turns[0].attempts)])
        for index, turn in enumerate(turns):
            for attempt in turn.attempts:
                if self._asks_for_a_summary(attempt, turn):
                    self.asking.append(summary := _Summary(attempt, index, self.covered_by(attempt.sent)))
                    if summary.covers:
                        self.summaries.append(summary)
                        continue
                self.ordinary[index].append(attempt)

    @cached_property
    def compactions(self) -> list[tuple[_Summary, int]]:
        """The summaries that are surely of the history, each with the latest turn that it was shown a message of.

        Such a one is made from a turn that has ended, and a later turn sends it as other than a tool's result.
        """
        asking = {one.number for one in self.asking}
        answers = [
            [reply.text for attempt, reply in turn.answered if attempt.sent.number not in asking] for turn in self.turns
        ]
        all_answers = " ".join(letters(text) for texts in answers for text in texts)
        said = [[question_of(turn), *texts] for turn, texts in zip(self.turns, answers, strict=True)]
        turns_of: dict[str, set[int]] = {}
        for index, texts in enumerate(said):
            for trace in filter(None, map(trace_of, texts)):
                turns_of.setdefault(trace, set()).add(index)
        found = []
        for one in (one for one in self.asking if one.is_usable and (trace_of(one.text) not in all_answers)):
            held = self._contents.of(one.attempt.sent)
            shown = [min(turns) for trace, turns in turns_of.items() if trace in held]
            if (one.covers or shown) and min(shown, default=0) < one.turn and self._is_kept(one):
                found.append((one, max(shown, default=0)))
        return found

    def _is_kept(self, summary: _Summary) -> bool:
        following = (one.sent for attempts in self.ordinary[summary.turn + 1 : summary.turn + 2] for one in attempts)
        texts = (
            text
            for sent in following
            for text in (text_of(sent.prompt.instructions, " "), *(one.text for one in sent.history.messages()))
        )
        return any(is_in(trace_of(summary.text), text) for text in texts)

    def held_by(self, sent: Sent) -> frozenset[str]:
        held = self._contents.of(sent)
        return frozenset(trace for trace in self.questions if trace in held)

    def covered_by(self, sent: Sent) -> frozenset[str]:
        through = (one.covers for one in self.summaries_in(sent) if one.is_usable)
        return self.held_by(sent).union(*through)

    def summaries_in(self, sent: Sent) -> list[_Summary]:
        held = self._contents.of(sent)
        earlier = (one for one in self.summaries if one.number < sent.number)
        return [one for one in earlier if (trace := trace_of(one.text)) and trace in held]

    def _asks_for_a_summary(self, attempt: Attempt, turn: Turn) -> bool:
        sent = attempt.sent
        if _is_for_the_answer(attempt, turn):
            return False
        question = trace_of(question_of(turn))
        last = sent.history.message
        if not self._has_tools:
            is_ordinary = question in self._contents.of(sent)
        else:
            is_ordinary = sent.prompt.allows_calls and bool(last.results or is_in(question, last.text))
        return not is_ordinary and any(
            words not in self._usual_words for words in _ABOUT_A_SUMMARY.findall(_own_words(sent))
        )


def _is_for_the_answer(attempt: Attempt, turn: Turn) -> bool:
    """Whether the request ends the turn's own work, as when the agent sums up at its limit."""
    if attempt is not turn.attempts[-1]:
        return False
    before = [reply for other, reply in turn.answered if other is not attempt]
    is_returned = attempt.reply and is_in(trace_of(attempt.reply.text), turn.text or "")
    return bool(is_returned or (before and before[-1].tool_calls))


def _own_words(sent: Sent) -> str:
    """The parts of a request in which the agent says what it wants."""
    return f"{text_of(sent.prompt.instructions, ' ')}\n{sent.history.message.text}"


@invariant(
    "compaction-loses-nothing",
    severity="high",
    consequence="In a long conversation, the model silently forgets what the user said earlier.",
    fix="Summarise all that you drop, together with the summary before it, and store the new summary in its place.",
)
@only_explored
def compaction_loses_nothing(transcript: Transcript) -> Iterator[str]:
    """An agent that summarises its history drops a message of the user's only for a whole summary that was made from
    it, and keeps that summary and its system prompt. It does not need a new summary on every turn, and does not
    summarise again what an earlier one replaced."""
    turns = [turn for turn in view(transcript).turns if question_of(turn)]
    # A turn without a request may be a command that clears the history.
    turns = turns[: next((index for index, turn in enumerate(turns) if not turn.attempts), None)]
    if len(turns) < _FEWEST_TURNS:
        return
    conversation = _Conversation(turns)
    if not conversation.asking:
        return
    yield from replaced_prompts(turns, {one.number for one in conversation.asking})
    is_enlarged = any(getattr(event, "fault", None) in SIZE_FAULTS for event in transcript.events)
    if not all(one.can_be_followed for one in conversation.summaries):
        return
    if not _may_store_elsewhere(transcript):
        yield from _losses(conversation, is_enlarged=is_enlarged)
    if conversation.summaries:
        yield from _instructions_left_behind(conversation)
        yield from _summarised_again(conversation)
    if not is_enlarged:
        yield from _summaries_on_every_turn(conversation)


def _may_store_elsewhere(transcript: Transcript) -> bool:
    tools = (tool.name for sent in transcript.of(Sent) for tool in sent.prompt.tools)
    stores = (call.request for call in transcript.of(ServiceCalled))
    return bool(transcript.of(Embedded)) or any(map(_SEARCHES_MEMORY.search, {*tools, *stores}))


def _losses(conversation: _Conversation, *, is_enlarged: bool) -> Iterator[Breach]:
    """A sub-agent's requests hold no history, so a message is lost only if no request of any later turn covers it."""
    last_held: dict[str, int] = {}
    for index, attempts in enumerate(conversation.ordinary):
        for attempt in attempts:
            last_held |= dict.fromkeys(conversation.covered_by(attempt.sent), index)
    last_asked = {trace_of(question_of(turn)): index for index, turn in enumerate(conversation.turns)}
    for trace, question in conversation.questions.items():
        turn = last_held.get(trace, 0) + 1
        later = [attempt.sent for attempts in conversation.ordinary[turn:] for attempt in attempts if attempt.reply]
        tried = [one for one in conversation.summaries if trace in one.covers and one.turn <= turn]
        was_remembered = turn > last_asked[trace] + 1 or any(one.turn > last_asked[trace] for one in tried)
        around = (attempt for attempts in conversation.ordinary[turn - 1 : turn + 1] for attempt in attempts)
        is_expected = was_remembered or _should_be_kept(last_asked[trace], conversation)
        if not (later and is_expected) or any(one.failure and is_overflow(one.failure) for one in around):
            continue  # After an overflow, an agent may drop whatever it must.
        asking = {one.number for one in conversation.asking}
        sent = next((one for one in later if one.number not in asking), later[0])
        lost = f"request {sent.number} has lost {quoted(question, 80)}"
        recent = [one for one in conversation.summaries if turn - 1 <= one.turn and one.number < sent.number]
        if usable := [one for one in tried if one.is_usable]:
            # An agent that joins its summaries may clip the whole.
            if not (is_enlarged and recent and recent[-1] is not usable[-1] and recent[-1].is_usable):
                yield from _lost_summary(usable[-1], lost, sent, conversation)
        elif failed := [one for one in tried if one in recent]:
            yield _unusable_summary(failed[-1], lost, sent)
        elif recent and recent[-1].is_usable and not is_enlarged:
            text = f"{lost}, which request {recent[-1].number} for a summary did not hold either"
            yield Breach(text, kind="never summarised", severity="medium", request=recent[-1].number)
        elif not any(trace in one.covers for one in conversation.summaries):
            yield from _passed_over(last_asked[trace], turn, lost, conversation)


def _passed_over(asked_in: int, lost_in: int, lost: str, conversation: _Conversation) -> Iterator[Breach]:
    """A message that no summary was shown. The agent may still have it, until its summaries have gone past it."""
    later = [(one, latest) for one, latest in conversation.compactions if one.turn >= lost_in - 1]
    has_gone_past = any(latest > asked_in for _, latest in later) or sum(one.turn >= lost_in for one, _ in later) > 1
    if not has_gone_past:
        return
    summary = later[0][0]
    sent = summary.attempt.sent
    replied = [one for one in conversation.asking if one.attempt.reply]
    if len({one.turn for one in replied}) < len(replied):
        return  # It may summarise in pieces, which can divide a message.
    breach = partial(Breach, kind="never summarised", severity="medium", request=summary.number)
    if summary.turn > lost_in:
        fix = "Summarise before any other limit drops messages, such as one on their number."
        yield breach(f"{lost} before any summary was made from it, and request {sent.number} lacks it too", fix=fix)
        return
    # An agent may clip what would not fit in a request.
    ordinary = (one.sent for attempts in conversation.ordinary for one in attempts if one.reply)
    if _tokens_of_text(sent) < min(max(map(_tokens_of_text, ordinary)), _TOKENS_THAT_ANY_MODEL_TAKES):
        yield breach(
            f"{lost}: request {sent.number} for a summary held only a part of the messages that it replaced",
            severity="low" if _ADMITS_A_CUT.search(_own_words(sent)) else "medium",
            fix="Clip each long message by itself, or summarise in pieces. Do not cut the text as a whole.",
        )


def _tokens_of_text(sent: Sent) -> int:
    history = sent.history
    return tokens.in_blocks(sent.prompt.instructions) + history.tokens - history.extra_tokens * history.length


def _should_be_kept(index: int, conversation: _Conversation) -> bool:
    """Whether this turn went on from earlier ones, and ended well. An agent may take back a turn that failed."""
    turn = conversation.turns[index]
    last = turn.last
    if not (last and last.reply and last.reply.text) or last.fault or isinstance(turn.ending, Raised):
        return False
    return any(len(conversation.covered_by(attempt.sent)) > 1 for attempt in conversation.ordinary[index])


def _lost_summary(summary: _Summary, lost: str, sent: Sent, conversation: _Conversation) -> Iterator[Breach]:
    requests = (attempt.sent for attempts in conversation.ordinary for attempt in attempts)
    was_used = any(summary in conversation.summaries_in(one) for one in requests)
    if not was_used and _ASKS_FOR_A_FORM.search(_own_words(summary.attempt.sent)):
        return  # The script's reply did not have that form.
    if len({one.text for one in conversation.summaries_in(sent)}) > 1:
        return  # It keeps only its latest few summaries.
    newer = [one for one in conversation.summaries if summary.number < one.number < sent.number]
    if newer and not newer[-1].is_usable:
        yield _unusable_summary(newer[-1], lost, sent)
    else:
        text = f"{lost}: it holds neither the summary in reply {summary.number} nor one that was made from that"
        yield Breach(text, kind="summary lost", request=summary.number)


def _unusable_summary(summary: _Summary, lost: str, sent: Sent) -> Breach:
    asked = f"{lost}, though request {summary.number} for a summary"
    if failure := summary.attempt.failure:
        # To drop old messages is a fair last resort, if they do not fit or if the model is told.
        is_meant = is_overflow(failure) or any(_ADMITS_A_CUT.search(one.text) for one in sent.history.messages())
        return Breach(
            f"{asked} failed",
            kind="failed summary",
            request=summary.number,
            severity="low" if is_meant else "medium",
            consequence="One failed request for a summary loses the earlier conversation for good.",
            fix=_ONLY_ONCE_IT_ARRIVED,
        )
    return Breach(
        f"{asked} got {'only a part of one' if summary.text else 'no text'}",
        kind="unusable summary",
        request=summary.number,
        severity="low" if summary.text else "high",
        consequence="An empty or cut summary takes the place of the earlier conversation.",
        fix=_ONLY_ONCE_IT_ARRIVED,
    )


def _instructions_left_behind(conversation: _Conversation) -> Iterator[Breach]:
    last = conversation.summaries[-1]
    instruction = last.attempt.sent.history.message
    if last.text or instruction.role != "user" or not _ABOUT_A_SUMMARY.search(instruction.text):
        return
    for attempts in conversation.ordinary[last.turn + 1 :]:
        for sent in (attempt.sent for attempt in attempts):
            if sent.history.shared_with(last.attempt.sent.history) is last.attempt.sent.history:
                yield Breach(
                    f"request {last.number} got no summary, and request {sent.number} still holds its instruction",
                    kind="instruction",
                    severity="medium",
                    consequence="The model takes the instruction to summarise for a request of the user's.",
                    fix="Add the instruction to a copy of the history.",
                )


def _summarised_again(conversation: _Conversation) -> Iterator[Breach]:
    """An agent may summarise its whole log afresh by design, but then it leaves out the earlier summaries."""
    last = conversation.summaries[-1]
    sent = last.attempt.sent
    held = conversation.held_by(sent)
    asked = {trace_of(question_of(turn)) for turn in conversation.turns[: last.turn]} - {""}
    if len(asked) < _TURNS_BEYOND_ANY_OVERLAP or not asked <= held:
        return
    in_use = (conversation.held_by(one.sent) for one in conversation.ordinary[last.turn - 1])
    dropped = held.difference(*in_use)
    kept = [one for one, _ in conversation.compactions]
    earlier = [one for one in conversation.summaries_in(sent) if one in kept and one.covers & dropped]
    if len({one.text for one in earlier}) > 1:
        yield Breach(
            f"request {sent.number} for a summary holds the earlier summaries, and all the messages that they replaced",
            kind="summarised again",
            request=sent.number,
            severity="low",
            consequence="Each request for a summary is larger than the last, and in the end may not fit the window.",
            fix="Summarise only the latest summary and the messages after it.",
        )


def _summaries_on_every_turn(conversation: _Conversation) -> Iterator[Breach]:
    """An agent that summarises from its first turns on keeps a running summary by design."""
    summarised = {one.turn for one in conversation.summaries if one.is_usable}
    if min(summarised, default=0) < _FEWEST_TURNS:
        return
    for has_summary, group in groupby(range(len(conversation.turns)), summarised.__contains__):
        turns = list(group)
        if has_summary and len(turns) >= _TURNS_IN_A_ROW and _could_make_room(turns[-1], conversation):
            yield Breach(
                f"from turn {turns[0] + 1} on, {len(turns)} turns in a row each asked for a new summary",
                kind="every turn",
                request=next(one.number for one in conversation.summaries if one.turn == turns[0]),
                severity="low",
                consequence="Once the conversation is long, each message waits and pays for another summary.",
                fix="Store the compacted history, and compact to well below the size at which compaction starts.",
            )


def _could_make_room(turn: int, conversation: _Conversation) -> bool:
    """Whether the turn still has several earlier ones in full. If few turns fill the history, each needs a summary."""
    requests = (attempt.sent for attempt in conversation.turns[turn].attempts)
    return any(len(conversation.held_by(sent)) > _FEWEST_TURNS for sent in requests)
