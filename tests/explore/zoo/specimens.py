"""The zoo. `agents/` holds correct agents, each with the scenario that starts it.

A file in `bugs/` edits one of them to plant a bug, and one in `variations/` to make it correct in another way.
"""

import tomllib
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import harness
from harness.explore import saving
from harness.explore.campaign import Campaign
from harness.scenario.schema import ExploreSpec

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Specimen:
    name: str
    agent: str
    about: str = ""
    found_by: str | None = None
    needs: list | None = None
    """The faults that show the bug. The test suite saves time by leaving out the others."""
    edits: list = field(default_factory=list)
    explore: dict = field(default_factory=dict)

    def write(self, folder, *, edited=True):
        source = (HERE / "agents" / f"{self.agent}.py").read_text("utf-8")
        for edit in self.edits if edited else ():
            assert source.count(edit["old"]) == 1, f"{self.name}: {edit['old']!r} should be there exactly once"
            source = source.replace(edit["old"], edit["new"])
        (folder / f"{self.agent}.py").write_text(source, "utf-8")
        scenario = folder / f"{self.agent}.yaml"
        scenario.write_bytes((HERE / "agents" / scenario.name).read_bytes())
        return scenario

    def search(self, folder, **options):
        return search(harness.load(self.write(folder)), **self.explore | options)

    def saved_scenario_results(self, report, folder):
        """With the bug, and then without it."""
        path = saving.save(report.scenario, report.findings[0], folder / "found")
        with_bug = harness.load(path).run()
        self.write(folder, edited=False)
        return with_bug, harness.load(path).run()


def search(scenario, *, stop_at_first=False, watch=lambda runs, found: None, **options):
    def on_progress(runs, found):
        watch(runs, found)
        if found and stop_at_first:
            raise KeyboardInterrupt  # A campaign then shrinks what it has.

    [variant] = scenario.variants
    return Campaign(variant, options_for(variant, **options)).run(on_progress)


def options_for(variant, **options):
    return ExploreSpec(**(variant.spec.explore.given() if variant.spec.explore else {}) | options)


def built_in(loop, provider, stream, is_async):
    steps = [{"call": {"pay": {"bill": "gas"}}}, {"say": "Now the rest.", "call": {"look": {"at": "it"}}}]
    answer = {"say": "It is paid, and nothing else is due this month."}
    if loop == "react":
        steps = [{"say": 'Thought: Pay.\nAction: pay\nAction Input: {"bill": "gas"}'}]
        steps += [{"say": 'Thought: Look.\nAction: look\nAction Input: {"at": "it"}'}]
        answer = {"say": f"Final Answer: {answer['say']}"}
    tools = {
        "pay": {"parameters": {"bill": "string"}, "returns": "the bill is paid", "side_effect": True, "takes": 1},
        "look": {"parameters": {"at": "string"}, "returns": "nothing is due", "takes": 1},
    }
    agent = {"loop": loop, "provider": provider, "stream": stream, "async": is_async}
    data = {"agent": agent, "user": ["Pay.", "Again."], "tools": tools, "script": [*steps, answer, steps[0], answer]}
    return harness.load(data | {"explore": {"include": ["tool_cancel"]}})


def _read(folder):
    files = sorted((HERE / folder).glob("*.toml"))
    return [Specimen(file.stem, **tomllib.loads(file.read_text("utf-8"))) for file in files]


BUGS = _read("bugs")
VARIATIONS = _read("variations")
CORRECT = [Specimen(file.stem, file.stem) for file in sorted((HERE / "agents").glob("*.py"))]
BUILT_IN = list(product(("tools", "react"), ("anthropic", "openai"), (False, True), (False, True)))
