"""The counts of tokens that an agent reports."""

import pytest

import harness
from harness.checks import invariants

AGENT = """
import openai

counts = []


def run(task):
    start = len(counts)
    for _ in range(2):
        reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": task}])
        counts.append(reply.usage.completion_tokens)
    turn = counts[start:]
    return RESULT
"""


@pytest.mark.parametrize(
    ("result", "severity"),
    [
        ("{'usage': {'completion_tokens': sum(turn)}}", None),
        ("{'outputTokens': sum(counts)}", None),
        ("[{'output_tokens': count} for count in turn]", None),
        ("{'last_usage': {'output_tokens': turn[-1]}}", None),
        ("{'input_tokens': reply.usage.prompt_tokens}", None),
        ("{'max_output_tokens': 4096}", None),
        ("f'Done. {sum(turn):,} output tokens'", None),
        ("{'usage': {'output': turn[-1]}}", "low"),
        ("{'output_tokens': sum(turn) - 1}", "low"),
        ("{'output_tokens': 2 * sum(turn)}", "medium"),
        ("{'total_tokens': 0}", "medium"),
        ("print('Tokens used: 0')", "medium"),
    ],
)
def test_a_count_fits_a_sum_of_the_replies(result, severity, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT.replace("RESULT", result))
    script = [{"say": "Done.", "usage": {"output_tokens": count}} for count in (701, 809, 907, 1009)]
    scenario = {"agent": {"entry": f"{tmp_path / 'agent.py'}:run"}, "user": ["One.", "Two."], "script": script}
    [invariant] = invariants.select(["reports-true-usage"], {})
    breach = invariant.first_breach(harness.load(scenario).run().transcript)
    assert (breach and (breach.severity or invariant.severity)) == severity
