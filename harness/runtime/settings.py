"""The scenario keys that configure a run's clock and its limits."""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from harness.config.validation import Model, Positive, mistake
from harness.scheduler.calendar import Driver


def _parse_instant(value: Any) -> Any:
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
    except (TypeError, ValueError):
        raise mistake(f"{value!r} is not a date and time such as 2026-01-01T00:00:00Z") from None
    if not 1970 <= moment.year < 2262:
        raise mistake("should be between the years 1970 and 2261")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class ClockSettings(Model):
    start: Annotated[datetime, BeforeValidator(_parse_instant)] = datetime(2026, 1, 1, tzinfo=UTC)
    """The date and time when the run begins. Without a zone it is UTC."""
    calendar: Driver = "time-machine"
    """The library that drives `datetime` and `time.time`. freezegun is slower to start, and pydantic cannot define a
    model with a datetime field under it. A run inside an active `freeze_time` starts at that instant, and advances
    it."""
    latency: Literal["none", "recorded"] = "none"
    """With `recorded`, a replayed or live response takes as long as the real one did."""
    schedule: int | None = None
    """Seeds which thread or task goes on at each request, tool run and wait. Without it, the order is fixed. It does
    not change the agent's random numbers, and has no effect on a `command` agent."""


class Limits(Model):
    requests: Positive = 500
    """Requests beyond those that the script or cassette provides for."""
    virtual_seconds: Annotated[float, Field(gt=0, le=1e8)] = 7 * 24 * 3600
    """Virtual time for the whole run."""
    real_seconds: Annotated[float, Field(gt=0, le=1e6)] = 30
    """Real time without a request. Imports of libraries, live requests and breakpoints do not count. For a `command`
    agent, nor do a step's `takes` and a `retry-after` that was sent."""
    live_requests: Positive = 50
    """Requests that one run may send to a real provider."""
    live_tokens: Positive = 500_000
    """Input and output tokens that one run may spend at a real provider."""
