"""One run in which the model calls nothing, to learn what the agent offers and where it keeps its tools.

In `detect`, `registries` searches the running agent, `source` reads its code, and `tool_finder` weighs what both say.
"""

import os
import sys
import traceback
from collections.abc import Collection
from types import CodeType
from typing import Any

from harness.base import frames
from harness.base.json_data import Json
from harness.detect import registries
from harness.detect.source import Source
from harness.detect.tool_finder import ToolFinder
from harness.explore.prepared import Plan, PreparedScenario
from harness.launch import notebook
from harness.launch.modules import FreshModules, file_of
from harness.model.messages import Prompt
from harness.simulation.in_process import InProcessRun
from harness.transcript.events import Sent

_MOST_REQUESTS = 12
_SUFFIXES = (".py", notebook.SUFFIX)


class Inspector:
    """Looks at a running agent each time that it waits for a reply, when everything that it built is there."""

    def __init__(self, tools: Collection[str] = ()) -> None:
        """`tools` are looked for, as well as those that the requests offer."""
        self.tools = set(tools)
        self._files: set[str] = set()
        self._loop: set[CodeType] = set()
        self._registered: dict[str, list[CodeType | None]] = {}
        self._watched: tuple[InProcessRun, FreshModules] | None = None

    def watch(self, simulation: InProcessRun, modules: FreshModules) -> None:
        self._watched = simulation, modules

    @property
    def request(self) -> Sent:
        """The request that is waiting for its reply."""
        assert self._watched, "`watch` is called before the agent starts"
        return self._watched[0].setup.transcript.of(Sent)[-1]

    @property
    def source(self) -> Source:
        return Source(sorted(self._files))

    def finder(self, source: Source) -> ToolFinder:
        return ToolFinder(source, self._registered, self._loop)

    def inspect(self) -> None:
        """Notes the agent's files and tables. It does nothing for a built-in loop."""
        if not self._watched:
            return
        self.tools |= {tool.name for tool in self.request.prompt.tools if tool.name}
        modules = [sys.modules.get(name) for name in (*self._watched[1].loaded, "__main__")]
        files = {file for file in map(file_of, modules) if file.endswith(_SUFFIXES) and not frames.is_library(file)}
        stack = [frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)]
        own_frames = [frame for frame in stack if frame.f_code.co_filename in files]
        self._files |= set(map(os.path.abspath, files))
        self._loop |= {frame.f_code for frame in own_frames}
        roots = [dict(vars(module)) for module in modules if module and file_of(module) in files]
        roots += [dict(frame.f_locals) for frame in own_frames]
        self._registered |= registries.search(roots, self.tools)


class Probe:
    """Runs the scenario once, with a model that only gives `answer`. `scripted_tools` are looked for as well."""

    def __init__(self, scenario: PreparedScenario, answer: Any, scripted_tools: Collection[str]) -> None:
        inspector = Inspector(scripted_tools)

        def step(_: Json) -> Json:
            inspector.inspect()
            return {"say": answer, "times": "forever", "optional": True}

        asking = scenario.with_data(script=[step], limits=scenario.data["limits"] | {"requests": _MOST_REQUESTS})
        self.run = asking.run(Plan(), inspector.watch)
        self.source = inspector.source
        self.finder = inspector.finder(self.source)
        self.patch_targets = self.finder.find_all(sorted(inspector.tools))

    @property
    def prompt(self) -> Prompt | None:
        """That of the first request that offers tools, else of the first."""
        prompts = [sent.prompt for sent in self.run.transcript.of(Sent)]
        return max(prompts, key=lambda prompt: bool(prompt.tools), default=None)
