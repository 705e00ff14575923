"""What the tests of both rule tables share."""

from dataclasses import dataclass, field

from harness.wire.rules import Context


@dataclass
class Case:
    rule: str
    body: object
    message: str
    """How the API's message starts."""
    severity: str = "error"
    param: str | None = None
    status: int = 400
    context: dict = field(default_factory=dict)


def assert_breaks(api, case):
    found = api.check(case.body, Context(**case.context))
    first = next((violation for violation in found if violation.severity == "error"), None) or found[0]
    assert (first.rule, first.severity) == (case.rule, case.severity)
    assert (first.error.status, first.error.param) == (case.status, case.param)
    assert first.error.message.startswith(case.message)

    for severity in ("error", "warning", "off"):
        changed = api.check(case.body, Context(**case.context, severities={case.rule: severity}))
        assert {v.severity for v in changed if v.rule == case.rule} == {severity} - {"off"}
        assert [v for v in changed if v.rule != case.rule] == [v for v in found if v.rule != case.rule]
