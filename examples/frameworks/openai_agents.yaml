description: openai-agents runs a turn's tools side by side, and waits out a rate limit.
extends: weather.yaml
agent:
  entry: with_openai_agents.py:run
  env: {OPENAI_AGENTS_DISABLE_TRACING: "1"}
tools:
  get_weather: {patch: "with_openai_agents.py:get_weather"}
expect: {elapsed: 32}
