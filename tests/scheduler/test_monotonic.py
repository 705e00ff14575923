"""The monotonic clock from one run to the next, and the clocks that stay real."""

import asyncio
import queue
import re
import subprocess
import sys
import time

import anyio
import pytest

from harness.scheduler.clock import NANOSECONDS, Clock
from tests.scheduler.running import quiet


@pytest.mark.parametrize("read", [time.monotonic, time.perf_counter, time.monotonic_ns, time.perf_counter_ns])
def test_no_run_starts_before_an_earlier_reading(read):
    readings = [read()]
    for seconds in (30, 0, 0.1, 86400, 0):
        with quiet():
            readings.append(read())
            time.sleep(seconds)
            readings.append(read())
    assert readings == sorted(readings)


async def tied_timers():
    log = []

    async def sleep_in_steps(*steps):
        for step in steps:
            await asyncio.sleep(step)
        log.append(steps)

    await asyncio.gather(*(sleep_in_steps(*steps) for steps in [(0.1, 0.2), (0.3,), (0.2, 0.1), (0.1, 0.1, 0.1)]))
    with anyio.move_on_after(0.7):
        await asyncio.sleep(9)
    await asyncio.sleep(1 / 3)
    return log


def test_differences_waits_and_ties_do_not_depend_on_where_the_clock_starts(monkeypatch):
    seen = []
    for days in (0, 1, 13, 400, 1000):
        monkeypatch.setattr(Clock, "_latest_reading_ns", days * 86400 * NANOSECONDS + 12345)
        with quiet() as sim:
            start = time.monotonic()
            time.sleep(0.1)
            first = time.monotonic() - start
            with pytest.raises(queue.Empty):
                queue.Queue().get(timeout=0.7)
            order = asyncio.run(tied_timers())
            seen.append((first, order, time.monotonic() - start, time.time()))
        seen[-1] += (sim.transcript.events[-1].at,)
    assert seen == [seen[0]] * 5
    assert seen[0][0] == pytest.approx(0.1)
    assert seen[0][1] == [(0.3,), (0.2, 0.1), (0.1, 0.2), (0.1, 0.1, 0.1)]  # Stored snapshots have this order.


def test_a_timer_of_a_shared_loop_keeps_the_time_it_has_left():
    with asyncio.Runner() as runner:
        fired = asyncio.Event()
        with quiet(40):
            loop = runner.get_loop()
            timer = loop.call_later(100, fired.set)
            runner.run(asyncio.sleep(40))
            assert timer.when() - loop.time() == 60
        with quiet({"min": 50, "max": 60}):
            runner.run(fired.wait())


SUITE = """
import time, harness, pytest

METHODS = ["signal", "thread"] * 2

@pytest.fixture(scope="module")
def sim():
    clock = {"start": "2200-01-01", "calendar": "%s"}
    with harness.simulate(script=[], expect={"requests": 0}, clock=clock):
        time.sleep(86400)
        yield

@pytest.mark.parametrize("method", [pytest.param(m, marks=pytest.mark.timeout(500, m)) for m in METHODS])
def test_waits_a_day(sim, method):
    time.sleep(86400)
"""


@pytest.mark.parametrize("calendar", ["time-machine", "freezegun"])
def test_the_timings_of_pytest_stay_real_while_a_fixture_holds_a_run(tmp_path, calendar):
    (tmp_path / "test_it.py").write_text(SUITE % calendar)
    options = ["--durations=0", "--durations-min=-1e12", "-vv", "--junitxml=out.xml", "--session-timeout=500"]
    options += ["--disable-plugin-autoload", "-p", "harness", "-p", "syrupy", "-p", "timeout", "-p", "time_machine"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout + done.stderr
    phases = re.findall(r"^(-?[\d.]+)s (?:setup|call|teardown)", done.stdout, re.M)
    in_junit = re.findall(r' time="(.*?)"', (tmp_path / "out.xml").read_text())
    assert (len(phases), len(in_junit)) == (12, 5)
    assert all(0 <= float(seconds) < 500 for seconds in phases + in_junit)
