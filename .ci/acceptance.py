"""Runs each folder of acceptance scenarios, and checks that what must fail does so for its stated reason."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

EXIT_STATUS = {"core": 0, "providers": 0, "own-agent": 0, "must-fail": 1, "invalid": 2}
REASONS = {
    "must-fail/fault_never_fired.yaml": [":5:", "meant for request 2", "only 1 request"],
    "must-fail/no_snapshot.yaml": [":4:", "no snapshot yet", "harness run", "--update"],
    "must-fail/not_parallel.yaml": [":13:", "in 2 turns, not in one"],
    "must-fail/script_ran_out.yaml": [":8:", "request 2 had no step"],
    "must-fail/unused_step.yaml": [":5:", "step 2 of the script was never used"],
    "must-fail/wrong_order.yaml": [
        'expected: get_weather {"city": "Rome"}, get_weather {"city": "Paris"}',
        'actual:   get_weather {"city": "Paris"}, get_weather {"city": "Rome"}',
    ],
    "must-fail/wrong_wait.yaml": [":6:", "after request 1", "expected: 1 s", "actual:   30 s"],
    "invalid/bad_indent.yaml": [":4:", "not valid YAML"],
    "invalid/key_twice.yaml": [":4:", "`expect` is given twice"],
    "invalid/misspelt_key.yaml": [":4:", "unknown key `tool_call`", "`tool_calls`"],
    "invalid/no_script_or_cassette.yaml": [":1:", "no `script` and no `cassette`"],
    "invalid/request_zero.yaml": [":4:", "request: should be greater than or equal to 1"],
}


def problems_in(folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        command = [sys.executable, "-m", "harness", "run", str(folder), "--json", str(report)]
        finished = subprocess.run(command, capture_output=True, encoding="utf-8")
        output = finished.stdout + finished.stderr
        if finished.returncode != EXIT_STATUS[folder.name] or "Traceback" in output or not report.exists():
            return [f"{folder.name}: exit status {finished.returncode}, expected {EXIT_STATUS[folder.name]}\n{output}"]
        results = {Path(one["path"]).name: one for one in json.loads(report.read_text("utf-8"))["scenarios"]}
    problems = []
    for path in sorted(folder.glob("*.yaml")):
        name, result = f"{folder.name}/{path.name}", results.get(path.name)
        if result is None:
            problems.append(f"{name}: was not run")
        elif EXIT_STATUS[folder.name] and not fails_for_its_reason(name, result):
            problems.append(f"{name}: should fail once, saying {REASONS.get(name)}, and gave {result}")
    print(f"{folder.name}: {len(results)} files, exit status {finished.returncode}")
    return problems


def fails_for_its_reason(name: str, result: dict) -> bool:
    failures = result["failures"]
    if result["passed"] or len(failures) != 1 or name not in REASONS:
        return False
    return all(words in failures[0] for words in [name, *REASONS[name]]) and "connection" not in failures[0].lower()


if __name__ == "__main__":
    top = Path(sys.argv[1])
    files_before = set(top.rglob("*"))
    found = [problem for name in EXIT_STATUS for problem in problems_in(top / name)]
    found += [f"{path}: was written" for path in set(top.rglob("*")) - files_before if "__pycache__" not in path.parts]
    sys.exit("\n".join(found) or None)
