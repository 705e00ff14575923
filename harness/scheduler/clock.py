"""The virtual time of a run. It stands still until the `Scheduler` advances it.

The monotonic clock starts each run no earlier than any reading before it in the process. So a throttle or a cache that
several tests share never sees time go back from run to run. After a run the real clock is back, and is behind by the
time that runs have skipped.
"""

from collections.abc import Callable

from harness.scheduler import real

NANOSECONDS = 1_000_000_000
FOREVER_SECONDS = 1e9
"""The length of a wait that never ends. It is past any limit that a scenario can set."""

_STEPS_PER_SECOND = 2**24
"""A reading is a whole number of these steps. Floats hold those exactly up to 17 years, so the difference of two
readings does not depend on where the run started."""
READING_ERROR_NS = 64
"""A little more than one step."""
_START_UNIT_NS = NANOSECONDS
"""A run starts on a whole second, since aiohttp rounds its deadlines up to one."""
_LOOP_START_NS = 1000 * NANOSECONDS
"""Stored snapshots depend on how sums round at this size, which decides between timers that are due together."""


class Clock:
    """Counts nanoseconds since the run began, and passes each new time to `on_advance`."""

    _latest_reading_ns = 0
    """The furthest that any run of this process has taken the monotonic clock."""

    def __init__(self, limit_seconds: float, on_advance: Callable[[int], None]) -> None:
        self.now_ns = 0
        self.limit_ns = round(limit_seconds * NANOSECONDS)
        self._on_advance = on_advance
        earliest_ns = max(Clock._latest_reading_ns, real.module.monotonic_ns(), real.module.perf_counter_ns())
        self._start_ns: int = -(-earliest_ns // _START_UNIT_NS) * _START_UNIT_NS
        Clock._latest_reading_ns = self._start_ns

    @property
    def monotonic_ns(self) -> int:
        """What `time.monotonic_ns` returns inside the run. It starts no earlier than any reading before the run."""
        return self._start_ns + self.now_ns

    @property
    def monotonic(self) -> float:
        """What `time.monotonic` returns inside the run, rounded up to a step."""
        return -(-self.monotonic_ns * _STEPS_PER_SECOND // NANOSECONDS) / _STEPS_PER_SECOND

    @property
    def loop_time(self) -> float:
        """The time by which event loops keep their timers. It starts at the same value in every run."""
        return (_LOOP_START_NS + self.now_ns) / NANOSECONDS

    def deadline_after(self, seconds: float) -> int:
        """Returns the time at which a wait of this length ends."""
        if not seconds > 0:
            return self.now_ns
        wait_ns = round(min(seconds, FOREVER_SECONDS) * NANOSECONDS)
        # A wait that was worked out from readings carries their rounding, which must not move the clock.
        whole_microseconds_ns = round(wait_ns, -3)
        if abs(wait_ns - whole_microseconds_ns) > READING_ERROR_NS:
            return self.now_ns + wait_ns
        if whole_microseconds_ns:
            return self.now_ns + whole_microseconds_ns
        # The shortest wait still moves the clock, or a loop that waits out a rounding error would never end.
        return self.now_ns + (READING_ERROR_NS if wait_ns > 1 else 1)

    def advance_to(self, time_ns: int) -> None:
        self.now_ns = time_ns
        Clock._latest_reading_ns = self.monotonic_ns
        self._on_advance(time_ns)
