"""The scenario that a campaign runs again and again, the plan for one run of it, and what that run gave.

`start.py` prepares the scenario, and `planning/` makes the plans.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import launch
from harness.base.json_data import Json
from harness.config.validation import validate
from harness.explore import branches, scripts
from harness.explore.branches import Branch
from harness.explore.lengthening import Growth
from harness.explore.places import Places
from harness.explore.rewriting import Rewrite
from harness.explore.sandbox import Sandbox
from harness.faults import FAULTS
from harness.faults.base import Fault
from harness.faults.tools import ToolError
from harness.launch.modules import FreshModules
from harness.launch.start import Preparation
from harness.model.messages import Prompt
from harness.scenario.document import Document
from harness.scenario.runner import Variant
from harness.scenario.schema import ScenarioFile
from harness.services.model.script import Step
from harness.simulation import overwrites
from harness.simulation.in_process import InProcessRun
from harness.simulation.run_setup import RunSetup
from harness.transcript import Transcript
from harness.transcript.events import Sent, Stopped

_MOST_ADDED_STEPS = 12


@dataclass(frozen=True)
class PlannedFault:
    """A fault with its place, and only the fields that a scenario file would spell out."""

    name: str
    fields: Json

    @property
    def tool(self) -> str:
        """The tool or service that it is for, or "" if it is for a request or a file."""
        return "" if "request" in self.fields else str(self.fields.get("service") or self.fields.get("tool", ""))

    @property
    def number(self) -> int:
        """The first request, or run of the tool, that it applies to."""
        return int(self.fields.get(self._number_key, 1))

    @property
    def _number_key(self) -> str:
        return "call" if self.tool else "overwrite" if "overwrite" in self.fields else "request"

    def changed(self, **changes: Any) -> "PlannedFault":
        fields = self.fields | changes
        if fields.get("times") == FAULTS[self.name].model_fields["times"].default:
            del fields["times"]
        return PlannedFault(self.name, fields)

    def moved(self, by: int) -> "PlannedFault":
        """The same fault, this many requests or tool runs later."""
        return self.changed(**{self._number_key: self.number + by})

    def build(self) -> Fault:
        kind = FAULTS[self.name]
        fields = self.fields | {"if_possible": True} if kind is ToolError else self.fields
        return kind.model_validate(fields).resolved()

    def as_entry(self) -> Json:
        """The fault as an item of a scenario's `faults`."""
        return {self.name: self.fields}


@dataclass(frozen=True)
class Plan:
    """How one run differs from the prepared scenario."""

    faults: tuple[PlannedFault, ...] = ()
    turns: int | None = None
    """How many of the user's turns it has, if not all."""
    without_steps: frozenset[int] = frozenset()
    added_steps: tuple[Json, ...] = ()
    """They follow the script, for requests that rule out all of its steps."""
    schedule: int | None = None
    """Its `clock.schedule`, if not the scenario's."""
    growth: Growth | None = None
    """How its conversation is made longer. `turns` then counts the turns of the longer one."""
    rewrite: Rewrite | None = None
    """How the users' turns are changed."""


@dataclass(frozen=True)
class Run:
    """What came of one plan."""

    plan: Plan
    transcript: Transcript
    times_fired: list[int]
    """For each of the plan's faults."""
    refused: dict[str, str]
    """The first action of each kind that the sandbox refused."""
    places: Places = field(default_factory=Places)
    branches: Collection[Branch] = ()
    stored: Collection[bytes] = ()
    """For the run without faults, the contents of the files that it left in its `scratch` folder."""
    overwritten: Collection[str] = ()
    """For the run without faults, the file of each `overwrite` at which a `crash` could strike."""

    @property
    def unanswered(self) -> Prompt | None:
        """The prompt of the request that had no step, if the run stopped at one."""
        prompt = None
        for event in self.transcript.events:
            if isinstance(event, Sent):
                prompt = event.prompt
            elif isinstance(event, Stopped):
                return prompt if event.kind == "backend" else None
        return None


@dataclass(frozen=True)
class PreparedScenario:
    """A scenario with stand-ins for its tools, and a script that does not run out."""

    variant: Variant
    """What the user named."""
    data: Json
    """A scenario with no faults and no expectations, whose paths are absolute."""
    scratch_folder: str
    allowed: Collection[str] = ()
    avoided_faults: frozenset[tuple[str, str]] = frozenset()
    """Faults that would be unsafe or unfair, each with a tool's name, or "" for all."""
    callable_tools: frozenset[str] = frozenset()
    """The tools that a generated step may call."""
    unwatched_tools: list[str] = field(default_factory=list)
    """The tools that really run, with consent, though their functions were not found."""
    default_hosts: frozenset[str] = frozenset()
    """The vendors that a variable of the agent's can replace with any other server."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usual_leftovers: frozenset[str] = frozenset()
    """The functions that are still at work after the run without faults."""

    @cached_property
    def spec(self) -> ScenarioFile:
        return validate(ScenarioFile, self.data, self.variant.document.place)

    def with_data(self, **keys: Any) -> "PreparedScenario":
        return replace(self, data=self.data | keys)

    def with_steps(self, steps: Iterable[Json]) -> "PreparedScenario":
        """The scenario with these steps after its script, each once."""
        script = list(self.data["script"])
        for step in steps:
            if step not in script:
                script.append(step)
        return self.with_data(script=script)

    def lengthened(self, plan: Plan) -> tuple["PreparedScenario", Plan]:
        """The scenario with the plan's longer or changed conversation written out, and what is left of the plan."""
        if not (plan.growth or plan.rewrite):
            return self, plan
        script = [step for index, step in enumerate(self.data["script"]) if index not in plan.without_steps]
        data = self.data | {"script": script}
        if plan.growth:
            data |= plan.growth.applied_to(data)
        if plan.rewrite:
            data = plan.rewrite.applied_to(data)
        return replace(self, data=data), replace(plan, growth=None, rewrite=None, without_steps=frozenset())

    def run(self, plan: Plan, watch: Preparation | None = None) -> Run:
        """Runs the plan in the sandbox. `watch` is called just before the agent starts.

        If a request rules out every step, the run starts again with a step for it, which the result's plan holds.
        """
        while True:
            run = self._run_once(plan, watch)
            prompt = run.unanswered
            step = scripts.step_for(prompt, self.callable_tools) if prompt else None
            if not step or step in plan.added_steps or len(plan.added_steps) >= _MOST_ADDED_STEPS:
                return run
            plan = replace(plan, added_steps=(*plan.added_steps, step))

    def _run_once(self, plan: Plan, watch: Preparation | None) -> Run:
        if plan.growth or plan.rewrite:
            longer, rest = self.lengthened(plan)
            return replace(longer._run_once(rest, watch), plan=plan)
        spec = self.spec
        variant = self.variant
        faults = [fault.build() for fault in plan.faults]
        script = [step for index, step in enumerate(spec.script or ()) if index not in plan.without_steps]
        script += map(Step.model_validate, plan.added_steps)
        spec = spec.model_copy(update={"faults": faults, "user": spec.user[: plan.turns], "script": script})
        if plan.schedule is not None:
            spec = spec.model_copy(update={"clock": spec.clock.model_copy(update={"schedule": plan.schedule})})
        setup = RunSetup(spec, "scripted", [str(variant.root)])
        sandbox = Sandbox(self.scratch_folder, self.allowed)
        places = Places([name for name, tool in spec.tools.items() if tool.patch])
        reached: set[Branch] = set()
        stored: list[bytes] = []
        overwritten: list[str] = []

        def prepare(world: InProcessRun, fresh: FreshModules) -> None:
            confine(world, sandbox, spec)
            places.watch(world)
            branches.watch(reached, world.lasting)
            world.leftovers.is_judged = True
            if spec.agent.scratch:
                overwrites.watch(os.getcwd(), setup.transcript, world.lasting)
                if plan == Plan():
                    world.lasting.callback(stored.extend, _contents_of(Path.cwd()))
                    overwrites.watch_truncations(os.getcwd(), overwritten.append, world.lasting)
            if watch:
                watch(world, fresh)

        with variant.placing_errors():
            launch.run_agent(spec, setup, variant.path.parent, variant.root, prepare)
        transcript = setup.transcript
        usual = self.usual_leftovers
        transcript.leftovers = [replace(work, is_usual=work.function in usual) for work in transcript.leftovers]
        return Run(plan, transcript, setup.faults.times_fired(), sandbox.refused, places, reached, stored, overwritten)


def _contents_of(folder: Path) -> Iterator[bytes]:
    """It reads nothing until it is iterated."""
    yield from (path.read_bytes() for path in folder.rglob("*") if path.is_file())


def confine(simulation: InProcessRun, sandbox: Sandbox, spec: ScenarioFile) -> None:
    """Puts an agent that is about to start in the sandbox."""
    sandbox.enter(simulation.lasting, simulation.patches)
    if spec.agent.scratch:
        sandbox.permit(os.getcwd())


def variant_for(data: Json, name: str, path: Path, root: Path) -> Variant:
    """Makes a scenario of a target that is not a scenario file."""
    document = Document(name, data, {(key,): (name, 0) for key in ("agent", "tools", "script")})
    return Variant(path, "", validate(ScenarioFile, data, lambda _: name), document, root)
