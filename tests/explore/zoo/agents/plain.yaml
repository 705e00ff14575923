agent: {entry: plain.py:run}
user: [Refund my order., And the other one.]
