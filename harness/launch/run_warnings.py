"""Warns of signs that a run tested less than it seems to. A correct agent can cause each, so none is a failure."""

import asyncio
import threading
from collections.abc import Iterator
from typing import Any

from harness.base.patches import Patches
from harness.launch.spec import LaunchSpec
from harness.launch.turns import GENERATED_TURNS
from harness.simulation.in_process import InProcessRun
from harness.simulation.spec import Conversation, SimulationSpec
from harness.transcript import Transcript, answers
from harness.transcript.events import Crashed, Stopped, UserTurn


def watch_threads(simulation: InProcessRun, patches: Patches) -> None:
    """Warns of each thread that dies of an exception."""
    report = threading.excepthook

    def note(death: threading.ExceptHookArgs) -> None:
        if issubclass(death.exc_type, Exception) and simulation.run.is_active:
            simulation.setup.warnings.append(
                f"a thread of the agent died of {death.exc_type.__name__}: {death.exc_value}"
            )
        report(death)

    patches.set(threading, "excepthook", note)


def watch_tasks(simulation: InProcessRun, patches: Patches) -> None:
    """Warns of each asyncio task or callback that dies of an exception which nothing retrieves."""
    report = asyncio.BaseEventLoop.call_exception_handler

    def note(loop: asyncio.BaseEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # The garbage collector may also report a task of an earlier run, whose loop is closed.
        if isinstance(error, Exception) and simulation.run.is_active and not loop.is_closed():
            simulation.setup.warnings.append(f"a task of the agent died of {type(error).__name__}: {error}")
        report(loop, context)

    patches.set(asyncio.BaseEventLoop, "call_exception_handler", note)


def from_transcript(spec: LaunchSpec, transcript: Transcript) -> Iterator[str]:
    """Yields warnings about unread user turns, an answer that was not shown, and tools that never ran."""
    if transcript.of(Stopped) or transcript.raised:
        return
    read = len(transcript.of(UserTurn))
    takes_no_input = not read and set(spec.user_texts) <= set(GENERATED_TURNS)  # Nobody meant it to read those.
    if spec.agent.main and read < len(spec.user) and not takes_no_input:
        yield f"the program ended after reading {read} of the {len(spec.user)} user turns"
    checks_answer = spec.agent.main and spec.expect.answer is not None
    if checks_answer and not answers.was_printed(transcript.answer or "", transcript.events):
        yield "`answer` checked the model's last text, which the program did not print. Expect `printed` instead."
    yield from about_tools(spec, transcript)


def about_tools(spec: SimulationSpec, transcript: Transcript) -> Iterator[str]:
    """Yields a warning for each tool that was answered but never ran."""
    was_killed = bool(transcript.of(Crashed))  # The agent then rightly answers calls that never ran.
    if transcript.of(Stopped) or transcript.raised or was_killed:
        return
    expecting: list[SimulationSpec | Conversation] = [spec, *spec.conversations.values()]
    for name, runs in transcript.tool_runs.items():
        is_expected = any(name in (one.expect.tool_runs or ()) for one in expecting)
        # No code but its server's can run a server's tool.
        is_accounted_for = runs or name in spec.served_tools or is_expected
        if not is_accounted_for and any(call.name == name for call in transcript.tool_calls):
            yield (
                f"the agent answered a call of `{name}`, but neither its patch nor its stand-in ran, so other code may "
                f"have. If the agent is meant to decline, expect `tool_runs: {{{name}: 0}}`."
            )
