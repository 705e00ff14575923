"""Runs the files in which users define invariants of their own."""

import runpy
from collections.abc import Sequence

from harness.checks.invariants import INVARIANTS
from harness.simulation.stage import UnusableSetup

_added: list[str] = []


def load(paths: Sequence[str]) -> None:
    """They replace those of the last scenario, so that `all` means the same whatever ran before."""
    while _added:
        INVARIANTS.pop(_added.pop(), None)
    for path in paths:
        before = dict(INVARIANTS)
        try:
            runpy.run_path(path)
        except Exception as error:
            raise UnusableSetup(f"{path} failed: {type(error).__name__}: {error}", "plugins") from None
        finally:
            _added.extend(name for name in INVARIANTS if name not in before)
        if before == INVARIANTS:
            raise UnusableSetup(f"{path} adds no invariant. Decorate a function with `@harness.invariant`.", "plugins")
