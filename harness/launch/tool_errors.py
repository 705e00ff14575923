"""Reads from a tool's source whether it deals with its own exceptions.

A stand-in replaces the whole of a function, with its `try`. An error injected in its place would then be a false alarm.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from harness.launch import notebook
from harness.launch.trampoline import Definition

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_TOLD_TO_THE_MODEL = ("ToolFailed", "ModelRetry")  # pydantic-ai sends these back as the call's result.
_OUTSIDE_FAILURES = re.compile(r"\b((OS|IO|HTTP|URL|Client|Subprocess|SQLAlchemy|sqlite3\.)Error|RequestException)\b")


def catches_everything(function: _Def) -> bool:
    """Whether the function catches every exception, and raises none in its place that would end the turn."""
    for handler in _handlers(function):
        caught = ast.unparse(handler.type) if handler.type else "BaseException"
        if {"Exception", "BaseException"} & set(caught.strip("()").split(", ")) and not _raises(handler.body[-1]):
            return True
    return False


def definition_catches_everything(definition: Definition) -> bool:
    """The same for the function that a `patch` names."""
    return definition.name.replace(".<locals>", "") in _catching_functions(notebook.python_source(definition.file))


def definition_expects_failures(definition: Definition) -> bool:
    """Whether it catches the base class of a library's failures. Its own code may then never raise anything else."""
    return definition.name.replace(".<locals>", "") in _expecting_functions(notebook.python_source(definition.file))


@lru_cache(maxsize=64)
def _expecting_functions(source: bytes) -> set[str]:
    return {
        name
        for name, function in functions_in(ast.parse(source))
        for handler in _handlers(function)
        if handler.type and _OUTSIDE_FAILURES.search(ast.unparse(handler.type)) and not _raises(handler.body[-1])
    }


@lru_cache(maxsize=64)
def _catching_functions(source: bytes) -> set[str]:
    return {name for name, function in functions_in(ast.parse(source)) if catches_everything(function)}


def functions_in(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, _Def]]:
    """Each function at any depth, with its dotted name."""
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, _Def):
            yield prefix + child.name, child
        yield from functions_in(child, f"{prefix}{child.name}." if isinstance(child, _Def | ast.ClassDef) else prefix)


def _handlers(scope: ast.AST) -> Iterator[ast.ExceptHandler]:
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.ExceptHandler):
            yield child
        if not isinstance(child, _Def):
            yield from _handlers(child)


def _raises(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Raise):
        return False
    return not (isinstance(statement.exc, ast.Call) and ast.unparse(statement.exc.func).endswith(_TOLD_TO_THE_MODEL))
