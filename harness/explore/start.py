"""Turns what the user named into a subject that is safe to run hundreds of times."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import cassette
from harness.cassette.reader import looks_like_cassette
from harness.checks.invariants.view import FINISHING_TOOL, view
from harness.explore import scripts
from harness.explore.probe import Probe, probe
from harness.explore.subject import Plan, Subject, Trial, origin_for
from harness.scenario import document, from_recording, plugins
from harness.scenario.loader import SUFFIXES, discover, load
from harness.scenario.runner import Variant
from harness.scenario.schema import ExploreSpec
from harness.support import project
from harness.support.errors import InvalidInput
from harness.support.files import shown
from harness.support.text import as_json, shorten
from harness.transcript.events import Stopped, ToolEnded
from harness.wire.model import Json, mapping

_LIMITS = {"requests": 120, "real_seconds": 10}
_LEFT_OUT = ("description", "faults", "expect", "explore", "matrix", "extends", "cassette")


def origins(target: str) -> Iterator[Variant]:
    """A function, a program, a scenario, a folder of scenarios, or a cassette."""
    path = Path(os.path.abspath(target))
    if path.is_dir():
        for file in discover([path]):
            yield from (variant for variant in load(file).variants if variant.spec.agent.kind != "command")
    elif looks_like_cassette(path):
        found = from_recording.conversations(cassette.read(path))
        for number, data in enumerate(found, 1):
            origin = origin_for(data, shown(path), path, project.find_root(path.parent))
            yield replace(origin, name=f"conversation {number}" * (len(found) > 1))
    elif path.suffix.lower() in SUFFIXES:
        yield from load(path).variants
    elif ":" in path.name or path.suffix == ".py":
        agent = {"entry" if ":" in path.name else "main": target, "cwd": "."}
        data = document.anchored({"agent": agent, "user": scripts.USER_TURNS}, Path.cwd())
        yield origin_for(data, target, Path.cwd() / path.name, project.find_root(Path.cwd()))
    else:
        raise InvalidInput(f"{target}: should be `my_agent.py:run`, a program `chat.py`, a scenario or a cassette")


def prepare(origin: Variant, options: ExploreSpec, scratch_folder: str) -> tuple[Subject, Trial]:
    """The subject, and its run with no faults."""
    spec = origin.spec
    if spec.agent.kind == "command":
        raise InvalidInput(f"{origin.document.place(('agent',))}: only an agent in this process can be explored")
    with origin.placing_errors():
        plugins.load(spec.plugins)
    data = {key: value for key, value in origin.document.data.items() if key not in _LEFT_OUT}
    data["limits"] = _LIMITS | data.get("limits", {})
    if spec.agent.kind != "loop":
        data["agent"] = {"cwd": str(origin.path.parent)} | data["agent"]
    if spec.script is None and spec.cassette:
        recorded = from_recording.conversations(cassette.read(Path(spec.cassette)))
        data["script"] = [step for conversation in recorded for step in conversation["script"]]
    subject = Subject(origin, data, scratch_folder, options.allow)
    script = data.get("script") or []
    seen = probe(subject, scripts.closing_words(script), [name for s in script for name, _ in scripts.calls_in(s)])
    if seen.prompt is None:
        raise InvalidInput(f"{origin.title}: the agent made no model request. {_trouble(seen.trial)}".strip())
    left_out: dict[str, str] = {}
    while True:
        safe = _with_stand_ins(subject, seen, options, left_out)
        baseline = safe.run(Plan())
        if not (unfit := _unfit_stand_ins(safe, baseline)):
            return safe, baseline
        left_out |= unfit


def _with_stand_ins(subject: Subject, seen: Probe, options: ExploreSpec, left_out: dict[str, str]) -> Subject:
    assert seen.prompt
    spec, script = subject.origin.spec, subject.data.get("script")
    offered = [tool.name for tool in seen.prompt.tools if tool.schema is not None or tool.name in seen.seams]
    wanted = list(dict.fromkeys(name for step in script for name, _ in scripts.calls_in(step))) if script else offered
    is_given_tools = spec.agent.kind == "loop" or _takes_tools(subject, seen)
    declared = {name: mapping(tool) for name, tool in subject.data.get("tools", {}).items()}
    tools = {name: tool for name, tool in declared.items() if is_given_tools or "patch" in tool}
    unsafe = dict(left_out)
    for name in (name for name in wanted if name not in tools and name not in unsafe):
        if (
            script and name not in offered and name not in seen.seams and seen.prompt.tools
        ) or spec.agent.kind == "loop":
            continue  # The script has the model call a tool that does not exist.
        if not is_given_tools and (seam := seen.seams.get(name)):
            tools[name] = {"patch": seam.function.reference} | ({"name_arg": seam.name_arg} if seam.name_arg else {})
            tools[name] |= {} if options.real_tools else {"returns": seam.function.shaped(f"{name} is done")}
        elif is_given_tools:
            tools[name] = {"returns": f"{name} is done"}
        elif not (options.real_tools or FINISHING_TOOL.fullmatch(name)):
            unsafe[name] = "we could not find its function. Name it with `patch` in a scenario"
        if name in tools:
            tools[name] |= {"takes": 1} | ({"side_effect": True} if scripts.seems_to_have_effect(name) else {})
            tools[name] |= declared.get(name, {})
    turns = len(spec.user)
    script = (
        scripts.loosened(script, unsafe) if script else scripts.made_up(seen.prompt, set(wanted) - {*unsafe}, turns)
    )
    called = [(name, arguments) for step in script for name, arguments in scripts.calls_in(step)]
    tools = {name: _told_apart(name, tool, called) for name, tool in tools.items() if name not in unsafe}
    never, notes = _fairness(tools, seen, bool(unsafe))
    warnings = [f"The tool {name} was never called: {why}." for name, why in unsafe.items()]
    if not called:
        warnings += ["No tool was called, so the invariants of tools were not put to the test."]
    return replace(subject.with_data(script=script, tools=tools), never=never, notes=notes, warnings=warnings)


def _takes_tools(subject: Subject, seen: Probe) -> bool:
    """Whether the agent's tools are the ones that we inject."""
    agent = subject.origin.spec.agent
    if agent.invoke:
        return bool(re.search(r"\btools\b", f"{agent.setup} {agent.invoke}")) and not seen.seams
    has_unpatched = any(not tool.patch for tool in subject.origin.spec.tools.values())
    entries = seen.source.named(str(agent.entry).rpartition(":")[2]) if "tools" not in agent.args else []
    return any("tools" in one.parameters and (has_unpatched or one.requires("tools")) for one in entries)


def _told_apart(name: str, tool: Json, called: list[tuple[str, Json | None]]) -> Json:
    """Gives a call that a fault adds a result of its own, so that a mix-up shows."""
    returns, planned = tool.get("returns"), [arguments for one, arguments in called if one == name and arguments]
    if "returns" not in tool or not planned or not isinstance(returns, str | dict) or "cases" in tool:
        return tool | ({"returns": tool["cases"][0].get("returns", "ok")} if tool.get("cases") and not returns else {})
    is_json = isinstance(returns, str) and returns.startswith(("{", "["))
    if is_json or (isinstance(returns, str) and " " not in returns and not returns.isalpha()):
        return tool  # The agent may parse it.
    other: Any = f"another result of {name}" if isinstance(returns, str) else returns | {"note": "another result"}
    cases = {as_json(arguments): {"arguments": arguments, "returns": returns} for arguments in planned}
    return tool | {"cases": list(cases.values()), "returns": other}


def _fairness(
    tools: dict[str, Json], seen: Probe, has_unsafe_tools: bool
) -> tuple[frozenset[tuple[str, str]], list[str]]:
    never = {("unknown_tool", "")} if has_unsafe_tools else set()  # A name that is not known may reach an `else`.
    functions = {function.reference: function for function in seen.source.functions}
    for name, tool in tools.items():
        function = functions.get(tool.get("patch", ""))
        if function and function.catches_everything:
            never.add(("tool_error", name))
        if tool.get("name_arg") and "returns" in tool and not (function and function.ends_harmlessly):
            never.add(("unknown_tool", ""))
    groups = {
        "Stand-ins": [name for name, tool in tools.items() if "returns" in tool and "patch" in tool],
        "Real tools": [name for name, tool in tools.items() if "returns" not in tool and "patch" in tool],
        "Taken to have a side effect": [name for name, tool in tools.items() if tool.get("side_effect")],
    }
    return frozenset(never), [f"{title}: {', '.join(names)}" for title, names in groups.items() if names]


def _unfit_stand_ins(subject: Subject, baseline: Trial) -> dict[str, str]:
    """Those of our own making that the agent went round, or whose result it could not use."""
    ours = {name for name, tool in subject.spec.tools.items() if tool.patch and tool.is_replaced}
    ours -= {name for name, tool in subject.origin.spec.tools.items() if tool.patch}
    seen = view(baseline.transcript)
    for call in seen.calls:
        if call.name in ours and call.result and not call.runs and not call.result.get("is_error"):
            return {call.name: "its one call did not reach the function that we replaced, so it was not called again"}
    for turn in (turn for turn in seen.turns if turn.crash):
        for ended in (event for event in turn.after_last if isinstance(event, ToolEnded) and event.name in ours):
            return {ended.name: "the agent could not use our stand-in's result. Give it `returns` in a scenario"}
    return {}


def check_baseline(subject: Subject, baseline: Trial, has_findings: bool) -> None:
    """A search from a run that already goes wrong, for a reason that is not a finding, would prove nothing."""
    transcript = baseline.transcript
    stopped = [event for event in transcript.of(Stopped) if event.kind not in ("limit", "hang")]
    if stopped or (transcript.raised and not has_findings and (baseline.refused or not transcript.raised.deliberate)):
        raise InvalidInput(f"{subject.origin.title}: the agent fails before any fault is added. {_trouble(baseline)}")


def _trouble(trial: Trial) -> str:
    lines = [f"It was refused this: {what}. To permit it: --allow {kind}" for kind, what in trial.refused.items()]
    if raised := trial.transcript.raised:
        lines += [f"It raised {raised.classes[0]}: {shorten(raised.message)}", *raised.where.splitlines()]
    lines += [stopped.failure.message for stopped in trial.transcript.of(Stopped)]
    lines += ["If it needs settings, input or a certain answer, explore a scenario that gives them."]
    return "\n  ".join(["", *lines])
