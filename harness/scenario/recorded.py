"""Sorts a cassette's exchanges into conversations."""

from dataclasses import dataclass, field

from harness.cassette import Cassette, Exchange
from harness.support.errors import InvalidInput
from harness.support.files import shown
from harness.wire.model import Json, Message, Prompt, Reply


@dataclass(slots=True)
class Turn:
    """What the agent added to the conversation, and what came of sending it."""

    said: list[Message]
    reply: Reply | None = None
    failed: list[Exchange] = field(default_factory=list)
    """The attempts before the reply."""
    is_recorded: bool = True
    """False for a reply that is known only from the history in a later request."""


@dataclass(slots=True)
class Conversation:
    provider: str
    prompts: list[Prompt]
    turns: list[Turn]


def split(cassette: Cassette) -> list[Conversation]:
    """A request belongs to the conversation whose last reply it sends back, or whose failed request it repeats."""
    found: list[Conversation] = []
    for exchange in cassette.exchanges:
        if exchange.endpoint.counts_tokens:
            continue
        api, body = exchange.endpoint.api, exchange.request_json()
        if not isinstance(body, dict):
            raise InvalidInput(f"{shown(cassette.path)}: interaction {exchange.number} has no JSON request body")
        prompt, sent = api.read_request(body)
        turns = _history([api.read_message(message) for message in sent])
        own = [one for one in reversed(found) if one.provider == api.name]
        if conversation := next((one for one in own if _is_retried(one.turns[-1], body)), None):
            pass
        elif conversation := next((one for one in own if _is_continued(one, turns, api.continued_reply(body))), None):
            conversation.turns.append(turns[-1])
        else:
            found.append(conversation := Conversation(api.name, [], turns))
        conversation.prompts.append(prompt)
        last = conversation.turns[-1]
        last.reply = exchange.reply()
        last.failed += [] if last.reply else [exchange]
    return found


def _history(messages: list[Message]) -> list[Turn]:
    turns = [Turn([])]
    for message in messages:
        if message.role != "assistant":
            turns[-1].said.append(message)
        elif len(turns) > 1 and not turns[-1].said and (earlier := turns[-2].reply):
            earlier.blocks.extend(message.blocks)  # The API joins messages of one role.
        else:
            turns[-1].reply, turns[-1].is_recorded = Reply("", "", list(message.blocks), None), False
            turns.append(Turn([]))
    return turns


def _is_retried(last: Turn, body: Json) -> bool:
    return last.reply is None and last.failed[-1].request_json() == body


def _is_continued(conversation: Conversation, turns: list[Turn], thread: str | None) -> bool:
    reply, echo = conversation.turns[-1].reply, turns[-2].reply if len(turns) > 1 else None
    if reply is None or thread is not None:
        return reply is not None and reply.id == thread
    if echo is None:
        return False
    if ids := {str(block["id"]) for block in reply.blocks if "id" in block}:
        return bool(ids & {str(block.get("id")) for block in echo.blocks}) or _same_text(reply, echo)
    return _same_text(reply, echo) and not echo.calls


def _same_text(reply: Reply, echo: Reply) -> bool:
    return bool(reply.text.strip()) and reply.text.split() == echo.text.split()
