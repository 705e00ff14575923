"""A weather assistant on the Anthropic SDK's own tool runner."""

from urllib.parse import quote
from urllib.request import urlopen

from anthropic import Anthropic, beta_tool


@beta_tool
def get_weather(city: str) -> str:
    """Current weather of a city."""
    with urlopen(f"https://weather.example/{quote(city)}") as response:
        return response.read().decode()


def run(question: str) -> str:
    runner = Anthropic().beta.messages.tool_runner(
        model="claude-sonnet-5",
        max_tokens=1024,
        system="You are a weather assistant.",
        tools=[get_weather],
        messages=[{"role": "user", "content": question}],
    )
    return "".join(block.text for block in runner.until_done().content if block.type == "text")
