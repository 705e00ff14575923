"""Keeps syrupy's own files passing when they hold a transcript in an older format.

syrupy writes a value as text before it compares, and does not tell the value what is stored. So the plugin wraps
its comparison, and hands it each transcript in the format of the stored text.

That covers a transcript, its `.text` and its `str()`, alone or inside dicts, lists and tuples.
"""

from typing import Any

from syrupy.assertion import SnapshotAssertion
from syrupy.exceptions import SnapshotDoesNotExist, TaintedSnapshotError

from harness.transcript import Transcript, TranscriptText, in_format, text


def in_stored_format(assertion: SnapshotAssertion, data: Any) -> Any:
    """Returns `data` with its transcripts in the format of the snapshot that `assertion` compares with next."""
    if assertion.update_snapshots:
        return data
    try:
        stored = assertion.session.recall_snapshot(assertion.extension, assertion.test_location, assertion.index)
    except (SnapshotDoesNotExist, TaintedSnapshotError):
        return data
    if not isinstance(stored, str):
        return data
    # Inside syrupy's text, the first header is the transcript's own. A later one may be quoted in a message.
    header = text.HEADER_PATTERN.search(stored)
    if not header or int(header[1]) not in range(1, text.NEWEST):
        return data
    return _converted(data, int(header[1]), assertion)


def _converted(data: Any, version: int, assertion: SnapshotAssertion) -> Any:
    if type(data) is dict:
        return {key: _converted(item, version, assertion) for key, item in data.items()}
    if type(data) in (list, tuple):
        return type(data)(_converted(item, version, assertion) for item in data)
    if not isinstance(data, Transcript | TranscriptText):
        return data
    older = in_format(data, version)
    if text.says_more(str(data), str(older)):
        note_outdated(assertion)
    return older


def note_outdated(assertion: SnapshotAssertion) -> None:
    """Marks the test's report, which also reaches the summary from an xdist worker. A warning could fail the test."""
    assertion.test_location.item.add_report_section("call", "harness", "The snapshot is in an older format.")
