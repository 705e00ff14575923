"""Exploration asks each fault, format and provider what to try."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.explore import scripts
from harness.explore.planning.plans import Planner
from harness.explore.prepared import Plan, PlannedFault
from harness.faults import FAULTS
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import BUILT_IN, Specimen, built_in, search

ROOT = Path(__file__).parents[2]

NEW_FAULT = '''
from harness.faults.base import RequestFault
from harness.model.messages import ApiError


class Teapot(RequestFault):
    """The server is a teapot."""

    name = "teapot"
    is_opt_in = True
    tried_forever = ({},)

    def instead(self, request):
        return request.error_response(ApiError(418, "I am a teapot."), {})
'''

USES_THE_NEW_FAULT = """
import pkgutil, runpy, sys

# The package is listed as if the module were among its files.
listed = pkgutil.iter_modules
def with_folder(path):
    if path[0].endswith("faults"):
        path.append(sys.argv[1])
    return listed(path)
pkgutil.iter_modules = with_folder

import harness
from tests.explore.test_plans import planned

assert harness.fault("teapot", request=2) == {"teapot": {"request": 2}}
pages = runpy.run_path("docs/reference/generate.py")["pages"]()
assert any("The server is a teapot." in text for path, text in pages.items() if path.name == "faults.md")
assert all(fault.name != "teapot" for fault in planned())
tried = [fault.fields for fault in planned(include=["teapot"]) if fault.name == "teapot"]
assert tried[:2] == [{"request": 1}, {"request": 1, "times": "forever"}], tried
assert {fields["request"] for fields in tried} == {1, 2, 3, 4, 5}
"""


def planned(loop="tools", provider="anthropic", stream=False, **options):
    report = search(built_in(loop, provider, stream, False), runs=1)
    plans = Planner(report.scenario, report.baseline, ExploreSpec(**options)).fixed_plans()
    return [fault for plan in plans for fault in plan.faults]


def test_a_new_fault_class_is_in_the_schema_the_reference_and_exploration(tmp_path):
    (tmp_path / "teapot.py").write_text(NEW_FAULT)
    command = [sys.executable, "-c", USES_THE_NEW_FAULT, str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_fault_is_tried_on_some_agent(tmp_path):
    opt_in = [name for name, kind in FAULTS.items() if kind.is_opt_in]
    faults = planned(stream=True, include=opt_in) + planned("react")
    faults += planned(provider="openai-responses", stream=True)
    searching = Specimen("plain", "plain").search(tmp_path, runs=1)  # It offers a server tool.
    faults += Planner(searching.scenario, searching.baseline, ExploreSpec()).singles
    storing = Specimen("clinic", "clinic").search(tmp_path, runs=1)  # It has a scratch folder.
    plans = Planner(storing.scenario, storing.baseline, ExploreSpec()).fixed_plans()
    faults += [fault for plan in plans for fault in plan.faults]
    for name in ("relay", "guide"):  # One has a compatible server and a service, and the other early stops.
        report = Specimen(name, name).search(tmp_path, runs=1)
        plans = Planner(report.scenario, report.baseline, ExploreSpec()).fixed_plans()
        faults += [fault for plan in plans for fault in plan.faults]
    assert {fault.name for fault in faults} == FAULTS.keys() - {
        "invalid_output",
        "mcp_result",
        "mcp_tool_list",
        "odd_arguments",
    }  # Tested alone.


@pytest.mark.parametrize(("provider", "status", "foreign"), [("anthropic", 529, None), ("openai", 503, 529)])
def test_an_overload_has_the_providers_status(provider, status, foreign):
    errors = [fault.build() for fault in planned(provider=provider) if fault.name in ("overloaded", "http_error")]
    tried = {(error.error().status, error.retry_after, error.times) for error in errors}
    assert tried >= {(status, None, 1), (status, 7, 1), (status, None, "forever"), (status, 7, "forever")}
    assert foreign not in {one[0] for one in tried}


@pytest.mark.parametrize("provider", sorted({settings[1] for settings in BUILT_IN}))
def test_a_stream_is_cut_after_its_calls_have_arrived(provider):
    cuts = [fault for fault in planned(provider=provider, stream=True) if fault.name == "stream_cut"]
    latest = max((fault for fault in cuts if fault.number == 1), key=lambda fault: fault.fields.get("after", 0))
    report = search(built_in("tools", provider, True, False), runs=1)
    failure = report.scenario.run(Plan((latest,))).transcript.attempts[0].failure
    assert [call.arguments for call in failure.reply.tool_calls] == [{"bill": "gas"}]


def test_times_is_left_out_only_where_it_is_the_faults_default():
    assert PlannedFault("timeout", {"request": 1, "times": 2}).changed(times=1).fields == {"request": 1}
    assert PlannedFault("never_finishes", {"request": 1}).changed(times=1).build().times == 1


@pytest.mark.parametrize(
    ("text", "tools"),
    [
        ("Thought: Hm.\n**Action:** search\nAction Input: {}", ["search"]),
        ("Action: search[cats]", ["search"]),
        ("Action: None", []),
        ("Final Answer: Take no Action: rest.", []),
    ],
)
def test_a_scripted_action_names_its_tool(text, tools):
    assert scripts.called_tools([{"say": text}]) == tools
