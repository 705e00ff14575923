"""Switches off each expectation, rule and invariant in turn, and fails unless some test then does.

The entry stays in its table and only stops finding anything, so a test that merely lists the table does not count.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pytest

from harness.checks import expectations, invariants
from harness.checks.invariants import INVARIANTS
from harness.snapshots import Comparison
from harness.wire import APIS

Switch = tuple[str, Callable[[], None], str]
"""A name, what switches it off, and the tests that should notice."""


def nothing(*_: object) -> list[object]:
    return []


def switches() -> Iterator[Switch]:
    for name in expectations._CHECKS:
        yield f"expect.{name}", partial(expectations._CHECKS.update, {name: nothing}), "tests/checks"
    for name in ("_did_not_raise", "_nothing_rejected"):
        yield f"default{name}", partial(setattr, expectations, name, nothing), "tests/checks"
    yield "expect.snapshot", partial(setattr, Comparison, "matches", True), "tests/snapshots"
    yield "expect.invariants", partial(setattr, invariants, "check", nothing), "tests/checks/invariants"
    for api in APIS.values():
        for rule in api.rules:
            tests = f"tests/wire/test_{api.name}_rules.py"
            yield f"{api.name} rule {rule.id}", partial(object.__setattr__, rule, "check", nothing), tests
    for one in INVARIANTS.values():
        yield f"invariant {one.id}", partial(object.__setattr__, one, "check", nothing), "tests/checks/invariants"


class Mutator:
    """Collects the tests once, and runs them in a fork for each switch."""

    def __init__(self) -> None:
        self.unnoticed: list[str] = []

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for tests in sorted({tests for *_, tests in switches()}):
            if self._fails(session, nothing, tests):
                pytest.exit(f"{tests} fails with nothing switched off", 1)
        for name, switch_off, tests in switches():
            is_noticed = self._fails(session, switch_off, tests)
            print("noticed  " if is_noticed else "UNNOTICED", name, flush=True)
            self.unnoticed += [name] * (not is_noticed)
        return True

    def _fails(self, session: pytest.Session, switch_off: Callable[[], object], tests: str) -> bool:
        child = multiprocessing.get_context("fork").Process(target=run_tests, args=(session, switch_off, tests))
        child.start()
        child.join()
        if child.exitcode not in (0, FAILED):
            pytest.exit(f"{tests} could not be run", 1)
        return child.exitcode == FAILED


FAILED = 10


def run_tests(session: pytest.Session, switch_off: Callable[[], object], tests: str) -> None:
    switch_off()
    items = [item for item in session.items if item.nodeid.startswith(tests)]
    for item, following in zip(items, [*items[1:], None], strict=True):
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.testsfailed:
            sys.exit(FAILED)


if __name__ == "__main__":
    os.chdir(Path(__file__).parents[1])
    import anthropic  # noqa: F401  # Once, and not in every fork.

    mutator, folders = Mutator(), sorted({tests for *_, tests in switches()})
    status = pytest.main([*folders, "-p", "no:terminal", "-p", "no:cacheprovider", "--capture=no"], [mutator])
    print(f"{len(mutator.unnoticed)} of {len(list(switches()))} went unnoticed.")
    sys.exit(status or bool(mutator.unnoticed))
