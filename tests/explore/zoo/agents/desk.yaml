agent: {entry: desk.py, setup: desk = Desk(), invoke: desk.reply(user)}
user: [Book me a room., And another.]
explore: {include: [tool_cancel]}
