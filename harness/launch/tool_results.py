"""Reads from a tool's source which unusual results it could give.

A stand-in replaces the whole function. A result that its code rules out would be a false alarm.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from harness.faults.results import OddResultKind
from harness.launch import notebook, source
from harness.launch.tool_errors import functions_in

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Kinds = set[OddResultKind]

_OF_A_CONSTANT: dict[str, OddResultKind] = {
    "''": "empty_text",
    "[]": "empty_list",
    "0": "zero",
    "False": "false",
    "None": "none",
}
_OF_A_TYPE: dict[str, OddResultKind] = {
    "str": "empty_text",
    "list": "empty_list",
    "int": "zero",
    "float": "zero",
    "bool": "false",
    "none": "none",
    "optional": "none",
}
_OF_A_CALL: dict[str, _Kinds] = {
    **{name: {"empty_text"} for name in ("join", "read", "read_text", "getvalue", "decode")},
    **{name: {"empty_list"} for name in ("list", "sorted", "fetchall", "findall", "listdir")},
    **{name: {"zero"} for name in ("len", "sum", "count", "int", "float", "round")},
    **{name: {"false"} for name in ("bool", "any", "all", "exists")},
    **{name: set() for name in ("dumps", "model_dump_json", "repr", "str", "format", "isoformat", "dict")},
}
_MAKES_NO_JSON = re.compile(
    r"(\w+\.)*(datetime|date|now|utcnow|today|timedelta|Decimal|UUID|uuid4|Path|set"
    r"|(date|time|datetime)\.(fromisoformat|fromtimestamp|strptime|combine)|datetime\.time)"
)
_KEEPS_NO_JSON = ("date", "time", "astimezone", "replace", "quantize", "resolve")
"""Methods of such a value that give another."""


def could_return(patch: str, kind: OddResultKind) -> bool:
    """Whether the function that a `patch` names could give such a result, whatever type it usually returns."""
    return kind == "awkward_text" or any(kind in possible_results(patch, usual_type) for usual_type in _OF_A_TYPE)


def possible_results(patch: str, usual_type: str) -> _Kinds:
    """The kinds for the function that a `patch` names. `usual_type` counts where its code does not show a type."""
    where, _, name = patch.rpartition(":")
    kinds: _Kinds = set()
    for definition in source.find_definitions(where, name):
        text = notebook.python_source(definition.file)
        kinds |= _possible_in(text, definition.name.replace(".<locals>", ""), usual_type)
    return kinds


@lru_cache(maxsize=256)
def _possible_in(text: bytes, name: str, usual_type: str) -> _Kinds:
    module = ast.parse(text)
    function = dict(functions_in(module)).get(name)
    return possible_results_of(function, module, usual_type) if function else set()


def possible_results_of(function: _Def, module: ast.Module, usual_type: str) -> _Kinds:
    nodes = list(_own_nodes(function))
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
        return set()
    annotation = ast.unparse(function.returns).strip("'").lower() if function.returns else "any"
    # Only the outer types count: `dict[str, int]` is neither a text nor a number.
    types = re.findall(r"\w+", re.sub(r"(?<!optional)(?<!union)\[.*\]", "", annotation))
    is_declared = "any" not in types
    of_its_type = {_OF_A_TYPE[name] for name in (types if is_declared else [usual_type]) if name in _OF_A_TYPE}
    returned = [node.value or ast.Constant(None) for node in nodes if isinstance(node, ast.Return)]
    if not returned and not isinstance(function.body[-1], ast.Raise):
        returned = [ast.Constant(None)]
    reader = _Reader(nodes, of_its_type)
    kinds = {kind for value in returned for kind in reader.kinds_of(value)}
    if is_declared:
        kinds &= of_its_type
    may_be_data = {"any", "dict", "list"} & set(types) and not all(map(_is_converted, returned))
    if may_be_data and _has_data_that_is_not_json(nodes, module):
        kinds.add("not_json")
    return kinds


class _Reader:
    """Works out the falsy values that an expression of one function may have."""

    def __init__(self, nodes: list[ast.AST], of_unknown: _Kinds) -> None:
        self._of_unknown = of_unknown
        tests = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
        self._tested = {name for test in tests for name in _tested_for_emptiness(test)}
        self._assigned: dict[str, list[ast.expr]] = {}
        for node in nodes:
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
                self._assigned.setdefault(target.id, []).append(node.value)

    def kinds_of(self, value: ast.expr, followed: frozenset[str] = frozenset()) -> _Kinds:
        if kind := _OF_A_CONSTANT.get(ast.unparse(value)):
            return {kind}
        match value:
            case ast.IfExp(body=one, orelse=other):
                return self.kinds_of(one, followed) | self.kinds_of(other, followed)
            case ast.BoolOp(op=ast.Or(), values=[*_, inner]) | ast.Await(value=inner):
                return self.kinds_of(inner, followed)
            case (
                ast.Subscript(value=inner, slice=ast.Slice()) | ast.Call(func=ast.Attribute(inner, "strip" | "rstrip"))
            ):
                return self.kinds_of(inner, followed)
            case ast.BinOp(left=one, op=ast.Add(), right=other):
                return self.kinds_of(one, followed) & self.kinds_of(other, followed)
            case ast.Constant() | ast.JoinedStr() | ast.Dict() | ast.List() | ast.Tuple() | ast.DictComp():
                return set()
            case _ if ast.unparse(value) in self._tested:
                return set()
            case ast.Call(args=[inner]) if self._tested & set(map(ast.unparse, ast.walk(inner))):
                return set()  # As in `"\n".join(lines)`, after `if not lines`.
            case ast.Name(id=name) if name in self._assigned and name not in followed:
                return {kind for one in self._assigned[name] for kind in self.kinds_of(one, followed | {name})}
            case ast.ListComp():
                return {"empty_list"}
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return {"false"}
            case ast.Call(func=ast.Attribute(attr="get"), args=[_], keywords=[]):
                return {"none", *self._of_unknown}
            case ast.Call(func=ast.Attribute(attr="get"), args=[_, default]):
                return self.kinds_of(default, followed)
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _OF_A_CALL:
                return _OF_A_CALL[name]
        return self._of_unknown


def _tested_for_emptiness(test: ast.expr) -> Iterator[str]:
    match test:
        case ast.UnaryOp(operand=inner) | ast.Call(func=ast.Name("len"), args=[inner]):
            yield from _tested_for_emptiness(inner)
        case ast.Call(func=ast.Attribute(inner, "strip")):
            yield from _tested_for_emptiness(inner)
        case ast.Compare(left=inner, comparators=[other]) if ast.unparse(other) in _OF_A_CONSTANT:
            yield from _tested_for_emptiness(inner)
        case ast.BoolOp(values=values):
            for inner in values:
                yield from _tested_for_emptiness(inner)
        case ast.Name() | ast.Attribute():
            yield ast.unparse(test)


def _is_converted(value: ast.expr) -> bool:
    """Whether it is a constant, or is made into text or a number."""
    if isinstance(value, ast.Call):
        name = ast.unparse(value.func).rpartition(".")[2]
        return name in _OF_A_CALL and name not in ("list", "sorted", "dict")
    return isinstance(value, ast.Constant | ast.JoinedStr)


def _has_data_that_is_not_json(nodes: list[ast.AST], module: ast.Module) -> bool:
    """Whether a date or the like is a value in a dict that the function returns, or in a table that it returns from."""
    tables = {
        target.id: node.value
        for node in (*module.body, *nodes)
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
    }
    waiting = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    while waiting:
        match waiting.pop():
            case ast.Call(func=maker) if _MAKES_NO_JSON.fullmatch(ast.unparse(maker)):
                return True
            case ast.Call(func=ast.Attribute(part, method)) if method in _KEEPS_NO_JSON:
                waiting.append(part)
            case ast.BinOp(left=part, op=ast.Add() | ast.Sub()):
                waiting.append(part)
            case ast.Name(id=name) if name in tables:
                waiting.append(tables.pop(name))
            case ast.Dict(values=parts) | ast.List(elts=parts) | ast.Call(func=ast.Name("dict" | "list"), args=parts):
                waiting += parts
            case ast.Subscript(value=part, slice=key) if not isinstance(key, ast.Constant):
                waiting.append(part)
            case ast.Call(func=ast.Attribute(part, "get" | "values"), args=[] | [ast.Name(), *_]):
                waiting.append(part)
            case ast.ListComp(elt=ast.Name(), generators=[ast.comprehension(iter=part)]) | ast.ListComp(elt=part):
                waiting.append(part)
    return False


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, _Def | ast.Lambda | ast.ClassDef):
            yield child
            yield from _own_nodes(child)
