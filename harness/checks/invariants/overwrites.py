"""The invariant of files that tools or sessions change at the same time."""

import re
from collections.abc import Iterator

from harness.base.text import as_json, quoted
from harness.checks.invariants.table import Breach, invariant
from harness.transcript import Transcript
from harness.transcript.events import ToolStarted, UserTurn
from harness.transcript.overwrites import NO_LOST_UPDATE, Writer


@invariant(
    NO_LOST_UPDATE,
    severity="high",
    consequence="A change that was reported as made is silently lost.",
    fix="Hold one lock from reading the file to writing it, or run these one after another.",
    spans_conversations=True,
)
def no_lost_update(transcript: Transcript) -> Iterator[str]:
    """A real tool or a session does not overwrite a file with what it read before another changed it. This is seen
    only in a `scratch` folder, and if words from a call or a user are lost. So a lost count is not seen."""
    for overwrite in transcript.stale_overwrites:
        # Other words, such as a time, are meant to be replaced.
        own = _words_given(overwrite.overtaking, transcript) - _words_given(overwrite.stale, transcript)
        if lost := overwrite.lost_words & own:
            stale = _named(overwrite.stale)
            text = f"{stale} read {overwrite.file}, {_named(overwrite.overtaking)} added {quoted(min(lost))} to it"
            yield Breach(f"{text}, and {stale} then overwrote that", kind=overwrite.stale.tool)


def _words_given(writer: Writer, transcript: Transcript) -> set[str]:
    """The words of a tool's arguments, or of all that a session's user said."""
    runs = (run for run in transcript.of(ToolStarted) if (run.name, run.run) == (writer.tool, writer.run))
    texts = [as_json(run.arguments) for run in runs]
    texts = texts or [turn.text for turn in transcript.of(UserTurn) if turn.session == writer.session]
    return set(re.findall(r"\w+", " ".join(texts)))


def _named(writer: Writer) -> str:
    return f"run {writer.run} of the tool {writer.tool}" if writer.tool else f"the session `{writer.session}`"
