"""Switches off each expectation, rule and invariant in turn, and fails unless some test then does.

The entry stays in its table and only stops finding anything, so a test that merely lists the table does not count.
As a control, the tests must first pass with every entry replaced by one that still works.
An argument picks the entries whose names start with it.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial, wraps
from pathlib import Path
from typing import NamedTuple, NoReturn

import pytest

from harness.checks import expectations, invariants
from harness.checks.invariants import INVARIANTS
from harness.providers import FORMATS
from harness.snapshots import Comparison

Check = Callable[..., object]
FAILED = 10


class Switch(NamedTuple):
    name: str
    tests: str
    """Those that should notice."""
    check: Check
    install: Callable[[Check], object]
    when_off: object = []

    def flip(self, *, to_off: bool) -> None:
        """Left on, it is still replaced, which shows whether a test notices the mere replacement."""

        @wraps(self.check)
        def stand_in(*args: object) -> object:
            return copy(self.when_off) if to_off else self.check(*args)

        self.install(stand_in)


def switches() -> Iterator[Switch]:
    for name, check in expectations._CHECKS.items():
        yield Switch(f"expect.{name}", "tests/checks", check, partial(expectations._CHECKS.__setitem__, name))
    for name in ("_did_not_raise", "_nothing_rejected"):
        yield Switch(
            f"default{name}", "tests/checks", getattr(expectations, name), partial(setattr, expectations, name)
        )
    yield Switch("expect.snapshot", "tests/snapshots", Comparison.matches.fget, install_comparison, when_off=True)
    yield Switch(
        "expect.invariants", "tests/checks/invariants", invariants.check, partial(setattr, invariants, "check")
    )
    for api in FORMATS.values():
        for rule in api.rules:
            tests = f"tests/wire/test_{api.name.replace('-', '_')}_rules.py"
            yield Switch(f"{api.name} rule {rule.id}", tests, rule.check, partial(object.__setattr__, rule, "check"))
    for one in INVARIANTS.values():
        tests = "tests/checks/invariants"
        yield Switch(f"invariant {one.id}", tests, one.check, partial(object.__setattr__, one, "check"))


def install_comparison(matches: Check) -> None:
    Comparison.matches = property(matches)


def give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)  # pytest has no terminal here to say it.
    pytest.exit(reason, 1)


class Mutator:
    """Collects the tests once, and runs them in a fork for each switch."""

    def __init__(self, picked: list[Switch]) -> None:
        self.picked = picked
        self.unnoticed: list[str] = []

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        every = self.picked
        for tests in sorted({switch.tests for switch in every}):
            if failed := self._first_failure(session, tests, every, to_off=False):
                give_up(f"{failed} fails with nothing switched off.")
        for switch in every:
            failed = self._first_failure(session, switch.tests, [switch], to_off=True)
            print(f"noticed   {switch.name}, by {failed}" if failed else f"UNNOTICED {switch.name}", flush=True)
            self.unnoticed += [switch.name] * (not failed)
        return True

    def _first_failure(self, session: pytest.Session, tests: str, flipped: list[Switch], *, to_off: bool) -> str:
        items = [item for item in session.items if item.nodeid.startswith(tests)]
        fork = multiprocessing.get_context("fork")
        reached = fork.RawValue("i")

        def run_tests() -> None:
            for switch in flipped:
                switch.flip(to_off=to_off)
            for index, (item, following) in enumerate(zip(items, [*items[1:], None], strict=True)):
                reached.value = index
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                if session.testsfailed:
                    sys.exit(FAILED)

        child = fork.Process(target=run_tests)
        child.start()
        child.join()
        if child.exitcode not in (0, FAILED):
            give_up(f"{tests} could not be run.")
        return items[reached.value].nodeid if child.exitcode else ""


if __name__ == "__main__":
    os.chdir(Path(__file__).parents[1])
    import anthropic  # noqa: F401  # Once, and not in every fork.

    prefix = " ".join(sys.argv[1:])
    picked = [switch for switch in switches() if switch.name.startswith(prefix)]
    if not picked:
        sys.exit(f"No check's name starts with {prefix!r}.")
    mutator = Mutator(picked)
    folders = sorted({switch.tests for switch in picked})
    status = pytest.main([*folders, "-p", "no:terminal", "-p", "no:cacheprovider", "--capture=no"], [mutator])
    if status:
        sys.exit(f"There is no result: pytest ended with status {status}.")
    print(f"{len(mutator.unnoticed)} of {len(picked)} went unnoticed.")
    sys.exit(bool(mutator.unnoticed))
