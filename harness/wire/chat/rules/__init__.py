"""What the chat completions API rejects. Where the evidence is weak or conflicts, a rule is only a warning."""

from dataclasses import replace
from typing import Any

from harness.wire.chat.rules import (
    limits,
    model_support,
    pairing,
    parameters,
    shape,
    structured_output,
    templates,
    tools,
)
from harness.wire.chat.rules.view import ChatRequest
from harness.wire.rules import Context, Rule, Severity, Violation, apply

# Servers that imitate the API accept much that these rule out, so there they are warnings.
_OPENAIS_OWN = [*parameters.RULES, *structured_output.RULES, *model_support.RULES]
_AS_WARNINGS: dict[str, Severity] = {rule.id: "warning" for rule in _OPENAIS_OWN}

RULES: list[Rule[ChatRequest]] = [
    *shape.RULES,
    *tools.RULES,
    *_OPENAIS_OWN,
    *pairing.RULES,
    *templates.RULES,
    *limits.RULES,
]


def check(body: Any, context: Context) -> list[Violation]:
    request = ChatRequest(body, context)
    if not request.is_for_openai:
        context = replace(context, severities={**_AS_WARNINGS, **context.severities})
    return apply(RULES, request, context)
