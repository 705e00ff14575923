"""Every way to start an agent."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.scenario.schema import ScenarioFile
from harness.simulation.stage import Stage

if TYPE_CHECKING:
    from harness.scenario.agents.own import Preparation


def play(spec: ScenarioFile, stage: Stage, folder: Path, root: Path, prepare: "Preparation | None" = None) -> list[str]:
    """Runs the agent into the stage's transcript. It returns what is worth showing if the run fails."""
    if spec.agent.kind == "loop":
        from harness.scenario.agents import built_in

        return built_in.play(spec, stage)
    if spec.agent.kind == "command":
        from harness.scenario.agents import command

        return command.play(spec, stage, folder)
    from harness.scenario.agents import own

    return own.play(spec, stage, folder, root, prepare)
