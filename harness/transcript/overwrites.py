"""What a run's transcript knows of files that were overwritten from a stale copy. No snapshot has it."""

from dataclasses import dataclass
from typing import NamedTuple

NO_LOST_UPDATE = "no-lost-update"
"""The invariant that reads this. Only a run that checks it watches files."""


class Writer(NamedTuple):
    """A session, a run of a real tool, or a run of a tool within a session."""

    session: str
    tool: str = ""
    run: int = 0


@dataclass(frozen=True, slots=True)
class StaleOverwrite:
    """One writer read a file, another changed it, and the first then replaced it without reading it again."""

    file: str
    stale: Writer
    overtaking: Writer
    lost_words: frozenset[str]
    """What the overtaking writer had added, and the file never had again."""
