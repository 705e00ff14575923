"""What a run's transcript knows of work that outlived the agent's last turn. It is no event, so no snapshot has it."""

import re
from dataclasses import dataclass

LEAVES_NOTHING_RUNNING = "leaves-nothing-running"
"""The invariant that reads this. Only a run that checks it looks at what a failed turn leaves."""


@dataclass(frozen=True, slots=True)
class Leftover:
    """A task or thread of the agent's own that a turn started, and that was still at work after the last turn."""

    turn: int
    """Counts the user's turns from 1, since the agent last started."""
    description: str
    """What it is, and then a line for each place on its stack, outermost first."""
    is_endless: bool
    """It is in a loop that went on for as long as we waited, or nothing is left to wake it."""
    late_action: str = ""
    """The first request or side effect that it caused after the last turn."""
    is_usual: bool = False
    """Exploration saw that the agent leaves such work when nothing goes wrong, too."""

    @property
    def where(self) -> str:
        return self.description.splitlines()[1]

    @property
    def function(self) -> str:
        """Its outermost function, which stays the same wherever the work has got to."""
        found = re.search(r" in ([\w<>]+)", self.where)
        return found[1] if found else self.where


@dataclass(frozen=True, slots=True)
class OrphanedTool:
    """A tool that outlived a cancelled turn or web request, in a task for which nothing waited."""

    name: str
    since: float
    """When the turn was over."""
    where: str


@dataclass(frozen=True, slots=True)
class MissingAwait:
    """A call of an async function whose coroutine the agent threw away at once."""

    function: str
    where: str


def finished(tool: str) -> str:
    """The `late_action` of a task that finished a tool with a side effect."""
    return f"the tool {tool} was finished"
