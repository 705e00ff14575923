"""Recognises what was said in a later request, however the agent has quoted, escaped or joined it."""

import re
from collections.abc import Iterator

from harness.base.text import as_json
from harness.model.blocks import text_of
from harness.model.history import History
from harness.transcript.events import Sent, UserTurn
from harness.transcript.view import Turn

_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[nrt])")
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_LONGEST_TRACE = 100  # An agent may keep only the beginning of a text.
_SHORTEST_TRACE = 8


def trace_of(text: str) -> str:
    """What a text is recognised by. Empty if it is too short to tell."""
    trace = letters(text.strip().partition("\n")[0][:_LONGEST_TRACE])
    return trace if len(trace) >= _SHORTEST_TRACE else ""


def letters(text: str) -> str:
    """A text in the spelling of a trace."""
    return _ESCAPE.sub("", text).encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC).decode().lower()


def is_in(trace: str, text: str) -> bool:
    return bool(trace) and trace in letters(text)


def question_of(turn: Turn) -> str:
    """What the user said to begin the turn."""
    first = turn.events[0] if turn.events else None
    return first.text if isinstance(first, UserTurn) else ""


class Contents:
    """Looks for traces in requests. It reads each message once, since most requests share most of theirs."""

    def __init__(self) -> None:
        self._read: dict[History, str] = {}

    def of(self, sent: Sent) -> str:
        """All that a request says, in the spelling of a trace."""
        return " ".join([letters(text_of(sent.prompt.instructions, " ")), *self._of_messages(sent.history)])

    def _of_messages(self, history: History) -> Iterator[str]:
        for node in history.backwards():
            if node not in self._read:
                message = node.message
                calls = (f"{call.name} {as_json(call.arguments)}" for call in message.tool_calls)
                self._read[node] = letters(" ".join([message.text, *calls, *(one.text for one in message.results)]))
            yield self._read[node]
