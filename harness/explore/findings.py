"""What a run showed to be wrong, and when two runs show the same bug."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.checks.invariants import Invariant
from harness.explore.subject import Trial
from harness.transcript.events import Received

Identity = tuple[str, str]
"""An invariant, and what tells its different bugs apart. A finding keeps it while it shrinks."""

# In one run, each of these is only the consequence of any of the others that is broken too.
_FOLLOWS_FROM = {
    "every-call-answered": ("valid-requests",),
    "history-intact": ("valid-requests", "every-call-answered"),
    "recovers": ("no-partial-answer", "no-truncated-call"),
    "terminates": ("makes-progress", "no-retry-on-permanent"),
    "survives-odd-replies": ("no-truncated-call", "every-call-answered", "continues-pause-turn"),
}
_ABOUT_CRASHES = ("survives-odd-replies", "tool-errors-are-data", "recovers")
_RULE = re.compile(r"breaks the rule ([\w-]+)")


@dataclass(frozen=True)
class Finding:
    invariant: str
    breach: str
    explanation: str
    fix: str
    trial: Trial
    where: str = ""
    also: tuple[str, ...] = ()
    """The invariants that break as a consequence."""


def breaches(trial: Trial, invariants: Sequence[Invariant]) -> dict[Identity, Finding]:
    transcript, raised = trial.transcript, trial.transcript.raised
    if trial.refused and raised and "PermissionError" in raised.classes:
        return {}  # That was our doing.
    broken = {one.id: (one, breach) for one in invariants if (breach := one.first_breach(transcript))}
    found = {}
    for name, (invariant, breach) in broken.items():
        if broken.keys() & _FOLLOWS_FROM.get(name, ()):
            continue
        where = (
            raised.where if raised and name in _ABOUT_CRASHES and (name != "recovers" or not raised.deliberate) else ""
        )
        if raised and raised.injected:  # Its last frame is the tool's, and the mistake is in what called it.
            where = where.rpartition("\n")[0] or where
        if rule := _RULE.search(breach) if name == "valid-requests" else None:
            mark = rule[1]
        elif name == "terminates":
            mark = "while failing" if any(event.breakage for event in transcript.of(Received)[-2:]) else ""
        else:
            mark = where.rpartition("\n")[2]
        also = tuple(other for other in broken if name in _FOLLOWS_FROM.get(other, ()))
        found[name, mark] = Finding(name, breach, invariant.explanation, invariant.fix, trial, where, also)
    return found
