"""Fits a finding's advice to the agent: to its framework if it has one, to the fault, and to a line of its code."""

import re
import tokenize
from dataclasses import replace
from typing import NamedTuple

from harness.explore.findings import Finding
from harness.launch.spec import AgentSpec

_Advice = dict[tuple[str, str], str]
"""By invariant and fault. An empty name stands for any fault."""


class Framework(NamedTuple):
    module: str
    """A request passes through a module whose name starts with this."""
    advice: _Advice
    built_by: str
    """A pattern for the line that builds the agent, where most of its settings go."""
    model_built_by: str = ""
    """The same for the model, where a time limit goes."""


_ERROR_RESULT = "send the model an error result"
_OWN_LOOP: _Advice = {
    (
        "survives-odd-replies",
        "truncate",
    ): "Check why the reply stopped before you read it, since it may be cut.",
    ("survives-odd-replies", "refusal"): "Check for a refusal before you read the reply. It may have no text.",
    ("survives-odd-replies", "empty_reply"): "Allow for a reply with no content: ask again, or tell the user.",
    ("survives-odd-replies", "thinking_first"): "Pick blocks by `type`, never by position. Thinking may come first.",
    ("survives-odd-replies", "toggle_preamble"): "Pick blocks by `type`, and run calls whether or not there is text.",
    ("survives-odd-replies", "split_text"): "Join all of the reply's text blocks.",
    ("survives-odd-replies", "unknown_tool"): f"Check the tool's name, and for an unknown one {_ERROR_RESULT}.",
    ("survives-odd-replies", "wrong_arguments"): f"Parse and pass the arguments inside a `try`, and {_ERROR_RESULT}.",
    ("survives-odd-replies", "bad_text"): "If the text does not parse, tell the model the format and ask again.",
    ("valid-requests", "extra_call"): "Send a result for every call of a reply, all in the next request.",
    (
        "valid-requests",
        "mixed_calls",
    ): "Give every call a result, also beside a handoff or the tool that ends the turn.",
    ("valid-requests", "odd_result"): "Send every result as text, with a few words in place of an empty one.",
    ("valid-requests", "mcp_tool_list"): "Give each MCP tool a name that the provider accepts, and a description.",
    ("valid-requests", "mcp_result"): "Convert each block of an MCP result, and send a few words if there is none.",
    ("valid-requests", "empty_reply"): "Leave an empty reply out of the history.",
    ("valid-requests", "refusal"): "Leave a refusal with no content out of the history.",
    ("valid-requests", "truncate"): "Leave a cut reply's calls out of the history, or give each an error result.",
    ("valid-requests", "tool_cancel"): "When a turn is cancelled, give each open call a result, or remove the calls.",
    ("terminates", "never_finishes"): "Limit the loop's turns. If your limit is above ours, raise `limits.requests`.",
    ("terminates", "timeout"): "Give the client a `timeout`, and limit the attempts.",
    ("terminates", "service_timeout"): "Give each call of a service or an MCP server a time limit.",
    ("terminates", "service_error"): "Limit the attempts at a service that keeps failing.",
    ("valid-requests", "server_quirk"): "Give calls and results ids that the provider accepts before you send them.",
    ("valid-requests", "thinking_only"): "Leave a reply that has only thinking out of the history.",
    ("survives-odd-replies", "thinking_only"): "Check why the reply stopped before you read it. It may have no text.",
    ("survives-odd-replies", "early_stop"): "Check why the reply stopped before you read it. It may have no text.",
    ("terminates", "stream_stall"): "Give the client a `timeout`, and limit the attempts.",
}
_LANGCHAIN: _Advice = {
    ("tool-errors-are-data", ""): "LangGraph lets a tool's exception out. Give `create_agent` "
    "`middleware=[ToolErrorMiddleware(lambda error, request: repr(error))]`, or `ToolNode` `handle_tool_errors=True`.",
    (
        "terminates",
        "timeout",
    ): "The model has no time limit. Build it with `init_chat_model(…, timeout=60)`.",
    ("terminates", "never_finishes"): "Give `create_agent` `middleware=[ModelCallLimitMiddleware(run_limit=20)]`, or "
    "pass a `recursion_limit` in the config of `invoke`.",
    ("no-truncated-call", ""): "LangChain runs the calls of a cut reply. Read the message's `response_metadata` in an "
    "`after_model` middleware, or before the tools' node, and stop if the reply was cut.",
}
_AGENTS_SDK: _Advice = {
    ("survives-odd-replies", "unknown_tool"): "The Agents SDK raises for a tool that does not exist. Pass "
    '`run_config=RunConfig(tool_not_found_behavior="return_error_to_model")` to the `Runner`.',
    ("tool-errors-are-data", ""): "Give `function_tool` a `failure_error_function` that returns the error's text.",
    ("terminates", "never_finishes"): "Pass `max_turns` to the `Runner`.",
}
_PYDANTIC_AI: _Advice = {
    ("tool-errors-are-data", ""): "pydantic-ai lets a tool's exception out. Catch it in the tool, and raise "
    "`ToolFailed(str(error))` or `ModelRetry(str(error))`.",
    ("no-partial-answer", ""): "pydantic-ai returns what arrived. Treat a result whose `response` has no finish "
    "reason as failed.",
    ("recovers", ""): "pydantic-ai does not retry a stream that has begun. Catch `ModelAPIError`, and run the agent "
    "again from the messages that `capture_run_messages` kept.",
    ("terminates", "never_finishes"): "Pass `usage_limits=UsageLimits(request_limit=20)` to the run.",
}
_LANGCHAIN_MODEL = r"\b(init_chat_model|Chat[A-Z]\w+)\(|create_agent\(\s*[\"']"
_FRAMEWORKS = (
    Framework("langgraph.", _LANGCHAIN, r"\b(create_agent|create_react_agent|ToolNode)\(", _LANGCHAIN_MODEL),
    Framework("langchain_core.", _LANGCHAIN, r"\b(create_agent|AgentExecutor)\(", _LANGCHAIN_MODEL),
    Framework("agents.", _AGENTS_SDK, r"\bRunner\.run"),
    Framework("pydantic_ai.", _PYDANTIC_AI, r"\.run(_sync|_stream)?\("),
)
_TOOL_RUNNER: _Advice = {("terminates", "never_finishes"): "Pass `max_iterations` to `tool_runner`."}


def fitted(finding: Finding, agent: AgentSpec) -> Finding:
    """The finding with the most specific advice that there is for it."""
    modules = finding.run.places.modules
    faults = [fault.name for fault in reversed(finding.run.plan.faults)]
    keys = [(finding.invariant, name) for name in (*faults, "")]
    advice = _OWN_LOOP
    where = finding.where
    for framework in _FRAMEWORKS:
        if any(module.startswith(framework.module) for module in modules):
            advice = advice | framework.advice
            if any(key in framework.advice for key in keys):
                pattern = framework.model_built_by if "timeout" in faults else ""
                where = _line_in(agent, pattern or framework.built_by) or where
            break
    if any(".lib.tools." in module for module in modules):
        advice = advice | _TOOL_RUNNER
    # Advice that a breach brings with it is already specific.
    own = getattr(finding.breach, "fix", "")
    fix = own or next((advice[key] for key in keys if key in advice), finding.fix)
    return replace(finding, fix=fix, where=where)


def _line_in(agent: AgentSpec, pattern: str) -> str:
    """The line of the agent's file that matches, if there is exactly one."""
    file, suffix, _ = (agent.main or agent.entry or agent.asgi or "").partition(".py")
    if not suffix:
        return ""
    try:
        with tokenize.open(file + suffix) as source:
            lines = [(number, line.strip()) for number, line in enumerate(source, 1) if re.search(pattern, line)]
    except OSError:
        return ""
    return f"{file}{suffix}:{lines[0][0]}: {lines[0][1]}" if len(lines) == 1 else ""
