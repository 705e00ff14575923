"""A quick pass over the zoo. `benchmarks/zoo.py` spends whole budgets on it."""

from dataclasses import replace

import pytest

from harness.base.json_data import without
from harness.checks import invariants
from harness.checks.invariants import INVARIANTS
from harness.explore import shrink
from harness.explore.findings import breaches
from harness.explore.planning import forgotten_effects
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault
from harness.faults import FAULTS
from tests.explore.zoo import kinds
from tests.explore.zoo.specimens import BUGS, BUILT_IN, CORRECT, VARIATIONS, built_in, options_for, search

WARNINGS = [bug for bug in BUGS if INVARIANTS[bug.found_by].is_warning]
ONE_FOR_EACH_INVARIANT = list({bug.found_by: bug for bug in reversed(BUGS) if bug not in WARNINGS}.values())


def each(specimens):
    return pytest.mark.parametrize("specimen", specimens, ids=lambda specimen: specimen.name)


def named(name):
    return next(specimen for specimen in BUGS + VARIATIONS if specimen.name == name)


def test_every_invariant_has_a_bug_to_find():
    built_in_ids = {name for name, one in INVARIANTS.items() if one.check.__module__.startswith("harness.")}
    assert {bug.found_by for bug in BUGS} == built_in_ids


@each(ONE_FOR_EACH_INVARIANT)
def test_a_bug_is_found_shrunk_and_saved(specimen, tmp_path, monkeypatch):
    monkeypatch.setattr(shrink, "_REQUESTS_TO_SPEND", 120)  # With all of it, a long conversation takes seconds.
    others = {} if specimen.needs is None else {"exclude": [name for name in FAULTS if name not in specimen.needs]}
    report = specimen.search(tmp_path, stop_at_first=True, runs=120, **others)
    assert [finding.invariant for finding in report.findings] == [specimen.found_by]
    assert len(report.findings[0].run.plan.faults) <= 3
    with_bug, mended = specimen.saved_scenario_results(report, tmp_path)
    assert any(f"{specimen.found_by} is broken" in failure for failure in with_bug.failures)
    assert mended.passed, mended


@each(WARNINGS)
def test_a_costly_habit_is_only_a_warning(specimen, tmp_path):
    report = specimen.search(tmp_path, runs=1)
    assert report.findings == []
    assert [warning.partition(":")[0] for warning in report.warnings] == [specimen.found_by]


@each(CORRECT)
def test_no_fault_raises_a_false_alarm_on_a_correct_agent(specimen, tmp_path):
    report = specimen.search(tmp_path, runs=1)
    options = options_for(report.scenario.variant, **specimen.explore)
    singles = Planner(report.scenario, report.baseline, options).singles
    checked = invariants.explored(report.scenario.spec.waive)
    # Each set of fields once, at its first place. `benchmarks/zoo.py` tries every place.
    distinct = {}
    for fault in singles:
        distinct.setdefault((fault.name, repr(without(fault.fields, "request", "tool", "call"))), fault)
    fired = set()
    for fault in distinct.values():
        run = report.scenario.run(Plan((fault,)))
        assert [finding.breach for finding in breaches(run, checked).values()] == [], fault
        if any(run.times_fired):
            fired.add(fault.name)
    assert report.findings == []
    assert fired == {fault.name for fault in singles}
    assert fired >= {"rate_limit", "timeout", "truncate", "refusal", "tool_error"}


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_the_triggers_of_a_kind_of_bug_raise_no_false_alarm(kind, tmp_path):
    assert list(kinds.false_alarms(kind, 30, tmp_path)) == []


@each(VARIATIONS)
def test_a_variation_of_a_correct_agent_has_no_finding(specimen, tmp_path):
    report = specimen.search(tmp_path, runs=6)
    assert (report.runs, report.findings) == (6, [])


@pytest.mark.parametrize("settings", BUILT_IN[::5], ids=str)
def test_a_built_in_loop_has_no_finding(settings):
    assert search(built_in(*settings), runs=15).findings == []


def test_a_missed_end_of_stream_is_one_finding(tmp_path):
    [finding] = named("yields_a_cut_stream").search(tmp_path, runs=30).findings
    assert finding.invariant == "no-partial-answer"
    assert "recovers" in finding.also


def test_a_pause_leaves_no_search_unfinished_in_the_history(tmp_path):
    report = named("summarises_at_its_limit").search(tmp_path, runs=1)
    run = report.scenario.run(Plan((PlannedFault("pause_turn", {"request": 1}),)))
    assert (run.times_fired, run.transcript.rejected) == ([1], [])


def test_a_hang_is_one_finding_whatever_failed_before_it(tmp_path):
    report = named("waits_for_ever").search(tmp_path, runs=1)
    plans = [
        (PlannedFault("stream_stall", {"request": 1}),),
        (PlannedFault("overloaded", {"request": 1}), PlannedFault("stream_stall", {"request": 2})),
    ]
    first, second = (breaches(report.scenario.run(Plan(plan)), [INVARIANTS["terminates"]]) for plan in plans)
    assert len(first) == 1
    assert first.keys() == second.keys()


def test_a_hang_in_an_async_generator_shows_its_line_and_not_the_callers(tmp_path):
    [finding] = named("waits_for_ever").search(tmp_path, stop_at_first=True).findings
    assert "streamer.py:" in finding.breach
    assert "specimens.py" not in finding.breach


def test_bad_calls_may_count_toward_a_limit_of_tool_failures(tmp_path):
    report = named("gives_up_on_failing_tools").search(tmp_path, runs=1)
    faults = (
        PlannedFault("wrong_arguments", {"request": 1, "times": 2}),
        PlannedFault("tool_error", {"tool": "refund", "call": 1}),
    )
    run = report.scenario.run(Plan(faults))
    assert run.transcript.raised.message == "the tools keep failing"
    assert breaches(run, [INVARIANTS["tool-errors-are-data"]]) == {}


@pytest.mark.parametrize(
    "earlier",
    [
        [PlannedFault("wrong_arguments", {"request": 1, "times": 2}), PlannedFault("truncate", {"request": 3})],
        [PlannedFault("tool_error", {"tool": name}) for name in ("refund", "get_status")],
    ],
    ids=["bad calls", "tool errors"],
)
def test_a_limit_of_tool_failures_may_be_reached_by_a_turns_first_reply(earlier, tmp_path):
    report = named("gives_up_on_failing_tools").search(tmp_path, runs=1)
    run = report.scenario.run(Plan((*earlier, PlannedFault("wrong_arguments", {"request": 4}))))
    assert run.transcript.raised.message == "the tools keep failing"
    assert breaches(run, [INVARIANTS["survives-odd-replies"]]) == {}


def test_a_call_in_the_unread_rest_of_a_stream_is_a_lost_call(tmp_path):
    report = named("stops_reading_at_the_first_call").search(tmp_path, runs=1)
    assert (report.findings, report.scenario.warnings) == ([], [])
    options = options_for(report.scenario.variant)
    extra = PlannedFault("extra_call", {"request": 1})
    assert extra in Planner(report.scenario, report.baseline, options).singles
    [finding] = breaches(report.scenario.run(Plan((extra,))), invariants.select("all", {})).values()
    assert finding.breach.startswith("the agent stopped reading reply 1 after a call")


def test_a_model_that_is_not_told_of_an_effect_before_a_crash_asks_for_it_again(tmp_path):
    def broken_by(specimen):
        report = specimen.search(tmp_path, runs=1)
        plan = next(forgotten_effects.plans(report.scenario, report.baseline))
        run = replace(report.scenario, scratch_folder=str(tmp_path)).run(plan)  # The campaign's own is gone.
        return [name for name, _ in breaches(run, invariants.select("all", {}))]

    assert broken_by(named("stores_a_call_only_with_its_result")) == ["at-most-once-after-crash"]
    assert broken_by(next(one for one in CORRECT if one.name == "clinic")) == []


def test_a_tool_that_fails_in_a_cancelled_turn_need_not_be_reported(tmp_path):
    report = next(one for one in CORRECT if one.name == "streamer").search(tmp_path, runs=1)
    cancelled = PlannedFault("tool_cancel", {"tool": "send_mail"})
    failing = PlannedFault("tool_error", {"tool": "send_mail", "call": 2})
    run = report.scenario.run(Plan((PlannedFault("extra_call", {"request": 1}), cancelled, failing), schedule=968865))
    assert run.times_fired == [1, 1, 1]
    assert INVARIANTS["tool-errors-are-data"].first_breach(run.transcript) is None
