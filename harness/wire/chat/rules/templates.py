"""Rules on the order of messages that the chat templates of some open models enforce. OpenAI takes any order."""

import re
from itertools import pairwise

from harness.wire.chat.rules.view import ChatRequest
from harness.wire.rules import Broken, Table
from harness.wire.vendors import MISTRAL, OPENROUTER, VENDORS

RULES: Table[ChatRequest] = Table()

_MISTRAL = re.compile(r"(mis|mix|minis|magis|codes|devs|pix)tral", re.IGNORECASE)
_TAKES_ONE_SYSTEM_MESSAGE = re.compile(r"qwen-?3\.[5-9]", re.IGNORECASE)
_FINE_TUNE = re.compile("hermes|dolphin|openorca|zephyr", re.IGNORECASE)
_OUT_OF_ORDER_FOR_MISTRAL = {("assistant", "system"), ("tool", "system"), ("tool", "user")}
_OLLAMAS_PORT = "11434"


@RULES.rule("message-order", "warning")
def message_order(request: ChatRequest) -> Broken:
    """A Mistral model gets a `system` message after a reply, or a `system` or `user` message straight after a result.
    Or Qwen 3.5 or later gets a `system` message that is not the first. It depends on the server's template.

    Evidence: https://github.com/spring-projects/spring-ai/issues/4170;
    https://github.com/NousResearch/hermes-agent/issues/20154; Qwen's message is quoted in public source files:
    “System message must be at the beginning”
    """
    model = request.model_name
    host, _, port = (request.context.headers or {}).get("host", "").partition(":")
    is_ollama = port == _OLLAMAS_PORT or (":" in model and host not in VENDORS)
    if is_ollama or _FINE_TUNE.search(model):  # These have templates of their own.
        return
    if _MISTRAL.search(model) and (host in (MISTRAL, OPENROUTER) or host not in VENDORS):
        for before, role in pairwise(request.roles):
            if (before, role) in _OUT_OF_ORDER_FOR_MISTRAL:
                yield f"Unexpected role '{role}' after role '{before}'"
    # A name without a size, such as `qwen3.5-plus`, is that of a hosted model, whose template is not public.
    elif _TAKES_ONE_SYSTEM_MESSAGE.search(model) and re.search(r"\d[bB]\b", model) and "system" in request.roles[1:]:
        yield "System message must be at the beginning."
