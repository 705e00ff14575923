"""Installs the hooks of each library that the process has imported, or imports during the run. It imports none."""

import threading
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from harness.base.import_hooks import when_imported
from harness.base.patches import Patches
from harness.scheduler import alarms, portal_hooks, real, repeatable_sets, task_hooks, trio_hooks
from harness.scheduler.managed_thread import real_time
from harness.scheduler.scheduler import Scheduler


class _ModuleView:
    """What one library sees in place of a module: the same, but for a few names."""

    def __init__(self, module: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class _RealTimer(threading.Timer):
    """A timer whose thread stays outside the run."""

    def start(self) -> None:
        with real_time():
            super().start()

    def join(self, timeout: float | None = None) -> None:
        with real_time():
            super().join(timeout)


class LibraryHooks:
    """Create it before the `Calendar`, while the date is still real."""

    def __init__(self) -> None:
        self._epoch = time.time() - real.monotonic()

    def install(self, scheduler: Scheduler, patches: Patches) -> None:
        hooks: dict[str, Callable[[ModuleType, Patches], None]] = {
            "anyio._backends._asyncio": _order_anyio,
            "anyio.from_thread": portal_hooks.install,
            "anyio.streams.memory": repeatable_sets.install_in,
            "trio": lambda trio, patches: trio_hooks.install(trio, scheduler, patches),
            "_pytest.timing": self._keep_pytest_real,
            "_pytest.subtests": self._give_real_time_module,
            "pytest_timeout": self._keep_pytest_timeout_real,
        }
        # A stack of their own, so that hooks added during the run still hold while its last threads unwind.
        hooked = patches.enter_context(Patches())
        for name, hook in hooks.items():
            when_imported(patches, name, partial(_apply, hook, hooked))

    def _real_date(self) -> float:
        return self._epoch + real.monotonic()

    def _keep_pytest_real(self, timing: ModuleType, patches: Patches) -> None:
        patches.set(timing, "time", self._real_date)
        patches.set(timing, "perf_counter", real.module.perf_counter)

    def _give_real_time_module(self, module: ModuleType, patches: Patches) -> None:
        patches.set(module, "time", _ModuleView(real.module, time=self._real_date))

    def _keep_pytest_timeout_real(self, plugin: ModuleType, patches: Patches) -> None:
        """Covers the timers that the plugin sets and cancels while a fixture holds a run open."""
        self._give_real_time_module(plugin, patches)
        patches.set(plugin, "signal", _ModuleView(plugin.signal, setitimer=alarms.real_setitimer))
        patches.set(plugin, "threading", _ModuleView(threading, Timer=_RealTimer))


def _apply(hook: Callable[[ModuleType, Patches], None], patches: Patches, module: ModuleType) -> None:
    hook(module, patches)


def _order_anyio(backend: ModuleType, patches: Patches) -> None:
    """Gives anyio's scopes and tasks one order, and takes addresses out of the message of a cancellation."""
    repeatable_sets.install_in(backend, patches)
    patches.set(backend, "all_tasks", task_hooks.all_tasks_in_order)
    if hasattr(backend, "WorkerThreadPool"):
        # From anyio 4.17 all loops share one pool, whose older workers are outside the run. Ours never time out.
        patches.set(backend, "_threadpool", backend.WorkerThreadPool(max_idle_time=None))
    deliver = backend.CancelScope._deliver_cancellation

    def deliver_with_fixed_message(scope: Any, origin: Any) -> Any:
        if message := getattr(origin, "_cancel_reason", None):
            # The message reaches the transcript. anyio knows its own cancellations by these first words.
            origin._cancel_reason = "Cancelled via cancel scope 0" + "".join(message.partition("; reason: ")[1:])
        return deliver(scope, origin)

    patches.set(backend.CancelScope, "_deliver_cancellation", deliver_with_fixed_message)
