"""A weather assistant on pydantic-ai."""

from urllib.parse import quote
from urllib.request import urlopen

from pydantic_ai import Agent

agent = Agent("anthropic:claude-sonnet-5", instructions="You are a weather assistant.")


@agent.tool_plain
def get_weather(city: str) -> str:
    """Current weather of a city."""
    with urlopen(f"https://weather.example/{quote(city)}") as response:
        return response.read().decode()


def run(question: str) -> str:
    return agent.run_sync(question).output
