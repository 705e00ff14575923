"""Plans for unusual values: in results, in arguments and in text, and for calls of different tools in one reply.

An agent handles these in one place, so each is tried once, where it could really happen.

- `odd_result`: `""`, `[]`, `0`, `False`, `None` or a date, from a tool whose code and annotation allow it.
- `mcp_result`: no content, several blocks, an image, a resource, or only structured content.
- `mcp_tool_list`, if it is included: a second page of tools, a dot in a name, or no description.
- `wrong_arguments`: `null`, a list or a trailing comma, where arguments come as text.
- `awkward_text`: think tags, a special token, braces and Chinese, in an answer, an argument and a result.
- `mixed_calls`: two tools in both orders, also with one that hands off or ends the turn, and a call with no arguments.
- `invalid_output`: beside an ordinary call, in both orders.
"""

import json
import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import get_args

from harness.base.json_data import Json, decode, mapping
from harness.checks.invariants.values import MAKES_IMAGES
from harness.explore import scripts
from harness.explore.planning import arguments as odd_arguments
from harness.explore.prepared import Plan, PlannedFault, PreparedScenario, Run
from harness.faults.base import BaselineRequest
from harness.faults.calls import MixedCalls
from harness.faults.replies import WrongArguments
from harness.faults.results import McpResult, OddResult, OddResultKind
from harness.faults.services import McpToolList
from harness.faults.structured import InvalidOutput, can_be_invalid_beside_calls
from harness.faults.text import AwkwardText, with_awkward_text
from harness.launch.tool_results import possible_results
from harness.model.messages import ToolDefinition
from harness.transcript.events import ToolEnded
from harness.transcript.view import FINISHING_TOOL, view
from harness.wire.mcp import ListShape

_READS_DOCUMENTS = re.compile("file|doc|read|resource|page|content", re.IGNORECASE)
_WITHOUT_SOURCE: dict[str, OddResultKind] = {"str": "empty_text", "list": "empty_list", "int": "zero", "bool": "false"}


def plans(
    scenario: PreparedScenario, baseline: Run, requests: Sequence[BaselineRequest], included: Container[str]
) -> Iterator[Plan]:
    if any(turn.crash for turn in view(baseline.transcript).turns):
        return  # The same crash would be put down to each value.
    runs = _first_runs(baseline)
    served = {tool for server in scenario.spec.mcp.values() for tool in server.tools}
    faults = [
        *odd_results(scenario, baseline),
        *_mcp_results([ended for ended in runs if ended.name in served]),
        *_awkward_replies(scenario, requests),
        *_malformed_arguments(requests),
        *_mixed_calls(scenario, requests),
        *_invalid_output_beside_a_call(scenario, requests),
        *islice(_calls_without_arguments(scenario, requests), 1),
    ]
    if McpToolList.name in included:
        faults += _tool_lists(scenario)
    yield from (Plan((fault,)) for fault in faults)
    yield from odd_arguments.plans(requests)


def _first_runs(baseline: Run) -> list[ToolEnded]:
    """The first run of each tool that succeeded, and that a request follows in its turn."""
    first: dict[str, ToolEnded] = {}
    for turn in view(baseline.transcript).turns:
        for event in turn.events[: len(turn.events) - len(turn.after_last)]:
            if isinstance(event, ToolEnded) and not event.error:
                first.setdefault(event.name, event)
    return list(first.values())


def _at(ended: ToolEnded, fault: str, kind: str) -> PlannedFault:
    return PlannedFault(fault, {"tool": ended.name, "call": ended.run, "kind": kind})


def odd_results(scenario: PreparedScenario, run: Run) -> Iterator[PlannedFault]:
    """Each kind of result once, from a tool of this run that could give it."""
    # A tool that reads is the more likely to find nothing, or to return text that others wrote.
    runs = sorted(_first_runs(run), key=lambda ended: scripts.seems_to_have_effect(ended.name))
    possible = [(ended, _possible_results(scenario, ended)) for ended in runs]
    for kind in get_args(OddResultKind):
        yield from islice((_at(ended, OddResult.name, kind) for ended, kinds in possible if kind in kinds), 1)


def _possible_results(scenario: PreparedScenario, ended: ToolEnded) -> set[OddResultKind]:
    result = ended.result or ""
    data = decode(result)
    tool = scenario.spec.all_tools[ended.name]
    usual_type = "str" if data is None else type(data).__name__
    if data is not None and tool.has_default_result and not tool.returns_expr and isinstance(tool.returns, str):
        usual_type = "JSON as text"  # The agent may parse it.
    kinds: set[OddResultKind] = {"awkward_text"} if " " in result else set()
    if tool.patch:
        return kinds | possible_results(tool.patch, usual_type)
    if usual_type in _WITHOUT_SOURCE and not tool.side_effect:
        kinds.add(_WITHOUT_SOURCE[usual_type])
    return kinds


def _mcp_results(runs: list[ToolEnded]) -> Iterator[PlannedFault]:
    suited = {
        "no_content": runs,
        "several_blocks": runs,
        "image": sorted(runs, key=lambda ended: not MAKES_IMAGES.search(ended.name)),
        "resource": [ended for ended in runs if _READS_DOCUMENTS.search(ended.name)],
        "structured_only": [ended for ended in runs if isinstance(decode(ended.result or ""), dict)],
    }
    yield from (_at(candidates[0], McpResult.name, kind) for kind, candidates in suited.items() if candidates)


def _tool_lists(scenario: PreparedScenario) -> Iterator[PlannedFault]:
    for server in islice(scenario.spec.mcp, 1):
        yield from (PlannedFault(McpToolList.name, {"service": server, "kind": kind}) for kind in get_args(ListShape))


def _awkward_replies(scenario: PreparedScenario, requests: Sequence[BaselineRequest]) -> Iterator[PlannedFault]:
    """The first answer that has room for it, and the first such call of a stand-in."""
    replaced = {name for name, tool in scenario.spec.all_tools.items() if tool.is_replaced or not tool.patch}
    suited = [request for request in requests if with_awkward_text(request.reply, request.sent.prompt)]
    answers = [request for request in suited if not request.reply.tool_calls]
    calls = [request for request in suited if any(call.name in replaced for call in request.reply.tool_calls[:1])]
    for request in (*answers[:1], *calls[:1]):
        yield PlannedFault(AwkwardText.name, {"request": request.sent.number})


def _malformed_arguments(requests: Sequence[BaselineRequest]) -> Iterator[PlannedFault]:
    """Arguments that are not an object. A tool that requires none comes first, since it can run without them."""
    suited = [
        (request, tool)
        for request in requests
        if request.calls_were_answered and request.format.sends_unparsed_arguments
        if request.reply.tool_calls and request.reply.tool_calls[0].arguments
        if (tool := _called_tool(request)) and not tool.is_strict
    ]
    if not suited:
        return
    request, _ = min(suited, key=lambda pair: bool(mapping(pair[1].schema).get("required")))
    text = json.dumps(request.reply.tool_calls[0].arguments, ensure_ascii=False)
    for written in (f"{text[:-1]},}}", f"[{text}]", "null"):
        yield PlannedFault(WrongArguments.name, {"request": request.sent.number, "written": written})


def _called_tool(request: BaselineRequest) -> ToolDefinition | None:
    name = request.reply.tool_calls[0].name
    return next((tool for tool in request.sent.prompt.tools if tool.name == name), None)


def _calls_without_arguments(scenario: PreparedScenario, requests: Sequence[BaselineRequest]) -> Iterator[PlannedFault]:
    """A valid call with no arguments, unless the script has one."""
    if not all(call.arguments for request in requests for call in request.reply.tool_calls):
        return
    for request in requests:
        if request.calls_were_answered and MixedCalls.could_happen_to(request.sent.prompt):
            for tool in request.sent.prompt.tools:
                if tool.name in scenario.callable_tools and not mapping(tool.schema).get("required"):
                    fields = {"request": request.sent.number, "tool": tool.name, "arguments": {}}
                    yield PlannedFault(MixedCalls.name, fields)


def _mixed_calls(scenario: PreparedScenario, requests: Sequence[BaselineRequest]) -> Iterator[PlannedFault]:
    """An ordinary call beside one of another tool, in both orders. Once more if a tool hands off or ends the turn."""
    arguments = {call.name: call.arguments for request in requests for call in request.reply.tool_calls}
    callable_tools = scenario.callable_tools | arguments.keys()  # An agent that took over has tools of its own.
    ending = {call.name for one in requests if not one.calls_were_answered for call in one.reply.tool_calls}

    def role(name: str) -> str:
        if scripts.seems_to_hand_off(name):
            return "hands off"
        return "ends" if name in ending or FINISHING_TOOL.fullmatch(name) else "ordinary"

    pairs: dict[frozenset[str], PlannedFault] = {}
    # A reply that hands off or ends the turn comes first, since the script goes on as it should after it.
    with_one_call = [request for request in requests if len(request.reply.tool_calls) == 1]
    for request in sorted(with_one_call, key=lambda request: role(request.reply.tool_calls[0].name) == "ordinary"):
        if not MixedCalls.could_happen_to(request.sent.prompt):
            continue
        called = request.reply.tool_calls[0].name
        offered = [tool.name for tool in request.sent.prompt.tools]
        for name in sorted(offered, key=lambda name: not _has_effect(name, scenario)):  # Only an effect shows a repeat.
            roles = frozenset((role(called), role(name)))
            if name != called and name in callable_tools and ("ordinary" in roles or roles == {"hands off"}):
                fields: Json = {"request": request.sent.number, "tool": name}
                if isinstance(arguments.get(name), dict):
                    fields["arguments"] = arguments[name]
                pairs.setdefault(roles, PlannedFault(MixedCalls.name, fields))
    for fault in pairs.values():
        yield fault
        yield fault.changed(position="first")


def _invalid_output_beside_a_call(
    scenario: PreparedScenario, requests: Sequence[BaselineRequest]
) -> Iterator[PlannedFault]:
    """An agent that asks again for its output has to answer the other call too, and to run it only once."""
    unanswered = {call.name for one in requests if not one.calls_were_answered for call in one.reply.tool_calls}
    unanswered -= {call.name for one in requests if one.calls_were_answered for call in one.reply.tool_calls}
    # A tool with a function may end a turn for another reason, such as to wait for an approval.
    output_tools = unanswered - scenario.spec.all_tools.keys()
    output_tools |= set(filter(FINISHING_TOOL.fullmatch, scenario.callable_tools | unanswered))
    suited = [
        (request, tool.name)
        for request in requests
        if request.calls_were_answered and not scripts.seems_to_hand_off(request.reply.tool_calls[0].name)
        for tool in request.sent.prompt.tools
        if tool.name in output_tools and can_be_invalid_beside_calls(tool, request.reply, request.sent.prompt)
    ]
    suited.sort(key=lambda pair: not _has_effect(pair[0].reply.tool_calls[0].name, scenario))
    for request, name in suited[:1]:
        fault = PlannedFault(InvalidOutput.name, {"request": request.sent.number, "output_tool": name})
        yield fault
        yield fault.changed(position="first")


def _has_effect(name: str, scenario: PreparedScenario) -> bool:
    tool = scenario.spec.all_tools.get(name)
    return bool(tool and tool.side_effect)
