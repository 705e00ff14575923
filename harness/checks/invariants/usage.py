"""The invariant of the token counts that an agent reports."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.checks.invariants.table import Breach, invariant, only_explored
from harness.model.messages import Usage
from harness.transcript import Transcript
from harness.transcript.events import Crashed, Embedded, Raised, Received, ToolEnded
from harness.transcript.results import leaves, result_of
from harness.transcript.view import Turn, printed, view

_LABELS = {
    "input": r"(total)?(input|prompt|request)tokens?(count)?|(usage|tokens)(in|input|prompt)",
    "output": r"(total)?(output|completion|response)tokens?(count)?|(usage|tokens)(out|output|completion)",
    "total": r"totaltokens?(count|used)?|tokensused|usedtokens|(usage|tokens)total",
}
"""How each count may be named, in lower case and without separators."""
_COUNTS_SOMETHING_ELSE = re.compile("last|context|estimat|approx|max|limit|budget|remain|cache|detail|~", re.IGNORECASE)
_NAME = r"(?:input|output|prompt|completion|total)[ _]tokens|tokens[ _]used"
_IN_TEXT = (
    re.compile(rf"(?P<name>{_NAME})['\"]? ?[:=] ?(?P<count>\d+(,\d{{3}})*)(?![\dkKM]|\.\d)", re.IGNORECASE),
    re.compile(rf"(?<![\d.])(?P<count>\d+(,\d{{3}})*) (?P<name>{_NAME})(?! ?[:=])", re.IGNORECASE),
)


@invariant(
    "reports-true-usage",
    severity="low",
    consequence="Costs and budgets are worked out from a wrong number of tokens.",
    fix="Add each reply's usage once. In a stream, ask for usage, and keep only the last count that arrives.",
    spans_conversations=True,
)
@only_explored
def reports_true_usage(transcript: Transcript) -> Iterator[str]:
    """A count of tokens that the agent returns or prints is the provider's, summed over the turn or the conversation,
    with or without the cached ones."""
    if _has_other_counts(transcript):
        return
    so_far: list[Usage] = []
    for turn in view(transcript).turns:
        received = [event for event in turn.events if isinstance(event, Received)]
        # What a broken reply cost cannot be known, and a turn that raised may have had no chance to count.
        is_unknown = any(one.reply and (one.breakage or one.quirk == "no_usage") for one in received)
        if is_unknown or isinstance(turn.ending, Raised):
            return
        billed = [one.reply.usage for one in received if one.reply]
        so_far += billed
        has_no_fault = all(not one.fault or one.quirk for one in received)
        for measure, counts in _reported(turn).items() if billed else ():
            if breach := _misreported(measure, counts, billed, so_far, has_no_fault=has_no_fault):
                yield breach


def _has_other_counts(transcript: Transcript) -> bool:
    """Whether the agent may rightly report tokens that are not those of one conversation's replies."""
    if any(event.session or isinstance(event, Crashed | Embedded) for event in transcript.events):
        return True
    texts = [ended.result or "" for ended in transcript.of(ToolEnded)] + [reply.text for reply in transcript.replies]
    return any("token" in text.lower() for text in texts)


def _reported(turn: Turn) -> dict[str, list[int]]:
    """The counts in a turn's result and output, by what they measure."""
    named = []
    result = result_of(turn)
    for leaf in leaves(result):
        if type(leaf.value) is int and not any(map(_COUNTS_SOMETHING_ELSE.search, leaf.path)):
            named.append((_measure(leaf.key) or _measure("".join(leaf.path[-2:])), leaf.value))
    text = printed(turn.events) + "\n" + (result if isinstance(result, str) else "")
    lines = [] if any(measure for measure, _ in named) else text.splitlines()
    for line in lines:
        if "tokens" in line.lower() and not _COUNTS_SOMETHING_ELSE.search(line):
            found = (match for pattern in _IN_TEXT for match in pattern.finditer(line))
            named += [(_measure(match["name"]), int(match["count"].replace(",", ""))) for match in found]
    counts = defaultdict(list)
    for measure, count in named:
        if measure:
            counts[measure].append(count)
    return counts


def _measure(name: str) -> str | None:
    plain = re.sub(r"[ _]", "", name).lower()
    return next((measure for measure, pattern in _LABELS.items() if re.fullmatch(pattern, plain)), None)


def _misreported(
    measure: str, counts: list[int], billed: list[Usage], so_far: list[Usage], *, has_no_fault: bool
) -> Breach | None:
    """Several counts may be those of single requests or models, or running totals."""
    reported = {*counts, sum(counts)}
    if reported & (_sums(measure, billed) | _sums(measure, so_far)):
        return None
    due = max(_sums(measure, billed))
    text = f"the agent reported {counts[-1]} {measure} tokens, and the turn's replies add up to {due}"
    if reported & _sums(measure, billed[-1:]):
        # The last request's input is also the size of the conversation, which may be what is meant.
        # After a fault, an error message may quote the reply that caused it.
        is_wrong = measure == "output" and has_no_fault
        return Breach(f"{text}. That is the count of the last one alone") if is_wrong else None
    is_far_off = not any(counts) or min(counts) >= 2 * max(_sums(measure, so_far))
    return Breach(text, severity="medium" if is_far_off and has_no_fault else None)


def _sums(measure: str, usages: list[Usage]) -> set[int]:
    """What the replies add up to under each way of counting cached tokens."""
    output = sum(usage.output_tokens for usage in usages)
    if measure == "output":
        return {output}
    plain = sum(usage.input_tokens for usage in usages) + (output if measure == "total" else 0)
    read = sum(usage.cache_read_input_tokens for usage in usages)
    written = sum(usage.cache_creation_input_tokens for usage in usages)
    return {plain, plain + read, plain + written, plain + read + written}
