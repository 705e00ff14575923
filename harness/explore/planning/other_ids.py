"""Rewrites a web request as another user would send it, with other values for its ids."""

import re
import string
from collections.abc import Callable, Iterator
from typing import Any

from harness.base.json_data import Json

_METHODS = ("get", "post", "put", "patch", "delete")
_CONVERSATION = "session|conversation|conv|convo|thread|chat"
_OWNER = "user|username|customer|patient|account|client|member|tenant|org|team|workspace|project|room|channel|group"
_NAMES_A_CONVERSATION = re.compile(f"x?(({_CONVERSATION})(id|key)|session|conversation|thread|sid|userid)")
# Conversations may share what belongs to one owner, and an equal key may rightly get a stored answer.
_NAMES_AN_ID = re.compile(f"x?(({_OWNER})s?(name)?|email|idempotencykey)")
_ENDS_IN_ID = re.compile(r"(^|[_-])(?i:id)$|[a-z](Id|ID)$")
_CREDENTIAL = re.compile("auth|cookie|apikey|token$")
_BEFORE_AN_ID = re.compile("(session|conversation|thread)s?|chats")
_ACTION = re.compile("new|create|start|send|stream|chat|ask|run|invoke|reply|messages?|current|default|latest")
_VERSION = re.compile(r"v\d+\w*")
_ID = re.compile(r"[\w.:@-]*[a-zA-Z\d][\w.:@-]*", re.ASCII)
_ALPHABETS = ("123456789", "05", "abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:])

_Change = Callable[[Any, bool], Any]
"""Takes an id and whether it names the conversation, and returns what takes its place."""


def conversation_id(request: Json) -> str | None:
    """None if no id is clear, or if a credential says who the user is. We cannot make up another user's."""
    if any(_CREDENTIAL.search(_plain(name)) for name in _names_in(request)):
        return None
    found: list[str] = []

    def note(value: Any, names_the_conversation: bool) -> Any:
        found.extend([str(value)] * names_the_conversation)
        return value

    _with_ids(request, note)
    return next(iter(found), None)


def of_another_user(request: Json) -> Json:
    """Each id keeps its type and form, and gets the same new value wherever it stands."""
    return _with_ids(request, lambda value, _: type(value)(_other(str(value))))


def _other(text: str) -> str:
    end = len(text.partition("@")[0] or text)
    index = max((index for index in range(end) if text[index].isalnum()), default=None)
    if index is None:
        return text
    alphabet = next(one for one in _ALPHABETS if text[index] in one)
    return text[:index] + alphabet[(alphabet.index(text[index]) + 1) % len(alphabet)] + text[index + 1 :]


def _names_in(request: Json) -> Iterator[str]:
    yield from request.get("headers", ())
    yield from request["json"] if isinstance(request.get("json"), dict) else ()
    yield from re.findall("[?&]([^=&]+)=", target_of(request))


def target_of(request: Json) -> str:
    """The path and query."""
    return next(str(request[method]) for method in _METHODS if method in request)


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name.lower())


def _with_ids(request: Json, change: _Change) -> Json:
    targets = {method: _in_target(request[method], change) for method in _METHODS if method in request}
    data = {key: _in_data("", request[key], change) for key in ("json", "headers") if key in request}
    return request | targets | data


def _in_target(target: str, change: _Change) -> str:
    path, mark, query = target.partition("?")
    old = path.split("/")
    new = [_in_path(before, segment, change) for before, segment in zip(["", *old], old, strict=False)]
    query = re.sub("([^=&]+)=([^&]*)", lambda pair: f"{pair[1]}={_in_data(pair[1], pair[2], change)}", query)
    return "/".join(new) + mark + query


def _in_path(before: str, segment: str, change: _Change) -> str:
    if not _ID.fullmatch(segment) or _ACTION.fullmatch(segment) or _VERSION.fullmatch(segment):
        return segment
    has_a_digit = any(map(str.isdigit, segment))  # A word after `/chat` may name an action or a persona.
    if _BEFORE_AN_ID.fullmatch(before) or (before == "chat" and has_a_digit):
        return str(change(segment, True))
    return str(change(segment, False)) if has_a_digit or _NAMES_AN_ID.fullmatch(before) else segment


def _in_data(name: str, value: Any, change: _Change) -> Any:
    if isinstance(value, dict):
        return {key: _in_data(key, item, change) for key, item in value.items()}
    if type(value) not in (str, int) or not _ID.fullmatch(str(value)):
        return value
    if _NAMES_A_CONVERSATION.fullmatch(_plain(name)):
        return change(value, True)
    is_an_id = _NAMES_AN_ID.fullmatch(_plain(name)) or (_ENDS_IN_ID.search(name) and not _names_the_agent(name))
    return change(value, False) if is_an_id else value


def _names_the_agent(name: str) -> bool:
    return _plain(name).removeprefix("x").startswith(("model", "agent", "assistant"))
