description: The client disconnects while a tool runs, and the chat goes on.
extends: shop.yaml
user:
  - {post: /chat/1, json: {text: "Is there any green tea?"}}
  - {post: /chat/1, json: {text: "Are you there?"}}
script:
  - call: {check_stock: {item: green tea}}
  - {when: Interrupted, say: I was interrupted. Shall I look again?}
faults:
  - cancel: {tool: check_stock}
expect: {answer: {contains: I was interrupted}}
