agent: {entry: reasoner.py:solve}
user: Pay the gas bill, and tell me what is left.
script:
  - say: |-
      Thought: First the bill.
      Action: pay_bill
      Action Input: {"bill": "gas"}
  - say: |-
      Thought: Now the balance.
      Action: get_balance
      Action Input: {"account": "main"}
  - say: "Final Answer: It is paid, and 20 is left."
