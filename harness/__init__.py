"""A deterministic test harness and simulator for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.backends.script import Step
    from harness.checks.invariants import invariant
    from harness.explore import load
    from harness.simulation import simulate
    from harness.support.errors import InvalidInput, RunFailed
    from harness.transcript import Transcript
    from harness.world.faults import fault

__all__ = ["InvalidInput", "RunFailed", "Step", "Transcript", "fault", "invariant", "load", "simulate"]

# Every pytest run imports this package, so each name is loaded on first use.
_HOMES = {
    "InvalidInput": "support.errors",
    "RunFailed": "support.errors",
    "Step": "backends.script",
    "Transcript": "transcript",
    "fault": "world.faults",
    "invariant": "checks.invariants",
    "load": "explore",
    "simulate": "simulation",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)
