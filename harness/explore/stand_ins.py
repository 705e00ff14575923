"""Gives a scenario its tools and script: a stand-in for each tool that `probe.py` found, and no call of any other.

A stand-in returns a fixed result in place of the agent's own function, so that exploration does no harm.

A tool's function is looked for in the agent's branches on the tool's name, then in its tables and tool objects, then by
name, and last as a dispatcher. A tool for which these disagree is treated as one that was not found. An agent that
takes a `tools` parameter is handed stand-ins, and its own function for one of them is replaced too, as `own_NAME`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.base.json_data import Json, mapping, without
from harness.base.text import as_json
from harness.detect.default_hosts import default_hosts
from harness.explore import output_tools, scripts
from harness.explore.prepared import PreparedScenario, Run
from harness.explore.probe import Probe
from harness.model.messages import Prompt
from harness.transcript.decisions import releases
from harness.transcript.events import ToolEnded
from harness.transcript.view import FINISHING_TOOL, view

_OF_A_STAND_IN = ("returns", "returns_expr", "cases", "takes", "side_effect")
_NOT_FOUND = "we could not find its function. Name it with `patch` in a scenario"
_UNUSABLE = "the agent could not use our stand-in's result. Give it `returns` in a scenario"
_MISSED = "its first call did not reach our stand-in, so its own code may have run. Name it with `patch` in a scenario"


def add_to(
    scenario: PreparedScenario,
    probe: Probe,
    prompts: Sequence[Prompt],
    failed: Mapping[str, str],
    *,
    real_tools: bool,
    consented: Collection[str] = (),
) -> PreparedScenario:
    """The scenario with stand-ins and a script. `failed` has the tools whose stand-in did not work, with reasons.

    The `consented` tools get no stand-in, and are called even if their functions were not found.
    """
    script = scenario.data.get("script") or []
    scripted = scripts.called_tools(script)
    defined = {tool.name: tool for prompt in prompts for tool in prompt.tools}
    offered = [name for name, tool in defined.items() if tool.schema is not None or name in probe.patch_targets]
    tools, unsafe = _tools(scenario, probe, [*offered, *scripted], real_tools)
    unsafe = without(unsafe, *output_tools.find(probe, prompts, scripted)) | dict(failed)
    unwatched = [name for name in unsafe if name in consented and name not in failed]
    unsafe = without(unsafe, *unwatched)
    tools = made_real(tools, scenario, [name for name in consented if "patch" in tools.get(name, {})])
    callable_tools = frozenset(offered).difference(unsafe)
    if script:
        first_call = [] if scripted else scripts.first_call(prompts[0], callable_tools)
        script = first_call + scripts.made_optional(script, unsafe)
    else:
        script = scripts.generate(prompts, callable_tools, len(scenario.variant.spec.user))
    called = [call for step in script for call in scripts.calls_in(step)]
    typed = {function.reference for function in probe.source.functions if function.returns_an_object}
    tools = {
        name: tool
        if tool.get("patch") in typed and not tool.get("cases")
        else _with_distinct_results(name, tool, called)
        for name, tool in tools.items()
        if name not in unsafe
    }
    missed = [name for name in unsafe if name in (scripted or offered)]
    warnings = [
        f"The tool {name} was {'left out' if name in failed else 'never called'}: {unsafe[name]}." for name in missed
    ]
    if others := [name for name in unsafe if name not in missed and not scripts.seems_to_hand_off(name)]:
        warnings.append(f"These tools were never called, as we could not find their functions: {', '.join(others)}.")
    has_unsafe_tools = not all(map(scripts.seems_to_hand_off, [*unsafe, *unwatched]))
    avoided = _faults_to_avoid(tools, probe, has_unsafe_tools=has_unsafe_tools)
    return replace(
        scenario.with_data(script=script, tools=tools),
        avoided_faults=avoided,
        callable_tools=callable_tools,
        unwatched_tools=unwatched,
        default_hosts=default_hosts(probe.source.modules.values(), scenario.variant.spec.agent.env),
        notes=notes(tools, unwatched),
        warnings=warnings,
    )


def made_real(tools: Json, scenario: PreparedScenario, names: Collection[str]) -> Json:
    """The tools without the stand-ins that we gave these. What the user's own scenario says of them stays."""
    declared = mapping(scenario.variant.document.data.get("tools"))
    return tools | {name: without(tools[name], *_OF_A_STAND_IN) | mapping(declared.get(name)) for name in names}


def _tools(scenario: PreparedScenario, probe: Probe, names: list[str], real_tools: bool) -> tuple[Json, dict[str, str]]:
    """The scenario's `tools`, and the names that must not be called, each with the reason."""
    declared = {name: mapping(tool) for name, tool in scenario.data.get("tools", {}).items()}
    if scenario.variant.spec.agent.kind == "loop":
        return declared, {}
    is_injected = _takes_tools(scenario, probe)
    tools = {name: tool for name, tool in declared.items() if is_injected or "patch" in tool}
    if (script := scenario.data.get("script")) and not (is_injected or real_tools):
        # `harness run` never runs a tool that the script does not call, so a `patch` alone is no consent to run it.
        unscripted = set(names).difference(scripts.called_tools(script))
        watched = {name for name, tool in scenario.variant.spec.tools.items() if not tool.is_replaced}
        tools = without(tools, *unscripted & watched)
    unsafe: dict[str, str] = {}
    of_servers = scenario.variant.spec.all_tools.keys() - declared.keys()
    steering = _steering_tools(scenario.data.get("script") or [])
    for name in [name for name in names if name not in tools and name not in of_servers]:
        result = f"{name} is done"
        tool: Json = {}
        if is_injected:
            tool["returns"] = result
        elif target := probe.patch_targets.get(name):
            tool["patch"] = target.function.reference
            if target.name_arg:
                tool["name_arg"] = target.name_arg
            if not real_tools:
                tool["returns"] = target.function.sample_result(result)
        else:
            # Frameworks take the answer through a tool such as `final_result`, which runs nothing.
            if not (real_tools or name.startswith("final_") or name in steering):
                unsafe[name] = _NOT_FOUND
            continue
        tool["takes"] = 1
        if scripts.seems_to_have_effect(name):
            tool["side_effect"] = True
        tools[name] = tool | declared.get(name, {})
    if is_injected and not real_tools:
        tools = _own_functions(tools, probe) | tools
    return tools, unsafe


def _steering_tools(script: list[Any]) -> set[str]:
    """The script's tools that only hand off or end the turn, so that they need no function. `submit` may do more."""
    calls = [call for step in script for call in scripts.calls_in(step)]
    handoffs = {name for name, arguments in calls if scripts.seems_to_hand_off(name) and arguments == {}}
    return handoffs | {name for name, _ in calls if FINISHING_TOOL.fullmatch(name) and name != "submit"}


def _own_functions(tools: Json, probe: Probe) -> Json:
    """Stand-ins for the agent's functions that are named like injected tools, since it may prefer its own."""
    patched = {tool.get("patch") for tool in tools.values()}
    return {
        f"own_{name}": {"patch": target.function.reference, "returns": target.function.sample_result(f"{name} is done")}
        for name, target in probe.patch_targets.items()
        if name in tools
        and "patch" not in tools[name]
        and not target.name_arg
        and target.function.reference not in patched
    }


def _takes_tools(scenario: PreparedScenario, probe: Probe) -> bool:
    """Whether the agent's tools are the ones that we inject."""
    agent = scenario.variant.spec.agent
    if agent.invoke:
        return bool(re.search(r"\btools\b", f"{agent.setup} {agent.invoke}")) and not probe.patch_targets
    has_unpatched = any(not tool.patch for tool in scenario.variant.spec.tools.values())
    if "tools" in agent.args:
        return False
    entries = probe.source.named(str(agent.entry).rpartition(":")[2])
    takers = [one for one in entries if "tools" in one.parameters and one.reads("tools")]
    return any(has_unpatched or one.requires("tools") for one in takers)


def with_a_default_result(tool: Json) -> Json:
    """A tool with `cases` answers any other arguments as its first case does."""
    first = {key: value for key, value in tool["cases"][0].items() if key.startswith("returns")}
    return tool if _is_replaced(tool) else (first or {"returns": "ok"}) | tool


def _with_distinct_results(name: str, tool: Json, called: list[tuple[str, Json | None]]) -> Json:
    """Gives a call that a fault adds a result of its own, so that a mix-up shows."""
    if tool.get("cases"):
        return with_a_default_result(tool)
    returns = tool.get("returns")
    planned = [arguments for one, arguments in called if one == name and arguments]
    # Text that is JSON, a number or an id may be parsed by the agent, so it has to stay as it is.
    is_prose = isinstance(returns, str) and not returns.startswith(("{", "[")) and (" " in returns or returns.isalpha())
    if not planned or not (is_prose or isinstance(returns, dict)):
        return tool
    other: Any = returns | {"note": "another result"} if isinstance(returns, dict) else f"another result of {name}"
    cases = {as_json(arguments): {"arguments": arguments, "returns": returns} for arguments in planned}
    return tool | {"cases": list(cases.values()), "returns": other}


def _faults_to_avoid(tools: Json, probe: Probe, *, has_unsafe_tools: bool) -> frozenset[tuple[str, str]]:
    """The faults that could run real code or raise a false alarm, as `PreparedScenario` holds them."""
    avoided = {("unknown_tool", "")} if has_unsafe_tools else set()  # A name that is not known may reach an `else`.
    functions = {function.reference: function for function in probe.source.functions}
    for name, tool in tools.items():
        function = functions.get(tool.get("patch", ""))
        if function and function.catches_everything:
            avoided.add(("tool_error", name))
        if function and function.may_clip_its_result:
            avoided.add(("large_result", name))
        if tool.get("name_arg") and _is_replaced(tool) and not (function and function.ends_harmlessly):
            avoided.add(("unknown_tool", ""))
    return frozenset(avoided)


def _is_replaced(tool: Json) -> bool:
    return "returns" in tool or "returns_expr" in tool


def notes(tools: Json, unwatched: Sequence[str]) -> list[str]:
    real = [name for name, tool in tools.items() if not _is_replaced(tool) and "patch" in tool]
    groups = {
        "Stand-ins": [name for name, tool in tools.items() if _is_replaced(tool) and "patch" in tool],
        "Real tools": [*real, *unwatched],
        "Taken to have a side effect": [name for name, tool in tools.items() if tool.get("side_effect")],
    }
    return [f"{title}: {', '.join(names)}" for title, names in groups.items() if names]


def find_failed(scenario: PreparedScenario, baseline: Run) -> dict[str, str]:
    """The generated stand-ins that the agent bypassed or could not use the result of, each with the reason."""
    declared = scenario.variant.spec.tools
    ours = {name for name, tool in scenario.spec.tools.items() if tool.is_replaced}
    ours -= {name for name, tool in declared.items() if tool.patch or not scenario.spec.tools.get(name, tool).patch}
    viewed = view(baseline.transcript)
    unreached = [call for call in viewed.calls if call.name in ours and not call.runs and not call.was_not_awaited]
    waited = {release.call.name for release in releases(viewed)}  # It reached its stand-in in a later turn.
    steering = _steering_tools(scenario.variant.document.data.get("script") or [])  # These need no function.
    unreached = [call for call in unreached if call.name not in waited | steering]
    if missed := [call.name for call in unreached if call.result and not call.result.is_error]:
        return dict.fromkeys(missed, _MISSED)
    for turn in viewed.turns:
        for event in turn.after_last:
            if turn.crash and isinstance(event, ToolEnded) and event.name in ours:
                return {event.name: _UNUSABLE}
    return {}
