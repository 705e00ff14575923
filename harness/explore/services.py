"""Exploration of a scenario's `http` entries and `mcp` servers: which tools run for real, and the plans for faults.

The first call of each of the first four entries and MCP tools gets an error, a timeout and a lost connection, also
after its effect. An entry also gets a 422. An MCP server also gets error results, a handshake that hangs, a second
handshake that fails, and a restart in the middle of a longer conversation.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness.base.json_data import Json, mapping
from harness.base.text import as_json
from harness.explore import scripts, stand_ins
from harness.explore.lengthening import Growth
from harness.explore.planning import concurrency
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.explore.probe import Probe
from harness.faults import FAULTS
from harness.faults.base import ServiceFault
from harness.faults.services import ServiceDrop, ServiceTimeout
from harness.model.messages import Prompt
from harness.transcript.calls import TrackedCall, by_request
from harness.transcript.decisions import releases
from harness.transcript.events import Received, ServiceAnswered, ServiceCalled, ToolEnded, ToolStarted
from harness.transcript.view import view

_MOST_CALLS = 4
_NOT_IDEMPOTENT = ("POST", "PATCH")


def _mcp_tools(scenario: PreparedScenario) -> dict[str, str]:
    """The server of each tool that the scenario's `mcp` already stands in for."""
    return {tool: name for name, server in scenario.variant.spec.mcp.items() for tool in server.tools}


def with_services(scenario: PreparedScenario) -> PreparedScenario:
    """Lets the tools that call the scenario's `http` entries run for real, and guesses which calls have an effect.

    The consent covers only tools that the scenario's own script calls and that it does not replace, since
    `harness run` runs those too. One run shows which of them call an entry. The others keep their stand-ins.
    """
    written = scenario.variant.spec
    if written.mcp:
        scenario = scenario.with_data(mcp={name: _with_effects(one) for name, one in scenario.data["mcp"].items()})
    if not written.http:
        return scenario
    consented = [name for name, tool in scenario.spec.tools.items() if tool.patch and name in _consented(scenario)]
    calls = list(_calls_with_tools(_with_real(scenario, consented).run(Plan())))
    scenario = _with_real(scenario, {tool for _, tools in calls for tool in tools if tool in consented})
    entries = dict(scenario.data["http"])
    for called, tools in calls:
        if called.service in entries and _seems_to_have_effect(called, tools):
            entries[called.service] = {"side_effect": True} | entries[called.service]
    reached = {called.service for called, _ in calls}
    warnings = [
        f"The service {name} was never called. Give the scenario a script that calls its tool, or pass --real-tools."
        for name, entry in written.http.items()
        if name not in reached and not entry.optional
    ]
    # A fault or a shorter script may keep the agent from a service.
    entries = {name: entry | {"optional": True} for name, entry in entries.items()}
    notes = stand_ins.notes(scenario.data["tools"], scenario.unwatched_tools)
    if effects := [name for name, entry in entries.items() if entry.get("side_effect")]:
        notes.append(f"Services taken to have a side effect: {', '.join(effects)}")
    return replace(scenario.with_data(http=entries), notes=notes, warnings=[*scenario.warnings, *warnings])


def _consented(scenario: PreparedScenario) -> set[str]:
    scripted = scripts.called_tools(concurrency.with_one_script(scenario.variant.document.data).get("script") or [])
    return set(scripted) - {name for name, tool in scenario.variant.spec.all_tools.items() if tool.is_replaced}


def unwatched_callers(scenario: PreparedScenario, probe: Probe, prompts: Sequence[Prompt]) -> set[str]:
    """The tools that call an `http` entry, among those with the same consent whose functions were not found."""
    patched = {name for name, tool in scenario.variant.spec.tools.items() if tool.patch}
    unfound = _consented(scenario) - patched - probe.patch_targets.keys()
    if not (unfound and scenario.variant.spec.http):
        return set()
    trial = stand_ins.add_to(scenario, probe, prompts, {}, real_tools=False, consented=unfound)
    return {tool for _, tools in _calls_with_tools(trial.run(Plan())) for tool in tools} & unfound


def _with_effects(server: Json) -> Json:
    tools = {name: _for_any_arguments(tool) for name, tool in server.get("tools", {}).items()}
    for name in filter(scripts.seems_to_have_effect, tools):
        tool = {"returns": tools[name]} if callable(tools[name]) else mapping(tools[name])
        tools[name] = {"side_effect": True} | tool
    return server | {"tools": tools, "optional": True}


def _for_any_arguments(tool: Any) -> Any:
    """Faults call a tool with arguments that none of its `cases` has."""
    return stand_ins.with_a_default_result(tool) if mapping(tool).get("cases") else tool


def _with_real(scenario: PreparedScenario, names: Collection[str]) -> PreparedScenario:
    """Takes away these tools' stand-ins. Their effects are then those of the services that they call."""
    return scenario.with_data(tools=stand_ins.made_real(scenario.data["tools"], scenario, names))


def _seems_to_have_effect(called: ServiceCalled, tools: list[str]) -> bool:
    """A tool that has an effect may also post to sign in or to search, which the entry's name or path may show."""
    method, _, url = called.request.partition(" ")
    names = [called.service, url.partition("?")[0].rstrip("/").rpartition("/")[2]]
    if method not in _NOT_IDEMPOTENT or any(map(scripts.seems_only_to_read, names)):
        return False
    return any(map(scripts.seems_to_have_effect, tools or names))


def _calls_with_tools(run: Run) -> Iterator[tuple[ServiceCalled, list[str]]]:
    """Each call of a service, with the tools that were running, or else with those that it seems to be made for."""
    made = by_request(view(run.transcript).calls)
    answers = {(answer.service, answer.call): answer for answer in run.transcript.of(ServiceAnswered)}
    running: list[str] = []
    due: list[TrackedCall] = []
    for event in run.transcript.events:
        if isinstance(event, Received):
            due = [call for call in made.get(event.number, []) if not call.runs]
        elif isinstance(event, ToolStarted):
            running.append(event.name)
        elif isinstance(event, ToolEnded):
            running.remove(event.name)
        elif isinstance(event, ServiceCalled):
            answer = answers.get((event.service, event.call))
            yield event, list(running) or [call.name for call in due if answer and _is_for(call, event, answer)]


def _is_for(call: TrackedCall, called: ServiceCalled, answer: ServiceAnswered) -> bool:
    """Whether a value went from the call to the request, or from the response to the result.

    A request that names the tool may be the agent's own log of the call.
    """
    path = called.request.partition("://")[2].partition("/")[2]
    if call.name in as_json(called.body):
        return False
    return bool(_words(call.arguments) & _words([path, called.body]) or _words(answer.body) & _words(call.result_text))


def _words(value: Any) -> set[str]:
    """Those of the values, and not of the keys."""
    if isinstance(value, dict | list):
        return {word for item in (value.values() if isinstance(value, dict) else value) for word in _words(item)}
    return set(re.findall(r"\w+", str(value)))


def plans(scenario: PreparedScenario, baseline: Run) -> Iterator[Plan]:
    """Each fault at the first call of each entry and of each MCP tool, and handshakes that fail."""
    kinds = [kind for kind in FAULTS.values() if issubclass(kind, ServiceFault)]
    for called in list(_first_calls(scenario, baseline))[:_MOST_CALLS]:
        place = {"service": called.service, "call": called.call}
        for kind in kinds:
            yield from (Plan((PlannedFault(kind.name, place | fields),)) for fields in kind.worth_trying(called))
            for fields in kind.tried_forever:
                yield Plan((PlannedFault(kind.name, place | fields | {"times": "forever"}),), turns=1)
    for name in scenario.spec.mcp:
        yield Plan((PlannedFault(ServiceTimeout.name, {"service": name, "call": 0}),), turns=1)
        yield Plan((PlannedFault(ServiceDrop.name, {"service": name, "call": 0, "connection": 2}),), turns=1)
        yield from _server_restart(scenario, baseline, name)


def _server_restart(scenario: PreparedScenario, baseline: Run, server: str) -> Iterator[Plan]:
    """It comes in the second of three rounds, so that a later turn needs the same tool, however short the scenario."""
    transcript = baseline.transcript
    calls = sum(transcript.tool_runs.get(tool, 0) for tool in scenario.spec.mcp[server].tools)
    # A call that waits for approval does not reach the server either, and would look as if it could not.
    if not calls or transcript.raised or any(releases(view(transcript))):
        return
    fault = PlannedFault(ServiceDrop.name, {"service": server, "call": 1, "forgets_session": True})
    if scenario.spec.user:
        yield Plan((fault.moved(calls),), growth=replace(Growth.of(transcript), rounds=3))
    else:
        yield Plan((fault,))


def _first_calls(scenario: PreparedScenario, baseline: Run) -> Iterator[ServiceCalled]:
    """A call of an MCP tool that meets no fault is recorded only as a run of that tool."""
    servers = _mcp_tools(scenario)
    counts = dict.fromkeys(servers.values(), 0)
    for event in baseline.transcript.events:
        if isinstance(event, ServiceCalled) and event.call == 1 and event.service in scenario.spec.http:
            yield event
        elif isinstance(event, ToolStarted) and (server := servers.get(event.name)):
            counts[server] += 1
            if event.run == 1:
                yield ServiceCalled(event.at, server, counts[server], event.name, side_effect=event.side_effect)
