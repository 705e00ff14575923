"""Gets a thread out of the agent's code once the run is stopped, even if that code catches every exception.

If the agent keeps catching `Stop`, or is in a busy loop, `with` blocks still release what they hold, but `finally`
blocks are skipped.
"""

import dis
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from harness.base.frames import is_library, is_ours_or_pythons

_ATTEMPTS_BEFORE_TRACING = 20
_WITH_EXIT = bytes([dis.opmap["PUSH_EXC_INFO"], 0, dis.opmap["WITH_EXCEPT_START"]])


class Stop(BaseException):
    """Raised in the agent once the harness has ended the run and stored why. No SDK retries or wraps it."""


class Unwinding:
    """Raises `Stop` in one thread. If the agent keeps catching it, a tracer raises it again on every line."""

    def __init__(self) -> None:
        self.outermost: FrameType | None = None
        """The last frame that belongs to the run."""
        self.is_abrupt = False
        """The agent is killed, so not even its `finally` and `except` blocks are to run."""
        self._attempts = 0
        self._traced: dict[FrameType, Any] = {}
        self._tracer_before: Any = None

    def raise_stop(self, reason: str) -> NoReturn:
        self._attempts += 1
        if self._attempts > _ATTEMPTS_BEFORE_TRACING:
            self.force()
        elif self.is_abrupt:
            self.skip_own_code(self._stack())
        raise Stop(reason)

    def force(self) -> None:
        """Makes every further line of the agent's code on the calling thread's stack raise `Stop`."""
        self.trace(self._stack())

    def skip_own_code(self, stack: Iterable[FrameType]) -> None:
        """Makes the user's own frames among these raise `Stop`. Libraries outlive the agent, so they still clean up."""
        self.trace(frame for frame in stack if not is_library(frame.f_code.co_filename))

    def _stack(self) -> list[FrameType]:
        stack = [sys._getframe(2)]
        while stack[-1] is not self.outermost and stack[-1].f_back:
            stack.append(stack[-1].f_back)
        return stack

    def trace(self, stack: Iterable[FrameType]) -> None:
        """Makes every further line in these frames raise `Stop`, except in the harness and the standard library."""
        if not self._traced:
            self._tracer_before = sys.gettrace()
        for frame in stack:
            is_trios = frame.f_globals.get("__name__", "").startswith("trio.")  # Its loop must end in good order.
            if not (is_trios or is_ours_or_pythons(frame.f_code.co_filename)):
                self._traced.setdefault(frame, frame.f_trace)
                self.attach_tracer(frame)

    def attach_tracer(self, frame: FrameType) -> None:
        if frame in self._traced:
            sys.settrace(_leave_new_frames_alone)
            if not isinstance(frame.f_trace, _Tracer):
                frame.f_trace = _Tracer(self, frame)

    def finish(self) -> None:
        """Removes the tracers, and puts back those of a debugger or a coverage tool."""
        traced = self._traced
        self._traced = {}  # First, or each tracer that is dropped below would attach a new one.
        self.outermost = None
        for frame, tracer in traced.items():
            frame.f_trace = tracer
        if traced:
            sys.settrace(self._tracer_before)


def close_by_force(coroutine: Any, stack: Iterable[FrameType]) -> None:
    """Closes a coroutine that is suspended in `stack`, even if it catches `GeneratorExit`."""
    unwinding = Unwinding()
    unwinding.trace(stack)
    with suppress(Stop, Exception):
        coroutine.close()
    unwinding.finish()


class _Tracer:
    """A trace function for one frame, which raises `Stop` on each line."""

    def __init__(self, unwinding: Unwinding, frame: FrameType) -> None:
        self._reattach = partial(unwinding.attach_tracer, frame)

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        # A `with` block still gets to release what it holds.
        if event != "line" or frame.f_code.co_code.startswith(_WITH_EXIT, frame.f_lasti):
            return self
        del self  # The traceback must not keep it alive.
        raise Stop

    def __del__(self) -> None:
        self._reattach()  # Python drops a tracer that raises, and switches tracing off.


def _leave_new_frames_alone(*_: object) -> None:
    """Traces nothing. Python calls a frame's own tracer only while some global one is set."""
    return
