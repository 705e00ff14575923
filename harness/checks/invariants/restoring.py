"""The invariant of what an agent restores when it is started again.

What it should restore is learnt from the same run: it is what the agent carries from turn to turn while it is running.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from harness.base.text import quoted
from harness.checks.invariants.memory import texts_of
from harness.checks.invariants.table import Breach, invariant
from harness.model.blocks import Reasoning, text_of
from harness.model.messages import Message
from harness.transcript import Transcript, sessions_in
from harness.transcript.events import Crashed, Raised, Sent, UserTurn
from harness.transcript.view import Turn, view

_QUESTION = "the user's message"
_ANSWER = "the answer"
_HARMLESS_FAULTS = (None, "restart", "extra_call", "thinking_first")
_SHORTEST_TELLING_TEXT = 8
_MOST_NEW_MESSAGES = 5
"""A turn adds an answer and a question, and a restart may add a note that the conversation was resumed."""


class _Boundary(NamedTuple):
    """Two turns that went well, and the restart between them if there is one."""

    before: Turn
    after: Turn
    restart: Crashed | None


@invariant(
    "restores-the-conversation",
    severity="high",
    consequence="After a restart, the model answers from a conversation that is not the one that took place.",
    fix="Store every message of a turn before the turn ends, and load each once, in order, into the history that all "
    "later requests use.",
    spans_conversations=True,
)
def restores_the_conversation(transcript: Transcript) -> Iterator[str]:
    """An agent that restores a conversation after a clean restart restores the last turn, the order of the
    messages, its tools and its model, as far as it keeps them while it runs. To restore nothing, or only the latest
    turns, may be meant, so that is only a warning."""
    if not any(event.is_clean for event in transcript.of(Crashed)):
        return
    for conversation in sessions_in(transcript):
        yield from _Conversation(conversation).breaches()


def doubts(transcript: Transcript) -> Iterator[str]:
    """Each loss at a restart that may be meant."""
    for conversation in _judged(transcript):
        yield from conversation.doubts


def lack(transcript: Transcript) -> str | None:
    """Why the invariant compared nothing in this run."""
    if not any(event.is_clean for event in transcript.of(Crashed)):
        return "there was no `restart`"
    if any(conversation.has_restored for conversation in _judged(transcript)):
        return None
    return (
        "the agent restored no message, or the `restart` lacks two turns before it and one after it that have "
        "different words and no other fault"
    )


def _judged(transcript: Transcript) -> Iterator["_Conversation"]:
    for conversation in map(_Conversation, sessions_in(transcript) if transcript.of(Crashed) else ()):
        list(conversation.breaches())
        yield conversation


class _Conversation:
    def __init__(self, transcript: Transcript) -> None:
        self._turns = [turn for turn in view(transcript).turns if turn.attempts]
        self._calls = view(transcript).calls_without_runs
        texts = Counter(text for turn in self._turns for text in _texts(turn).values())
        self._unique = [text for text, times in texts.items() if times == 1 and len(text) >= _SHORTEST_TELLING_TEXT]
        """The questions and answers that were said once, in the order in which they were."""
        self.has_restored = False
        self.doubts: list[str] = []
        """`breaches` fills in both of these."""

    def breaches(self) -> Iterator[str]:
        running: list[_Boundary] = []
        for index, (before, after) in enumerate(pairwise(self._turns)):
            restart = next((event for event in before.events if type(event) is Crashed), None)
            boundary = _Boundary(before, after, restart)
            if restart and not restart.is_clean:
                if self.has_restored and index and _went_well(self._turns[index - 1]) and _went_well(after):
                    yield from self._lost_in_a_crash(self._turns[index - 1], after, running)
                return
            if any(type(event) is Crashed and not event.is_clean for event in after.events):
                continue
            if not (_went_well(before) and _went_well(after)):
                return
            if not restart:
                running.append(boundary)
            elif running and self._is_restored(after, self._turns[: index + 1]):
                self.has_restored = True
                # More or fewer requests of other kinds may be for a summary, which takes the place of messages.
                alike = [one for one in running if _count_side_requests(one) == _count_side_requests(boundary)]
                yield from self._lost_parts(boundary, alike)
                self.doubts += self._lost_older_turns(boundary, self._turns[: index + 1])
                yield from self._changed_history(boundary, self._turns[: index + 1])
                yield from self._dropped_later(after, self._turns[: index + 1], self._turns[index + 1 :])
                yield from _changed_setup(boundary, running)

    def _is_restored(self, turn: Turn, earlier: list[Turn]) -> bool:
        """Whether earlier messages are there as messages. Notes in a system prompt may be all that is meant to last."""
        return bool(self._said_in(_main_request(turn), earlier))

    def _said_in(self, sent: Sent, turns: list[Turn]) -> list[str]:
        """The unique texts of these turns that are messages of the request, in its order."""
        texts = {text for turn in turns for text in _texts(turn).values()}.intersection(self._unique)
        return [message.text.strip() for message in sent.history.messages() if message.text.strip() in texts]

    def _parts_carried(self, turn: Turn, later: Turn) -> dict[str, bool]:
        """For each part that a turn has, whether a request of the later one holds it."""
        requests = [attempt.sent for attempt in later.attempts]
        whole = "\n".join(text for sent in requests for text in texts_of(sent))
        carried = {part: text in whole for part, text in _texts(turn).items() if text in self._unique}
        numbers = {attempt.sent.number for attempt in turn.attempts}
        calls = [call for call in self._calls if call.request in numbers and call.echo and call.result]
        messages = [message for sent in requests for message in sent.history.messages()]
        if calls:
            sent_calls = [(one.id, one.name, one.arguments) for message in messages for one in message.tool_calls]
            sent_results = [one.text for message in messages for one in message.results]
            echoes = [call.echo for call in calls if call.echo]
            blocks = [echo.block for echo in echoes]
            carried["the calls"] = all((one.id, one.name, one.arguments) in sent_calls for one in blocks)
            carried["the results"] = all(call.result_text in sent_results for call in calls)
            if thinking := [one for echo in echoes for one in _thinking(echo.message)]:
                kept = [one for message in messages for one in _thinking(message)]
                carried["the thinking"] = all(one in kept for one in thinking)
        return carried

    def _always_carried(self, boundaries: list[_Boundary]) -> set[str]:
        seen = [pair for one in boundaries for pair in self._parts_carried(one.before, one.after).items()]
        return {part for part, is_carried in seen if is_carried} - {part for part, is_carried in seen if not is_carried}

    def _lost_parts(self, boundary: _Boundary, running: list[_Boundary]) -> Iterator[str]:
        expected = self._always_carried(running)
        carried = self._parts_carried(boundary.before, boundary.after)
        if lost := [part for part, is_carried in carried.items() if part in expected and not is_carried]:
            text = f"{_after_the_restart(boundary.after)} lacks {' and '.join(lost)} of the turn before"
            if _QUESTION in lost or _ANSWER in lost:
                yield Breach(text, kind="lost")
            else:
                consequence = "After a restart, the model no longer knows all that it did, and may do it again."
                yield Breach(text, kind="lost details", severity="low", consequence=consequence)

    def _lost_older_turns(self, boundary: _Boundary, earlier: list[Turn]) -> Iterator[str]:
        """Fewer turns are carried after the restart than before it, by an agent that drops none while it runs."""
        if _count_side_requests(boundary):  # A summary may have taken their place.
            return
        before, after = self._turns_carried(boundary.before), self._turns_carried(boundary.after)
        later = [self._turns_carried(turn) for turn in self._turns[len(earlier) :]]
        drops_turns = before < len(earlier) - 1 or any(following <= one for one, following in pairwise(later))
        if after >= before or drops_turns:
            return
        yield (
            f"{_after_the_restart(boundary.after)} holds only {after} of the {len(earlier)} earlier turns, though the "
            "agent dropped none while it ran. That is a bug unless it is meant to load only the latest."
        )

    def _turns_carried(self, turn: Turn) -> int:
        """How many earlier turns have their question or their answer in a request of this one."""
        whole = "\n".join(text for attempt in turn.attempts for text in texts_of(attempt.sent))
        earlier = takewhile(lambda other: other is not turn, self._turns)
        return sum(any(text in whole for text in _texts(one).values() if text in self._unique) for one in earlier)

    def _changed_history(self, boundary: _Boundary, earlier: list[Turn]) -> Iterator[str]:
        last = _main_request(boundary.before)
        first = _main_request(boundary.after)
        before, after = self._said_in(last, earlier), self._said_in(first, earlier)
        where = _after_the_restart(boundary.after)
        if before != sorted(set(before), key=self._unique.index):
            return
        longest = max(attempt.sent.history.length for turn in earlier for attempt in turn.attempts)
        if doubled := next((text for text in after if after.count(text) > 1), None):
            yield Breach(f"{where} holds {quoted(doubled, 80)} twice", kind="doubled")
        elif after != sorted(after, key=self._unique.index):
            yield Breach(f"{where} holds the earlier messages in another order", kind="order")
        elif first.history.length > longest + _MOST_NEW_MESSAGES and set(self._said_in(first, earlier[:-1])) - set(
            before
        ):
            yield Breach(
                f"{where} holds {first.history.length} messages, where the agent had kept to {longest}",
                kind="not shortened",
                severity="low",
                consequence="After a restart, messages that the agent had dropped or summarised are paid for again.",
                fix="Store the shortened history, or shorten it again when you load it.",
            )

    def _dropped_later(self, first: Turn, earlier: list[Turn], later: list[Turn]) -> Iterator[str]:
        """What was restored is gone from a later request, though it is shorter than those before the restart."""
        restored = _main_request(first)
        longest = max(attempt.sent.history.length for turn in earlier for attempt in turn.attempts)
        for turn in later:
            if not _went_well(turn):
                return
            for sent in (attempt.sent for attempt in turn.attempts if attempt.sent.number > restored.number):
                if not _has_same_setup(sent, restored):
                    return
                messages = [message for message in sent.history.messages() if message.role in ("user", "assistant")]
                is_cut = len(messages) > 1 and messages[0].text.strip() == _texts(first).get(_QUESTION)
                if is_cut and sent.history.length < longest and not self._said_in(sent, earlier):
                    yield Breach(
                        f"request {sent.number} lacks what request {restored.number} had restored", kind="once"
                    )

    def _lost_in_a_crash(self, finished: Turn, after: Turn, running: list[_Boundary]) -> Iterator[str]:
        carried = self._parts_carried(finished, after)
        if _ANSWER in carried.keys() & self._always_carried(running) and not (
            carried[_ANSWER] or carried.get(_QUESTION)
        ):
            yield Breach(
                f"{_after_the_restart(after)} lacks a turn that was over before the crash. A clean restart keeps it",
                kind="only at exit",
                severity="low",
                consequence="A crash loses turns that the user saw answered.",
                fix="Store the conversation after each turn, and not only when the agent shuts down.",
            )


def _changed_setup(boundary: _Boundary, running: list[_Boundary]) -> Iterator[str]:
    """While the agent runs, a turn begins as the one before it ended. After the restart it does not."""
    for part, read in (("model", _model), ("tools", _tool_names), ("system prompt", _has_instructions)):
        if all(read(_last_of(one.before)) == read(_main_request(one.after)) for one in running):
            was, now = read(_last_of(boundary.before)), read(_main_request(boundary.after))
            if gone := was - now:
                what = "a system prompt" if part == "system prompt" else f"the {part} {', '.join(sorted(gone))}"
                yield Breach(
                    f"request {_main_request(boundary.after).number}, after the restart, no longer has {what}",
                    kind=part,
                    severity="medium",
                    consequence="After a restart, the conversation goes on with other settings than it had.",
                    fix="Store the conversation's settings beside its messages, or set them up again when you load it.",
                )


def _model(sent: Sent) -> set[str]:
    return {sent.prompt.model}


def _tool_names(sent: Sent) -> set[str]:
    return {tool.name for tool in sent.prompt.tools}


def _has_instructions(sent: Sent) -> set[str]:
    """Their text may rightly differ, as with a note that the conversation was resumed."""
    is_in_history = any(message.role in ("system", "developer") for message in sent.history.messages())
    return {"instructions"} if sent.prompt.instructions or is_in_history else set()


def _last_of(turn: Turn) -> Sent:
    """The last request that goes on with the turn's main conversation."""
    main = _main_request(turn).history
    return [one.sent for one in turn.attempts if one.sent.history.shared_with(main) is main][-1]


def _main_request(turn: Turn) -> Sent:
    """The first request of the turn's longest conversation. Others may be for a title, a route or a summary."""
    requests = [attempt.sent for attempt in turn.attempts]
    longest = max(requests, key=lambda sent: sent.history.length).history
    return next(sent for sent in requests if longest.shared_with(sent.history) is sent.history)


def _count_side_requests(boundary: _Boundary) -> int:
    """How many requests of the two turns do not go on with their main conversation."""
    total = 0
    for turn in (boundary.before, boundary.after):
        main = _main_request(turn).history
        total += sum(attempt.sent.history.shared_with(main) is not main for attempt in turn.attempts)
    return total


def _has_same_setup(one: Sent, other: Sent) -> bool:
    instructions = [text_of(sent.prompt.instructions, "\n") for sent in (one, other)]
    return one.prompt.tools == other.prompt.tools and instructions[0] == instructions[1]


def _texts(turn: Turn) -> dict[str, str]:
    texts = {}
    if isinstance(said := turn.events[0], UserTurn):
        texts[_QUESTION] = said.text.strip()
    last = _last_of(turn)
    for attempt, reply in turn.answered:
        if attempt.sent is last and not reply.tool_calls:
            texts[_ANSWER] = reply.text.strip()
    return texts


def _thinking(message: Message) -> list[Reasoning]:
    return [block for block in message.content if isinstance(block, Reasoning)]


def _went_well(turn: Turn) -> bool:
    has_faults = any(getattr(event, "fault", None) not in _HARMLESS_FAULTS for event in turn.events)
    is_answered = len(turn.answered) == len(turn.attempts)
    return is_answered and not (has_faults or isinstance(turn.ending, Raised))


def _after_the_restart(turn: Turn) -> str:
    return f"request {_main_request(turn).number}, after the restart,"
