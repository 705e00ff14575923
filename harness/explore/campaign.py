"""One search for faults that break an invariant.

`start.py` prepares the scenario and `planning/` says what to run. A campaign runs those plans, tells
bugs apart with `findings.py`, and shrinks the first run that showed each with `shrink.py`.

The run without faults is made twice, and a difference is the finding `repeatable`. Then come each single fault at each
request and tool run, faults that never end, a few pairs, and seeded mixes of up to five faults until the runs are
spent. A shrunk finding is confirmed by running it again.
"""

import difflib
import tempfile
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.base import workers
from harness.base.errors import InvalidInput
from harness.base.json_data import Json
from harness.checks import invariants
from harness.explore import advice, scripts, start
from harness.explore.branches import Branch
from harness.explore.findings import Finding, Identity, breaches, distinct, is_possible
from harness.explore.planning import quirks
from harness.explore.planning.plans import Planner
from harness.explore.planning.steering import Steering, Trail, trail_of
from harness.explore.prepared import Plan, PreparedScenario, Run
from harness.explore.shrink import shrink
from harness.explore.situations import SITUATIONS
from harness.scenario import plugins
from harness.scenario.runner import Variant
from harness.scenario.schema import ExploreSpec
from harness.scheduler import real
from harness.snapshots.whitespace import made_visible
from harness.transcript.events import Sent, Stopped

_INTERRUPTED = "it was interrupted"

REPEATABLE = "repeatable"
"""Not in the table of invariants, since it takes two transcripts to break it."""


@dataclass
class Report:
    """What a campaign found, and how far it got."""

    scenario: PreparedScenario
    baseline: Run
    """The run without faults."""
    seed: int
    runs: int = 0
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)
    """Names from `SITUATIONS`."""
    branches: set[Branch] = field(default_factory=set)
    """Those of the agent's own code that some run reached."""
    ended_early: str = ""
    """The reason, if it did."""

    @property
    def was_interrupted(self) -> bool:
        return self.ended_early == _INTERRUPTED


class _RunSummary(NamedTuple):
    """What a worker sends back of a run. A transcript would cost more to send than to make again."""

    bugs: dict[Identity, int]
    """Each with the rank of its severity."""
    situations: set[str]
    warnings: dict[str, str]
    """By kind. A report shows only the first of each kind."""
    trail: Trail = Trail()


class Campaign:
    """Explores one scenario. `shard` is `(i, n)`, for the ith of n equal parts of the plans."""

    def __init__(
        self, variant: Variant, options: ExploreSpec, *, jobs: int = 1, shard: tuple[int, int] = (1, 1)
    ) -> None:
        self._variant = variant
        self._options = options
        self._jobs = jobs
        self._shard = shard
        self._warned_of: set[str] = set()
        self._first_plans: dict[Identity, Plan] = {}
        """For each bug, the first plan that showed it at its worst."""
        self._ranks: dict[Identity, int] = {}
        self._runs_on: dict[frozenset[int], bool] = {}
        """Whether the agent gets to its end without these steps of the script."""

    def run(self, on_progress: Callable[[int, int], None] = lambda runs, found: None) -> Report:
        """Searches, then shrinks what it found. Ctrl-C ends the search, and a second one skips a shrink."""
        deadline = real.monotonic() + (self._options.seconds or float("inf"))
        with (
            self._variant.placing_errors(),
            plugins.loaded(self._variant.spec.plugins),
            tempfile.TemporaryDirectory(prefix="harness-") as folder,
        ):
            self._scenario, baseline = start.prepare(self._variant, self._options, folder)
            report = Report(self._scenario, baseline, self._options.seed, warnings=list(self._scenario.warnings))
            self._report = report
            self._check_baseline(baseline)
            planner = Planner(self._scenario, baseline, self._options)
            steering = Steering(planner, baseline, self._options.seed, self._shard)
            try:
                with closing(self._summaries(steering)) as summaries:
                    for plan, summary in summaries:
                        steering.note(plan, summary.trail, summary.situations)
                        self._record(plan, summary)
                        on_progress(report.runs, len(self._first_plans))
                        if real.monotonic() > deadline:
                            report.ended_early = "the time budget ran out"
                            break
            except KeyboardInterrupt:
                report.ended_early = _INTERRUPTED
            for identity, plan in self._first_plans.items():
                self._confirm_and_shrink(identity, plan)
            report.findings = [advice.fitted(one, self._scenario.spec.agent) for one in distinct(report.findings)]
            # A saved finding takes its script from the report's scenario.
            added = [step for finding in report.findings for step in finding.run.plan.added_steps]
            report.scenario = self._scenario.with_steps([*added, *self._steps_for_repeats(baseline)])
        return report

    def run_plan(self, plan: Plan) -> _RunSummary:
        return self._summarise(self._scenario.run(plan))

    def _check_baseline(self, baseline: Run) -> None:
        """Selects the invariants, and reports what the run without faults shows."""
        waived = self._scenario.spec.waive
        try:
            self._invariants = invariants.explored(waived)
        except InvalidInput as error:
            raise InvalidInput(f"{self._variant.document.place(('waive',))}: {error}") from None
        self._record(baseline.plan, self._summarise(baseline))
        for one in invariants.INVARIANTS.values():
            if one.is_warning and one.id not in waived and (breach := one.first_breach(baseline.transcript)):
                breach = baseline.transcript.redaction.text(breach)
                self._report.warnings.append(f"{one.id}: {breach}\n{one.explanation}\nFix: {one.fix}")
        self._check_repeats(baseline)
        start.check_baseline(self._scenario, baseline, bool(self._first_plans))

    def _summarise(self, run: Run) -> _RunSummary:
        transcript = run.transcript
        if not is_possible(run):
            return _RunSummary({}, set(), {})
        reached = {name for name in SITUATIONS.keys() - self._report.reached if SITUATIONS[name](transcript)}
        self._report.reached |= reached  # So that a worker, which has its own copy, stops testing for them too.
        warnings = {kind: f"Refused: {what}. To permit it: --allow {kind}" for kind, what in run.refused.items()}
        for stopped in transcript.of(Stopped):
            if stopped.kind not in ("limit", "hang"):
                warnings[f"{stopped.kind} stop"] = f"A run could not be judged: {stopped.failure.message}"
        found = quirks.caused_by_quirk(self._scenario, run, breaches(run, self._invariants))
        bugs = {identity: finding.rank for identity, finding in found.items()}
        return _RunSummary(bugs, reached, warnings, trail_of(run))

    def _record(self, plan: Plan, summary: _RunSummary) -> None:
        self._report.runs += 1
        self._report.reached |= summary.situations
        self._report.branches |= summary.trail.branches
        self._report.warnings += [text for kind, text in summary.warnings.items() if kind not in self._warned_of]
        self._warned_of.update(summary.warnings)
        for identity, rank in summary.bugs.items():
            if rank < self._ranks.get(identity, rank + 1):
                self._ranks[identity] = rank
                self._first_plans[identity] = plan

    def _summaries(self, steering: Steering) -> Generator[tuple[Plan, _RunSummary], None, None]:
        """Runs the plans. The results come in their order however many workers there are, so findings are the same."""
        if self._jobs == 1:
            yield from ((plan, self.run_plan(plan)) for wave in steering.waves() for plan in wave)
            return
        # A fork starts with the SDK imported and the scenario prepared.
        try:
            for wave in steering.waves():
                with closing(workers.in_order(self.run_plan, wave, self._jobs)) as summaries:
                    yield from zip(wave, summaries, strict=True)
        except workers.WorkerDied as death:
            message = f"a worker {death} during a run, so the search is incomplete. Look for a crash in native code."
            raise InvalidInput(f"{self._variant.title}: {message}") from None

    def _confirm_and_shrink(self, identity: Identity, plan: Plan) -> None:
        """Runs the plan again, and adds the smallest finding that is repeatable to the report."""

        def attempt(candidate: Plan) -> tuple[Run, Finding | None]:
            run = self._scenario.run(candidate)
            return run, breaches(run, self._invariants).get(identity)

        run, finding = attempt(plan)
        if not finding:
            self._report_unrepeatable(run, f"{identity[0]} broke in one run, and not in an equal one")
            return
        try:
            smallest = shrink(self._scenario, finding, attempt, self._suits_a_fix)
            if smallest is not finding and self._check_repeats(smallest.run):
                finding = smallest
        except KeyboardInterrupt:
            self._report.ended_early = _INTERRUPTED
        self._report.findings.append(finding)

    def _suits_a_fix(self, finding: Finding) -> bool:
        """Whether the agent can do without the steps that the finding leaves out, even when no fault strikes."""
        without = finding.run.plan.without_steps
        if without and without not in self._runs_on:
            run = self._scenario.run(Plan(without_steps=without))
            is_stuck = run.plan.added_steps or run.transcript.of(Stopped) or run.transcript.raised
            baseline = self._report.baseline.transcript
            self._runs_on[without] = not is_stuck or bool(baseline.raised or baseline.of(Stopped))
        return not without or self._runs_on[without]

    def _steps_for_repeats(self, baseline: Run) -> list[Json]:
        """Steps for the requests that rule out the closing answer, since a fix may send one of them again."""
        prompts = (sent.prompt for sent in baseline.transcript.of(Sent))
        return [step for prompt in prompts if (step := scripts.step_for(prompt, self._scenario.callable_tools))]

    def _check_repeats(self, run: Run) -> bool:
        """Whether the run's plan gives the same transcript again. If not, that is reported."""
        first = run.transcript.text
        second = self._scenario.run(run.plan).transcript.text
        if first != second:
            before, after = (run.transcript.redaction.text(text).splitlines() for text in (first, second))
            diff = difflib.unified_diff(before, after, lineterm="", n=0)
            self._report_unrepeatable(run, "\n".join(["two equal runs differ:", *made_visible(list(diff)[2:8])]))
        return first == second

    def _report_unrepeatable(self, run: Run, breach: str) -> None:
        if all(one.invariant != REPEATABLE for one in self._report.findings):
            explanation = "The same seed, clock and replies give the same run. Otherwise no finding can be relied on."
            fix = "Look for `secrets`, `os.urandom`, process ids and state kept in files, or add `placeholders`."
            consequence = "A test of this agent may pass on one day and fail on the next."
            finding = Finding(REPEATABLE, breach, explanation, fix, run, severity="low", consequence=consequence)
            self._report.findings.append(finding)
