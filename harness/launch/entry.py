"""Imports an agent's `entry`, and makes of it a function that answers one user turn, for `turns` to call."""

import ast
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from types import CodeType, ModuleType
from typing import Any

from harness.base import frames
from harness.base.errors import Failure
from harness.base.text import suggest
from harness.launch.modules import attribute
from harness.launch.spec import LaunchSpec
from harness.runtime import sessions
from harness.simulation.in_process import InProcessRun
from harness.simulation.run_setup import InvalidKey
from harness.transcript.events import Crashed

_ONLY_SESSION = "default"


def load(file: str | None, name: str, spec: LaunchSpec, simulation: InProcessRun) -> Callable[[str], Any]:
    """Imports the agent's module, and returns the function that takes the user's text."""
    module = import_agent(file, name, "entry", simulation)
    if spec.agent.invoke:
        return _bind_expression(module, spec, simulation)
    return _bind_function(module, spec, simulation)


def import_agent(file: str | None, name: str, key: str, simulation: InProcessRun) -> ModuleType:
    """Imports the module that a key of `agent` names. It must not raise, or call the model."""
    simulation.run.too_early = Failure(
        "the agent called the model while its module was being imported",
        "scenario",
        "If the file is a program, start it with `agent: {main: FILE}`. Otherwise move that code under `__main__`.",
        ("agent", key),
    )
    try:
        module = _import(file, name)
    except (Exception, SystemExit) as error:
        if simulation.run.transcript.of(Crashed):  # It was imported before, so it trips over what it has stored.
            raise
        lines = [f"importing the agent raised {type(error).__name__}: {error}"]
        lines += frames.describe(traceback.walk_tb(error.__traceback__)).splitlines()
        if isinstance(error, EOFError | SystemExit):
            lines.append("It reads input or exits, so start it with `main`.")
        elif isinstance(error, KeyError) and str(error).isupper():
            lines.append("If that is an environment variable, give it a value under `agent.env`.")
        raise InvalidKey("\n  ".join(lines), "agent", key) from None
    simulation.run.ensure_going()
    simulation.run.too_early = None
    return module


def require_patches(spec: LaunchSpec, cause: str) -> None:
    """Rejects a stand-in with no `patch`, for an agent that is not given `tools`. Its real tool would run."""
    faulted = {getattr(fault, "tool", None) for fault in spec.faults}
    for name, tool in spec.tools.items():
        if not tool.patch and (tool.is_replaced or tool.takes or name in faulted):
            message = f"the tool `{name}` would never reach the agent, as {cause}. Add `patch: FILE.py:{name}`."
            raise InvalidKey(message, "tools", name)


def _import(file: str | None, name: str) -> ModuleType:
    """Imports a module by its name if the scenario gives that or it is in a package, and otherwise from its file."""
    is_in_package = "." in name and all(map(str.isidentifier, name.split(".")))
    if file is None or is_in_package:
        return importlib.import_module(name)
    if not name.isidentifier() or name in sys.modules:
        name = "harness_agent"
    module_spec: Any = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    return module


def _bind_function(module: ModuleType, spec: LaunchSpec, simulation: InProcessRun) -> Callable[[str], Any]:
    """Binds the entry function's `args`, and its `client` and `tools` if it has parameters of those names."""
    name = str(spec.agent.entry).rpartition(":")[2]
    function = attribute(module, name)
    if not callable(function) or inspect.isclass(function):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        hint = f'Use `invoke: "{name}().method(user)"`.' if inspect.isclass(function) else suggest(name, functions)
        raise InvalidKey(f"the agent has no function `{name}`. {hint}", "agent", "entry")
    signature = inspect.signature(function)
    keywords = dict(spec.agent.args)
    unbound = {key: parameter for key, parameter in signature.parameters.items() if key not in keywords}
    if unbound.pop("client", None):
        is_async = spec.agent.is_async
        if is_async is None:
            is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        keywords["client"] = simulation.make_client(is_async=is_async)
    tools = unbound.pop("tools", None)
    if tools and (tools.default is tools.empty or any(not tool.patch for tool in spec.tools.values())):
        keywords["tools"] = simulation.injectable_tools()
    else:
        require_patches(spec, f"`{name}` has no parameter `tools`")
    session = unbound.get("session")
    needs_session = session and session.default is session.empty and _count_required(unbound.values()) > 1
    takes_session = bool((spec.sessions or needs_session) and unbound.pop("session", None))
    text_parameter = next(iter(unbound.values()), None)

    def call(target: Callable[..., Any], text: str) -> Any:
        given = keywords | {"session": _session_id(spec)} if takes_session else keywords
        if text_parameter and _needs_keyword(text_parameter, signature):
            return target(**{text_parameter.name: text}, **given)
        return target(text, **given)

    try:
        call(signature.bind, "")
    except TypeError as error:
        message = f"`{name}{signature}` cannot be called with the user's text: {error}. Use `args`, or `invoke`."
        raise InvalidKey(message, "agent", "entry") from None
    return partial(call, function)


def _session_id(spec: LaunchSpec) -> str:
    """The name under which the agent knows the calling session."""
    return spec.joined_sessions.get(sessions.current(), sessions.current()) if spec.sessions else _ONLY_SESSION


def _count_required(parameters: Iterable[inspect.Parameter]) -> int:
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return sum(one.default is one.empty for one in named)


def _needs_keyword(parameter: inspect.Parameter, signature: inspect.Signature) -> bool:
    """Says whether a parameter has to be passed by name, given that all the others are."""
    if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
        return parameter.name != next(iter(signature.parameters))
    return parameter.kind == parameter.KEYWORD_ONLY


def _bind_expression(module: ModuleType, spec: LaunchSpec, simulation: InProcessRun) -> Callable[[str], Any]:
    """Runs `setup`, and returns a function that evaluates `invoke`. Names that either assigns last over the turns."""
    setup = spec.agent.setup or ""
    tree = ast.parse(f"{setup}\n({spec.agent.invoke}\n)")
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    variables = {}
    if "client" in used and not hasattr(module, "client"):
        variables["client"] = simulation.make_client(is_async=bool(spec.agent.is_async))
    if "tools" in used and not hasattr(module, "tools"):
        variables["tools"] = simulation.injectable_tools()
    else:
        require_patches(spec, "`invoke` does not use `tools`")
    expression = compile(str(spec.agent.invoke), "<invoke>", "eval", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    def evaluate(code: CodeType, key: str, **bound: Any) -> Any:
        before = vars(module) | variables | bound
        after = dict(before)
        try:
            value = eval(code, after)
        except (NameError, AttributeError, TypeError) as error:
            if error.__traceback__.tb_next.tb_next:  # type: ignore[union-attr]
                raise  # It comes from inside the agent, not from the scenario's own code.
            raise InvalidKey(f"`{key}` raised {type(error).__name__}: {error}", "agent", key) from None
        variables.update({name: item for name, item in after.items() if name not in before or before[name] is not item})
        return value

    evaluate(compile(setup, "<setup>", "exec"), "setup")
    if spec.sessions or ("session" in used and "session" not in vars(module) | variables):
        return lambda text: evaluate(expression, "invoke", user=text, session=_session_id(spec))
    return lambda text: evaluate(expression, "invoke", user=text)
