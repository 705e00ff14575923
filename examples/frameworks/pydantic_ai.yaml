description: pydantic-ai runs a turn's tools side by side, and waits out a rate limit.
extends: weather.yaml
agent:
  entry: with_pydantic_ai.py:run
  env: {PYDANTIC_AI_NO_VERSION_CHECK: "1"}
tools:
  get_weather: {patch: "with_pydantic_ai.py:get_weather"}
expect: {elapsed: 32}
