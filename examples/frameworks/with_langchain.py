"""A weather assistant on LangChain, whose agents are LangGraph graphs."""

from urllib.parse import quote
from urllib.request import urlopen

from langchain.agents import create_agent
from langchain.tools import tool


@tool
def get_weather(city: str) -> str:
    """Current weather of a city."""
    with urlopen(f"https://weather.example/{quote(city)}") as response:
        return response.read().decode()


graph = create_agent("anthropic:claude-sonnet-5", [get_weather], system_prompt="You are a weather assistant.")


def run(question: str) -> str:
    return graph.invoke({"messages": [{"role": "user", "content": question}]})["messages"][-1].text
