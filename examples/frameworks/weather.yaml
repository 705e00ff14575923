# What the scenarios beside this file have in common.
shared: true
user: Is Paris or 北京 warmer?
tools:
  get_weather: {returns: 21°C, takes: 2}
script:
  - call: [{get_weather: {city: Paris}}, {get_weather: {city: 北京}}]
  - say: They are equally warm.
faults:
  - rate_limit: {request: 2, retry_after: 30}
expect:
  answer: They are equally warm.
  tool_calls:
    - [{get_weather: {city: Paris}}, {get_weather: {city: 北京}}]
  tool_runs: {get_weather: 2}
  waits: [30]
