"""Surrounds code in this process with a simulated world."""

import asyncio
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from harness.simulation import clients, raised
from harness.simulation.stage import Stage
from harness.support.errors import InvalidInput
from harness.world import chance, guard, transport
from harness.world.patches import Patches
from harness.world.time.unwinding import Stop
from harness.world.toolbox import Toolbox
from harness.world.virtual_run import VirtualRun

_one_at_a_time = threading.Lock()


class World:
    def __init__(self, stage: Stage, provider: str, outermost: FrameType, environment: Mapping[str, str]) -> None:
        """Changes Python until `close`. `outermost` is the frame in which the agent is called."""
        if not _one_at_a_time.acquire(blocking=False):
            raise InvalidInput("a simulation is already running in this process, and there is only one clock")
        self.stage, self._provider, self.patches = stage, provider, Patches()
        self.patches.callback(_one_at_a_time.release)
        try:
            self._build(environment)
        except BaseException:
            self.patches.close()
            raise
        self.run.begin_at(outermost)

    def _build(self, environment: Mapping[str, str]) -> None:
        stage, setup, patches = self.stage, self.stage.setup, self.patches
        patches.callback(stage.close)
        patches.set_environment({**({} if stage.is_live else guard.offline_environment()), **environment})
        self.lasting = patches.enter_context(Patches())
        """For changes that must still hold while the run's last threads unwind."""
        chance.seed_everything(setup.seed, patches)
        transport.watch_collections(patches)
        self.run = VirtualRun(stage.transcript, setup.clock, setup.limits, patches, is_live=stage.is_live)
        self.gateway = stage.gateway(self.run)
        self.toolbox = Toolbox(self.run, setup.tools, stage.faults)
        for name in transport.LIBRARIES:
            if name in sys.modules:
                self._intercept(sys.modules[name])
        chance.import_libraries_aside(self._intercept, self.lasting)
        if not stage.is_live:
            guard.refuse_connections(self.run, self.lasting)
            clients.accept_missing_keys(self.lasting)

    def _intercept(self, module: ModuleType) -> None:
        if getattr(module, "__name__", "") in transport.LIBRARIES and hasattr(module, "HTTPTransport"):
            transport.intercept(module, self.gateway, self.lasting, is_live=self.stage.is_live)

    def make_client(self, *, is_async: bool, **options: Any) -> Any:
        return clients.make_client(
            self._provider, self.gateway, is_async=is_async, is_live=self.stage.is_live, **options
        )

    def injectable_tools(self) -> dict[str, Callable[..., Any]]:
        return {name: self.toolbox.function(name) for name, spec in self.toolbox.specs.items() if not spec.patch}

    def was_cancelled_by(self, error: BaseException) -> bool:
        """Whether this is what became of an injected cancellation. asyncio makes new exceptions along the way."""
        is_cancellation = isinstance(error, KeyboardInterrupt | asyncio.CancelledError)
        return is_cancellation and any(not isinstance(one, Exception) for one in self.toolbox.injected)

    def note_raised(self, error: BaseException) -> None:
        if isinstance(error, Exception) and raised.is_our_bug(error):
            with suppress(Stop):
                self.run.stop_for_own_bug(error)
        self.run.record(raised.describe(error, self.run.now, self.toolbox.injected))

    def close(self) -> None:
        self.run.leave_agent()
        try:
            self.gateway.close()
        finally:
            self.patches.close()
