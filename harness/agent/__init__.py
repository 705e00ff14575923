"""Agent loops to ship: tool use and ReAct, on an Anthropic or OpenAI client.

Start at `loop.py`, which decides everything and does no I/O. `drivers.py` does what it asks for.
"""

from harness.agent.drivers import Agent, AsyncAgent
from harness.agent.events import Discard, Event, Text, Thinking, ToolCall, ToolResult
from harness.agent.loop import Result
from harness.agent.reply import IncompleteReply, Usage
from harness.agent.retry import Retry
from harness.agent.tools import Tool

__all__ = [
    "Agent",
    "AsyncAgent",
    "Discard",
    "Event",
    "IncompleteReply",
    "Result",
    "Retry",
    "Text",
    "Thinking",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Usage",
]
