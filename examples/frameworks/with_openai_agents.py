"""A weather assistant on openai-agents. Its default, the Responses API, is not simulated."""

from urllib.parse import quote
from urllib.request import urlopen

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI


@function_tool
def get_weather(city: str) -> str:
    """Current weather of a city."""
    with urlopen(f"https://weather.example/{quote(city)}") as response:
        return response.read().decode()


agent = Agent(
    name="Weather",
    instructions="You are a weather assistant.",
    model=OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI()),
    tools=[get_weather],
)


async def run(question: str) -> str:
    return (await Runner.run(agent, question)).final_output
