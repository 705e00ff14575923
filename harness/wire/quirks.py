"""The unusual ways in which servers spell a reply. Each format's `write_with_quirk` writes its own.

Those of chat completions have been reported of servers that only imitate it, such as Ollama, vLLM, SGLang, LiteLLM,
OpenRouter and Gemini's imitation. Those of the other formats have been reported of the provider's own server.
"""

import re
from typing import Literal, NamedTuple

from harness.base.json_data import mapping
from harness.model.messages import Prompt

QuirkName = Literal[
    "one_index",
    "no_index",
    "index_from_one",
    "interleaved_calls",
    "calls_in_one_chunk",
    "name_in_each_delta",
    "blank_name_in_deltas",
    "empty_ids",
    "same_ids",
    "reused_ids",
    "punctuated_ids",
    "long_ids",
    "stop_with_calls",
    "empty_arguments",
    "null_fields",
    "finish_with_last_delta",
    "usage_without_choices",
    "no_usage",
    "no_done",
    "comments",
    "error_with_200",
    "no_ids",
    "empty_tool_calls",
    "usage_in_each_chunk",
    "reasoning_field",
    "think_tags",
    "finish_without_calls",
    "finish_with_empty_calls",
    "late_name",
    "late_id",
    "role_only_delta",
    "no_finish_reason",
    "no_candidates",
    "finish_without_content",
    "finish_without_parts",
    "calls_in_separate_chunks",
    "late_usage",
    "commentary_first",
    "end_turn_with_calls",
    "tool_use_without_calls",
]

ANNOUNCE_MISSING_CALLS: tuple[QuirkName, ...] = (
    "finish_without_calls",
    "finish_with_empty_calls",
    "tool_use_without_calls",
)
"""The reply says that it stopped for calls, and has none."""
COMMENTARY = "I will put the answer together now."
"""What the model says first under `commentary_first`."""
UPSTREAM_ERROR = "The upstream provider returned an error."
"""The message under `error_with_200`."""
_IMITATED = "openai"

REASONING = "I should work out what is being asked first."
"""What the model thinks under `reasoning_field` and `think_tags`."""
THOUGHT = f"<think>\n{REASONING}\n</think>\n\n"
REASONING_FIELD = "reasoning_content"

_THINKS = r"deepseek-(r1|reasoner|v4)|qwen-?3|qwq|kimi-k2(\.[5-9]|-thinking)|glm-?(4\.[5-9]|5)|minimax-m|mimo|gpt-oss"
_THINKS_IN_ITS_TEXT = r"deepseek-r1|qwen-?3(?!.*(coder|instruct))|qwq|minimax-m"
_HAS_PHASES = r"gpt-(5\.3-codex|5\.[4-9]|[6-9])"
_NEEDS_ITS_REASONING = re.compile(r"deepseek-(reasoner|v4)|kimi-k2(\.[5-9]|-thinking)|mimo", re.IGNORECASE)


class Quirk(NamedTuple):
    what: str
    """Completes the sentence "the reply ..."."""
    fix: str
    calls: Literal[0, 1, 2] = 0
    """How many calls a reply needs to show it."""
    needs_stream: bool = False
    models: str = ""
    """A pattern for the names of the models with which exploration tries it. By default, all."""
    is_rare: bool = False
    """So few servers have it that an agent need not be built for it, and a finding is `low`."""
    api: str = _IMITATED
    """The name of the format that has it."""

    def is_sent_by(self, api: str, *, is_compatible_server: bool) -> bool:
        return api == self.api and (is_compatible_server or api != _IMITATED)


_NEW_CALL = "Start a new call when a delta has a new id, whatever its `index`."
_BY_INDEX = "Keep the calls in a dict by `index`, and add each delta to its own call."
_BY_POSITION = "Tell calls apart by their place in the reply, or give each an id of your own."
_BY_CALLS = "Go by whether the reply has calls, and not by why it stopped."
_FROM_ANY_DELTA = "Keep the calls by `index`, and take a call's id and name from whichever delta has them."
_MAY_BE_BARE = "Allow for a chunk with no `candidates`, and for a candidate with no `content` or no `parts`."
_REPLACE_IDS = "Replace the ids of calls and results with ones that the next provider accepts."

QUIRKS: dict[QuirkName, Quirk] = {
    "one_index": Quirk("streamed all its calls under the index 0", _NEW_CALL, 2, True),
    "no_index": Quirk("streamed its calls whole, with no index", _NEW_CALL, 2, True),
    "index_from_one": Quirk("numbered its calls from 1", _BY_INDEX, 1, True),
    "interleaved_calls": Quirk("streamed the pieces of its calls in turns", _BY_INDEX, 2, True),
    "calls_in_one_chunk": Quirk(
        "had all its calls whole in one chunk", "Read every call of a delta, with its name and its arguments.", 2, True
    ),
    "name_in_each_delta": Quirk(
        "repeated a call's id and name in each delta", "Set a call's id and name once. Append only arguments.", 1, True
    ),
    "blank_name_in_deltas": Quirk(
        "had an empty id and name in a call's later deltas", "Ignore an id or a name that is empty.", 1, True
    ),
    "empty_ids": Quirk("gave its calls empty ids", _BY_POSITION, 2),
    "same_ids": Quirk("gave all its calls one id", _BY_POSITION, 2),
    "reused_ids": Quirk("numbered its ids from 0, as each reply does", "Take an id as unique only in its reply.", 1),
    "punctuated_ids": Quirk("had ids with a dot and a colon", _REPLACE_IDS, 1),
    "long_ids": Quirk("had ids of more than 64 characters", _REPLACE_IDS, 1),
    "stop_with_calls": Quirk("had calls, and finished with `stop`", "Run a reply's calls also after `stop`.", 1),
    "empty_arguments": Quirk("had an empty text in place of `{}`", "Read empty arguments as `{}`.", 1),
    "null_fields": Quirk("had null for the fields that it did not use", "Treat a null field as a missing one."),
    "finish_with_last_delta": Quirk(
        "had its last delta in the chunk that finished it", "Read a chunk's delta before its finish reason.", 0, True
    ),
    "usage_without_choices": Quirk(
        "ended with usage in a chunk that had no choices", "Allow for a chunk whose `choices` is empty.", 0, True
    ),
    "no_usage": Quirk("had no usage", "Allow for a reply whose `usage` is null."),
    "no_done": Quirk("ended without `[DONE]`", "Take a stream as whole once it has a finish reason.", 0, True),
    "comments": Quirk("had comment lines between its events", "Skip lines that do not start with `data:`.", 0, True),
    "error_with_200": Quirk(
        "had the status 200, an error and no choices", "Check for `error` before you read `choices`, and try again."
    ),
    "no_ids": Quirk("had calls with no id", _BY_POSITION, 1, is_rare=True),
    "empty_tool_calls": Quirk("had an empty list of calls beside its text", "Treat an empty list of calls as none."),
    "usage_in_each_chunk": Quirk(
        "had its usage so far in each chunk",
        "Read a chunk's choices even if it has usage, and keep only the last usage.",
        0,
        True,
    ),
    "reasoning_field": Quirk(
        f"had the model's reasoning in `{REASONING_FIELD}`",
        f"Keep `{REASONING_FIELD}` apart from the text, and send it back in the message that has the calls.",
        models=_THINKS,
    ),
    "think_tags": Quirk(
        "began its text with the model's reasoning in `<think>` tags",
        "Remove a leading `<think>` block before you use the text. In a stream, a tag may be split over chunks.",
        models=_THINKS_IN_ITS_TEXT,
    ),
    # NousResearch/hermes-agent#75926 (GitHub Copilot), zendev-sh/goai#112 (OpenRouter)
    "finish_without_calls": Quirk("finished with `tool_calls`, and had only text", _BY_CALLS),
    "finish_with_empty_calls": Quirk("finished with `tool_calls`, and had text and an empty list of calls", _BY_CALLS),
    # vercel/ai#14722, jjang-ai/vmlx#244
    "late_name": Quirk("streamed a call's name after the start of its arguments", _FROM_ANY_DELTA, 1, True),
    # Zoo-Code-Org/Zoo-Code#695
    "late_id": Quirk(
        "streamed a call's id and name after the start of its arguments", _FROM_ANY_DELTA, 1, True, is_rare=True
    ),
    # cline/cline#12132
    "role_only_delta": Quirk(
        "began with a delta that had only its role", "Start the text at the first delta that has `content`.", 0, True
    ),
    # vercel/ai#11348, XiaomiMiMo/MiMo-Code#2244. Only in a whole body: a stream without one looks cut off.
    "no_finish_reason": Quirk(
        "had a whole answer and no finish reason",
        "Reject the finish reasons that mean a cut or a block, such as `length`, and allow for a missing one.",
        is_rare=True,
    ),
    # googleapis/python-genai#226, vercel/ai#3637
    "no_candidates": Quirk("had a chunk with usage and no candidates", _MAY_BE_BARE, 0, True, api="gemini"),
    # agentjido/req_llm#638
    "finish_without_content": Quirk("ended with a candidate that had no content", _MAY_BE_BARE, 0, True, api="gemini"),
    # pydantic/pydantic-ai#2631
    "finish_without_parts": Quirk("ended with a content that had no parts", _MAY_BE_BARE, 0, True, api="gemini"),
    # openlit/openlit#1400, NousResearch/hermes-agent#57939
    "calls_in_separate_chunks": Quirk(
        "had each call in a chunk of its own",
        "Gather the parts of all chunks, and send them back as one turn.",
        2,
        True,
        api="gemini",
    ),
    # Portkey-AI/gateway#934. Only Vertex does this.
    "late_usage": Quirk(
        "had counts of tokens only in its last chunk", "Allow for a count that is missing.", 0, True, api="gemini"
    ),
    # langchain4j/langchain4j#6403, JetBrains/koog#1961
    "commentary_first": Quirk(
        "had a message of commentary before the one with its answer",
        "Read every message of the output, or take the one whose `phase` is `final_answer`.",
        models=_HAS_PHASES,
        api="openai-responses",
    ),
    # strands-agents/harness-sdk#767
    "end_turn_with_calls": Quirk("had calls, and stopped with `end_turn`", _BY_CALLS, 1, is_rare=True, api="bedrock"),
    # strands-rl/strands-env#252
    "tool_use_without_calls": Quirk(
        "stopped with `tool_use`, and had only text", _BY_CALLS, is_rare=True, api="bedrock"
    ),
}


def is_likely(quirk: QuirkName, prompt: Prompt) -> bool:
    """Whether a server may have this quirk with the request's model."""
    if quirk == "reasoning_field" and _thinking(prompt):
        return _thinking(prompt) == "enabled"
    if quirk == "think_tags" and prompt.constraints.output_schema is not None:
        return False  # The server then holds the whole text to JSON.
    if quirk == "commentary_first" and prompt.constraints.output_schema is not None:
        return False  # Commentary would have to fit the schema too.
    if quirk in ANNOUNCE_MISSING_CALLS and not prompt.tools:
        return False
    return bool(re.search(QUIRKS[quirk].models, prompt.model, re.IGNORECASE))


def needs_reasoning_back(prompt: Prompt) -> bool:
    """Whether the model's own API rejects calls that come back without their reasoning, as DeepSeek's and Kimi's do."""
    if _thinking(prompt):
        return _thinking(prompt) == "enabled" and bool(re.match("deepseek|kimi|mimo", prompt.model, re.IGNORECASE))
    return bool(_NEEDS_ITS_REASONING.match(prompt.model))


def _thinking(prompt: Prompt) -> object:
    return mapping(prompt.params.get("thinking")).get("type")
