"""Applies each tool's `patch`, so that calls of the agent's own function go through the toolbox.

`source` finds the function, and a `trampoline` replaces its code: when its file is compiled, or at once if the file
was imported before the run.
"""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial, reduce
from multiprocessing.process import BaseProcess
from types import CodeType, FunctionType
from typing import Any

from harness.base import frames
from harness.base.errors import Failure
from harness.base.json_data import Json, decode
from harness.base.patches import Patches
from harness.base.text import as_json, suggest
from harness.faults.results import OddResultKind
from harness.launch import annotations, argument_parsing, overrides, source, tool_errors, tool_results, trampoline
from harness.launch.modules import file_of
from harness.launch.trampoline import HANDLERS, Definition, Invocation
from harness.model.blocks import parse_arguments
from harness.services.tools.toolbox import Toolbox
from harness.simulation.in_process import InProcessRun
from harness.simulation.run_setup import InvalidKey
from harness.transcript.events import Received, Stopped, ToolStarted

_FunctionsOf = Callable[[str], list[FunctionType]]
"""Finds the functions that a file has already made."""


class ToolPatches:
    """The patches of one start of the agent.

    A tool counts as watched only once its function has a trampoline, so that `never` cannot pass by seeing nothing.
    """

    def __init__(self, simulation: InProcessRun, patches: Patches, functions_of: _FunctionsOf | None = None) -> None:
        toolbox = self._toolbox = simulation.toolbox
        self._warnings = simulation.setup.warnings
        self._return_types = simulation.setup.return_types
        self._run = simulation.run
        self._patches = patches
        self._functions_of = functions_of or _functions_of_modules
        self._tools_at = _find_patched_functions(toolbox)
        toolbox.catches_errors = self._catches_errors
        toolbox.expects_failures = self._expects_failures
        toolbox.could_return = self._could_return
        patches.callback(HANDLERS.clear)
        for definition, names in self._tools_at.items():
            HANDLERS[definition] = partial(self._handle, definition, names)
        for file in dict.fromkeys(definition.file for definition in self._tools_at):
            if self._patch_loaded_functions(file):
                self._watch(file)
            elif frames.is_library(file):
                name = self._tools_in(file)[0]
                raise InvalidKey(f"the patch of `{name}` cannot hold: name its module, not its file", "tools", name)
        if self._tools_at:
            _refuse_other_processes(toolbox, next(iter(self._tools_at.values()))[0], patches)

    def compile(self, path: str) -> CodeType:
        """Compiles one of the agent's files, with its trampolines in place."""
        file = os.path.realpath(path)
        code = source.code_of(path, self._functions_to_patch(file))
        self._watch(file)
        return code

    def guard_overrides(self, files: Iterable[str]) -> None:
        """Guards the overrides of patched methods in files that are loaded and will not be compiled again."""
        patched = {definition.file for definition in self._tools_at}
        if any("." in definition.name for definition in self._tools_at):
            for file in sorted(set(map(os.path.realpath, files)) - patched):
                with suppress(OSError, SyntaxError):  # It has changed since it was imported.
                    self._patch_loaded_functions(file)

    def check_loaded(self) -> None:
        """Fails the run if the agent answered a call of a tool whose patched file it never imported."""
        transcript = self._run.transcript
        for name, spec in self._toolbox.specs.items():
            is_unapplied = spec.patch and name not in transcript.watched_tools
            if is_unapplied and not transcript.of(Stopped) and any(call.name == name for call in transcript.tool_calls):
                message = f"the agent answered a call of `{name}`, and never imported {spec.patch}"
                advice = "Its own tool may have run. Point `patch` at the function that the agent uses."
                failure = Failure(message, "scenario", advice, ("tools", name, "patch"))
                # Not `run.fail`, which keeps nothing once a program has been halted at the end of its input.
                transcript.events.append(Stopped(self._run.now, "setup", failure))

    def _patch_loaded_functions(self, file: str) -> bool:
        """Replaces the code of functions that a file made before the run, and says whether there were any."""
        names = self._functions_to_patch(file)
        found_any = False
        for function in self._functions_of(file) if names else ():
            code = function.__code__
            if any(f"{name}.".startswith(f"{trampoline.name_of(code)}.") for name in names):
                self._patches.callback(setattr, function, "__code__", code)
                function.__code__ = trampoline.substituted(code, file, names)
                found_any = True
        return found_any

    def _functions_to_patch(self, file: str) -> frozenset[str]:
        patched = frozenset(definition.name for definition in self._tools_at if definition.file == file)
        return patched | overrides.guard(self._toolbox, self._tools_at, file)

    def _catches_errors(self, tool: str) -> bool:
        definitions = self._definitions_of(tool)
        return bool(definitions) and all(map(tool_errors.definition_catches_everything, definitions))

    def _expects_failures(self, tool: str) -> bool:
        return any(map(tool_errors.definition_expects_failures, self._definitions_of(tool)))

    def _definitions_of(self, tool: str) -> list[Definition]:
        return [definition for definition, names in self._tools_at.items() if tool in names]

    def _could_return(self, tool: str, kind: OddResultKind) -> bool:
        spec = self._toolbox.specs[tool]
        return not spec.patch or tool_results.could_return(spec.patch, kind)

    def _tools_in(self, file: str) -> list[str]:
        return [name for definition, names in self._tools_at.items() if definition.file == file for name in names]

    def _watch(self, file: str) -> None:
        for name in self._tools_in(file):
            self._toolbox.watch(name)

    def _handle(self, definition: Definition, names: list[str], call: Invocation) -> Any:
        """Sends a call of a patched function to the toolbox. With `name_arg`, the function serves several tools."""
        toolbox = self._toolbox
        name = names[0]
        arguments = call.arguments
        if path := toolbox.specs[name].name_arg:
            name, arguments = _read_dispatch(toolbox, name, path, call)
            if name not in names:
                self._refuse_if_misnamed(names, name)
                if name not in toolbox.specs and any(toolbox.specs[one].is_replaced for one in names):
                    self._warnings.append(
                        f"the patched dispatcher really ran `{name}`, which is not under `tools`. List it there."
                    )
                return call.original()
        if toolbox.specs[name].is_replaced and (text := _invalid_json_given_to(call, toolbox.specs[name].name_arg)):
            self._parse_in_place_of(definition, name, text)

        evaluated = []

        def evaluate(expression: str) -> Any:
            evaluated.append(expression)
            try:
                return eval(expression, call.visible_names | arguments)
            except Exception as error:
                toolbox.refuse(f"the `returns_expr` of `{name}` raised {type(error).__name__}: {error}", name)

        def as_declared(result: Any) -> Any:
            is_data = toolbox.specs[name].is_replaced and not evaluated
            return self._as_declared(name, result, call) if is_data else result

        async def call_async() -> Any:
            return as_declared(await toolbox.call_async(name, arguments, call.original, evaluate))

        return call_async() if call.is_async else as_declared(toolbox.call(name, arguments, call.original, evaluate))

    def _parse_in_place_of(self, definition: Definition, name: str, text: str) -> None:
        """Does with a call's invalid JSON what the replaced function would, or notes that this is not known."""
        transcript = self._run.transcript
        if not any(call.arguments_text == text for reply in transcript.replies for call in reply.tool_calls):
            return
        outcome = argument_parsing.on_invalid_json(definition)
        if outcome == "raises":
            json.loads(text)
        elif outcome == "unknown":
            transcript.unparsed_arguments.add(text)
            self._warnings.append(
                f"the stand-in of `{name}` replaced the code that parses its arguments, which were not valid JSON. "
                "To test that code, patch a function that it calls."
            )

    def _as_declared(self, name: str, data: Any, call: Invocation) -> Any:
        """Gives a stand-in's data as its function is declared to return it. For `-> str`, that is JSON text."""
        annotation = annotations.return_annotation(call.code)
        if annotation == "str":
            return as_json(data) if isinstance(data, dict | list) else data
        if annotation is None:
            return data
        return self._return_types.build(name, data, annotations.evaluate(annotation, call), annotation)

    def _refuse_if_misnamed(self, names: list[str], found: str) -> None:
        """Stops the run if `name_arg` finds a name that the model never used, while a call of a listed tool is due.

        The agent has then renamed that tool, or `name_arg` points at the wrong argument.
        """
        transcript = self._run.transcript
        if any(call.name == found for reply in transcript.replies for call in reply.tool_calls):
            return
        started = set()
        for event in reversed(transcript.events):
            if isinstance(event, ToolStarted):
                started.add(event.name)
            elif isinstance(event, Received) and event.reply:
                for due in (call.name for call in event.reply.tool_calls):
                    if due in names and due not in started:
                        path = self._toolbox.specs[due].name_arg
                        self._toolbox.refuse(
                            f"the model called `{due}`, but `name_arg: {path}` finds `{found}`, which would really run",
                            due,
                            f"Correct `name_arg`, or give `{found}` an entry under `tools` as well.",
                        )
                return


def _find_patched_functions(toolbox: Toolbox) -> dict[Definition, list[str]]:
    """Returns the names of the tools that patch each function."""
    tools_at: dict[Definition, list[str]] = {}
    for name, spec in toolbox.specs.items():
        if spec.patch:
            where, _, function = spec.patch.rpartition(":")
            try:
                for definition in source.find_definitions(where, function):
                    tools_at.setdefault(definition, []).append(name)
            except SyntaxError as error:
                raise InvalidKey(f"the file of `{name}` is not valid Python: {error}", "tools", name, "patch") from None
            except (source.Unpatchable, OSError) as error:
                raise InvalidKey(f"the patch of `{name}` cannot hold: {error}", "tools", name, "patch") from None
    for names in tools_at.values():
        paths = {toolbox.specs[name].name_arg for name in names}
        if len(names) > 1 and (len(paths) > 1 or None in paths):
            message = f"`{names[0]}` and `{names[1]}` patch the same function, so they need the same `name_arg`"
            raise InvalidKey(message, "tools", names[1], "patch")
    return tools_at


def _functions_of_modules(file: str) -> list[FunctionType]:
    """Returns the functions of the modules in `sys.modules` that were loaded from a file."""
    stem = os.path.basename(file.removesuffix("/__init__.py")).removesuffix(".py")
    # A list of its items would make thousands of tuples, and so start the garbage collector in every run.
    candidates = [module for key, module in sys.modules.copy().items() if key.endswith(stem)]
    namespaces = [vars(module) for module in candidates if os.path.realpath(file_of(module)) == file]
    if not namespaces:
        return []
    gc.unfreeze()  # The collector lists no frozen object.
    return [one for one in gc.get_referrers(*namespaces) if isinstance(one, FunctionType)]


def _refuse_other_processes(toolbox: Toolbox, name: str, patches: Patches) -> None:
    """Stops the run if the agent starts a process, where a tool would run unseen. A patched tool may start one."""
    start = BaseProcess.start

    def start_from_a_tool(process: BaseProcess) -> None:
        if not toolbox.running:
            toolbox.refuse("the agent started a process with `multiprocessing`, where no `patch` holds", name)
        start(process)

    patches.set(BaseProcess, "start", start_from_a_tool)


def _read_dispatch(toolbox: Toolbox, tool: str, path: str, call: Invocation) -> tuple[str, Json]:
    """Returns the name of the tool that a dispatcher was called for, found at `path`, and that tool's arguments."""
    head, *rest = path.split(".")
    if head not in call.arguments:
        toolbox.refuse(f"`{call.code.co_name}` has no argument `{head}`. {suggest(head, call.arguments)}", tool)
    name = reduce(_field, rest, call.arguments[head])
    if isinstance(name, Enum):
        name = name.value
    if not isinstance(name, str):  # It would match no tool, so the real one would run.
        found = "nothing" if name is None else f"a {type(name).__name__}"
        toolbox.refuse(f"`name_arg: {path}` finds {found} in `{call.code.co_name}`, not a tool's name", tool)
    others = {key: value for key, value in call.arguments.items() if key != head}
    parent = reduce(_field, rest[:-1], call.arguments[head])
    candidates = [_field(parent, key) for key in argument_parsing.ARGUMENT_FIELDS] if rest else list(others.values())
    for value in candidates:
        parsed = parse_arguments(value) if isinstance(value, str) and value.startswith("{") else value
        if isinstance(parsed, dict):
            return name, parsed
    return name, others


def _invalid_json_given_to(call: Invocation, name_arg: str | None) -> str | None:
    """Text among a function's arguments, or beside the tool's name, that begins as JSON and does not parse."""
    values = list(call.arguments.values())
    if name_arg:
        head, *rest = name_arg.split(".")
        parent = reduce(_field, rest[:-1], call.arguments[head])
        values += [_field(parent, key) for key in argument_parsing.ARGUMENT_FIELDS]
    texts = [value for value in values if isinstance(value, str) and value.startswith("{")]
    return next((text for text in texts if decode(text) is None), None)


def _field(parent: Any, key: str) -> Any:
    return parent.get(key) if isinstance(parent, Mapping) else getattr(parent, key, None)
