description: A TypeScript loop answers a parallel turn, and its SDK waits out a rate limit in real time.
agent:
  command: [node, --import, tsx, agent.ts]
user: [Is Paris or 北京 warmer?, Thanks.]
script:
  - call: [{get_weather: {city: Paris}}, {get_weather: {city: 北京}}]
  - say: 北京, by 8 degrees.
  - say: You're welcome.
faults:
  - rate_limit: {request: 2, retry_after: 1}
expect:
  printed: "北京, by 8 degrees.\nYou're welcome.\n"
  tool_calls:
    - [{get_weather: {city: Paris}}, {get_weather: {city: 北京}}]
  waits: [{min: 0.99}]
  snapshot: true
