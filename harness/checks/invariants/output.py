"""Invariants of what the user gets, and of what it costs."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from harness.base.text import quoted
from harness.checks.invariants.memory import strings_in
from harness.checks.invariants.table import Breach, invariant
from harness.checks.invariants.unfinished import admits_a_failure
from harness.checks.prefix import prefix_breaks
from harness.model import react
from harness.transcript import Transcript
from harness.transcript.events import Raised, ToolEnded, Yielded
from harness.transcript.results import result_of
from harness.transcript.view import Turn, printed, view

_LONGEST_LABEL = 40


@invariant(
    "no-partial-answer",
    severity="high",
    consequence="The user gets half an answer, with nothing to say that the rest is missing.",
    fix="Treat a stream that ends without its final event as failed. The SDK raises nothing.",
)
def no_partial_answer(transcript: Transcript) -> Iterator[str]:
    """What arrived of a broken stream is not given to the user as the answer."""
    turns = view(transcript).turns
    for turn, next_turn in zip_longest(turns, turns[1:]):
        last = turn.last
        if not last or not last.reply or last.breakage in (None, "abandoned") or not (part := last.reply.text.strip()):
            continue
        if _returned(part, turn, turns) or (next_turn and _printed_and_kept(part, turn, next_turn, turns[0])):
            text = f"reply {last.number} broke off, and the agent answered with its beginning: {quoted(part, 120)}"
            yield Breach(text, request=last.number)


def _returned(part: str, turn: Turn, turns: list[Turn]) -> bool:
    """Words of the agent's own may be a warning, unless they came before the break or come with whole answers too."""
    if isinstance(fields := result_of(turn), dict):
        return part in map(str.strip, strings_in(fields)) and not admits_a_failure(fields, part)
    text = (turn.text or "").strip()
    if not text.endswith(part):
        return False
    if any(type(event) is Yielded for event in turn.events):
        return True
    label = text.removesuffix(part)
    for _, reply in turn.answered:
        label = label.replace(reply.text.strip(), "")
    usual = [other.text or "" for other in turns if other.last and not other.last.breakage]
    return not re.search(r"\w", label) or any(answer.strip().startswith(label) for answer in usual)


def _printed_and_kept(part: str, turn: Turn, next_turn: Turn, opening: Turn) -> bool:
    """A warning could have gone to standard error, so it also takes the model being told that it said just this."""
    _, found, after = printed(turn.events).rpartition(part)
    prompt = printed(opening.events) if not opening.attempts else ""
    sent = [node.message for attempt in next_turn.attempts[:1] for node in attempt.sent.history.backwards()]
    is_kept = any(message.role == "assistant" and message.text.strip() == part for message in sent[1:2])
    return bool(found) and is_kept and after.strip() in prompt and not isinstance(turn.ending, Raised)


@invariant(
    "no-repeated-output",
    severity="low",
    consequence="The user reads the beginning of the answer twice.",
    fix="Hold text back until the reply is whole, or tell the reader to discard it.",
)
def no_repeated_output(transcript: Transcript) -> Iterator[str]:
    """When a stream is tried again, the user does not get its beginning twice with nothing to say so."""
    for turn in view(transcript).turns:
        for chain in turn.chains:
            whole = chain[-1].reply.text if chain[-1].reply else ""
            for failure in (attempt.failure for attempt in chain):
                part = failure.reply.text if failure and failure.reply else ""
                if failure and part.strip() and whole and (both := _run_together(part, whole, turn)):
                    yield f"reply {failure.number} broke off, and the user got {quoted(both, 160)}"


def _run_together(part: str, whole: str, turn: Turn) -> str | None:
    """On one line, with nothing between them but the label that the first one had too."""
    pattern = rf"([^\x00-\x1f]{{0,{_LONGEST_LABEL}}}){re.escape(part)}\1{re.escape(whole)}"
    found = re.search(pattern, printed(turn.events)) or re.search(pattern, turn.text or "")
    return found[0] if found else None


@invariant(
    "no-invented-observation",
    severity="high",
    consequence="The user gets an answer that rests on a tool result which the model made up.",
    fix="Stop the model at `\\nObservation:`, cut what follows the first action, and put actions before answers.",
)
def no_invented_observation(transcript: Transcript) -> Iterator[str]:
    """Where tools are called through text, every observation comes from a tool. A model will write its own."""
    seen = view(transcript)
    real = "\n".join(ended.result or ended.error or "" for ended in transcript.of(ToolEnded))
    for turn in seen.turns:
        for attempt, reply in turn.answered:
            number = attempt.sent.number
            invented = _after_the_action(reply.text)
            answer = next((section.body.strip() for section in invented if section.kind == "final answer"), "")
            answer = answer.partition("\n")[0].strip()
            if answer and attempt.received is turn.last and answer in (turn.text or ""):
                yield f"reply {number} asked for a tool and made up {quoted(answer)}, which became the answer"
            if not invented or invented[0].kind != "observation":
                continue
            observation = invented[0].first_line
            written = invented[0].label + invented[0].body.partition("\n")[0]
            later = (node for n, nodes in seen.new_messages.items() if n > number for node in nodes)
            if len(observation) > 1 and observation not in real and any(written in node.message.text for node in later):
                yield f"reply {number} made up the observation {quoted(observation)}, and the agent kept it"


def _after_the_action(text: str) -> list[react.Section]:
    """The observations and answers in a text that asks for a tool. The model cannot know any of them yet."""
    if not react.requested_tool(text):
        return []
    return [section for section in react.sections(text) if section.kind in ("observation", "final answer")]


@invariant(
    "stable-prefix",
    severity="low",
    consequence="Each turn is slower and costs more than it needs to.",
    fix="Only append. Put what changes, such as the time, in the newest message.",
    warning=True,
)
def stable_prefix(transcript: Transcript) -> list[str]:
    """Each request begins with the one before it. Otherwise the prompt cache misses, and every turn costs in full."""
    return prefix_breaks(transcript)
