"""A quick pass over the zoo. `benchmarks/zoo.py` spends whole budgets on it."""

import pytest

from harness.checks.invariants import INVARIANTS
from tests.explore.zoo.keeper import BUGS, BUILT_IN, CORRECT, VARIATIONS, built_in, search

WARNINGS = [bug for bug in BUGS if INVARIANTS[bug.found_by].is_warning]


def each(specimens):
    return pytest.mark.parametrize("specimen", specimens, ids=lambda specimen: specimen.name)


def named(name):
    return next(specimen for specimen in BUGS + VARIATIONS if specimen.name == name)


def test_every_invariant_has_a_bug_to_find():
    built_in_ids = {name for name, one in INVARIANTS.items() if one.check.__module__.startswith("harness.")}
    assert {bug.found_by for bug in BUGS} == built_in_ids


@each([bug for bug in BUGS if bug not in WARNINGS])
def test_a_bug_is_found_shrunk_and_saved(specimen, tmp_path):
    report = specimen.search(tmp_path, stop_at_first=True, runs=120)
    assert [finding.invariant for finding in report.findings] == [specimen.found_by]
    assert len(report.findings[0].trial.plan.faults) <= 3
    with_bug, mended = specimen.saved_scenario_results(report, tmp_path)
    assert any(f"{specimen.found_by} is broken" in failure for failure in with_bug.failures)
    assert mended.passed, mended


@each(WARNINGS)
def test_a_costly_habit_is_only_a_warning(specimen, tmp_path):
    report = specimen.search(tmp_path, runs=1)
    assert report.findings == []
    assert [warning.partition(":")[0] for warning in report.warnings] == [specimen.found_by]


@each(CORRECT + VARIATIONS)
def test_a_correct_agent_has_no_finding(specimen, tmp_path):
    report = specimen.search(tmp_path, runs=16)
    assert report.findings == []
    assert "a permanent error" in report.reached


@pytest.mark.parametrize("settings", BUILT_IN[::5], ids=str)
def test_a_built_in_loop_has_no_finding(settings):
    assert search(built_in(*settings), runs=30).findings == []
