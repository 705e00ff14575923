agent: {entry: streamer.py:run}
user: [Send the report., And once more.]
explore: {include: [tool_hang, tool_cancel]}
