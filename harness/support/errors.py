"""The two exceptions that users meet, and the shape of a failure."""

from dataclasses import dataclass
from typing import Literal

KeyPath = tuple[str | int, ...]
"""A place in a scenario, such as `("script", 1)`."""

Blame = Literal["agent", "scenario", "either", "provider", "harness"]

_BLAME: dict[Blame, str] = {
    "agent": "the agent",
    "scenario": "the scenario",
    "either": "the agent, unless the scenario is out of date",
    "provider": "the provider",
    "harness": "the harness",
}


def dotted(key: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


class InvalidInput(ValueError):
    """A file, an argument or a setting cannot be used. Commands exit with 2."""


class RunFailed(AssertionError):
    """A simulated run broke a check. Commands exit with 1."""


@dataclass(frozen=True, slots=True)
class Failure:
    """One reason why a run did not pass."""

    message: str
    blame: Blame
    advice: str
    """What to do next. `{path}` stands for the scenario file."""
    key: KeyPath = ()

    def describe(self, place: str = "", path: str = "SCENARIO") -> str:
        head, *rest = self.message.split("\n")
        advice = self.advice.replace("{path}", path)
        lines = [*rest, f"At fault: {_BLAME[self.blame]}.", f"Next: {advice}"]
        return "\n  ".join([f"{place}: {head}" if place else head, *lines])
