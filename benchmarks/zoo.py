"""Measures `harness explore` on the zoo in tests/explore/zoo: each bug is found, and no correct agent is blamed.

    python benchmarks/zoo.py [bugs] [own] [built-in] [variations] [KIND ...] [--jobs 2]

Each bug gets a whole campaign on the first seed, which must report it and nothing else. Runs are repeatable, so another
seed is searched only if its plans differ before the run that showed the bug, or with --every-seed.
A KIND, such as `crashes`, runs the triggers of that kind of bug on the correct agents.
"""

import argparse
import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from harness.checks.invariants import INVARIANTS
from harness.explore.planning.plans import Planner
from tests.explore.zoo import kinds, specimens

SEEDS = range(10)
MOST_FAULTS = 3
MOST_SHOWN = 30


def hunt(bug, runs, every_seed):
    with tempfile.TemporaryDirectory() as name:
        folder, sightings = Path(name), []
        report = bug.search(folder, runs=runs, watch=lambda run, found: found and sightings.append(run))
        if problem := misreported(bug, report):
            return False, report.runs, f"{bug.name}: {problem}"
        if not report.findings:
            return True, report.runs, f"{bug.name}: warned of {bug.found_by}"

        def plans(seed):
            options = specimens.options_for(report.scenario.variant, **bug.explore, runs=sightings[0], seed=seed)
            return Planner(report.scenario, report.baseline, options).plans()

        spent, seeds = report.runs, [seed for seed in SEEDS[1:] if every_seed or plans(seed) != plans(SEEDS[0])]
        for seed in seeds:
            other = bug.search(folder, runs=runs, seed=seed)
            spent += other.runs
            if problem := misreported(bug, other):
                return False, spent, f"{bug.name}, seed {seed}: {problem}"
        with_bug, mended = bug.saved_scenario_results(report, folder)
        if with_bug or not mended:
            return False, spent, f"{bug.name}: its saved scenario gives {with_bug}, and once mended {mended}"
        faults = len(report.findings[0].run.plan.faults)
        line = f"{bug.name}: {bug.found_by} by run {sightings[0]}, faults: {faults}, seeds searched: {1 + len(seeds)}"
        return True, spent, line


def misreported(bug, report):
    is_warning = INVARIANTS[bug.found_by].is_warning
    if [finding.invariant for finding in report.findings] != [bug.found_by] * (not is_warning):
        return f"expected {bug.found_by}, and got {findings_of(report)}"
    if is_warning and not any(warning.startswith(bug.found_by) for warning in report.warnings):
        return f"there was no warning of {bug.found_by}"
    if any(len(finding.run.plan.faults) > MOST_FAULTS for finding in report.findings):
        return f"it did not shrink: {findings_of(report)}"
    return None


def acquit(agent, runs, seed):
    with tempfile.TemporaryDirectory() as name:
        if isinstance(agent, specimens.Specimen):
            title, report = agent.name, agent.search(Path(name), runs=runs, seed=seed)
        else:
            title, report = agent, specimens.search(specimens.built_in(*agent), runs=runs, seed=seed)
    unjudged = [warning for warning in report.warnings if not warning.startswith("stable-prefix")]
    return not (report.findings or unjudged), report.runs, f"{title}: {findings_of(report)} {' '.join(unjudged)}"


def acquit_of(kind, runs):
    alarms = 0
    with tempfile.TemporaryDirectory() as name:
        for alarms, alarm in enumerate(kinds.false_alarms(kind, runs, Path(name)), 1):
            if alarms <= MOST_SHOWN:
                print(" ", alarm, flush=True)
    return not alarms, runs, f"{kind}: {alarms} false alarms"


def findings_of(report):
    found = [f"{one.invariant} {one.run.plan.faults}: {one.breach}" for one in report.findings]
    return "; ".join(found) or "no finding"


def main():
    groups = {
        "bugs": specimens.BUGS,
        "own": specimens.CORRECT,
        "built-in": specimens.BUILT_IN,
        "variations": specimens.VARIATIONS,
        **{kind: [kind] for kind in kinds.KINDS},
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(groups)}; by default all")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=500, help="for each bug and seed")
    parser.add_argument("--correct-runs", type=int, default=10_000, help="shared among a group of correct agents")
    parser.add_argument("--every-seed", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.groups) - groups.keys():
        parser.error(f"there is no group {unknown.pop()}")
    failed = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for group in options.groups or groups:
            members, total = groups[group], 0
            if group == "bugs":
                results = pool.map(partial(hunt, runs=options.runs, every_seed=options.every_seed), members)
            elif group in kinds.KINDS:
                results = pool.map(acquit_of, members, [options.correct_runs])
            else:
                runs = [math.ceil(options.correct_runs / len(members))] * len(members)
                results = pool.map(acquit, members, runs, range(len(members)))
            for is_right, spent, line in results:
                failed, total = failed + (not is_right), total + spent
                print("ok  " if is_right else "FAIL", line, f"({spent} runs)", flush=True)
            print(f"{group}: {total} runs\n", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
