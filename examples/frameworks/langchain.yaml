description: LangChain runs a turn's tools side by side, and waits out a rate limit.
extends: weather.yaml
agent:
  entry: with_langchain.py:run
  env: {LANGSMITH_TRACING: "false", LANGSMITH_TRACING_V2: "false"}
tools:
  get_weather: {patch: "with_langchain.py:get_weather"}
expect: {elapsed: 32}
