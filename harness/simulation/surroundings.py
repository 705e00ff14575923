"""Puts together the services around the agent: `http` entries, `mcp` stand-ins, and traffic that a cassette holds.

A live run shows services in the transcript only if the scenario's cassette holds some.
"""

from typing import TYPE_CHECKING

from harness import providers
from harness.base.errors import Failure
from harness.cassette import Cassette
from harness.cassette.model import ServiceExchange
from harness.faults import FaultPlan
from harness.gateway.gateway import Service
from harness.model.http import is_loopback
from harness.runtime.run import Run
from harness.services.calls import ServiceCalls
from harness.services.http import scripted
from harness.services.mcp.stand_in import StandInServers
from harness.services.recorded.live import LiveServices
from harness.services.recorded.replay import ReplayedServices
from harness.services.recorded.traffic import RecordedTraffic, Source
from harness.services.tools.toolbox import Toolbox
from harness.simulation.spec import SimulationSpec
from harness.transcript import Transcript

if TYPE_CHECKING:
    from harness.services.model.live import Live


class Surroundings:
    def __init__(self, spec: SimulationSpec, transcript: Transcript, faults: FaultPlan, warnings: list[str]) -> None:
        self._unrecorded: list[str] = []
        self._spec = spec
        self._transcript = transcript
        self._faults = faults
        self._warnings = warnings
        self._is_timed = spec.clock.latency == "recorded"
        self._source: Source | None = None
        self._stand_ins: StandInServers | None = None
        transcript.scripted_services = list(spec.http)

    def replay(self, cassette: Cassette) -> None:
        if cassette.services:
            self._source = ReplayedServices(cassette, self._transcript, self._warnings, timed=self._is_timed)

    def forward(self, live: "Live") -> None:
        self._source = LiveServices(live.next_number, self._warnings, timed=self._is_timed)

    @property
    def recorded(self) -> list[ServiceExchange]:
        return self._source.exchanges if isinstance(self._source, LiveServices) else []

    def services(self, run: Run, toolbox: Toolbox) -> tuple[list[Service], list[Service]]:
        """Those that are asked before the model's, and those that are asked after."""
        spec = self._spec
        calls = ServiceCalls(run)
        before: list[Service] = []
        if spec.http:
            before.append(scripted.ScriptedHttp(calls, spec.http, self._faults))
        if spec.mcp:
            self._stand_ins = StandInServers(calls, spec.mcp, toolbox, self._faults, self._warnings)
            before.append(self._stand_ins)
        return before, [RecordedTraffic(calls, self._source, spec.tools)] if self._source else []

    def unused(self) -> list[Failure]:
        failures = scripted.unused(self._spec.http, self._transcript)
        for service in (self._stand_ins, self._source):
            failures += service.unused() if service else []
        return failures

    def note_connection(self, host: str, port: object) -> None:
        """Takes a connection that a recording run made without HTTP, or with a library that has no adapter."""
        lack = f"the cassette lacks the agent's traffic with {host}:{port}, which is not HTTP from a known library"
        if is_loopback(host):
            self._warnings.append(f"{lack}. A replay needs that server.")
        elif not providers.is_sign_in_host(host):
            self._unrecorded.append(f"{lack}. A replay would be refused that connection.")

    def missing_from_recording(self) -> list[Failure]:
        advice = "Replace the tool that connects with `patch` and `returns`, then run `{record}` again."
        return [Failure(lack, "harness", advice, ("cassette",)) for lack in dict.fromkeys(self._unrecorded)]
