description: The SDK's tool runner runs a turn's tools one after the other, and waits out a rate limit.
extends: weather.yaml
agent:
  entry: with_tool_runner.py:run
tools:
  get_weather: {patch: "with_tool_runner.py:get_weather"}
expect: {elapsed: 34}
