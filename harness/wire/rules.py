"""What a rule is, and how a table of them is applied to a request."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from harness.wire.model import ApiError, Reply

Severity = Literal["error", "warning", "off"]
View = TypeVar("View")


@dataclass(frozen=True, slots=True)
class Rule(Generic[View]):
    id: str
    severity: Severity
    summary: str
    evidence: str
    check: Callable[[View], Iterable[str | ApiError]]
    """Yields the API's own message for each place that breaks the rule. A bare message is a 400."""


@dataclass(frozen=True, slots=True)
class Violation:
    rule: str
    severity: Severity
    error: ApiError


class Served:
    """What the provider remembers of its own replies."""

    def remember(self, reply: Reply, request: dict[str, Any]) -> None:
        """Notes a reply that was sent in answer to `request`."""


@dataclass(slots=True)
class Context:
    """What a request is checked against, besides its own body."""

    severities: Mapping[str, Severity] = field(default_factory=dict)
    """The user's changes to the table, by rule id."""
    models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The user's additions to the table of what models support, by name pattern."""
    served: Served = field(default_factory=Served)
    context_window: int | None = None
    """Set by a scenario, in place of the model's own."""
    estimated_tokens: int = 0
    size_bytes: int = 0
    counting_tokens: bool = False


def apply(rules: Sequence[Rule[View]], view: View, context: Context) -> list[Violation]:
    found = []
    for rule in rules:
        severity = context.severities.get(rule.id, rule.severity)
        if severity != "off":
            for broken in rule.check(view):
                found.append(Violation(rule.id, severity, ApiError(400, broken) if isinstance(broken, str) else broken))
    return found
