"""Makes the threads, pools and tasks that a run starts take part in it, in one order."""

import asyncio
import copy
import itertools
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import thread as pool_module
from typing import Any

from harness.world import frames
from harness.world.patches import Patches
from harness.world.time.clock import Clock, aside, current
from harness.world.time.unwinding import Stop

_start, _join = threading.Thread.start, threading.Thread.join
_submit, _shutdown = ThreadPoolExecutor.submit, ThreadPoolExecutor.shutdown
_as_completed: Any = asyncio.as_completed

_numbers = itertools.count()
_twins: dict[ThreadPoolExecutor, ThreadPoolExecutor] = {}
_tasks: weakref.WeakValueDictionary[int, asyncio.Task[Any]] = weakref.WeakValueDictionary()


class _Numbered:
    """A set of futures iterates by hash, which is an address unless we give it a number."""

    _number: int

    def __hash__(self) -> int:
        return self._number


class _NumberedFuture(_Numbered, Future[Any]):
    pass


class _NumberedTask(_Numbered, asyncio.Task[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._number = next(_numbers)
        super().__init__(*args, **kwargs)
        _tasks[self._number] = self


_NumberedFuture.__name__, _NumberedTask.__name__ = "Future", "Task"


def _start_in_run(thread: threading.Thread) -> None:
    starter = current()
    if starter is None or thread.ident is not None:
        return _start(thread)
    clock, run, is_daemon = starter.clock, thread.run, thread.daemon
    strand = clock.admit(thread)

    def run_in_turn() -> None:
        strand.unwinding.outermost = sys._getframe()
        try:
            clock.arrive(strand)
            if not clock.stopped or _is_pool_worker(thread):
                run()
        except Stop:
            pass
        finally:
            strand.unwinding.finish()
            vars(thread).pop("run", None)
            clock.depart(strand)

    # As a daemon, a thread that we have to abandon cannot keep the process from exiting.
    vars(thread).update(run=run_in_turn, _daemonic=True)
    try:
        with aside():
            _start(thread)
    except RuntimeError:
        clock.line.remove(strand)
        clock.strands.remove(strand)
        raise
    finally:
        vars(thread)["_daemonic"] = is_daemon
    return None


def _join_in_run(thread: threading.Thread, timeout: float | None = None) -> None:
    joiner = current()
    if joiner is None or thread is joiner.thread or thread.ident is None:
        return _join(thread, timeout)
    strand = next((strand for strand in joiner.clock.strands if strand.thread is thread), None)
    joiner.clock.wait(joiner, lambda: strand.done if strand else not thread.is_alive(), timeout, "thread")
    return None


def _is_pool_worker(thread: threading.Thread) -> bool:
    return thread in pool_module._threads_queues


def _submit_to_twin(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A pool may be older than the run or outlive it, so the work goes to a twin that does neither."""
    if current() is None:
        return _submit(pool, function, *args, **kwargs)
    if pool not in _twins:
        _twins[pool] = copy.copy(pool)
        vars(_twins[pool]).update(
            _work_queue=queue.SimpleQueue(),
            _idle_semaphore=threading.Semaphore(0),
            _threads=set(),
            _shutdown_lock=threading.Lock(),
        )
    future: Any = _submit(_twins[pool], function, *args, **kwargs)
    future._number, future.__class__ = next(_numbers), _NumberedFuture
    return future


def _shut_down_both(pool: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
    if twin := _twins.get(pool):
        _shutdown(twin, wait=False, cancel_futures=cancel_futures)
        for worker in sorted(twin._threads, key=lambda worker: worker.name) if wait else ():
            worker.join()
        _twins.pop(pool, None)
    _shutdown(pool, wait, cancel_futures=cancel_futures)


def _as_completed_in_order(awaitables: Iterable[Any], **options: Any) -> Any:
    """asyncio starts them in the order of a set."""
    if asyncio._get_running_loop() and not asyncio.iscoroutine(awaitables):
        awaitables = [asyncio.ensure_future(awaitable) for awaitable in dict.fromkeys(awaitables)]
    return _as_completed(awaitables, **options)


def describe_tasks() -> list[str]:
    """Where each unfinished task waits."""
    described = []
    for task in list(_tasks.values()):
        stack = []
        awaited: Any = task.get_coro()
        while frame := getattr(awaited, "cr_frame", None):
            stack.append((frame, frame.f_lineno))
            awaited = getattr(awaited, "cr_await", None)
        described.append(frames.describe(stack))
    return described


def join_others(clock: Clock) -> None:
    """Waits, as Python does before it exits, for the threads that are not daemons."""
    for twin in list(_twins.values()):
        _shutdown(twin, wait=False)
    while left := [strand.thread for strand in clock.strands[1:] if not strand.thread.daemon]:
        left[0].join()


def dismiss_pools() -> None:
    while _twins:
        twin = _twins.popitem()[1]
        _shutdown(twin, wait=False, cancel_futures=True)


def forget_abandoned(clock: Clock) -> None:
    """Python joins pool workers at exit, daemons or not."""
    for strand in clock.strands[1:]:
        pool_module._threads_queues.pop(strand.thread, None)  # type: ignore[attr-defined]


def install(patches: Patches) -> None:
    global _numbers
    _numbers = itertools.count()
    _tasks.clear()
    patches.set(threading.Thread, "start", _start_in_run)
    patches.set(threading.Thread, "join", _join_in_run)
    patches.set(ThreadPoolExecutor, "submit", _submit_to_twin)
    patches.set(ThreadPoolExecutor, "shutdown", _shut_down_both)
    patches.set(asyncio.tasks, "Task", _NumberedTask)
    patches.set(asyncio, "as_completed", _as_completed_in_order)
