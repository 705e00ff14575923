from typing import Any

from harness.wire.rules import Context, Rule, Violation, apply

RULES: list[Rule[Any]] = []


def check(body: Any, context: Context) -> list[Violation]:
    return apply(RULES, body, context)
