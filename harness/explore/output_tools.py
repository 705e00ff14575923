"""Recognises a tool that has no function because it only gives structured output its schema.

A call of one is the model's answer, so it needs no stand-in. A wrong guess would run real code.
"""

import ast
import re
from collections.abc import Collection, Sequence

from harness.detect.source import HARMLESS_CALLS, Def, Source, called_names, last_name
from harness.explore import scripts
from harness.explore.probe import Probe
from harness.model.messages import Prompt

_NAMES_OUTPUT = re.compile("output|answer|result|respon|extract|classif|summar|verdict|grade|score|label", re.I)
_DATA_BASES = {"BaseModel", "TypedDict"}


def find(probe: Probe, prompts: Sequence[Prompt], scripted: Collection[str]) -> set[str]:
    """The tools of requests that force a call, for which the agent has no code and whose names suggest no effect.

    Each must also be named after a plain data class, or be forced by name. One that is forced has a name that suggests
    output, or is called by the scenario's own script. A data class that the script calls also counts if no call is
    forced, and if the agent's code for it only validates the arguments.
    """
    found = set()
    for prompt in (prompt for prompt in prompts if prompt.requires_a_call):
        for name in (tool.name for tool in prompt.tools):
            is_forced = name == prompt.constraints.required_tool and (name in scripted or _NAMES_OUTPUT.search(name))
            if is_forced or _is_data_class(name, probe.source):
                found.add(name)
    found = {name for name in found if not probe.finder.has_code_for(name)}
    found |= {name for name in scripted if _is_data_class(name, probe.source) and _is_only_validated(name, probe)}
    return {name for name in found if not scripts.seems_to_have_effect(name)}


def _is_only_validated(name: str, probe: Probe) -> bool:
    called = set(called_names(probe.finder.code_for(name)))
    validating = {name, "model_validate", "model_validate_json"}
    return bool(called & validating) and called <= validating | HARMLESS_CALLS


def _is_data_class(name: str, source: Source) -> bool:
    """Whether the agent has a class of this name with only fields and validators, and never branches on it."""
    nodes = [node for module in source.modules.values() for node in ast.walk(module)]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef) and node.name == name]
    return bool(classes) and all(map(_holds_only_data, classes)) and not any(_tests_for(name, node) for node in nodes)


def _holds_only_data(definition: ast.ClassDef) -> bool:
    methods = [node for node in definition.body if isinstance(node, Def)]
    only_validates = all(any("validator" in last_name(one) for one in method.decorator_list) for method in methods)
    return only_validates and set(map(last_name, definition.bases)) <= _DATA_BASES


def _tests_for(name: str, node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, kinds]) | ast.MatchClass(cls=kinds):
            return name in map(last_name, ast.walk(kinds))
    return False
