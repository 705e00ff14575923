"""Writes a campaign's report as text, for the command and for a scenario with an `explore` key."""

import os
from collections import Counter

from harness.base.text import as_json, count, printable
from harness.explore.branches import unreached_handlers
from harness.explore.campaign import Report
from harness.explore.findings import Finding
from harness.explore.situations import SITUATIONS
from harness.redaction.redactor import Redaction
from harness.transcript.events import UserTurn


def describe(finding: Finding) -> str:
    """A finding's consequence, and then labelled rows."""
    faults = [f"{fault.name} {_inline_yaml(fault.fields)}" for fault in finding.run.plan.faults]
    if (schedule := finding.run.plan.schedule) is not None:
        faults.append(f"threads and tasks take the order of clock.schedule: {schedule}")
    if growth := finding.run.plan.growth:
        faults += growth.described(len(finding.run.transcript.of(UserTurn)))
    if rewrite := finding.run.plan.rewrite:
        faults.append(rewrite.description)
    also = f"breaks {', '.join(finding.also)}" if finding.also else ""
    rows = [
        ("When", "\n".join(faults) or "no fault is needed"),
        ("What", finding.run.transcript.redaction.text(finding.breach)),
        ("Where", finding.where),
        ("Also", also),
        ("Rule", finding.explanation),
        ("Fix", finding.fix),
    ]
    lines = [f"{label + ':':<7}" + text.replace("\n", "\n       ") for label, text in rows if text]
    return redacted("\n".join([consequence(finding), *lines]), finding.run.transcript.redaction.without_patterns())


def consequence(finding: Finding) -> str:
    """The severity, and what a user of the agent suffers. A user's own invariant may not say that."""
    return f"{finding.severity.capitalize()}: {finding.consequence or f'{finding.invariant} is broken.'}"


def redacted(text: str, redaction: Redaction | None = None) -> str:
    """The text without secrets, control characters and the working directory."""
    return printable((redaction or Redaction()).text(text).replace(os.path.join(os.getcwd(), ""), ""))


def headline(report: Report) -> str:
    early = f", ended early because {report.ended_early}" if report.ended_early else ""
    text = f"{count(len(report.findings), 'finding')} in {count(report.runs, 'run')} (seed {report.seed}{early})"
    totals = Counter(finding.severity for finding in report.findings)
    return f"{text}: {', '.join(f'{total} {name}' for name, total in totals.items())}" if totals else text


def coverage(report: Report) -> list[str]:
    """Lines that say what was replaced, waived, reached and not reached."""
    groups = {
        "Reached": [name for name in SITUATIONS if name in report.reached],
        "Not reached": [name for name in SITUATIONS if name not in report.reached],
    }
    waived = [f"Waived {name}: {reason}" for name, reason in report.scenario.spec.waive.items()]
    return [
        *report.scenario.notes,
        *waived,
        *(f"{title}: {'; '.join(names)}" for title, names in groups.items() if names),
        *(f"Error handling that no run reached: {place}" for place in unreached(report)),
    ]


def unreached(report: Report) -> list[str]:
    """The lines of the agent's own error handling that no run entered."""
    redaction = report.baseline.transcript.redaction.without_patterns()
    return [redacted(str(place), redaction) for place in unreached_handlers(report.branches)]


def _inline_yaml(fields: dict[str, object]) -> str:
    shown = {
        key: value if isinstance(value, str) and value.isidentifier() else as_json(value)
        for key, value in fields.items()
    }
    return "{" + ", ".join(f"{key}: {value}" for key, value in shown.items()) + "}"
