"""Writes the cassette of a run in `record` mode, if its conversation is whole.

It is written even if an expectation fails. The old file stays if the key was refused, the last request failed, a
request was interrupted, or the harness stopped the run.
"""

from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from harness.base.errors import Blame, Failure, InvalidInput
from harness.base.files import shown
from harness.base.text import count
from harness.cassette import Cassette
from harness.scheduler import real
from harness.simulation.run_setup import RunSetup

_ADVICE = "Fix the error above, then run `{record}` again."


def save_recording(setup: RunSetup) -> tuple[list[str], list[Failure]]:
    """Returns what to tell the user, and why the cassette was left as it was."""
    if setup.mode != "record" or not setup.live:
        return [], []
    path = Path(setup.spec.cassette or "")
    if cause := setup.live.why_incomplete():
        blame: Blame = "provider" if setup.live.exchanges else "either"
        return [], [Failure(f"{shown(path)} was left as it was, because {cause}", blame, _ADVICE, ("cassette",))]
    from harness.cassette import writer

    exchanges = setup.live.exchanges
    services = setup.surroundings.recorded
    redaction = setup.transcript.redaction
    label = {
        "recorded_at": datetime.fromtimestamp(real.module.time(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "models": sorted({reply.model for exchange in exchanges if (reply := exchange.reply())}),
        "server": redaction.masks.text(urlsplit(exchanges[0].url).hostname or ""),
    }
    try:
        writer.write(Cassette(path, exchanges, label=label, services=services), redaction)
    except InvalidInput as error:
        return [], [Failure(str(error), "either", _ADVICE, ("cassette",))]
    also = f" and {count(len(services), 'call')} of services" if services else ""
    remark = f"recorded {count(len(exchanges), 'exchange')}{also} in {shown(path)}"
    return [remark], setup.surroundings.missing_from_recording()
