"""Turns what the user named into a scenario that is safe to run hundreds of times."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from harness import cassette
from harness.base.errors import InvalidInput
from harness.base.files import shown
from harness.base.text import shorten
from harness.cassette.reader import looks_like_cassette
from harness.config import project
from harness.explore import scripts, services, stand_ins, sub_agents
from harness.explore.drafting import for_campaign
from harness.explore.planning import concurrency
from harness.explore.prepared import Plan, PreparedScenario, Run, variant_for
from harness.explore.probe import Probe
from harness.launch import notebook
from harness.model import react
from harness.model.messages import Prompt
from harness.scenario import document, from_recording
from harness.scenario.loader import SUFFIXES, discover, load
from harness.scenario.runner import Variant
from harness.scenario.schema import ExploreSpec
from harness.transcript.events import Sent, Stopped

_LIMITS = {"requests": 120, "real_seconds": 10}
_MOST_PROMPTS = 12
_LEFT_OUT = ("description", "faults", "expect", "explore", "matrix", "extends", "cassette")


def variants(target: str, allowed: Collection[str] = (), *, real_tools: bool = False) -> Iterator[Variant]:
    """Yields the scenarios of a target: a function, an agent's file, a scenario, a folder of them, or a cassette."""
    path = Path(os.path.abspath(target))
    if path.is_dir():
        for file in discover([path]):
            yield from (variant for variant in load(file).variants if variant.spec.agent.kind != "command")
    elif looks_like_cassette(path):
        found = from_recording.conversations(cassette.read(path))
        for number, data in enumerate(found, 1):
            variant = variant_for(data, shown(path), path, project.find_root(path.parent))
            yield replace(variant, name=f"conversation {number}") if len(found) > 1 else variant
    elif path.suffix.lower() in SUFFIXES:
        yield from load(path).variants
    elif ":" in path.name or path.suffix in (".py", notebook.SUFFIX):
        if ":" in path.name:
            data = document.anchored({"agent": {"entry": target, "cwd": "."}, "user": scripts.USER_TURNS}, Path.cwd())
        else:
            data = for_campaign.scenario_for(path, allowed, real_tools=real_tools)
        yield variant_for(data, target, Path.cwd() / path.name, project.find_root(Path.cwd()))
    else:
        raise InvalidInput(f"{target}: should be `my_agent.py:run`, an agent's file, a scenario or a cassette")


def prepare(variant: Variant, options: ExploreSpec, scratch_folder: str) -> tuple[PreparedScenario, Run]:
    """The prepared scenario and its run without faults. A tool whose stand-in does not work is left out."""
    spec = variant.spec
    if spec.agent.kind == "command":
        raise InvalidInput(f"{variant.document.place(('agent',))}: only an agent in this process can be explored")
    data = {key: value for key, value in variant.document.data.items() if key not in _LEFT_OUT}
    data = concurrency.with_one_script(data)
    data["limits"] = _LIMITS | data.get("limits", {})
    if spec.agent.kind != "loop":
        data["agent"] = {"cwd": str(variant.path.parent)} | data["agent"]
    if spec.script is None and spec.cassette:
        recorded = from_recording.conversations(cassette.read(Path(spec.cassette)))
        data["script"] = [step for conversation in recorded for step in conversation["script"]]
    scenario = PreparedScenario(variant, data, scratch_folder, options.allow)
    script = data.get("script") or []
    probe = Probe(scenario, scripts.final_answer(script), scripts.called_tools(script))
    if probe.prompt is None:
        raise InvalidInput(f"{variant.title}: the agent made no model request. {_why_it_failed(probe.run)}".strip())
    prompts = [probe.prompt]
    failed: dict[str, str] = {}
    consented: set[str] = set()
    if not options.real_tools:
        turns = len(spec.user) + sum(len(session.user) for session in spec.sessions.values())
        consented = sub_agents.find(probe, script, turns) | services.unwatched_callers(scenario, probe, prompts)
    while True:
        prepared = stand_ins.add_to(
            scenario, probe, prompts, failed, real_tools=options.real_tools, consented=consented
        )
        prepared = services.with_services(prepared)
        baseline = prepared.run(Plan())
        if found := stand_ins.find_failed(prepared, baseline):
            failed |= found
        elif len(prompts) < _MOST_PROMPTS and (later := _prompt_to_prepare_for(baseline, prompts)):
            prompts.append(later)
            probe = Probe(scenario, scripts.final_answer(script), {*scripts.called_tools(script), *_offered(prompts)})
        else:
            break
    replies = filter(None, (attempt.reply_as_read for attempt in baseline.transcript.attempts))
    if not any(reply.tool_calls or react.requested_tool(reply.text) for reply in replies):
        prepared.warnings.append("No tool was called, so the invariants of tools were not put to the test.")
    usual = frozenset(work.function for work in baseline.transcript.leftovers)
    prepared = replace(prepared, usual_leftovers=usual)
    return prepared.with_steps(baseline.plan.added_steps), replace(baseline, plan=Plan())


def _offered(prompts: list[Prompt]) -> set[str]:
    return {tool.name for prompt in prompts for tool in prompt.tools if tool.name}


def _prompt_to_prepare_for(baseline: Run, known: list[Prompt]) -> Prompt | None:
    """A later prompt that asks for other JSON than the known ones, or forces a call of a tool that they lack."""
    schemas = [prompt.constraints.output_schema for prompt in known]
    for sent in baseline.transcript.of(Sent):
        if scripts.only_asks_for_json(sent.prompt) and sent.prompt.constraints.output_schema not in schemas:
            return sent.prompt
    prompt = baseline.unanswered
    return prompt if prompt and _offered([prompt]) - _offered(known) else None


def check_baseline(scenario: PreparedScenario, baseline: Run, has_findings: bool) -> None:
    """Rejects an agent that fails without faults and without a finding, since a search would prove nothing."""
    transcript = baseline.transcript
    stopped = [event for event in transcript.of(Stopped) if event.kind not in ("limit", "hang")]
    crashed = transcript.raised and (baseline.refused or not transcript.raised.deliberate)
    if prompt := baseline.unanswered:
        lines = [f"{scenario.variant.title}: {_why_unanswered(prompt, transcript.requests)}", *scenario.warnings]
        raise InvalidInput("\n  ".join(lines))
    if stopped or (crashed and not has_findings):
        raise InvalidInput(
            f"{scenario.variant.title}: the agent fails before any fault is added. {_why_it_failed(baseline)}"
        )


def _why_unanswered(prompt: Prompt, number: int) -> str:
    if prompt.requires_a_call:
        return (
            f"request {number} forces a call, and exploration has no stand-in for a tool that it allows. "
            "If the agent only reads the call's arguments, pass --real-tools."
        )
    return (
        f"exploration cannot generate a reply that fits the output schema of request {number}. "
        "Explore a scenario whose script has one."
    )


def _why_it_failed(run: Run) -> str:
    lines = [f"It was refused this: {what}. To permit it: --allow {kind}" for kind, what in run.refused.items()]
    if raised := run.transcript.raised:
        message = shorten(run.transcript.redaction.text(raised.message))
        lines += [f"It raised {raised.classes[0]}: {message}", *raised.where.splitlines()]
    lines += [stopped.failure.message for stopped in run.transcript.of(Stopped)]
    lines += ["If it needs settings, input or a certain answer, explore a scenario that gives them."]
    return run.transcript.redaction.text("\n  ".join(["", *lines]))
