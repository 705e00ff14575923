"""Runs each framework example many times on a loaded machine, and checks that it is repeatable and quick.

    python benchmarks/repeatability.py [--runs 50] [--processes 5] [--load N] [SCENARIO ...]

The runs are spread over fresh processes, each with its own hash seed, and every process's first run counts. That run
also imports the framework, so the time spent in imports is measured and taken off.

It exits with 1 if a run fails, differs, or takes a second or more. At a load average of 5 to 7, `tool_runner`'s first
run does, as the SDK builds its pydantic schemas on first use.
"""

import argparse
import hashlib
import importlib._bootstrap
import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import harness
from harness.scheduler import real

EXAMPLES = Path(__file__).parent.parent / "examples" / "frameworks"
LIMIT_SECONDS = 1


class ImportTimer:
    def __init__(self) -> None:
        self.seconds, self._depth = 0.0, 0
        self._load = importlib._bootstrap._find_and_load
        importlib._bootstrap._find_and_load = self._timed

    def _timed(self, *args):
        started = real.monotonic()
        self._depth += 1
        try:
            return self._load(*args)
        finally:
            self._depth -= 1
            self.seconds += 0 if self._depth else real.monotonic() - started


def run_here(path: Path, runs: int) -> None:
    scenario, imports = harness.load(path), ImportTimer()
    for _ in range(runs):
        started, imports.seconds = real.monotonic(), 0
        result = scenario.run()
        seconds = real.monotonic() - started - imports.seconds
        times = [event.at for event in result.transcript.events]
        digest = hashlib.sha256(f"{result.transcript.text}{times}".encode()).hexdigest()
        print(json.dumps({"seconds": seconds, "digest": digest, "failures": result.failures}))


def measure(path: Path, runs: int, processes: int) -> bool:
    first, later = [], []
    for index in range(processes):
        command = [sys.executable, __file__, "--here", f"--runs={len(range(index, runs, processes))}", str(path)]
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": str(index + 1)})
        head, *rest = map(json.loads, printed.splitlines())
        first.append(head)
        later += rest
    every = first + later
    same = Counter(run["digest"] for run in every).most_common(1)[0][1]
    failures = [failure for run in every for failure in run["failures"]]
    slowest_first, slowest_later = (max((run["seconds"] for run in some), default=0) for some in (first, later))
    print(
        f"{path.stem:<14} same in {same} of {len(every)}; median {statistics.median(r['seconds'] for r in every):.3f} s"
        f", slowest first run {slowest_first:.3f} s, slowest later run {slowest_later:.3f} s",
        *failures[:1],
        sep="\n",
        flush=True,
    )
    return same == runs and not failures and max(slowest_first, slowest_later) < LIMIT_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--processes", type=int, default=5)
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="busy processes; by default one for each core")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        run_here(options.scenarios[0], options.runs)
        return 0
    paths = options.scenarios or [path for path in sorted(EXAMPLES.glob("*.yaml")) if harness.load(path).variants]
    with ExitStack() as stack:
        for _ in range(options.load):
            spin = f"import os\nwhile os.getppid() == {os.getpid()}: pass"
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        held = [measure(path, options.runs, min(options.processes, options.runs)) for path in paths]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
