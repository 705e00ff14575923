"""Seeded searches for faults that break an invariant. Start at `campaign.py`.

A request gets only the faults that the provider could send to it, as each fault's class says:

- One that forces a call, or has a schema that the provider enforces, gets no `empty_reply` and no `toggle_preamble`.
- One with an enforced schema or a `strict` tool gets no `invalid_output`. In JSON mode its fields may be wrong, but
  it has no code fence.
- One that names the tool to call gets no `unknown_tool`.
- One that offers no tool that the provider runs gets no `pause_turn`, and no `split_text` except on Gemini.
- One for a model that thinks only when asked, and that does not ask, gets no `thinking_first` and no `thinking_only`.
- One for OpenAI's own chat completions gets no `server_quirk`, and one for Bedrock or Gemini gets no `retry_after`.

A run in which a moved or repeated fault meets a request that rules it out is not judged. An overload is `overloaded`
where the provider's status for it is 529, and otherwise `http_error` with the provider's status.
"""
