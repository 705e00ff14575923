"""Finds the vendors that are only an agent's default, since a variable can point it at any other server."""

import ast
from collections.abc import Container, Iterable, Iterator

from harness.detect.agent_code import keywords_of, text_in
from harness.wire import vendors


def default_hosts(modules: Iterable[ast.Module], given: Container[str]) -> frozenset[str]:
    """A variable does not count if it is named after the vendor, or if it is among those that the scenario gives."""
    return frozenset(
        host
        for module in modules
        for variable, default in _defaults(module)
        for host in vendors.VENDORS
        if f"//{host}" in default and variable not in given and not vendors.is_named_in(variable, host)
    )


def _defaults(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Each variable that is read with a default, and the default's text."""
    constants = {ast.unparse(one.targets[0]): text_in(one.value) for one in module.body if isinstance(one, ast.Assign)}
    for node in ast.walk(module):
        default: ast.expr | None
        match node:
            case ast.BoolOp(op=ast.Or(), values=[*_, read, default]) | (ast.Call(args=[_, default]) as read):
                pass
            case ast.Call() as read:
                default = keywords_of(read).get("default")
            case _:
                continue
        if default and (variable := _variable_read(read)):
            yield variable, text_in(default) or constants.get(ast.unparse(default), "")


def _variable_read(node: ast.expr) -> str:
    if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).endswith(("getenv", "environ.get")):
        return text_in(node.args[0])
    return ""
