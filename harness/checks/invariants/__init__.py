"""What must hold of any agent, whatever goes wrong around it. Each is a pure function of the transcript.

A false alarm is a defect, so an invariant stays silent wherever a correct agent could have made the same transcript.
"""

from collections.abc import Mapping, Sequence

from harness.base.discovery import modules_in
from harness.base.errors import Failure, InvalidInput
from harness.base.text import suggest
from harness.checks.invariants.table import INVARIANTS, Invariant, invariant
from harness.transcript import Transcript

__all__ = ["INVARIANTS", "Invariant", "check", "invariant", "select"]

modules_in(__name__)  # Importing a module adds its invariants to the table.


def select(wanted: str | Sequence[str] | None, waived: Mapping[str, str]) -> list[Invariant]:
    """`all` leaves out the warnings and what only exploration checks. Those fail a run only when they are named."""
    named = [] if wanted is None or isinstance(wanted, str) else list(wanted)
    for name in [*named, *waived]:
        if name not in INVARIANTS:
            raise InvalidInput(f"there is no invariant `{name}`. {suggest(name, INVARIANTS)}")
    if both := [name for name in named if name in waived]:
        raise InvalidInput(f"the invariant `{both[0]}` is both expected and waived")
    if wanted == "all":
        return [one for one in INVARIANTS.values() if not (one.is_warning or one.is_only_explored or one.id in waived)]
    return [INVARIANTS[name] for name in named]


def explored(waived: Mapping[str, str]) -> list[Invariant]:
    """The invariants that exploration checks in each run."""
    added = [one for one in INVARIANTS.values() if one.is_only_explored and one.id not in waived]
    return [*select("all", waived), *added]


def check(invariants: Sequence[Invariant], transcript: Transcript) -> list[Failure]:
    return [
        Failure(f"{one.id} is broken: {breach}\n{one.explanation}".strip(), "agent", one.fix, ("expect", "invariants"))
        for one in invariants
        if (breach := one.first_breach(transcript))
    ]
