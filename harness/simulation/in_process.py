"""Connects the code in this process to a run: virtual time, the gateway, the toolbox and the network guard."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FrameType
from typing import Any

from harness.base.errors import InvalidInput
from harness.base.patches import Patches
from harness.gateway.connection import watch_garbage_collection
from harness.providers import PROVIDERS
from harness.redaction import secrets
from harness.runtime import monkey_patching
from harness.runtime.virtual_run import VirtualRun
from harness.scheduler import seeding
from harness.scheduler.unwinding import Stop
from harness.services.tools.toolbox import Toolbox
from harness.services.unmatched import UnmatchedCalls
from harness.simulation import clients, raised, runner_exceptions
from harness.simulation.leftovers import Leftovers
from harness.simulation.run_setup import RunSetup
from harness.transcript.leftovers import LEAVES_NOTHING_RUNNING
from harness.transports import adapters, guard

_one_at_a_time = threading.Lock()


class InProcessRun:
    def __init__(self, setup: RunSetup, provider: str, outermost: FrameType, environment: Mapping[str, str]) -> None:
        """Changes Python until `close`. `outermost` is the frame in which the agent is called."""
        monkey_patching.refuse_if_done()
        if not _one_at_a_time.acquire(blocking=False):
            raise InvalidInput("a simulation is already running in this process, and there is only one clock")
        self.setup = setup
        self._provider = provider
        self.runner_exception: BaseException | None = None
        """The first exception of the test runner's, such as `pytest.fail`'s. It is to be raised after `close`."""
        self.ctrl_c_handler: object = None
        """The handler of SIGINT before the agent starts. Any other is the agent's own."""
        self.patches = Patches()
        self.patches.callback(_one_at_a_time.release)
        try:
            self._build(environment)
        except BaseException:
            self.patches.close()
            raise
        self.run.begin_at(outermost)

    def _build(self, environment: Mapping[str, str]) -> None:
        setup = self.setup
        patches = self.patches
        patches.enter_context(setup.transcript.redaction.in_force())
        patches.callback(setup.close)
        offline = {} if setup.is_live else guard.offline_environment()
        patches.set_environment({**offline, **environment})
        setup.secrets |= secrets.in_environment(environment)
        self.lasting = patches.enter_context(Patches())
        """For changes that must still hold while the run's last threads unwind."""
        seeding.seed_everything(setup.spec.seed, patches)
        watch_garbage_collection(patches)
        self.run = VirtualRun(setup.transcript, setup.spec.clock, setup.spec.limits, patches, is_live=setup.is_live)
        monkey_patching.refuse_during(self.run, patches)
        self.leftovers = Leftovers(self.run, setup.warnings)
        self.leftovers.is_judged = any(one.id == LEAVES_NOTHING_RUNNING for one in setup.invariants)
        runner_exceptions.watch(self._halt_for_runner, self.lasting)
        self.toolbox = Toolbox(self.run, setup.spec.all_tools, setup.faults)
        self.gateway = setup.gateway(self.run, self.toolbox)
        unmatched = UnmatchedCalls(self.run, setup.spec.http, setup.spec.mcp)
        if not setup.is_live:
            self.gateway.services.append(unmatched)
        adapters.install_all(self.gateway, self.lasting)
        seeding.import_libraries_in_real_time(self.lasting)
        if setup.mode == "record":
            guard.note_connections(setup.surroundings.note_connection, self.lasting)
        if not setup.is_live:
            guard.refuse_connections(self.run, unmatched.explain, self.lasting)
            for provider in PROVIDERS.values():
                provider.prepare_offline(self.lasting)

    def _halt_for_runner(self, error: BaseException) -> None:
        if self.runner_exception is None:
            self.runner_exception = error
            self.run.halt("The test runner ended the test.")

    def make_client(self, *, is_async: bool, **options: Any) -> Any:
        return clients.make_client(self._provider, self.gateway, is_async=is_async, **options)

    def injectable_tools(self) -> dict[str, Callable[..., Any]]:
        served = self.setup.spec.served_tools
        return {
            name: self.toolbox.function(name)
            for name, spec in self.toolbox.specs.items()
            if not (spec.patch or name in served)
        }

    def was_cancelled_by(self, error: BaseException) -> bool:
        """Whether this is what became of an injected cancellation. asyncio makes new exceptions along the way."""
        if isinstance(error, BaseExceptionGroup):  # Trio's nurseries wrap it.
            return all(map(self.was_cancelled_by, error.exceptions))
        is_cancellation = isinstance(error, KeyboardInterrupt | asyncio.CancelledError)
        return is_cancellation and any(not isinstance(one, Exception) for one in self.toolbox.injected)

    def note_raised(self, error: BaseException) -> None:
        if isinstance(error, Exception) and raised.is_our_bug(error):
            with suppress(Stop):
                self.run.stop_for_own_bug(error)
        self.run.record(raised.describe(error, self.run.now, self.toolbox.injected))

    def close(self) -> None:
        self.run.leave_agent()
        for place in self.run.scheduler.unordered_places:
            self.setup.warnings.append(f"the order of this run may vary, since it went on beside a thread at {place}")
        try:
            self.gateway.close()
        finally:
            self.patches.close()
        self.leftovers.remove_skipped_time()
