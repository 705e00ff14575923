agent: {main: repl.py}
user: [Keep a note., And another.]
explore: {include: [tool_cancel]}
