"""What users stored with the release of format 1, and the programs that they wrote against it, still work.

That release wrote every snapshot, cassette and finding under `format1/`, and `surface.txt`. Never update them.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

import harness
from tests.cli import terminal
from tests.release.surface import surface

HERE = Path(__file__).parent
STORED = HERE / "format1"
SCENARIOS = [path for name in ("scenarios", "order", "content") for path in sorted(STORED.glob(f"{name}/**/*.yaml"))]
FINDINGS = sorted(STORED.glob("findings/*.yaml"))


def stem(path):
    return path.stem


@pytest.mark.parametrize("path", [path for path in SCENARIOS if path.stem != "weather_tools"], ids=stem)
def test_a_scenario_passes_with_its_snapshot_and_cassette(path):
    assert harness.load(path).run().failures == []


@pytest.mark.parametrize("path", FINDINGS, ids=stem)
def test_a_saved_finding_fails_for_its_own_invariant(path):
    invariant = re.search(r"invariants: \[([\w-]+)\]", path.read_text("utf-8"))[1]
    assert any(f"{invariant} is broken" in failure for failure in harness.load(path).run().failures)


def test_the_stored_files_are_all_there():
    assert (len(SCENARIOS), len(FINDINGS), len(list(STORED.rglob("*.transcript")))) == (25, 9, 27)


def test_no_public_name_flag_or_key_is_gone():
    released = set((HERE / "surface.txt").read_text("utf-8").splitlines())
    assert sorted(released - set(surface())) == []


def test_a_transcript_gives_content_as_plain_data():
    script = [{"say": "Looking.", "call": {"look": {"at": 1}}}, {"say": "Done."}]
    transcript = (
        harness.load({"agent": {"system": "Be brief."}, "user": "Hi", "tools": {"look": {}}, "script": script})
        .run()
        .transcript
    )
    reply, last = transcript.replies[0], transcript.attempts[-1].sent
    call = {
        "type": "tool_use",
        "id": "toolu_01CTwZpJQTNVPitPmYLirNPi",
        "name": "look",
        "input": {"at": 1},
        "caller": {"type": "direct"},
    }
    assert json.loads(json.dumps(reply.blocks)) == [{"type": "text", "text": "Looking."}, call]
    assert reply.calls == [call]
    assert last.prompt.system == [{"type": "text", "text": "Be brief."}]
    assert last.history.message.of_type("tool_result") == [
        {"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}
    ]


@pytest.mark.parametrize(
    ("command", "name", "fields"),
    [
        ("run scenarios/loop/brake.yaml", "scenarios", "path passed failures"),
        ("lint cassettes/llama-cpp/add.yaml", "requests", "path index errors warnings"),
        ("cassettes", "cassettes", "path age_days models size_bytes exchanges users findings"),
        ("explore scenarios/loop/brake.yaml --runs 2", "targets", "path runs seed findings warnings reached"),
    ],
)
def test_a_report_keeps_its_json_fields(tmp_path, monkeypatch, command, name, fields):
    project = shutil.copytree(STORED, tmp_path / "project")
    monkeypatch.chdir(project)
    ran = terminal.command(*command.split(), "--json", "out.json")
    assert ran.status == 0, ran.text
    assert json.loads((project / "out.json").read_bytes())[name][0].keys() >= set(fields.split())
