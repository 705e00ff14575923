"""What an invariant is, and the table of them."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeVar, get_args

from harness.base.errors import InvalidInput
from harness.transcript import Transcript, conversations_in

Check = Callable[[Transcript], Iterable[str] | str | None]
C = TypeVar("C", bound=Check)

Severity = Literal["high", "medium", "low"]
"""`high`: a wrong answer, a lost or doubled effect, leaked data, or a conversation that is stuck for good.
`medium`: a crash or a hang. `low`: waste or bad manners."""

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The worst first."""


class Breach(str):
    """The sentence for one breach, with what exploration needs to know of it. An invariant may yield plain text too.

    `kind` tells apart the different bugs that break one invariant. `request` is the one whose outcome the agent
    mishandled: give it if two functions that make requests can each have this bug. `severity`, `consequence` and `fix`
    replace the invariant's own.
    """

    kind: str
    request: int | None
    severity: Severity | None
    consequence: str
    fix: str
    where: str
    """The line of the agent's code that is at fault, if the invariant knows it."""

    def __new__(
        cls,
        text: str,
        *,
        kind: str = "",
        request: int | None = None,
        severity: Severity | None = None,
        consequence: str = "",
        fix: str = "",
        where: str = "",
    ) -> Self:
        breach = super().__new__(cls, text)
        breach.kind = kind
        breach.request = request
        breach.severity = severity
        breach.consequence = consequence
        breach.fix = fix
        breach.where = where
        return breach


@dataclass(frozen=True, slots=True)
class Invariant:
    id: str
    explanation: str
    fix: str
    is_warning: bool
    check: Check
    severity: Severity = "medium"
    consequence: str = ""
    """What a user of the agent suffers when it breaks."""
    spans_conversations: bool = True
    """It reads the whole run. Otherwise it is given each session, and each start of the agent, by itself."""

    @property
    def is_only_explored(self) -> bool:
        return self.check in _ONLY_EXPLORED

    def first_breach(self, transcript: Transcript) -> str | None:
        parts = [transcript] if self.spans_conversations else conversations_in(transcript)
        return next(filter(None, map(self._first_breach_in, parts)), None)

    def _first_breach_in(self, transcript: Transcript) -> str | None:
        with transcript.redaction.in_force():
            found = self.check(transcript)
            if isinstance(found, bool):
                message = f"the invariant `{self.id}` returned {found}. It should yield a sentence per breach."
                raise InvalidInput(message)
            return found if isinstance(found, str | None) else next(iter(found), None)


INVARIANTS: dict[str, Invariant] = {}
_ONLY_EXPLORED: list[Check] = []


def only_explored(check: C) -> C:
    """Marks an invariant that an agent may break by design. Exploration reports it, and `all` leaves it out."""
    _ONLY_EXPLORED.append(check)
    return check


def invariant(
    id: str,
    *,
    fix: str,
    warning: bool = False,
    severity: Severity = "medium",
    consequence: str = "",
    spans_conversations: bool | None = None,
) -> Callable[[C], C]:
    """Adds a function of a transcript to the table. It yields a sentence for each breach. Its docstring explains.

    `consequence` says in a sentence what a user of the agent suffers. A finding opens with it. With `sessions` or
    a `crash`, the function gets the whole run, or each conversation in turn if `spans_conversations` is False. That is
    the default only for the built-in invariants.
    """
    if severity not in SEVERITIES:
        raise InvalidInput(f"an invariant's severity is high, medium or low, not {severity!r}")
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", id):
        raise InvalidInput(f"an invariant's id is lower-case words with hyphens, not {id!r}")

    def add(check: C) -> C:
        if id in INVARIANTS and INVARIANTS[id].check.__module__.startswith(f"{__package__}."):
            raise InvalidInput(f"the invariant `{id}` is built in. Waive it, and give yours another id.")
        explanation = " ".join((inspect.getdoc(check) or "").split())
        is_built_in = check.__module__.startswith(f"{__package__}.")
        spans = not is_built_in if spans_conversations is None else spans_conversations
        INVARIANTS[id] = Invariant(id, explanation, fix, warning, check, severity, consequence, spans)
        return check

    return add
