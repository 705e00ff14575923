"""Recognises a tool that is itself an agent, so that it runs and the sub-agent is explored too.

A wrong guess would run real code. So a function counts only if all that its code does is ask a model, its name suggests
no effect, and the user's script has replies for it. An agent that a framework's `as_tool` wraps has no such code.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from harness.base.json_data import mapping
from harness.detect.source import HARMLESS_CALLS, Source, last_name
from harness.explore import scripts
from harness.explore.probe import Probe
from harness.model.blocks import text_of
from harness.model.messages import Prompt
from harness.providers import PROVIDERS

_SDK_CALL = re.compile(r".*\.((messages|completions|responses)\.(create|stream|parse)|generate_content\w*|converse\w*)")
_STARTS_AN_AGENT = {"run", "run_sync", "run_stream", "run_streamed", "invoke", "ainvoke", "stream", "astream"}
_MAKES_AN_AGENT = re.compile(r"Agent|create_\w*agent|init_chat_model|Chat[A-Z]\w+")
_ONLY_BUILDS = re.compile(
    r"range|enumerate|zip|next|any|all|min|max|getattr|extend|split|model_dump|to_dict|bind_tools|get_final_message|"
    r"[A-Z]\w*(Message|Error)"
)


def find(probe: Probe, script: Sequence[Any], turns: int) -> set[str]:
    """`turns` is how many the user takes."""
    assert probe.prompt, "an agent that made no request is not explored"
    scripted = set(_followed_by_other_replies(script, probe.prompt, turns))
    asking = {tool for tool in scripted if _only_asks_a_model(tool, probe)}
    wrapped = {tool for tool in _wrapped_agents(probe.source) if not probe.finder.has_code_for(tool)}
    return wrapped | {tool for tool in asking if not scripts.seems_to_have_effect(tool)}


def _wrapped_agents(source: Source) -> Iterator[str]:
    for node in (node for module in source.modules.values() for node in ast.walk(module)):
        if isinstance(node, ast.Call) and last_name(node) == "as_tool":
            names = [*node.args[:1], *(one.value for one in node.keywords if one.arg == "tool_name")]
            yield from (str(name.value) for name in names if isinstance(name, ast.Constant))


def _followed_by_other_replies(script: Sequence[Any], first: Prompt, turns: int) -> Iterator[str]:
    """The tools that are called in a script which has more than the first agent's replies."""
    offered = {tool.name for tool in first.tools}
    system = text_of(first.instructions, "\n")
    answers = [step for step in script if "say" in mapping(step) and not any(scripts.calls_in(step))]

    def is_for_another(step: Any) -> bool:
        when = mapping(mapping(step).get("when"))
        tools = {*scripts.called_tools([step]), *([str(when["tool"])] if "tool" in when else [])}
        return bool(tools - offered) or str(when.get("system", "")) not in system

    has_other_steps = any("when" in mapping(step) and is_for_another(step) for step in script)
    for step, following in pairwise(script):
        if has_other_steps or is_for_another(following) or (following in answers and len(answers) > turns):
            yield from scripts.called_tools([step])


def _only_asks_a_model(tool: str, probe: Probe) -> bool:
    calls = list(_outside_calls(probe.finder.code_for(tool), probe))
    others = [call for call in calls if not _asks_a_model(call, probe.source)]
    return len(others) < len(calls) and all(map(_is_harmless, others))


def _outside_calls(code: Iterable[ast.AST], probe: Probe, callers: tuple[str, ...] = ()) -> Iterator[ast.Call]:
    """The calls that leave the agent's own code, also by way of its other functions. Tools have stand-ins."""
    tools = {target.function for target in probe.patch_targets.values()}
    for call in (node for statement in code for node in ast.walk(statement) if isinstance(node, ast.Call)):
        name = last_name(call.func)
        is_own = isinstance(call.func, ast.Name) or ast.unparse(call.func) == f"self.{name}"
        functions = probe.source.named(name) if is_own else []
        if not functions:
            yield call
        for function in functions:
            if function not in tools and name not in callers:
                yield from _outside_calls(function.node.body, probe, (*callers, name))


def _asks_a_model(call: ast.Call, source: Source) -> bool:
    """Other libraries have a `messages.create` too, but take no model."""
    names_a_model = any(keyword.arg in ("model", "modelId") for keyword in call.keywords)
    return bool(names_a_model and _SDK_CALL.fullmatch(ast.unparse(call.func))) or _starts_an_agent(call.func, source)


def _is_harmless(call: ast.Call) -> bool:
    """A function that is looked up by a call's name is one of the sub-agent's tools."""
    if isinstance(call.func, ast.Subscript):
        return last_name(call.func.slice) == "name"
    name = last_name(call.func)
    if name[:1].isupper() and name.lower().removeprefix("async") in PROVIDERS:  # An SDK's client.
        return True
    return name in HARMLESS_CALLS or bool(_ONLY_BUILDS.fullmatch(name) or _MAKES_AN_AGENT.fullmatch(name))


def _starts_an_agent(called: ast.expr, source: Source) -> bool:
    """Whether it is as `Runner.run`, or as `helper.invoke` after `helper = create_agent(…)`."""
    if not (isinstance(called, ast.Attribute) and called.attr in _STARTS_AN_AGENT):
        return False
    owner = last_name(called.value)
    nodes = (node for module in source.modules.values() for node in ast.walk(module))
    values = [node.value for node in nodes if isinstance(node, ast.Assign) and last_name(node.targets[0]) == owner]
    return owner == "Runner" or any(_MAKES_AN_AGENT.fullmatch(last_name(value)) for value in values)
