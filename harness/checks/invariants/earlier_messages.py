"""The rules of `history-intact` that compare a whole history with all that was said before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from harness.base.text import count, quoted
from harness.checks.invariants.table import Breach
from harness.checks.invariants.traces import question_of, trace_of
from harness.model.blocks import Text
from harness.model.history import History
from harness.model.messages import Message, Reply
from harness.transcript import Transcript
from harness.transcript.events import Received, Sent
from harness.transcript.view import Turn, fingerprint, view

_STORE_ONCE = "Store each message once: add only the new ones to the history, and in one place."
_FEWEST_COPIES = 3
_TIME_OF_DAY = re.compile(r"\d:\d\d")

_Key = tuple[str, str]
"""A role and a text."""


def _keys(messages: list[Message]) -> list[_Key]:
    return [(message.role, message.text.strip()) for message in messages]


def _said_in(turn: Turn) -> Counter[_Key]:
    """With the replies that broke off, since an agent may store those too."""
    replies = (attempt.received.reply for attempt in turn.attempts if attempt.received)
    said = Counter(("assistant", reply.text.strip()) for reply in replies if reply)
    return said + Counter({("user", question_of(turn).strip()): 1})


def repeated_replies(transcript: Transcript) -> Iterator[Breach]:
    """A reply that one request holds more often than the model gave it."""
    seen = view(transcript)
    if 1 not in seen.sent:  # After a crash, the history has replies that this part of the run did not see.
        return
    given = Counter(map(_opening, seen.sent[1].history.messages()))
    said = Counter[str]()
    chosen: set[str] = set()
    """The answers that the agent chose itself, such as from a cache."""
    for turn in seen.turns:
        if turn.text and not (turn.last and turn.last.reply and _spaced(turn.last.reply.text) == _spaced(turn.text)):
            chosen.add(_spaced(turn.text))
    places: dict[str, set[History]] = defaultdict(set)
    for event in seen.events:
        if isinstance(event, Received) and event.reply:
            said.update({fingerprint(event.reply), _opening(event.reply)})
        if not isinstance(event, Sent):
            continue
        for node in (node for node in seen.new_messages[event.number] if node.message.role == "assistant"):
            key = _opening(node.message)
            places[key].add(node)
            if len(places[key]) < 2 or key in chosen or not trace_of(key):
                continue
            # The agent may put a label before a reply, or keep only a part of one.
            times = sum(n for text, n in said.items() if key in text or (key.endswith(text) and trace_of(text)))
            allowed = times + given[key]
            if not times or len(places[key]) <= allowed:
                continue
            if (copies := len(places[key].intersection(node.backwards()))) > allowed:
                calls = node.message.tool_calls
                what = f"one call of {calls[0].name}" if calls else f"the reply {quoted(key, 80)}"
                text = f"request {event.number} holds {what} {copies} times, and it came {count(allowed, 'time')}"
                yield Breach(text, kind="doubled reply", fix=_STORE_ONCE)


def _opening(said: Message | Reply) -> str:
    """Its first call's id, or else its first text. A format may join the messages that follow each other."""
    texts = [block.text for block in said.content if isinstance(block, Text)]
    return fingerprint(said) if said.tool_calls or not texts else _spaced(texts[0])


def _spaced(text: str) -> str:
    return " ".join(text.split())


def repeated_questions(transcript: Transcript) -> Iterator[Breach]:
    """A reminder of the task repeats the user's words too, but not straight after them."""
    turns = view(transcript).turns
    if 1 not in view(transcript).sent:
        return
    said = Counter(question_of(turn).strip() for turn in turns)
    # An agent may ask again after a bad reply.
    judged = {question_of(turn).strip() for turn in turns if not _has_a_bad_reply(turn)}
    for sent in (turn.attempts[0].sent for turn in turns[1:] if turn.attempts):
        for (role, text), following in pairwise(_keys(sent.history.messages())):
            if (role, text) == following and role == "user" and text and text in judged and said[text] == 1:
                doubled = f"request {sent.number} holds the user's message {quoted(text, 80)} twice"
                yield Breach(doubled, kind="doubled question", fix=_STORE_ONCE)


def _has_a_bad_reply(turn: Turn) -> bool:
    return any(attempt.received and attempt.received.fault for attempt, _ in turn.answered)


def reordered_messages(transcript: Transcript) -> Iterator[Breach]:
    """Only questions and returned answers are judged. A summary is a reply that rightly moves to the front."""
    turns = view(transcript).turns
    spoken: list[_Key] = []
    for turn in turns:
        spoken += [("user", question_of(turn).strip()), ("assistant", (turn.text or "").strip())]
    said = sum(map(_said_in, turns), Counter[_Key]())
    places = {key: place for place, key in enumerate(spoken) if said[key] == spoken.count(key) == 1 and key[1]}
    for sent in (turn.attempts[0].sent for turn in turns[1:] if turn.attempts):
        keys = _keys(sent.history.messages())
        copies = Counter(keys)
        for one, other in pairwise(key for key in keys if key in places and copies[key] == 1):
            if places[one] > places[other]:
                yield Breach(
                    f"request {sent.number} has {quoted(one[1], 60)} before {quoted(other[1], 60)}, which came first",
                    kind="order",
                    fix="Load the messages oldest first, by a number that rises with each of them.",
                )


def repeated_instructions(transcript: Transcript) -> Iterator[Breach]:
    """A system prompt that piles up with the turns. One more copy, or one now and then, may be a reminder."""
    for sent in (turn.attempts[0].sent for turn in view(transcript).turns if turn.attempts):
        leading = [("system", block.text.strip()) for block in sent.prompt.instructions if isinstance(block, Text)]
        prompt = leading[0][1] if leading else ""
        # A note of the time differs from turn to turn on a real clock.
        if not trace_of(prompt) or _TIME_OF_DAY.search(prompt):
            continue
        copies = _copies_in_a_row(prompt, leading + _keys(sent.history.messages()))
        if copies >= _FEWEST_COPIES:
            yield Breach(
                f"request {sent.number} holds the system prompt {quoted(prompt, 60)} {copies} times",
                kind="doubled system prompt",
                severity="low",
                consequence="Each turn adds a copy of the system prompt, which costs tokens and fills the window.",
                fix="Keep the system prompt out of the history that you store, and add it to each request.",
            )


def _copies_in_a_row(prompt: str, keys: list[_Key]) -> int:
    """Other instructions end the row, since an agent may have to switch back from them."""
    copies = questions = 0
    for role, text in keys:
        questions += role == "user"
        if role in ("system", "developer"):
            if text != prompt or questions > 1:
                break
            copies += 1
            questions = 0
    return copies
