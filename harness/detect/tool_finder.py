"""Finds the function behind each of an agent's tools, so that a stand-in can take its place.

A wrong guess would let the real tool run. So what the agent is seen to do outranks a function that merely has the
tool's name, and where the evidence is unclear the tool is left uncalled.
"""

import ast
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import CodeType

from harness.detect.source import HARMLESS_CALLS, Branch, Function, Source, called_names
from harness.launch.trampoline import name_of

_SPELLINGS = ("{}", "_{}", "tool_{}", "_tool_{}", "{}_tool", "run_{}", "do_{}", "handle_{}", "execute_{}", "_handle_{}")
_DISPATCHER = re.compile("tool|dispatch|execute|invoke|call|handle|run|act")
_NAME_PARAMETER = re.compile(r"(^|[._])(name|tool|action|function|fn)$")


@dataclass(frozen=True)
class PatchTarget:
    """Where a stand-in goes."""

    function: Function
    name_arg: str | None = None
    """For a dispatcher, the parameter that holds the tool's name."""


class ToolFinder:
    """Weighs the agent's source against the code that it keeps under each tool's name."""

    def __init__(
        self, source: Source, registered: Mapping[str, list[CodeType | None]], loop: Collection[CodeType]
    ) -> None:
        """`loop` is the code that was running when the agent called the model, which cannot be a tool."""
        self._source = source
        self._registered = registered
        self._spellings = source.spellings()
        self._loop = {self._function_of(code) for code in loop}

    def find_all(self, tools: Collection[str]) -> dict[str, PatchTarget]:
        own = {tool: self._own_function(tool) for tool in tools}
        targets = {}
        for tool, function in own.items():
            if target := self._catch_all(tool, tools):
                targets[tool] = target
            # One that several tools share cannot tell us which of them ran.
            elif function and self._can_stand_in(function) and [*own.values()].count(function) == 1:
                targets[tool] = PatchTarget(function)
            elif target := self._dispatcher(tool):
                targets[tool] = target
        return targets

    def has_code_for(self, tool: str) -> bool:
        """Whether anything suggests that a call of the tool runs the agent's own code."""
        return bool(self._looked_up(tool) or self._spelled(tool, _SPELLINGS) or self._acting_branches(tool))

    def code_for(self, tool: str) -> list[ast.stmt]:
        """The statements that a call of the tool seems to run."""
        if branches := self._acting_branches(tool):
            return [statement for branch in branches for statement in branch.body]
        functions = self._looked_up(tool) or self._spelled(tool, _SPELLINGS)
        return [statement for function in functions if function for statement in function.node.body]

    def _can_stand_in(self, function: Function) -> bool:
        return function not in self._loop and not function.is_generator

    def _own_function(self, tool: str) -> Function | None:
        """The function that serves this tool alone, if the evidence points to exactly one."""
        if branches := self._acting_branches(tool):
            called = {self._sole_callee(list(called_names(branch.body)), tool) for branch in branches}
            return called.pop() if len(called) == 1 and not self._bypasses(tool, branches) else None
        functions = self._looked_up(tool) or self._spelled(tool, _SPELLINGS)
        return functions.pop() if len(functions) == 1 else None

    def _looked_up(self, tool: str) -> set[Function | None]:
        """What the agent would get from a table, or from `getattr`."""
        if codes := self._registered.get(tool):
            return {self._function_run_by(code, tool) for code in codes}
        return {*self._source.declared_as(tool)} or self._spelled(tool, self._spellings)

    def _spelled(self, tool: str, spellings: Collection[str]) -> set[Function | None]:
        """The functions whose names are the tool's, in one of these spellings."""
        snake = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", tool).lower()
        names = {spelling.replace("{}", word) for spelling in spellings for word in (tool, snake)}
        return {one for name in names for one in self._source.named(name) if self._can_stand_in(one)}

    def _acting_branches(self, tool: str) -> list[Branch]:
        """The branches that run the tool. Beside a table, one that only asks or prints is a confirmation."""
        branches = [one for one in self._source.branches(tool) if set(called_names(one.body)) - HARMLESS_CALLS]
        if not self._bypasses(tool, branches):
            return branches
        return [branch for branch in branches if not all(map(self._source.only_computes, called_names(branch.body)))]

    def _bypasses(self, tool: str, branches: list[Branch]) -> bool:
        """Whether the agent can look up a function that these branches do not call."""
        called = {name for branch in branches for name in called_names(branch.body)}
        return any(not function or function.node.name not in called for function in self._looked_up(tool))

    def _function_run_by(self, code: CodeType | None, tool: str) -> Function | None:
        if code and code.co_name == "<lambda>":
            return self._sole_callee([*code.co_names, *(name for name in code.co_freevars if name != "self")], tool)
        return self._function_of(code) if code else None

    def _sole_callee(self, names: list[str], tool: str) -> Function | None:
        """The one function among the called names that does the tool's work."""
        candidates = [self._source.named(name) for name in set(names) - (HARMLESS_CALLS - {tool})]
        if not all(candidates):
            return None  # It also calls something that is not the agent's own.
        if len(candidates) > 1:
            if not all(name == tool or self._source.only_computes(name) for name in set(names) - HARMLESS_CALLS):
                return None  # The others would really run.
            candidates = [named for named in candidates if named[0].node.name == tool]
        return candidates[0][0] if len(candidates) == 1 and len(candidates[0]) == 1 else None

    def _function_of(self, code: CodeType) -> Function | None:
        reference = f"{os.path.abspath(code.co_filename)}:{name_of(code)}"
        return next((one for one in self._source.functions if one.reference == reference), None)

    def _dispatcher(self, tool: str) -> PatchTarget | None:
        """The function that is given the tool's name and picks what to run."""
        branches = list(self._source.branches(tool))
        acting = self._acting_branches(tool)
        if acting or (branches and not self._looked_up(tool)):
            keys = [(branch.within, branch.compared) for branch in acting or branches]
            if self._bypasses(tool, acting) and not all(_looks_up(function, key) for function, key in keys):
                return None  # The lookup is elsewhere, and would still run.
        else:
            likely = [function for function in self._source.functions if _DISPATCHER.search(function.node.name)]
            keys = [(f, key) for f in likely for key in f.lookups() if _NAME_PARAMETER.search(f.path_to(key) or "")]
            keys = [(function, key) for function, key in keys if function and self._can_stand_in(function)]
        return self._sole_target(keys)

    def _catch_all(self, tool: str, tools: Collection[str]) -> PatchTarget | None:
        """The dispatcher whose `else` gets a tool that has no branch of its own."""
        if self._looked_up(tool) or any(self._source.branches(tool)):
            return None
        branches = [branch for other in tools for branch in self._acting_branches(other)]
        target = self._sole_target([(branch.within, branch.compared) for branch in branches])
        return target if target and not target.function.ends_harmlessly else None

    def _sole_target(self, keys: list[tuple[Function | None, ast.expr]]) -> PatchTarget | None:
        """The dispatcher that all these uses of a tool's name are in, if a parameter gives it that name."""
        targets = {PatchTarget(function, function.path_to(key)) if function else None for function, key in keys}
        target = targets.pop() if len(targets) == 1 else None
        return target if target and target.name_arg and self._can_stand_in(target.function) else None


def _looks_up(function: Function | None, name: ast.expr) -> bool:
    return function is not None and function.path_to(name) in map(function.path_to, function.lookups())
