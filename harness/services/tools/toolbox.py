"""Runs tools for the agent: counts them, faults them, and stands in for them."""

import asyncio
import builtins
import copy
import inspect
import json
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from harness.base.errors import Failure, failed_assertion
from harness.base.json_data import Json
from harness.base.text import as_json, quoted
from harness.faults import FaultPlan
from harness.faults.base import ToolFault
from harness.faults.crash import CrashAtTool
from harness.faults.interruptions import SECONDS_TO_NOTICE, CancelAtTool
from harness.faults.results import McpResult, OddResult, OddResultKind
from harness.faults.sizes import LargeResult
from harness.faults.tools import ToolCancel, ToolError, ToolHang, ToolSlow
from harness.runtime.run import Run
from harness.scheduler.clock import FOREVER_SECONDS
from harness.scheduler.pauses import is_under_trio, pause, pause_async
from harness.services.tools.spec import ToolSpec
from harness.transcript.events import ToolEnded, ToolStarted
from harness.wire import mcp

_DEEPEST = 12
_Steps = Generator[float | Callable[[], Any], Any, Any]
"""Yields seconds to wait, or a function to call."""
_Evaluate = Callable[[str], Any]
"""Gives the value of a `returns_expr`."""

real_tool_run = ContextVar("real_tool_run", default=("", 0))
"""The name and the number of the run, while a tool's own code is at work."""


class Toolbox:
    def __init__(self, run: Run, specs: Mapping[str, ToolSpec], faults: FaultPlan) -> None:
        self.specs = dict(specs)
        self._run = run
        self._faults = faults
        self.injected: list[BaseException] = []
        self.running = 0
        """Tools that have started and not ended."""
        self.catches_errors: Callable[[str], bool] = lambda name: False
        """Whether a tool's own function lets no exception out. What applies the patches sets it."""
        self.expects_failures: Callable[[str], bool] = lambda name: False
        """Whether it catches the failures of a file, process or service. What applies the patches sets it."""
        self.could_return: Callable[[str, OddResultKind], bool] = lambda name, kind: True
        """Whether a tool's own function could give such a result. What applies the patches sets it."""
        self._runs: Counter[str] = Counter()
        self._used_cases: set[tuple[str, int]] = set()

    def watch(self, name: str) -> None:
        self._run.transcript.watched_tools.add(name)
        if (spec := self.specs.get(name)) and spec.name_arg and spec.is_replaced:
            self._run.transcript.replaced_dispatchers.add(name)

    def refuse(self, message: str, name: str, advice: str = "Correct the tool's entry.") -> NoReturn:
        self._run.stop("setup", Failure(message, "scenario", advice, ("tools", name)))

    def function(self, name: str, *, is_async: bool = False) -> Callable[..., Any]:
        """The tool as a callable that takes keyword arguments."""
        spec = self.specs[name]
        self.watch(name)

        def named(args: tuple[Any, ...], kwargs: Json) -> Json:
            names = [] if not args else _parameter_names(spec)
            if len(args) > len(names):
                raise TypeError(f"the tool `{name}` takes its arguments as keywords")
            return dict(zip(names, args, strict=False)) | kwargs

        def call(*args: Any, **kwargs: Any) -> Any:
            return self.call(name, named(args, kwargs))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await self.call_async(name, named(args, kwargs))

        tool = call_async if is_async or spec.is_async or inspect.iscoroutinefunction(spec.returns) else call
        if callable(spec.returns):
            wraps(spec.returns)(tool)
        tool.__name__ = name
        tool.__doc__ = spec.description or tool.__doc__
        return tool

    def call(
        self, name: str, arguments: Json, real: Callable[[], Any] | None = None, evaluate: _Evaluate = eval
    ) -> Any:
        steps = self._steps(name, arguments, real, evaluate, is_async=False)
        resume: Callable[[], Any] = partial(steps.send, None)
        while True:
            try:
                step = resume()
            except StopIteration as done:
                return done.value
            try:
                resume = partial(steps.send, step() if callable(step) else pause(step))  # type: ignore[func-returns-value]
            except BaseException as error:
                resume = partial(steps.throw, error)

    async def call_async(
        self, name: str, arguments: Json, real: Callable[[], Any] | None = None, evaluate: _Evaluate = eval
    ) -> Any:
        steps = self._steps(name, arguments, real, evaluate, is_async=True)
        resume: Callable[[], Any] = partial(steps.send, None)
        while True:
            try:
                step = resume()
            except StopIteration as done:
                return done.value
            try:
                value = step() if callable(step) else pause_async(step)
                resume = partial(steps.send, await value if inspect.isawaitable(value) else value)
            except BaseException as error:
                resume = partial(steps.throw, error)

    def serve(self, name: str, arguments: Json) -> Generator[float, None, tuple[Any, Exception | None]]:
        """Runs a server's tool, and returns its result or its error.

        It yields the seconds of each wait, and is closed if the client gives up.
        """
        steps = self._steps(name, arguments, None, eval, is_async=True, is_served=True)
        resume: Callable[[], Any] = partial(steps.send, None)
        tool_error = None
        while True:
            try:
                step = resume()
            except StopIteration as done:
                return done.value, None
            except Exception as error:
                if not any(error is one for one in (tool_error, *self.injected)):
                    raise
                return None, error
            try:
                resume = partial(steps.send, step() if callable(step) else (yield step))
            except GeneratorExit:
                with suppress(asyncio.CancelledError):
                    steps.throw(asyncio.CancelledError("the client gave up"))
                raise
            except BaseException as error:
                tool_error = error
                resume = partial(steps.throw, error)

    def _steps(
        self,
        name: str,
        arguments: Json,
        real: Callable[[], Any] | None,
        evaluate: _Evaluate,
        *,
        is_async: bool,
        is_served: bool = False,
    ) -> _Steps:
        run = self._run
        spec = self.specs[name]
        run.ensure_going()
        self._runs[name] += 1
        number = self._runs[name]
        fault = self._faults.for_tool(name, number)
        if fault and not self._can_strike(fault, is_served=is_served):
            fault = None
        delayed_by = fault.name if isinstance(fault, ToolSlow | ToolHang) else None
        run.record(ToolStarted(run.now, name, number, plain(arguments), spec.side_effect, delayed_by))
        label = self._faults.fired(fault) if fault and not isinstance(fault, CancelAtTool | OddResult) else None
        if isinstance(fault, CrashAtTool):
            label = None  # The crash has an event of its own.
            if not fault.committed:
                run.crash(f"in the tool {name}, before its effect", fault.name)
        committed = False
        result = None
        runs_for_real = real is not None and not spec.is_replaced
        self.running += 1
        try:
            takes = spec.takes + fault.takes if isinstance(fault, ToolSlow) else spec.takes
            if isinstance(fault, CancelAtTool):
                on_fired = partial(self._faults.fired, fault)
                takes += SECONDS_TO_NOTICE if run.cancel_turn(fault.stops_reading, on_fired) else 0
            # A real coroutine gives way only where it awaits, so a switch before it could show an impossible race.
            if takes or not (runs_for_real and is_async):
                yield from self._pause(takes, f"the tool `{name}`")
            if getattr(fault, "committed", True):
                committed = True
                if real and runs_for_real:
                    result = yield from _run_for_real(real, name, number)
                else:
                    result = yield partial(self._stand_in, name, arguments, evaluate)
            if isinstance(fault, LargeResult):
                result = fault.enlarged(result)
            if isinstance(fault, OddResult) and fault.applies_to(result):
                label = self._faults.fired(fault)
                result = fault.in_place_of(result)
            if isinstance(fault, McpResult):
                result = mcp.shaped_result(plain(result), fault.kind)
            if isinstance(fault, ToolHang):
                yield from self._pause(FOREVER_SECONDS, f"the tool `{name}`, which hangs")
            # Only Trio itself may raise its `Cancelled`, and it delivers Ctrl-C to the task that is running.
            is_in_asyncio = is_async and not is_under_trio()
            self._raise_injected(fault, asyncio.CancelledError if is_in_asyncio else KeyboardInterrupt)
        except BaseException as error:
            run.record(ToolEnded(run.now, name, number, None, f"{type(error).__name__}: {error}", label, committed))
            if isinstance(fault, CrashAtTool):
                run.crash(f"in the tool {name}, after it failed", fault.name)
            is_the_tests_own = callable(spec.returns) and not any(error is one for one in self.injected)
            # An agent would hand the test's failed assertion to the model, and go on.
            if is_the_tests_own and (assertion := failed_assertion(error)):
                message = f"an assertion failed in the function of the tool `{name}`: {assertion}"
                run.fail("backend", Failure(message, "either", "Fix the call, or the assertion.", ("tools", name)))
            raise
        finally:
            self.running -= 1
        shown = result if isinstance(result, str) else as_json(plain(result))
        run.record(ToolEnded(run.now, name, number, shown, None, label))
        if isinstance(fault, CrashAtTool):
            run.crash(f"in the tool {name}, after its effect", fault.name)
        return result

    def _can_strike(self, fault: ToolFault, *, is_served: bool) -> bool:
        if isinstance(fault, ToolError) and fault.if_possible:
            return not self.catches_errors(fault.tool)
        if isinstance(fault, OddResult) and fault.if_possible:
            return self.could_return(fault.tool, fault.kind)
        return is_served or not isinstance(fault, McpResult)

    def _pause(self, seconds: float, what: str) -> _Steps:
        with self._run.simulated_wait(what) if seconds else nullcontext():
            yield seconds

    def _raise_injected(self, fault: ToolFault | None, cancellation: type[BaseException]) -> None:
        if isinstance(fault, ToolError | ToolCancel):
            error = getattr(builtins, fault.raises)(fault.message) if isinstance(fault, ToolError) else cancellation()
            self.injected.append(error)
            if self.expects_failures(fault.tool):
                self._run.transcript.tools_that_expect_failures.add(fault.tool)
            raise error

    def _stand_in(self, name: str, arguments: Json, evaluate: _Evaluate) -> Any:
        spec = self.specs[name]
        given = plain(arguments)
        matching = [index for index, case in enumerate(spec.cases) if case.arguments.items() <= given.items()]
        if matching:
            index = next((index for index in matching if (name, index) not in self._used_cases), matching[-1])
            self._used_cases.add((name, index))
            if spec.cases[index].raises is not None:
                raise RuntimeError(spec.cases[index].raises)
            if expression := spec.cases[index].returns_expr:
                return evaluate(expression)
            return copy.deepcopy(spec.cases[index].returns)
        if spec.cases and not spec.has_default_result:
            message = f"the tool `{name}` has no case for the arguments {quoted(given)}"
            self._run.stop("backend", Failure(message, "either", "Add a case, or `returns`.", ("tools", name, "cases")))
        if spec.returns_expr:
            return evaluate(spec.returns_expr)
        return spec.returns(**arguments) if callable(spec.returns) else copy.deepcopy(spec.returns)


def _run_for_real(real: Callable[[], Any], name: str, number: int) -> _Steps:
    outer = real_tool_run.get()
    real_tool_run.set((name, number))
    try:
        return (yield real)
    finally:
        real_tool_run.set(outer)  # `reset` would raise if an abandoned task is closed from another context.


def _parameter_names(spec: ToolSpec) -> list[str]:
    if callable(spec.returns):
        return list(inspect.signature(spec.returns).parameters)
    return list(spec.schema_for_model.get("properties", ()))


def plain(value: Any, depth: int = 0) -> Any:
    """A copy as JSON data that reads the same in every run. Another kind of object is only named."""
    if isinstance(value, str | int | float | None):
        return value
    if depth > _DEEPEST:
        return "…"
    if isinstance(value, dict):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=json.dumps)
    try:
        # An iterator would be used up, and a dataclass is often a framework's whole context.
        is_opaque = hasattr(value, "__next__") or hasattr(value, "__dataclass_fields__")
        return f"<{type(value).__name__}>" if is_opaque else to_jsonable_python(value)
    except ValueError:
        return f"<{type(value).__name__}>"
