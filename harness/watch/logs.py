"""Recognises a file that receives the command's own output through a pipe, as in `harness run --watch | tee log`."""

import re
from contextlib import suppress

from harness.watch.inputs import FileStamp

_VERDICT = rb"(PASS   |FAIL   |INVALID|SKIP   )(\x1b\[0m)? \S.*\.ya?ml"
_SUMMARY = rb"[0-9] scenarios?: [0-9]+ (passed|failed|invalid|skipped)"
_OWN_LINE = re.compile(_VERDICT + b"|" + _SUMMARY)
_MOST_BYTES = 1 << 20


def has_gained_output(path: str, before: object, now: object) -> bool:
    """Says whether a verdict or a summary line was appended to a file between two of its stamps."""
    if not (isinstance(before, FileStamp) and isinstance(now, FileStamp)):
        return False
    if before.inode != now.inode or before.size >= now.size:
        return False
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(before.size, now.size - _MOST_BYTES))
        return bool(_OWN_LINE.search(file.read(_MOST_BYTES)))
    return False
