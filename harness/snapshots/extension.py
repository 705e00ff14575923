"""Shows syrupy a scenario's snapshot, so that it is counted in pytest's report like any other."""

from typing import Any

from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from harness.snapshots import SUFFIX, Comparison


def extension_for(comparison: Comparison) -> type[SingleFileSnapshotExtension]:
    class TranscriptExtension(SingleFileSnapshotExtension):
        file_extension = SUFFIX.lstrip(".")
        _write_mode = WriteMode.TEXT

        @classmethod
        def get_location(cls, **_: Any) -> str:
            return str(comparison.path)

        @classmethod
        def matches_test_location(cls, **_: Any) -> bool:
            return True

        def read_snapshot_data_from_location(self, **_: Any) -> str | None:
            return comparison.stored

        @classmethod
        def write_snapshot_collection(cls, **_: Any) -> None:
            comparison.write()

        def discover_snapshots(self, **_: Any) -> SnapshotCollections:
            return SnapshotCollections()  # What syrupy does not find, it cannot delete.

    return TranscriptExtension
