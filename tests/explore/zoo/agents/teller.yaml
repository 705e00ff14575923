agent: {entry: teller.py, setup: teller = Teller(), invoke: teller.reply(user)}
user: [Pay the gas bill., "yes"]
script:
  - call: {look_up: {bill: gas}}
  - call: {pay: {bill: gas}}
  - say: Shall I pay it?
  - say: The gas bill is paid.
