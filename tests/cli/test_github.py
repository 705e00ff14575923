"""Annotations and the job summary on GitHub Actions, and `--version`."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from harness.report import github
from tests.cli.terminal import command, project, save  # noqa: F401

HELLO = "user: Hi\nscript: [{say: Hello.}]\n"


@pytest.fixture(autouse=True)
def summary(project, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return save(tmp_path / "summary.md", "Earlier.\n")


def commands_in(text):
    return [line for line in text.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_a_failure_is_annotated_at_its_line_in_the_checkout(summary):
    save("scenarios/a,b:c.yaml", HELLO + "expect: {turns: 2}\n")
    save("scenarios/base.yaml", "shared: true\nexpcet: {}\n")
    save("scenarios/child.yaml", HELLO + "extends: base.yaml\n")
    save("scenarios/good.yaml", HELLO)
    ran = command("run")
    assert [line.split("::")[1] for line in commands_in(ran.text)] == [
        "error file=项目/scenarios/a%2Cb%3Ac.yaml,line=3,title=scenarios/a%2Cb%3Ac.yaml",
        "error file=项目/scenarios/base.yaml,line=2,title=scenarios/child.yaml",
    ]
    assert summary.read_text().startswith("Earlier.\n")
    assert ran.text.splitlines()[-1] in summary.read_text()


def test_a_change_that_snapshots_share_is_told_once(summary):
    text = "agent: {{system: {}}}\nuser: {}\nscript: [say: Hello.]\nexpect: {{snapshot: true}}"
    for name in "abc":
        save(f"scenarios/{name}.yaml", text.format("Be brief.", "Hi"))
    command("run", "--update")
    for name, user in {"a": "Hi", "b": "Hi", "c": "Bye"}.items():
        save(f"scenarios/{name}.yaml", text.format("Be kind.", user))
    own, shared = commands_in(command("run").text)
    assert "title=scenarios/c.yaml" in own
    assert "+user: Bye" in own
    assert "scenarios/a.yaml,line=4,title=change 1%3A 3 snapshots have the same change::" in shared
    assert shared.endswith("In: scenarios/a.yaml, scenarios/b.yaml, scenarios/c.yaml")
    assert summary.read_text().count("Be kind.") == 1


def test_users_text_is_redacted_and_stays_text(summary, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "very%secret-value")
    text = "100%0A very%secret-value card-1234\n::warning::x\n``````\n<img src=x> ##[group]"
    save(
        "scenarios/agent.py", f"import sys\ndef run(text):\n print({text!r}, file=sys.stderr)\n raise OSError({text!r})"
    )
    save("scenarios/a.yaml", "agent: {entry: 'agent.py:run'}\nuser: Hi\nscript: []\nredact: {card: 'card-\\d+'}\n")
    ran = command("run")
    [annotation] = commands_in(ran.text)
    assert "100%250A <value of SHOP_TOKEN> <card>" in annotation
    assert not re.search("secret-value|1234", ran.text + summary.read_text())
    assert "<img" not in MarkdownIt().render(summary.read_text())


def test_a_summary_stays_within_the_limit(summary):
    github.append_summary(summary, "harness run", "400 failed", [github.Problem("a", "é" * 9000, Path("a"))] * 400)
    assert summary.stat().st_size < 1024 * 1024
    assert re.search(r"The log has \d+ more", summary.read_text())


def test_findings_are_errors_only_if_they_fail_the_command(summary):
    save("agent.py", (Path(__file__).parents[2] / "examples/tutorial_agent.py").read_text())
    ran = command("explore", "agent.py:run", "--runs", 30, "--jobs", 2, "--fail-on", "high")
    annotations = commands_in(ran.text)
    assert len(annotations) == ran.text.count("FOUND") > 0
    for line in annotations:
        assert line.startswith(f"::{'error' if '(high)::' in line else 'warning'} file=项目/agent.py,line=")
    assert "### harness explore" in summary.read_text()


def test_elsewhere_nothing_is_added(summary, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS")
    save("scenarios/a.yaml", HELLO + "expect: {turns: 2}\n")
    assert (commands_in(command("run").text), summary.read_text()) == ([], "Earlier.\n")


def test_the_version_is_printed():
    ran = command("--version")
    assert ran.status == 0
    assert re.fullmatch(r"harness \d+\.\d+\S*\n", ran.text)
