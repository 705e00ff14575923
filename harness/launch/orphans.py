"""Notes the tools that go on in a task of their own after a cancelled turn or web request is over.

It notes only tasks that hand their result to nobody. A task is taken for deliberate background work if it is
shielded, has a callback or a waiter, or returns nothing, since it then stores what it has by itself.
"""

import asyncio
import inspect
from collections.abc import Iterator
from typing import Any

from harness.base import frames
from harness.runtime.run import Run
from harness.scheduler import task_hooks
from harness.services.tools.toolbox import Toolbox
from harness.transcript.leftovers import OrphanedTool

_Task = asyncio.Task[Any]


class Orphans:
    """Watches the tasks of one turn or request. It is made before the agent's code runs."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._older = set(asyncio.all_tasks())
        self._shielded: set[_Task] = set()

    def note_shields(self) -> None:
        """Called at the cancellation, because a shield that is cancelled leaves no trace on its task."""
        for task in asyncio.all_tasks(self._loop):
            if any(_name(callback).startswith("shield.") for callback in _callbacks(task)):
                self._shielded.add(task)

    def watch(self) -> None:
        """Called when the turn or the application has ended."""
        tasks = self._own_tasks()
        in_tools = [task for task in tasks if any(_tools_in(task, 0)) and not task.cancelling()]
        tools = [tool for task in in_tools for tool in _tools_in(task, self._run.now)]
        # The turn may also have started a task that lasts, such as one that holds a connection.
        is_unawaited = not any(any(_callbacks(task)) for task in in_tools)
        if is_unawaited:
            tasks = in_tools
        if not tools or any(task in self._shielded or _is_looked_after(task, tasks) for task in tasks):
            return

        def note_if_unread(_: _Task) -> None:
            if all(map(_has_only_returned, tasks)) and (is_unawaited or not self._own_tasks()):
                self._run.transcript.orphaned_tools += tools
                tools.clear()

        for task in tasks:
            task.add_done_callback(note_if_unread)

    def _own_tasks(self) -> list[_Task]:
        """The unfinished tasks that began with the request or later, and are in the agent's code or in a tool."""
        newer = [task for task in asyncio.all_tasks() if task not in self._older and task is not asyncio.current_task()]
        return [task for task in newer if _place(task) or any(_tools_in(task, 0))]


def _place(task: _Task) -> str:
    return frames.describe((frame, frame.f_lineno) for frame in task_hooks.stack_of(task.get_coro()))


def _tools_in(task: _Task, now: float) -> Iterator[OrphanedTool]:
    """A tool in a thread is not among these, and could not have been cancelled."""
    for frame in task_hooks.stack_of(task.get_coro()):
        is_mcp_call = frame.f_code.co_name == "call_tool" and frame.f_globals.get("__name__", "").startswith("mcp.")
        if (is_mcp_call or frame.f_code is Toolbox.call_async.__code__) and (name := frame.f_locals.get("name")):
            yield OrphanedTool(name, now, _place(task).partition("\n")[0])
            return


def _has_only_returned(task: _Task) -> bool:
    # `result()` would raise a task's exception, and so keep asyncio from logging it.
    return task.cancelled() or getattr(task, "_result", None) is not None


def _is_looked_after(task: _Task, own: list[_Task]) -> bool:
    """Whether its end wakes more than the request's other tasks and asyncio's own bookkeeping."""
    for callback in _callbacks(task):
        is_asyncios = inspect.isroutine(callback) and getattr(callback, "__module__", "") == "asyncio.tasks"
        if not (is_asyncios or getattr(callback, "__self__", None) in own):
            return True
    return False


def _callbacks(future: Any) -> Iterator[Any]:
    """What is called when the future ends, or when a `gather` of it does."""
    for callback, _ in future._callbacks or ():
        yield callback
        if _name(callback).startswith("gather."):
            yield from _callbacks(inspect.getclosurevars(callback).nonlocals["outer"])


def _name(callback: Any) -> str:
    return str(getattr(callback, "__qualname__", ""))
