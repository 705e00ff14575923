"""Notes each call of an async function that the agent's own code makes without `await`, so that it never runs.

Python warns of every coroutine that was never awaited, but correct code drops some too, as when it is cancelled before
it gets to them. So only a call counts that is a statement or a condition by itself.
"""

import dis
import sys
import warnings
from types import CoroutineType, FrameType
from typing import Any

from harness.base import frames
from harness.base.patches import Patches
from harness.runtime.run import Run
from harness.transcript.leftovers import MissingAwait

_HOOK = "_warn_unawaited_coroutine"  # The interpreter calls it whatever the filters of warnings are.
_DISCARDING = ("POP_TOP", "TO_BOOL", "UNARY_NOT", "IF_TRUE", "IF_FALSE")


def watch(run: Run, patches: Patches) -> None:
    warn = getattr(warnings, _HOOK)

    def note(coroutine: "CoroutineType[Any, Any, Any]") -> None:
        caller = sys._getframe().f_back
        if caller and run.is_active and _discards(caller, coroutine):
            where = frames.describe([(caller, caller.f_lineno)])
            # The coroutine may be another one, which the garbage collector found just now.
            if f"{coroutine.__name__}(" in where:
                run.transcript.missing_awaits.append(MissingAwait(coroutine.__name__, where))
        warn(coroutine)

    patches.set(warnings, _HOOK, note)


def _discards(frame: FrameType, coroutine: "CoroutineType[Any, Any, Any]") -> bool:
    code = frame.f_code
    if frames.is_ours_or_pythons(coroutine.cr_code.co_filename):
        return False  # Other invariants judge the wait between attempts, and the calls of tools.
    return dis.opname[code.co_code[frame.f_lasti]].endswith(_DISCARDING)
