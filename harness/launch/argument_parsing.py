"""Reads from the source of a patched function what it does with a call's arguments that are not valid JSON.

A function that is given the arguments as text parses them itself. Its stand-in replaces that code too.
"""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from harness.launch import notebook
from harness.launch.tool_errors import functions_in
from harness.launch.trampoline import Definition

ARGUMENT_FIELDS = ("input", "arguments", "args", "tool_input", "parameters", "params")
"""Where an object that describes a call keeps its arguments."""

Outcome = Literal["raises", "goes on", "unknown"]
"""`unknown` is also for a function that rejects the call, since only its own code knows how."""

_CATCHES_IT = {"JSONDecodeError", "ValueError", "Exception", "BaseException"}


def on_invalid_json(definition: Definition) -> Outcome:
    return _outcomes(notebook.python_source(definition.file)).get(definition.name.replace(".<locals>", ""), "unknown")


@lru_cache(maxsize=64)
def _outcomes(source: bytes) -> dict[str, Outcome]:
    return {name: _outcome(function) for name, function in functions_in(ast.parse(source))}


def _outcome(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Outcome:
    parameters = {one.arg for one in (*function.args.args, *function.args.kwonlyargs)}
    for statement in function.body:
        if not any(_parsed_names(statement, parameters)):
            if isinstance(statement, ast.If | ast.Try) and _calls_with(statement, parameters):
                return "unknown"  # It may check the text first.
        elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.Return):
            return "raises"
        elif isinstance(statement, ast.Try):
            match next((handler.body for handler in statement.handlers if _catches_it(handler)), None):
                case [ast.Assign(value=ast.Dict(keys=[]))]:
                    return "goes on"
            return "unknown"
        else:
            return "unknown"
    return "unknown"


def _parsed_names(statement: ast.stmt, parameters: set[str]) -> Iterator[str]:
    """The parameters and argument fields that the statement gives to `json.loads`."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "json.loads" and node.args:
            given = node.args[0].values[0] if isinstance(node.args[0], ast.BoolOp) else node.args[0]
            match given:
                case ast.Name(id=name) if name in parameters:
                    yield name
                case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                    if name in ARGUMENT_FIELDS:
                        yield name


def _calls_with(statement: ast.stmt, parameters: set[str]) -> bool:
    """Whether the statement passes a parameter, or a part of one, to a function."""
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    given = [node for call in calls for argument in call.args for node in ast.walk(argument)]
    return any(isinstance(node, ast.Name) and node.id in parameters for node in given)


def _catches_it(handler: ast.ExceptHandler) -> bool:
    names = ast.unparse(handler.type).strip("()").split(", ") if handler.type else ["BaseException"]
    return any(name.rpartition(".")[2] in _CATCHES_IT for name in names)
