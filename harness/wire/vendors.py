"""The vendors whose own API imitates chat completions, and the quirks that each is known to have.

Any other host may run any server, so it may have every quirk. Comments name the reports that were checked.
"""

from harness.wire.quirks import QuirkName

MISTRAL = "api.mistral.ai"
OPENROUTER = "openrouter.ai"

_OTHER_NAMES = {"moonshot": ("kimi",), "googleapis": ("google", "gemini")}

# openclaw/openclaw#51593 (ids)
_MOONSHOT: tuple[QuirkName, ...] = ("reasoning_field", "punctuated_ids", "reused_ids", "role_only_delta")

VENDORS: dict[str, tuple[QuirkName, ...]] = {
    # spring-projects/spring-ai#6374 (empty ids in later deltas)
    "api.deepseek.com": ("reasoning_field", "null_fields", "comments", "blank_name_in_deltas"),
    # microsoft/semantic-kernel#6316 (whole calls)
    MISTRAL: ("calls_in_one_chunk", "finish_with_last_delta", "null_fields"),
    "api.moonshot.ai": _MOONSHOT,
    "api.moonshot.cn": _MOONSHOT,
    # googleapis/python-genai#2868 (`stop`), microsoft/autogen#4878 (empty ids)
    "generativelanguage.googleapis.com": (
        "one_index",
        "no_index",
        "calls_in_one_chunk",
        "empty_ids",
        "stop_with_calls",
        "finish_with_last_delta",
        "usage_in_each_chunk",
    ),
    # It passes on the ids, the arguments and the text of the server behind it. Its field for reasoning is another.
    OPENROUTER: (
        "comments",
        "error_with_200",
        "null_fields",
        "usage_without_choices",
        "finish_without_calls",
        "stop_with_calls",
        "empty_arguments",
        "punctuated_ids",
        "reused_ids",
        "think_tags",
        "no_finish_reason",  # Koog's `OpenRouterChoice` allows for null.
    ),
}


def may_have(host: str, quirk: QuirkName) -> bool:
    """Whether the server of chat completions at this host may have the quirk."""
    return host not in VENDORS or quirk in VENDORS[host]


def is_named_in(text: str, host: str) -> bool:
    """Whether a text, such as `DEEPSEEK_BASE_URL`, has the name of the vendor at this host."""
    name = host.split(".")[-2]
    return any(one in text.lower().replace("_", "") for one in (name, *_OTHER_NAMES.get(name, ())))
