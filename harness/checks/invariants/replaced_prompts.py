"""The rule of `compaction-loses-nothing` that a summary leaves the agent's system prompt in place."""

import re
from collections.abc import Collection, Hashable, Iterator

from harness.base.text import quoted
from harness.checks.invariants.carryover import system_text, without_numbers
from harness.checks.invariants.context import SIZE_FAULTS
from harness.checks.invariants.table import Breach
from harness.checks.invariants.traces import Contents, is_in, trace_of
from harness.model.blocks import text_of
from harness.transcript import Attempt
from harness.transcript.events import Sent
from harness.transcript.view import Turn

_MOST_WORDS_IN_A_LABEL = 8


def replaced_prompts(turns: list[Turn], summaries: Collection[int]) -> Iterator[Breach]:
    """Compares the requests after the first summary with those at the same place in earlier, like turns.

    `summaries` has the numbers of the requests for one. Only the first is judged, since it uses up a step of the
    script, and the turns after it may take another course.
    """
    first = min(summaries)
    earlier: dict[Hashable, list[Sent]] = {}
    summary = ""
    for turn in turns:
        faults = {fault for event in turn.events if (fault := getattr(event, "fault", None))}
        if faults - set(SIZE_FAULTS) or any(not attempt.reply for attempt in turn.attempts):
            return  # A failure may call for another prompt.
        summary += "".join(reply.text for attempt, reply in turn.answered if attempt.sent.number == first)
        ordinary = [attempt for attempt in turn.attempts if attempt.sent.number not in summaries]
        for index, attempt in enumerate(ordinary):
            alike = earlier.setdefault((without_numbers(turn), *map(_tools_called, ordinary[:index])), [])
            if attempt.sent.number < first:
                alike.append(attempt.sent)
                continue
            is_usual = len(alike) > 1 and _words(system_text(alike[-2])) == _words(system_text(alike[-1]))
            # Other work, such as noting facts, may come before the request with the usual prompt.
            if is_usual and all(_replaces(one.sent, alike[-1], summary) for one in ordinary[index:]):
                yield _breach(attempt.sent, alike[-1], first)
            return


def _tools_called(attempt: Attempt) -> tuple[str, ...]:
    return tuple(call.name for call in attempt.reply.tool_calls) if attempt.reply else ()


def _tools_offered(sent: Sent) -> set[str]:
    return {tool.name for tool in sent.prompt.tools}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", text.lower()))


def _replaces(sent: Sent, usual: Sent, summary: str) -> bool:
    instructions = text_of(usual.prompt.instructions, "\n")
    traces = list(filter(None, map(trace_of, instructions.splitlines())))
    held = Contents().of(sent)
    if not traces or any(trace in held for trace in traces):
        return False
    system = system_text(sent)
    # An agent may have a second wording of its prompt, with a place for the summary.
    is_template = is_in(trace_of(summary), system) and len(_words(system) - _words(summary)) > _MOST_WORDS_IN_A_LABEL
    return not (is_template or _is_reworded(instructions, system))


def _is_reworded(old: str, new: str) -> bool:
    return 2 * len(_words(old) & _words(new)) >= len(_words(old))


def _breach(sent: Sent, usual: Sent, summary: int) -> Breach:
    prompt = quoted(text_of(usual.prompt.instructions, " "), 80)
    text = (
        f"after request {summary} for a summary, request {sent.number} lacks the system prompt {prompt}, which "
        f"request {usual.number} had at the same place in a like turn"
    )
    if gained := _tools_offered(sent) - _tools_offered(usual):
        text += f". It also offers {', '.join(sorted(gained))}, which that one did not"
    return Breach(
        text,
        kind="system prompt",
        request=summary,
        consequence="Once the conversation is summarised, the model goes on without its instructions.",
        fix="Replace only the messages. Carry the system prompt, and the current mode or agent, over the summary.",
    )
