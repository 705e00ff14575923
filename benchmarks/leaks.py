"""Runs scenarios 2,000 times each in one process, and prints what is left behind: `python benchmarks/leaks.py`."""

import gc
import os
import resource
import sys
import threading
import time
from typing import NamedTuple

import harness

_COMMON = {
    "user": "Weather in Paris and Oslo?",
    "script": [{"call": [{"weather": {"city": "Paris"}}, {"weather": {"city": "Oslo"}}]}, {"say": "Mild."}],
    "faults": [{"rate_limit": {"request": 1, "retry_after": 30}}],
    "expect": {"answer": "Mild.", "tool_runs": {"weather": 2}},
}
_BUILT_IN_TOOLS = {"weather": {"parameters": {"city": "string"}, "takes": 2}}
_AGENT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "threaded_agent.py")
SCENARIOS = {
    "built-in loop": _COMMON | {"tools": _BUILT_IN_TOOLS},
    "built-in loop, async": _COMMON | {"tools": _BUILT_IN_TOOLS, "agent": {"async": True, "stream": True}},
    "own agent with threads": _COMMON
    | {"agent": {"entry": f"{_AGENT}:run"}, "tools": {"weather": {"patch": f"{_AGENT}:weather"}}},
}


class Growth(NamedTuple):
    threads: int
    descriptors: int
    objects: int
    peak_kilobytes: int


def _census() -> Growth:
    for _ in range(2):  # A finaliser can free more.
        gc.collect()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)
    return Growth(threading.active_count(), len(os.listdir("/dev/fd")), len(gc.get_objects()), peak)


def measure(keys: dict, runs: int, warm_up: int) -> Growth:
    scenario = harness.load(keys)

    def census_after(times: int) -> Growth:
        for _ in range(times):
            result = scenario.run()
            assert result.passed, result
        return _census()

    before, after = census_after(warm_up), census_after(runs)
    return Growth(*(late - early for early, late in zip(before, after, strict=True)))


if __name__ == "__main__":
    for name, keys in SCENARIOS.items():
        started = time.monotonic()
        print(f"{name}: {measure(keys, runs=2000, warm_up=200)} in {time.monotonic() - started:.0f} s", flush=True)
