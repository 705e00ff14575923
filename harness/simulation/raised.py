"""An exception that left the agent, as the transcript keeps it."""

import dis
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType

from harness.base import frames
from harness.transcript.events import Raised

_BUILT_IN_LOOPS = "harness.agent."


def describe(error: BaseException, at: float, injected: Sequence[BaseException]) -> Raised:
    classes = tuple(kind.__name__ for kind in type(error).__mro__[:-1])
    where = frames.describe(_frames_of(error))
    causes = [error, error.__cause__, *getattr(error, "exceptions", ())]
    is_injected = any(cause is one for cause in causes for one in injected)
    first = describe(error.exceptions[0], at, injected) if isinstance(error, BaseExceptionGroup) else None
    inner = first and (first.inner or first)
    return Raised(at, classes, str(error), where, _came_from_a_raise(error), is_injected, inner)


def _frames_of(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    """Outermost first. Those of a group go on into its first exception, where the mistake is."""
    yield from traceback.walk_tb(error.__traceback__)
    if isinstance(error, BaseExceptionGroup):
        yield from _frames_of(error.exceptions[0])


def is_our_bug(error: Exception) -> bool:
    """It never passed through the user's code or a built-in loop, so no expectation may accept it."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return all(name.startswith(("contextlib", "harness.")) and not name.startswith(_BUILT_IN_LOOPS) for name in modules)


def _came_from_a_raise(error: BaseException) -> bool:
    """Whether someone meant it: a `raise` or `sys.exit` in the agent, or a library's own kind of exception."""
    if isinstance(error, BaseExceptionGroup):  # A task group only wraps what was raised inside it.
        return all(map(_came_from_a_raise, error.exceptions))
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, SystemExit | TimeoutError):
        return True
    code = last.tb_frame.f_code
    if frames.is_library(code.co_filename):
        home = type(error).__module__.partition(".")[0]
        is_parsing = home in ("json", "pydantic", "pydantic_core")
        return not is_parsing and (home != "builtins" or isinstance(error, ConnectionError))
    return code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"] and not isinstance(error, AssertionError)
