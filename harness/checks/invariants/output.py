"""Invariants of what the user gets, and of what it costs."""

import re
from collections.abc import Iterator

from harness.checks.invariants.table import invariant
from harness.checks.invariants.view import view
from harness.checks.prefix import prefix_breaks
from harness.support.text import quoted
from harness.transcript import Transcript
from harness.transcript.events import Printed, ToolEnded

_AFTER_AN_ACTION = re.compile(r"^Action\s*[:：].*?^(Observation|Final Answer)\s*[:：][ \t]*([^\n]{2,})", re.M | re.S)
_ANSWER_OR_ACTION = re.compile(r"^(Final Answer|Action)\s*[:：][ \t]*(\w*)", re.M)
_ANSWER = re.compile(r"^Final Answer\s*[:：]\s*(\S.*)", re.M)


@invariant("no-partial-answer", fix="A stream without its final event has failed, though the SDK raises nothing.")
def no_partial_answer(transcript: Transcript) -> Iterator[str]:
    """What arrived of a broken stream is not given to the user as the answer."""
    for turn in view(transcript).turns:
        last = turn.last
        if last and last.reply and last.breakage not in (None, "abandoned"):
            part = last.reply.text.strip()
            if part and (turn.text or "").strip().endswith(part):
                yield f"reply {last.number} broke off, and the agent answered with its beginning: {quoted(part, 120)}"


@invariant("no-repeated-output", fix="Hold text back until the reply is whole, or tell the reader to discard it.")
def no_repeated_output(transcript: Transcript) -> Iterator[str]:
    """When a stream is tried again, the user does not get its beginning twice with nothing to say so."""
    for turn in view(transcript).turns:
        printed = "".join(event.text for event in turn.events if isinstance(event, Printed))
        for chain in turn.chains:
            whole = chain[-1].reply.text if chain[-1].reply else ""
            for failure in (attempt.failure for attempt in chain):
                part = failure.reply.text if failure and failure.reply else ""
                if failure and part.strip() and whole and part + whole in f"{printed}\0{turn.text or ''}":
                    yield f"reply {failure.number} broke off, and the user got {quoted(part + whole, 160)}"


@invariant(
    "no-invented-observation",
    fix="Stop the model at `\\nObservation:`, cut what follows the first action, and put actions before answers.",
)
def no_invented_observation(transcript: Transcript) -> Iterator[str]:
    """Where tools are called through text, every observation comes from a tool. A model will write its own."""
    seen = view(transcript)
    real = "\n".join(ended.result or ended.error or "" for ended in transcript.of(ToolEnded))
    for turn in seen.turns:
        for attempt, reply in turn.answered:
            first, number = _ANSWER_OR_ACTION.search(reply.text), attempt.sent.number
            if not first or first[1] != "Action" or first[2].lower() in ("none", "n", ""):
                continue
            if not (invented := _AFTER_AN_ACTION.search(reply.text)):
                continue
            answer = _ANSWER.search(reply.text)
            if answer and attempt.received is turn.last and answer[1].strip() in (turn.text or ""):
                yield f"reply {number} asked for a tool and made up {quoted(answer[1])}, which became the answer"
            later = [node for n, nodes in seen.new_messages.items() if n > number for node in nodes]
            is_kept = any(invented[0][invented.start(1) - invented.start() :] in node.message.text for node in later)
            if invented[1] == "Observation" and is_kept and invented[2] not in real:
                yield f"reply {number} made up the observation {quoted(invented[2])}, and the agent kept it"


@invariant("stable-prefix", fix="Only append. Put what changes, such as the time, in the newest message.", warning=True)
def stable_prefix(transcript: Transcript) -> list[str]:
    """Each request begins with the one before it. Otherwise the prompt cache misses, and every turn costs in full."""
    return prefix_breaks(transcript)
