agent: {entry: editor.py:run, scratch: true}
user: Note down tea and milk.
tools:
  add_line: {patch: editor.py:Notes.add_line}
script:
  - call: [{add_line: {line: tea}}, {add_line: {line: milk}}]
  - say: Both are in your notes now.
