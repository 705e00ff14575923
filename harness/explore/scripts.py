"""The script that a campaign starts from: generated from the agent's tools, or adapted from a scenario's.

Every step is optional, so a request that rules one out passes it over. `step_for` answers a request that rules out all.
A call is added to a script that has none.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any

from harness.base.json_data import Json, mapping
from harness.config.validation import listed
from harness.launch.turns import GENERATED_TURNS
from harness.model import react
from harness.model.blocks import ToolCall, read_blocks, text_of
from harness.model.messages import Prompt, ToolDefinition
from harness.model.sample_arguments import arguments_for, value_for
from harness.transcript.view import FINISHING_TOOL

ANSWER = "That is done, and here is a summary of everything that I found along the way."
USER_TURNS = GENERATED_TURNS

_ENDLESS = {"times": "forever", "optional": True}
_TOOL_NAME = re.compile(r"[\w.-]+")
_READS = re.compile(r"(get|list|read|search|find|look|fetch|check|query|view|show|describe|count|calc)", re.I)
_HANDS_OFF = re.compile("transfer_(back_)?to_|hand_?(off|over)", re.IGNORECASE)
_SIGNS_IN = re.compile("token|auth|login", re.IGNORECASE)
_ACTS = re.compile(
    "send|mail|write|create|delete|remove|refund|pay|charge|transfer|book|order|post|update|insert|save|edit|append|"
    "deploy|commit|cancel|notify|buy|purchase|shell|bash|exec|command|publish|reserve|schedule",
    re.IGNORECASE,
)


def seems_only_to_read(name: str) -> bool:
    return bool(_READS.match(name) or _SIGNS_IN.search(name))


def seems_to_have_effect(tool: str) -> bool:
    return not _READS.match(tool) and bool(_ACTS.search(tool))


def seems_to_hand_off(tool: str) -> bool:
    return bool(_HANDS_OFF.match(tool))


def generate(prompts: Sequence[Prompt], callable_tools: Collection[str], turns: int) -> list[Json]:
    """A call or two of the first prompt's tools, and an answer, for each user turn.

    `when` keeps a sub-agent's request from taking them.
    """
    prompt = prompts[0]
    tools = tools_to_call(prompt, callable_tools)
    finishing = next((tool for tool in prompt.tools if FINISHING_TOOL.fullmatch(tool.name)), None)
    schema = prompt.constraints.output_schema  # An agent that asks for structured output may rely on it.
    answer: Json = {"say": ANSWER if schema is None else json_for(schema)}
    endings = [answer]
    if finishing and prompt.requires_a_call and finishing.name in callable_tools:
        endings.insert(0, call_of(finishing, 0))
    steps = [call_of(tool, index) for index, tool in enumerate(tools[:2])]
    if tools and turns > 1:
        steps += [endings[0] | {"when": {"tool": tools[0].name}}, call_of(tools[2 % len(tools)], 2)]
    endings[:0] = [_requested_json(later) for later in prompts[1:] if only_asks_for_json(later)]
    return [step | {"optional": True} for step in steps] + [step | _ENDLESS for step in endings]


def first_call(prompt: Prompt, callable_tools: Collection[str]) -> list[Json]:
    """A step to put before a script that calls no tool, so that the agent's handling of calls is explored too."""
    return [call_of(tool, 0) | {"optional": True} for tool in tools_to_call(prompt, callable_tools)[:1]]


def tools_to_call(prompt: Prompt, callable_tools: Collection[str]) -> list[ToolDefinition]:
    """The one that the request forces comes first, and then those that have an effect."""
    tools = [tool for tool in prompt.tools if tool.name in callable_tools and not FINISHING_TOOL.fullmatch(tool.name)]
    forced = prompt.constraints.required_tool
    return sorted(tools, key=lambda tool: (tool.name != forced, not seems_to_have_effect(tool.name)))


def only_asks_for_json(prompt: Prompt) -> bool:
    """Whether it has an output schema that the provider does not enforce. Such a schema rules no step out."""
    return prompt.constraints.output_schema is not None and not prompt.constraints.enforces_output


def _requested_json(prompt: Prompt) -> Json:
    step: Json = {"say": json_for(prompt.constraints.output_schema)}
    if system := text_of(prompt.instructions, "\n"):
        step["when"] = {"system": system}
    return step


def json_for(schema: Json | None) -> Any:
    """What a step says to fit an output schema."""
    value = value_for(schema)
    return value if isinstance(value, dict | list) else json.dumps(value)


def step_for(prompt: Prompt, callable_tools: Collection[str]) -> Json | None:
    """An endless step for a request that forces a call or has an output schema. None if there is no safe one."""
    constraints = prompt.constraints
    if not prompt.requires_a_call:
        return None if constraints.output_schema is None else {"say": json_for(constraints.output_schema)} | _ENDLESS
    tools = [tool for tool in prompt.tools if tool.name in callable_tools]
    if constraints.required_tool:
        tools = [tool for tool in tools if tool.name == constraints.required_tool]
    tools.sort(key=lambda tool: (not FINISHING_TOOL.fullmatch(tool.name), seems_to_have_effect(tool.name)))
    return call_of(tools[0], 0) | _ENDLESS if tools else None


def call_of(tool: ToolDefinition, variant: int) -> Json:
    return {"call": {tool.name: arguments_for(tool.schema, variant)}, "when": {"tool": tool.name}}


def calls_in(step: Any) -> Iterator[tuple[str, Json | None]]:
    """Each tool that a step asks for, with its arguments unless it asks through text."""
    fields = mapping(step)
    for call in listed(fields.get("call", [])):
        if isinstance(call, str):
            yield call, {}
        else:
            yield from ((name, given or {}) for name, given in call.items())
    for block in read_blocks(fields.get("content")):
        if isinstance(block, ToolCall):
            yield block.name, block.arguments or {}
    action = next((section.tool for section in react.sections(str(fields.get("say", ""))) if section.tool), "")
    if name := _TOOL_NAME.match(action):  # Arguments may follow the name, as in `search cats`.
        yield name[0], None


def called_tools(script: list[Any]) -> list[str]:
    return [name for step in script for name, _ in calls_in(step)]


def final_answer(script: list[Any]) -> Any:
    """The script's last answer, or a stock one in the script's style."""
    answers = [step for step in script if "say" in mapping(step) and not any(calls_in(step))]
    if answers:
        return answers[-1]["say"]
    calls_through_text = any(arguments is None for step in script for _, arguments in calls_in(step))
    return f"Final Answer: {ANSWER}" if calls_through_text else ANSWER


def made_optional(script: list[Any], unsafe_tools: Collection[str]) -> list[Any]:
    """The script with every step optional and an endless answer, since faults change how many replies are needed."""
    kept = [step for step in script if not any(name in unsafe_tools for name, _ in calls_in(step))]
    steps = [step | {"optional": True} if isinstance(step, dict) else step for step in kept]
    closing = {"say": final_answer(script)} | _ENDLESS
    if steps and mapping(steps[-1]).keys() == {"say", "optional"} and steps[-1]["say"] == closing["say"]:
        steps.pop()
    return [*steps, closing]


def count_closing_steps(script: list[Any]) -> int:
    """How many endless steps the script ends with."""
    return len(list(takewhile(lambda step: mapping(step).get("times") == "forever", reversed(script))))
