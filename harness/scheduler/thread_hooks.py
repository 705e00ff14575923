"""Puts the threads that a run starts, and the thread pools that it uses, under the `Scheduler`."""

import _thread
import copy
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import thread as pool_module
from typing import Any

from harness.base import frames
from harness.base.patches import Patches
from harness.scheduler import file_lock_hooks, hand_over_hooks, sqlite_hooks
from harness.scheduler.managed_thread import current, real_time
from harness.scheduler.scheduler import Scheduler
from harness.scheduler.task_hooks import Numbered
from harness.scheduler.unwinding import Stop

_start = threading.Thread.start
_start_raw = _thread.start_new_thread
_join = threading.Thread.join
_submit = ThreadPoolExecutor.submit
_shutdown = ThreadPoolExecutor.shutdown
_pool_copies: dict[ThreadPoolExecutor, ThreadPoolExecutor] = {}
"""For each pool that the run has used, a copy whose workers belong to the run."""


class _NumberedFuture(Numbered, Future[Any]):
    """A pool's future with a repeatable hash."""


_NumberedFuture.__name__ = "Future"


def _start_in_run(thread: threading.Thread) -> None:
    """Replaces `Thread.start`. The new thread runs only when the scheduler picks it."""
    starter = current()
    if starter is None or thread.ident is not None:
        hand_over_hooks.activate()  # Such as for the thread of a library that is being imported.
        return _start(thread)
    scheduler = starter.scheduler
    run = thread.run
    is_daemon = thread.daemon
    managed = scheduler.add(thread)

    def run_in_turn() -> None:
        managed.unwinding.outermost = sys._getframe()
        try:
            scheduler.wait_for_first_turn(managed)
            if not scheduler.stopped or is_pool_worker(thread):
                run()
        except Stop:
            pass
        finally:
            managed.unwinding.finish()
            vars(thread).pop("run", None)
            scheduler.finish(managed)

    # As a daemon, a thread that we have to abandon cannot keep the process from exiting.
    vars(thread).update(run=run_in_turn, _daemonic=True)
    try:
        with real_time():
            _start(thread)
    except RuntimeError:
        scheduler.waiting.remove(managed)
        scheduler.started.remove(managed)
        raise
    finally:
        vars(thread)["_daemonic"] = is_daemon
    return None


def _start_raw_in_run(function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any = None, /) -> int:
    """Replaces `_thread.start_new_thread`. The agent's own thread becomes a daemon of the run."""
    if current() is None or frames.is_library(sys._getframe(1).f_code.co_filename):
        return _start_raw(function, args, kwargs or {})
    thread = threading.Thread(target=function, args=args, kwargs=kwargs, daemon=True)
    thread.start()
    return thread.ident or 0


def _join_in_run(thread: threading.Thread, timeout: float | None = None) -> None:
    """Replaces `Thread.join`. The thread that is joined may be older than the run."""
    joiner = current()
    if joiner is None or thread is joiner.thread or thread.ident is None:
        return _join(thread, timeout)
    started = joiner.scheduler.started
    if managed := next((one for one in started if one.thread is thread), None):
        joiner.wait(lambda: managed not in started, timeout, "thread")
    else:
        joiner.wait(lambda: not thread.is_alive(), timeout, "thread")
    return None


def is_pool_worker(thread: threading.Thread) -> bool:
    return thread in pool_module._threads_queues


def retire_idle_worker(thread: threading.Thread) -> bool:
    """Prepares the calling thread to exit if it is a pool's idle worker, and says whether it is.

    A worker would log `Stop` as a crash. It exits quietly if its queue gives None once its pool is shut down.
    """
    if sys._getframe(2).f_code is not pool_module._worker.__code__:
        return False
    for pool_copy in _pool_copies.values():
        pool_copy._shutdown |= thread in pool_copy._threads
    return True


def _submit_to_copy(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Sends work to the run's copy of a pool, because the pool itself may be older than the run or outlive it."""
    if (managed := current()) is None:
        return _submit(pool, function, *args, **kwargs)
    managed.raise_if_stopped()
    if pool not in _pool_copies:
        _pool_copies[pool] = copy.copy(pool)
        vars(_pool_copies[pool]).update(
            _work_queue=queue.SimpleQueue(),
            _idle_semaphore=threading.Semaphore(0),
            _threads=set(),
            _shutdown_lock=threading.Lock(),
        )
    future: Any = _submit(_pool_copies[pool], function, *args, **kwargs)
    future._number = next(Numbered.numbers)
    future.__class__ = _NumberedFuture
    return future


def _shut_down_both(pool: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
    """Shuts down the run's copy of a pool, and then the pool."""
    if pool_copy := _pool_copies.get(pool):
        _shutdown(pool_copy, wait=False, cancel_futures=cancel_futures)
        if wait:
            for worker in sorted(pool_copy._threads, key=lambda worker: worker.name):
                worker.join()
        _pool_copies.pop(pool, None)
    _shutdown(pool, wait, cancel_futures=cancel_futures)


def join_non_daemons(scheduler: Scheduler) -> None:
    """Waits, as Python does before it exits, for the threads that are not daemons."""
    for pool_copy in list(_pool_copies.values()):
        _shutdown(pool_copy, wait=False)
    while left := [managed.thread for managed in scheduler.started if not managed.thread.daemon]:
        left[0].join()


def shut_down_pools(scheduler: Scheduler) -> None:
    """Tells the workers of the run's pools, and anyio's, to exit."""
    for thread in [managed.thread for managed in scheduler.started]:
        if type(thread).__module__.startswith("anyio."):  # A loop that outlives the run would hand it more work.
            _stop_anyio_worker(thread)
    while _pool_copies:
        _shutdown(_pool_copies.popitem()[1], wait=False, cancel_futures=True)


def _stop_anyio_worker(worker: Any) -> None:
    if hasattr(worker, "stop"):  # Before anyio 4.17.
        worker.stop()
    elif hasattr(worker, "pool"):
        worker.pool.idle_workers.pop(worker, None)
        worker.queue.put_nowait(None)


def forget_abandoned(scheduler: Scheduler) -> None:
    """Keeps Python from joining abandoned pool workers at exit, which it does even for daemons."""
    for managed in list(scheduler.started):
        pool_module._threads_queues.pop(managed.thread, None)  # type: ignore[attr-defined]


def install(patches: Patches) -> None:
    patches.set(threading.Thread, "start", _start_in_run)
    patches.set(_thread, "start_new_thread", _start_raw_in_run)
    patches.set(threading.Thread, "join", _join_in_run)
    patches.set(ThreadPoolExecutor, "submit", _submit_to_copy)
    patches.set(ThreadPoolExecutor, "shutdown", _shut_down_both)
    for hooks in (hand_over_hooks, file_lock_hooks, sqlite_hooks):
        hooks.install(patches)
