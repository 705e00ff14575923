"""Writes a request for a snapshot: what is new in its prompt and its messages, and where the rest was sent before.

These lines appear only where a run needs them, and never in format 1:

- `next message`: a new message with the same role as the one before.
- `with:`, `result with:`, `message with:`: other fields of a block, a message or an embedding request.
- `signature: #1`: a thought came back with the first signature that a reply gave. Any other is written out.
- `written as:`: the exact text of a call's arguments, if its spacing or escapes differ from the line above.
- `messages[0]:`, `tools[0]:`, `sent empty:`: what else the prompt has, such as the role of a system message.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

from harness.base.json_data import is_same, mapping
from harness.base.text import as_json, count
from harness.model.blocks import Block, Call
from harness.model.history import History
from harness.model.messages import Message, Prompt, Reply
from harness.transcript.events import Sent
from harness.transcript.values import ValueWriter
from harness.wire.canonical import in_reading_order

Omission = Literal["system", "tools"]
"""A part of every request that a snapshot may leave out."""


class RequestWriter:
    """Shows of each request only what is new in it, so it must see the requests and replies in order."""

    def __init__(self, values: ValueWriter, version: int, omitted: Sequence[Omission] = ()) -> None:
        self._omitted = omitted
        self._values = values
        self._version = version
        self._previous: Sent | None = None
        self._histories: dict[int, History] = {}
        """The messages of each request, by its number."""
        self._first_sent_in: dict[History, int] = {}
        self._replies: dict[tuple[History, Hashable], list[tuple[int, Reply]]] = {}
        """The numbered replies, by the history that they answered and by their content."""
        self._first_equal: dict[History, History] = {}
        self._by_value: dict[tuple[History, Hashable], History] = {}

    def lines(self, sent: Sent) -> Iterator[str]:
        if not self._previous or sent.prompt is not self._previous.prompt:
            yield from self._prompt_changes(self._kept(sent.prompt), sent.api)
        self._previous = sent
        self._histories[sent.number] = self._as_compared(sent.history)
        yield from self._messages(sent.number)

    def note_reply(self, number: int, reply: Reply) -> None:
        """Remembers a whole reply, so that a request that sends it back can refer to it."""
        self._replies.setdefault((self._histories[number], _content_key(reply.content)), []).append((number, reply))

    def _kept(self, prompt: Prompt) -> Prompt:
        """Returns the prompt without the parts that are omitted."""
        if "system" in self._omitted:
            prompt = replace(prompt, instructions=[])
        if "tools" in self._omitted:
            unread = {place: fields for place, fields in prompt.unread.items() if not place.startswith("tools[")}
            prompt = replace(prompt, tools=[], unread=unread)
        return prompt

    def _prompt_changes(self, prompt: Prompt, api: str) -> Iterator[str]:
        old = Prompt("", [], [], not prompt.stream, [], {})
        changes_api = False
        if self._previous:
            old = self._kept(self._previous.prompt)
            changes_api = self._version > 1 and api != self._previous.api
        if changes_api or (prompt.model, prompt.stream) != (old.model, old.stream):
            streamed = ", streamed" if prompt.stream else ""
            yield f"model: {prompt.model} ({api}{streamed})"
        yield from self._field_changes(old.params, prompt.params)
        if self._differ(old.system, prompt.system):
            yield from self._values.blocks("system", prompt.instructions)
            if not prompt.instructions:
                yield "no system prompt"
        if self._differ(self._tool_fields(old), self._tool_fields(prompt)):
            yield from self._tools(prompt)
        if self._version > 1:
            yield from self._field_changes(old.unread, prompt.unread)

    def _field_changes(self, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
        for name in sorted(old | new):
            if self._differ(old.get(name), new.get(name), name):
                yield f"{name}: {self._values.sent(new.get(name), name)}"

    def _tool_fields(self, prompt: Prompt) -> list[Any]:
        if self._version == 1:
            return prompt.tools
        return [[tool.name, tool.description, tool.has_description, tool.schema, tool.extra] for tool in prompt.tools]

    def _tools(self, prompt: Prompt) -> Iterator[str]:
        for tool in prompt.tools:
            if self._version == 1 or tool.has_description:
                yield from self._values.field(f"tool {tool.name}", tool.description)
            else:
                yield f"tool {tool.name}, without a description"
            if tool.schema is not None:
                yield f"  schema: {self._values.sent(tool.schema)}"
            for name, value in sorted(tool.extra.items()):
                yield f"  {name}: {self._values.sent(value, name)}"
        if not prompt.tools:
            yield "no tools"

    def _differ(self, one: Any, other: Any, field: str = "") -> bool:
        """Format 1 compares as Python does, to which `true` is 1 and keys have no order."""
        if self._version == 1:
            return bool(one != other)
        return as_json(in_reading_order(one, field)) != as_json(in_reading_order(other, field))

    def _as_compared(self, history: History) -> History:
        """In format 1, returns the first history that equals this one as Python compares. Otherwise, this one."""
        if self._version > 1:
            return history
        new = list(takewhile(lambda node: node not in self._first_equal, history.backwards()))
        for node in reversed(new):
            key = (self._before(node), _hashable(node.raw))
            self._first_equal[node] = self._by_value.setdefault(key, node)
        return self._first_equal.get(history, history)

    def _before(self, node: History) -> History:
        assert node.before
        return self._first_equal.get(node.before, node.before)

    def _messages(self, number: int) -> Iterator[str]:
        added = []
        kept = self._histories[number]
        while kept.before and kept not in self._first_sent_in:
            self._first_sent_in[kept] = number
            added.append(kept)
            kept = self._before(kept)
        if kept.length:
            source = self._first_sent_in[kept]
            part = "the messages" if kept is self._histories[source] else f"the first {count(kept.length, 'message')}"
            yield f"{part} of request {source}"
        for node in reversed(added):
            if self._version > 1 and node.before is not kept and _continues_a_role(node):
                yield "next message"
            elif self._version > 1 and node.length == 1 and node.message.role == "system":
                yield "first message"  # Or it would read as the system prompt.
            yield from self._message(node)

    def _message(self, node: History) -> Iterator[str]:
        message = node.message
        if echoed := self._echoed_reply(node):
            yield f"reply {echoed}, unchanged"
        elif not message.content:
            yield f"{message.role}, empty"
        else:
            for block in message.content:
                yield from self._values.blocks(message.role, [block])
                if self._version > 1:
                    yield from self._values.as_sent(block)
        if self._version > 1 and message.unread:
            yield f"message with: {self._values.other_fields(message.unread)}"

    def _echoed_reply(self, node: History) -> int | None:
        """Returns the number of the reply that this message sends back unchanged, if there is one."""
        if node.message.role != "assistant":
            return None
        replies = self._replies.get((self._before(node), _content_key(node.message.content)), [])
        return next((number for number, reply in replies if self._is_echo(node.message, reply)), None)

    def _is_echo(self, message: Message, reply: Reply) -> bool:
        if self._version == 1:
            return is_same(_echoed(message.content), _echoed(reply.content))
        if self._differ(_echoed(message.content), _echoed(reply.content)):
            return False
        return all(map(_is_written_alike, message.content, reply.content))


def _is_written_alike(sent: Block, received: Block) -> bool:
    """Compares what `as_echoed` leaves out of a call."""
    if not isinstance(sent, Call) or not isinstance(received, Call):
        return True
    if sent.other_fields() and sent.other_fields() != received.other_fields():
        return False
    return not sent.is_written_as_text or sent.arguments_text == received.arguments_text


def _continues_a_role(node: History) -> bool:
    """Whether the lines of a message would read as more blocks of the message before it."""
    assert node.before
    role = node.message.role
    # A format that gives each result a message with a role of its own leaves no choice of where messages end.
    return role == mapping(node.raw).get("role") == mapping(node.before.raw).get("role")


def _echoed(blocks: list[Block]) -> list[Any]:
    return [block.as_echoed() for block in blocks]


def _content_key(blocks: list[Block]) -> Hashable:
    return _hashable(_echoed(blocks))


def _hashable(value: Any) -> Hashable:
    """Returns a key that is equal for JSON values which Python takes as equal."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    scalar: Hashable = value
    return scalar
