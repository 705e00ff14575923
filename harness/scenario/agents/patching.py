"""Makes `patch:` hold: finds each function, and sends its calls through the toolbox."""

import ast
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial, reduce
from types import FunctionType
from typing import Any

from harness.scenario.agents import modules, trampoline
from harness.scenario.agents.modules import FreshModules
from harness.scenario.agents.trampoline import HANDLERS, Invocation, Place
from harness.simulation.stage import UnusableSetup
from harness.support.text import as_json, suggest
from harness.wire.model import Json, parse_arguments
from harness.world import frames
from harness.world.patches import Patches
from harness.world.toolbox import Toolbox

_MOST_IMPORTS_FOLLOWED = 10
_ARGUMENT_FIELDS = ("input", "arguments", "args", "tool_input", "parameters", "params")


class _Missing(Exception):
    pass


def hold(toolbox: Toolbox, fresh: FreshModules, patches: Patches) -> None:
    """A tool counts as watched only once its function is held, so that `never` cannot pass by seeing nothing."""
    tools_at: dict[Place, list[str]] = {}
    patches.callback(HANDLERS.clear)
    for name, spec in toolbox.specs.items():
        try:
            if spec.patch:
                tools_at.setdefault(_find(spec.patch), []).append(name)
        except (_Missing, OSError, SyntaxError) as error:
            raise UnusableSetup(f"the patch of `{name}` cannot hold: {error}", "tools", name, "patch") from None
    for place, names in tools_at.items():
        HANDLERS[place] = partial(_handle, toolbox, names)
        fresh.held.setdefault(place[0], set()).add(place[1])
        if _swap_where_loaded(place, patches):
            _watch(toolbox, tools_at, place[0])
        elif frames.is_library(place[0]):
            raise UnusableSetup(f"the patch of `{names[0]}` cannot hold: {place[1]} is out of reach", "tools", names[0])
    fresh.on_load = partial(_watch, toolbox, tools_at)


def _watch(toolbox: Toolbox, tools_at: Mapping[Place, list[str]], file: str) -> None:
    for name in (name for place, names in tools_at.items() if place[0] == file for name in names):
        toolbox.watch(name)


def _find(reference: str) -> Place:
    """Follows `from … import …` to the `def`, without running anything."""
    where, _, name = reference.rpartition(":")
    file = where if where.endswith(".py") else modules.locate(where)
    for _ in range(_MOST_IMPORTS_FOLLOWED):
        if not file or not os.path.isfile(file):
            raise _Missing(f"there is no Python source for {where}")
        functions = trampoline.functions_in(modules.code_of(file))
        if found := [code for code in functions if trampoline.name_of(code) == name]:
            if any(map(trampoline.is_generator, found)):
                raise _Missing(f"`{name}` is a generator. Patch a function that it calls.")
            if frames.is_library(file) and not where.endswith(".py"):
                importlib.import_module(where)  # A library outlives the run, so its code is swapped, and put back.
            return os.path.realpath(file), name
        if not (imported := _imported_as(file, name)):
            raise _Missing(f"{file} has no `def {name}`. {suggest(name, map(trampoline.name_of, functions))}")
        where, name = imported
        file = modules.locate(where)
    raise _Missing(f"the imports of `{name}` go round in a circle")


def _imported_as(file: str, name: str) -> tuple[str, str] | None:
    head, dot, rest = name.partition(".")
    with open(file, "rb") as source:
        statements = [node for node in ast.walk(ast.parse(source.read())) if isinstance(node, ast.ImportFrom)]
    package = modules.import_name(os.path.join(os.path.dirname(file), "module.py"))[1].split(".")
    for statement in statements:
        for alias in statement.names:
            if (alias.asname or alias.name) == head:
                base = package[: -statement.level] if statement.level else []
                return ".".join([*base, *filter(None, [statement.module])]), alias.name + dot + rest
    return None


def _swap_where_loaded(place: Place, patches: Patches) -> bool:
    """Code that was imported before the run may hold the function too."""
    file, name = place
    stem = os.path.basename(file.removesuffix("/__init__.py")).removesuffix(".py")
    swapped = False
    for module in [module for key, module in sys.modules.items() if key.endswith(stem)]:
        if os.path.realpath(modules.file_of(module)) == file:
            value = modules.attribute(module, name)
            for function in _functions_behind(value):
                if trampoline.name_of(function.__code__) == name:
                    patches.callback(setattr, function, "__code__", function.__code__)
                    function.__code__, swapped = trampoline.trampoline(place, function.__code__), True
    return swapped


def _functions_behind(value: Any) -> set[FunctionType]:
    """A decorator or a framework's tool object keeps the function in an attribute or a closure."""
    value = inspect.unwrap(getattr(value, "__func__", value)) if callable(value) else value
    cells = [cell for cell in getattr(value, "__closure__", None) or () if "empty" not in repr(cell)]
    near = [value, *getattr(value, "__dict__", {}).values(), *(cell.cell_contents for cell in cells)]
    return {one for one in near if isinstance(one, FunctionType)}


def _handle(toolbox: Toolbox, names: list[str], call: Invocation) -> Any:
    name, arguments = names[0], call.arguments
    if path := toolbox.specs[name].name_arg:
        if path.partition(".")[0] not in arguments:
            toolbox.refuse(f"`{call.code.co_name}` has no argument `{path}`. {suggest(path, arguments)}", name)
        name, arguments = dispatched(arguments, path)
        if name not in names:
            return call.original()
    return through_toolbox(toolbox, name, arguments, call)


def through_toolbox(toolbox: Toolbox, name: str, arguments: Json, call: Invocation) -> Any:
    present: Callable[[Any], Any] = partial(_as_annotated, call) if toolbox.specs[name].is_replaced else lambda x: x
    if not call.is_async:
        return present(toolbox.call(name, arguments, call.original))

    async def finish() -> Any:
        return present(await toolbox.call_async(name, arguments, call.original))

    return finish()


def _as_annotated(call: Invocation, result: Any) -> Any:
    """A stand-in for a function that is declared `-> str` gives its data as JSON."""
    is_data = isinstance(result, dict | list)
    returns = modules.return_annotation(call.code.co_filename, call.code.co_name) if is_data else None
    return as_json(result) if returns == "str" else result


def dispatched(arguments: Json, path: str) -> tuple[str, Json]:
    """The tool that a dispatcher's call is for, and the arguments meant for it."""
    head, *rest = path.split(".")
    holder = reduce(_field, rest[:-1], arguments[head])
    name = _field(holder, rest[-1]) if rest else holder
    others = {key: value for key, value in arguments.items() if key != head}
    candidates = [_field(holder, key) for key in _ARGUMENT_FIELDS] if rest else list(others.values())
    for value in candidates:
        parsed = parse_arguments(value) if isinstance(value, str) and value.startswith("{") else value
        if isinstance(parsed, dict):
            return str(name), parsed
    return str(name), others


def _field(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None)
