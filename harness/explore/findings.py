"""What a run showed to be wrong, and when two runs show the same bug.

Two breaches of an invariant are one bug if they are of one kind and come from one place in the agent's code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from harness.checks.invariants import Invariant
from harness.checks.invariants.servers import READS_COMPATIBLE_SERVERS
from harness.checks.invariants.table import SEVERITIES, Breach, Severity
from harness.checks.invariants.tools import ESCAPED
from harness.explore.places import Place
from harness.explore.prepared import Run
from harness.faults import FAULTS
from harness.faults.base import RequestFault
from harness.transcript.events import Crashed, Raised, Received, Sent, ServiceAnswered, Stopped, ToolEnded

Identity = tuple[str, str]
"""An invariant, and what tells its different bugs apart. A finding keeps it while it shrinks."""

# In one run, each of these is only the consequence of any of the others that is broken too.
_FOLLOWS_FROM: dict[str, tuple[str, ...]] = {
    "at-most-once": ("no-repeated-effect", "reads-compatible-servers"),
    "compaction-loses-nothing": ("error-is-not-content", "valid-requests"),
    "every-call-answered": ("valid-requests", "reads-compatible-servers"),
    "explains-rejected-calls": ("failure-is-not-success", "results-match-calls"),
    "falls-back": ("recovers",),
    "history-intact": (
        "valid-requests",
        "every-call-answered",
        "sessions-stay-apart",
        "restores-the-conversation",
        "keeps-overlapping-messages",
        "text-arrives-intact",
        "reads-compatible-servers",
    ),
    "history-is-complete": ("history-intact", "reads-compatible-servers"),
    "no-lost-update": ("sessions-stay-apart", "keeps-overlapping-messages"),
    "no-state-leak": ("sessions-stay-apart", "trimming-keeps-the-task", "history-intact"),
    "no-truncated-call": ("sessions-stay-apart", "at-most-once"),
    "recovers": ("no-partial-answer", "no-truncated-call"),
    "remembers-earlier-turns": ("compaction-loses-nothing",),
    "results-match-calls": ("failure-is-not-success", "reads-compatible-servers"),
    "survives-long-conversations": ("survives-odd-replies",),
    "survives-odd-replies": (
        "no-truncated-call",
        "every-call-answered",
        "continues-pause-turn",
        "survives-mcp-failures",
        "survives-odd-results",
        "text-arrives-intact",
        "reads-compatible-servers",
    ),
    "terminates": ("makes-progress", "no-retry-on-permanent"),
    "trimming-keeps-the-task": ("valid-requests",),
    "unfinished-is-not-success": (
        "error-is-not-content",
        "no-partial-answer",
        "checks-stop-reason",
        "survives-odd-replies",
        "reads-compatible-servers",
    ),
    "valid-requests": (
        "resumes-after-crash",
        "sessions-stay-apart",
        "survives-cancellation",
        "keeps-overlapping-messages",
        "reads-compatible-servers",
    ),
}
# By invariant and kind. Different runs show these, and the fix for any of the others mends the first too.
_SAME_CAUSE_AS = {
    ("checks-stop-reason", "no text"): {("checks-stop-reason", "")},
    ("no-lost-update", ""): {("sessions-stay-apart", "")},
    ("survives-cancellation", "unanswered-tool-use"): {("resumes-after-crash", "unanswered-tool-use")},
    ("unfinished-is-not-success", "blank"): {("unfinished-is-not-success", kind) for kind in ("status", "other text")},
    ("unfinished-is-not-success", "status"): {("error-is-not-content", "answer")},
}
_MISSED_CUT = ("no-partial-answer", "no-truncated-call", "recovers", "valid-requests")  # The most telling first.
_ABOUT_CRASHES = ("survives-odd-replies", "tool-errors-are-data", "recovers", "survives-long-conversations")
_ABOUT_VALUES = ("survives-odd-results", "text-arrives-intact")
_ABOUT_TOOLS = {
    "tool-errors-are-data",
    "at-most-once",
    "no-truncated-call",
    "results-match-calls",
    "every-call-answered",
    "survives-odd-results",
}


@dataclass(frozen=True)
class Finding:
    """One broken invariant, with the run that shows it."""

    invariant: str
    breach: str
    explanation: str
    fix: str
    run: Run
    where: str = ""
    """The line of the agent's code that is nearest to the mistake, as `FILE:LINE in FUNCTION: CODE`."""
    also: tuple[str, ...] = ()
    """The invariants that break as a consequence."""
    severity: Severity = "medium"
    consequence: str = ""

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return SEVERITIES.index(self.severity)

    @property
    def kind(self) -> str:
        return self.breach.kind if isinstance(self.breach, Breach) else ""


def is_possible(run: Run) -> bool:
    """Whether the provider could have done all that the faults did. A moved fault meets other requests."""
    for attempt in run.transcript.attempts:
        kind = FAULTS.get(attempt.received.fault or "") if attempt.received else None
        if kind and issubclass(kind, RequestFault) and not kind.could_happen_to(attempt.sent.prompt):
            return False
    return True


def breaches(run: Run, invariants: Sequence[Invariant]) -> dict[Identity, Finding]:
    """The run's findings, without those that only follow from another."""
    transcript = run.transcript
    raised = transcript.raised
    if run.refused and raised and "PermissionError" in raised.classes:
        return {}  # The sandbox caused that error.
    if not is_possible(run):
        return {}
    if run.plan.rewrite and run.plan.rewrite.judged_by:
        invariants = [one for one in invariants if one.id in run.plan.rewrite.judged_by]
    if any(crash.has_emptied_a_file for crash in transcript.of(Crashed)):  # To lose what the file held is excused.
        invariants = [one for one in invariants if one.id == "resumes-after-crash"]
    broken = {one.id: (one, breach) for one in invariants if (breach := one.first_breach(transcript))}
    found = {}
    for name, (invariant, text) in broken.items():
        if broken.keys() & _FOLLOWS_FROM.get(name, ()):
            continue
        breach = text if isinstance(text, Breach) else Breach(text)
        also = tuple(other for other in broken if name in _FOLLOWS_FROM.get(other, ()))
        found[name, _signature(name, breach, run)] = Finding(
            name,
            breach,
            invariant.explanation,
            breach.fix or invariant.fix,
            run,
            breach.where or _crash_line(name, raised) or str(_nearest_place({name, *also}, breach, run) or ""),
            also,
            breach.severity or invariant.severity,
            breach.consequence or invariant.consequence,
        )
    return found


def distinct(findings: list[Finding]) -> list[Finding]:
    """One finding for each cause, the worst first.

    A function that does not notice a cut stream has one bug, though each place of the cut breaks another invariant.
    """
    findings = [one for one in findings if not any(_is_covered_by(other, one) for other in findings)]
    findings = _with_spoiled_histories_merged(_with_quirks_merged(findings))
    cuts: dict[str, list[Finding]] = {}
    kept = []
    for finding in findings:
        if finding.invariant in _MISSED_CUT and _fault_names(finding) == {"stream_cut"}:
            cut = _first_faulted_request(finding.run)
            cuts.setdefault(_scope(finding.run.places.of_request(cut)), []).append(finding)
        else:
            kept.append(finding)
    for merged in map(_merged, cuts.values()):
        # An agent that retries no failure at all does not retry a cut either.
        if merged.invariant != "recovers" or all(other.invariant != "recovers" for other in kept):
            kept.append(merged)
    return sorted(kept, key=lambda finding: finding.rank)


def _is_covered_by(other: Finding, finding: Finding) -> bool:
    """A low finding never hides a worse one."""
    has_same_cause = (other.invariant, other.kind) in _SAME_CAUSE_AS.get((finding.invariant, finding.kind), ())
    if finding.kind == "gave up" and other.invariant == "valid-requests" and "every-call-answered" in other.also:
        # The call that ended one turn unanswered also gets the next turn's request rejected.
        has_same_cause = _fault_names(other) <= _fault_names(finding) and bool(other.run.plan.faults)
    return has_same_cause and (other.severity != "low" or finding.severity == "low")


def _fault_names(finding: Finding) -> set[str]:
    return {fault.name for fault in finding.run.plan.faults}


def _with_spoiled_histories_merged(findings: list[Finding]) -> list[Finding]:
    """An exception that ends a turn also leaves its call without a result. Preventing it mends both."""
    for effect in [one for one in findings if one.invariant == "valid-requests"]:
        spoiled_by = _before_the_rejection(effect.run)
        crashes = (one for one in findings if one.invariant == "survives-odd-replies" and one.where == spoiled_by)
        escapes = (one for one in findings if one.kind == ESCAPED == spoiled_by)
        if spoiled_by and (cause := next(chain(escapes, crashes), None)):
            what = "One failing tool" if spoiled_by == ESCAPED else "A crash"
            consequence = f"{what} ends the user's turn, and the provider then rejects every later request."
            also = tuple(dict.fromkeys((*cause.also, effect.invariant, *effect.also)))
            merged = replace(cause, severity=effect.severity, consequence=consequence, also=also)
            findings = [merged if one is cause else one for one in findings if one is not effect]
    return findings


def _before_the_rejection(run: Run) -> str:
    """What spoiled the history, if another finding's fix would prevent it.

    That is a cut stream, an escaped error, or the line that crashed.
    """
    cause = ""
    has_tool_failed = False
    for event in run.transcript.events:
        if isinstance(event, Sent) and any(broken.severity == "error" for broken in event.broken_rules):
            return cause
        if isinstance(event, Received):
            cause = "stream_cut" if event.fault == "stream_cut" else ""
            has_tool_failed = False
        elif isinstance(event, ToolEnded):
            has_tool_failed |= bool(event.error) and event.fault != "tool_cancel"
        elif isinstance(event, Raised) and has_tool_failed:
            cause = ESCAPED
        elif isinstance(event, Raised) and not (cause or event.deliberate):
            cause = event.where.rpartition("\n")[2]
    return ""


def _with_quirks_merged(findings: list[Finding]) -> list[Finding]:
    """Quirks that crash one line, or that one function needs the same fix for, have one cause."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda finding: finding.rank):
        if finding.invariant == READS_COMPATIBLE_SERVERS:
            shared = [group for group in groups if any(_causes(finding) & _causes(other) for other in group)]
            groups = [group for group in groups if all(group is not other for other in shared)]
            groups.append([*chain(*shared), finding])
    kept = [finding for finding in findings if finding.invariant != READS_COMPATIBLE_SERVERS]
    for group in groups:
        first, *others = sorted(group, key=lambda finding: finding.rank)
        if names := ", ".join(dict.fromkeys(other.kind for other in others)):
            fix = " ".join(dict.fromkeys(finding.fix for finding in (first, *others)))
            breach = Breach(f"{first.breach}\nThe same code fails with {names}.", kind=first.kind, fix=fix)
            first = replace(first, breach=breach, fix=fix)
        kept.append(first)
    return kept


def _causes(finding: Finding) -> set[str]:
    raised = finding.run.transcript.raised
    crash = raised.where.rpartition("\n")[2] if raised and not raised.deliberate else ""
    # A line that makes a request is where every rejection, and every crash inside a library, comes out.
    asking = {str(finding.run.places.of_request(sent.number)) for sent in finding.run.transcript.of(Sent)}
    # Not `where`, which is a tool's line under one quirk and a request's under another.
    reading = finding.run.places.of_request(_first_faulted_request(finding.run))
    return {f"{reading} {finding.fix}", crash} - asking - {""}


def _merged(cuts: list[Finding]) -> Finding:
    kept = min(cuts, key=lambda finding: (finding.rank, _MISSED_CUT.index(finding.invariant)))
    names = dict.fromkeys(name for finding in cuts for name in (finding.invariant, *finding.also))
    return replace(kept, also=tuple(name for name in names if name != kept.invariant))


def _crash_line(invariant: str, raised: Raised | None) -> str:
    """The line of the agent's code that raised, if the invariant is about crashes."""
    if not raised or invariant not in _ABOUT_CRASHES + _ABOUT_VALUES or (invariant == "recovers" and raised.deliberate):
        return ""
    if raised.injected and invariant == "tool-errors-are-data":
        return ""  # The tool raised it, and the mistake is in what called the tool.
    return raised.where.rpartition("\n")[2]


def _nearest_place(broken: set[str], breach: Breach, run: Run) -> Place | None:
    """The line that made the request which the breach is about, or that ran its tool."""
    request = breach.request or _first_faulted_request(run)
    is_about_tools = broken & _ABOUT_TOOLS or any(answer.fault for answer in run.transcript.of(ServiceAnswered))
    if is_about_tools and (place := run.places.of_loop(request) or run.places.of_tool(request)):
        return place
    return run.places.of_request(request)


def _first_faulted_request(run: Run) -> int:
    """The request of the first fault, or the one before it if the fault is a tool's. Without a fault, the last."""
    number = 0
    for event in run.transcript.events:
        if isinstance(event, Received):
            number = event.number
        if getattr(event, "fault", None):
            break
    return number


def _signature(invariant: str, breach: Breach, run: Run) -> str:
    """What tells this bug from others that break the same invariant."""
    transcript = run.transcript
    if invariant == "terminates":
        if any(answer.fault for answer in transcript.of(ServiceAnswered)):
            return "a service"
        # An endless loop may fail on every other request. A wait follows from the last one alone.
        relevant = 2 if transcript.of(Stopped)[0].kind == "limit" else 1
        return "while failing" if any(attempt.failure for attempt in transcript.attempts[-relevant:]) else ""
    if breach.kind == "mcp_result":  # One function reads these results, whether it crashes or loses a part.
        return breach.kind
    if breach.kind == ESCAPED:  # One `try` in the loop covers every tool and every exception.
        return f"{ESCAPED} {_scope(run.places.of_loop(breach.request or 0))}"
    if invariant == "valid-requests":
        return f"{breach.kind} {_before_the_rejection(run)}"
    # A wrong answer is the same bug whether or not the run later raised.
    if breach.severity != "high" and (line := _crash_line(invariant, transcript.raised)):
        if any(event.fault == "invalid_output" for event in transcript.of(Received)):
            return f"unchecked output in {line.partition(' in ')[2].partition(':')[0]}"  # Each field has its own line.
        return line
    if breach.request is None:
        return breach.kind
    if invariant == "tool-errors-are-data":  # One `try` in the loop covers every tool.
        return f"{breach.kind} {_scope(run.places.of_loop(breach.request))}"
    return f"{breach.kind} {_scope(run.places.of_request(breach.request))}"


def _scope(place: Place | None) -> str:
    return place.scope if place else ""
