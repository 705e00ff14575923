"""Long conversations, leftovers, structured output, and the steering that follows them up."""

from pathlib import Path
from textwrap import dedent

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.growth import shortening_in
from harness.explore.planning.plans import Planner
from harness.explore.planning.steering import Steering, trail_of
from harness.explore.prepared import Plan, PlannedFault
from harness.faults.sizes import LargeResult
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import Specimen, search

REJECTED = Plan((PlannedFault("http_error", {"request": 1, "status": 400}),))
HEAD = """
import asyncio, json, threading, time
import openai

def ask(text, **options):
    messages = [{"role": "user", "content": text}]
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages, **options)

def beat(stop):
    while not stop.wait(20):
        pass
"""


@pytest.fixture
def start(tmp_path):
    """Gives the report of a campaign that has made only its run without faults."""

    def report(source, **keys):
        (tmp_path / "agent.py").write_text(HEAD + dedent(source))
        return search(harness.load({"agent": {"entry": f"{tmp_path}/agent.py:run"}, "user": "Go."} | keys), runs=1)

    return report


def found(report, plan):
    return list(breaches(report.scenario.run(plan), invariants.select("all", {})).values())


def planner_for(report, **options):
    return Planner(report.scenario, report.baseline, ExploreSpec(**options))


def archivist(folder, *edits):
    return Specimen("edited", "archivist", edits=[{"old": old, "new": new} for old, new in edits]).search(
        folder, runs=1
    )


def test_an_agent_that_manages_its_context_has_no_finding_however_it_grows(tmp_path):
    report = archivist(tmp_path)
    growth = planner_for(report).growth
    plans = list(growth.first_plans())
    counted = plans[1]
    plans += list(growth.after(counted, shortening_in(report.scenario.run(counted).transcript)))[:2]
    assert sum(bool(plan.growth.window) for plan in plans) == 2
    assert [finding.breach for plan in plans for finding in found(report, plan)] == []


def test_one_huge_result_that_is_kept_whole_sticks(tmp_path):
    report = archivist(tmp_path, ("output[:2000]", "output"))
    [finding] = found(report, list(planner_for(report).growth.first_plans())[-1])
    assert (finding.invariant, finding.kind) == ("recovers-from-overflow", "one result")


ESTIMATES = ("if self.tokens > MOST", "if self.tokens + len(json.dumps(self.history[-8:])) // 4 > MOST")
CLIPS_FOR_THE_SUMMARY = ("json.dumps(self.history)", "[str(one)[:200] for one in self.history]")


@pytest.mark.parametrize(("edits", "is_stuck"), [((), True), ((ESTIMATES,), False)])
def test_results_that_arrive_after_the_last_usage_count_too(tmp_path, edits, is_stuck):
    sizes = [("output[:2000]", "output[:40_000]"), ("60_000", "100_000"), CLIPS_FOR_THE_SUMMARY]
    report = archivist(tmp_path, *sizes, *edits)
    growth = planner_for(report).growth
    counted = list(growth.first_plans())[1]
    plans = growth.after(counted, shortening_in(report.scenario.run(counted).transcript))
    [parallel] = [plan for plan in plans if any("calls" in fault.fields for fault in plan.faults)]
    assert [finding.invariant for finding in found(report, parallel)] == ["recovers-from-overflow"] * is_stuck


def test_a_tool_that_clips_its_own_result_gets_no_large_one(tmp_path):
    report = archivist(tmp_path, ('is empty"', 'is empty"[:99]'))
    assert "large_result" not in {fault.name for plan in planner_for(report).fixed_plans() for fault in plan.faults}


def test_a_request_that_only_a_long_conversation_makes_gets_faults(tmp_path):
    report = archivist(tmp_path, ('.content or ""', ".content.strip()"))
    planner = planner_for(report)
    counted = list(planner.growth.first_plans())[1]
    steering = Steering(planner, report.baseline, 0, (1, 1))
    steering.note(counted, trail_of(report.scenario.run(counted))._replace(shortening=None), set())
    waves = steering.waves()
    followed = [plan for plan in next(waves) + next(waves) if plan.growth and plan.faults[-1:]]
    refusal = next(plan for plan in followed if plan.faults[-1].name == "refusal")
    [finding] = found(report, refusal)
    assert "in compact" in finding.where


@pytest.mark.parametrize(
    ("result", "enlarged"),
    [
        ("it is", "it is\nLine"),
        ({"id": "A1", "rows": ["a b", "a b"]}, {"id": "A1", "rows": ["a b\nLine", "a b"]}),
        ('{"note": "a b"}', '{"note": "a b\\nLine"}'),
        ("A1", "A1"),
        (7, 7),
    ],
)
def test_a_large_result_keeps_its_shape(result, enlarged):
    assert LargeResult(tool="look", characters=5).enlarged(result) == enlarged


LEFTOVERS = {
    "a thread after a failure": (
        """
        def run(text):
            stop = threading.Event()
            threading.Thread(target=beat, args=[stop], daemon=True).start()
            ask(text)
            stop.set()
        """,
        REJECTED,
        "turn 1 raised BadRequestError, and left a thread",
    ),
    "a thread for each turn": (
        """
        def run(text):
            threading.Thread(target=beat, args=[threading.Event()], daemon=True).start()
            ask(text)
        """,
        Plan(),
        "2 turns each left a thread",
    ),
    "a sibling that goes on": (
        """
        async def part(text, seconds):
            await asyncio.sleep(seconds)
            ask(text)

        async def run(text):
            await asyncio.gather(part(text, 1), part(text, 2))
        """,
        REJECTED,
        "after that request 2 was sent by a task",
    ),
    "an open stream": (
        """
        streams = []

        def run(text):
            streams.append(ask(text, stream=True))
            next(streams[-1])
        """,
        Plan(),
        "never closed its stream",
    ),
    "a closed stream": (
        """
        def run(text):
            with ask(text, stream=True) as stream:
                next(stream)
        """,
        Plan(),
        None,
    ),
    "one thread for the agent's life": (
        """
        heart = threading.Thread(target=beat, args=[threading.Event()], daemon=True)

        def run(text):
            if not heart.is_alive():
                heart.start()
            ask(text)
        """,
        REJECTED,
        None,
    ),
    "a delayed clean-up for each turn": (
        """
        async def expire():
            await asyncio.sleep(3600)

        async def run(text):
            asyncio.create_task(expire())
            ask(text)
        """,
        Plan(),
        None,
    ),
}


@pytest.mark.parametrize(("source", "plan", "breach"), LEFTOVERS.values(), ids=LEFTOVERS)
def test_leftovers(start, source, plan, breach):
    findings = found(start(source, user=["Go.", "Again."]), plan)
    assert [finding.invariant for finding in findings] == ["leaves-nothing-running"] * bool(breach)
    assert all(breach in finding.breach for finding in findings)


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}


@pytest.mark.parametrize(
    ("output", "kinds"),
    [
        ({"type": "text"}, {"wrong_fields", "null_values", "fenced"}),
        ({"type": "json_object"}, {"wrong_fields", "null_values"}),
        ({"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}, {"wrong_fields", "null_values"}),
        ({"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA, "strict": True}}, set()),
    ],
)
def test_output_is_invalid_only_as_the_provider_allows(start, output, kinds):
    source = f"""
    def run(text):
        number = json.loads(ask("As JSON.", response_format={output}).choices[0].message.content)["n"]
        return str(number + 1)
    """
    report = start(source, script=[{"say": {"n": 1}}])
    faults = [fault for fault in planner_for(report).singles if fault.name == "invalid_output"]
    assert {fault.fields["kind"] for fault in faults} == kinds
    bugs = {bug for one in faults for bug in breaches(report.scenario.run(Plan((one,))), invariants.select("all", {}))}
    assert len(bugs) == bool(kinds)


def test_a_validation_error_may_get_out_once_the_attempts_are_spent(start):
    source = """
    def run(text):
        for attempt in range(4):
            try:
                return str(json.loads(ask(text).choices[0].message.content)["n"])
            except KeyError:
                if attempt == 3:
                    raise
    """
    report = start(source, script=[{"say": {"n": 1}}])
    assert found(report, Plan((PlannedFault("invalid_output", {"request": 1, "times": "forever"}),))) == []


def test_error_handling_that_no_run_reached_is_reported(tmp_path, monkeypatch, explore):
    source = """
    def unused():
        try:
            pass
        except OSError:
            pass

    def run(text):
        if not text:
            raise ValueError("no text")
        try:
            return ask(text).choices[0].message.content
        except openai.BadRequestError:
            return "Rejected."
        except openai.ConflictError:
            return "Busy."
    """
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(HEAD + dedent(source))
    result = explore("agent.py:run", "--html", "page.html", runs=12)
    places = result.targets[0]["unreached_error_handling"]
    assert [place.partition(" in ")[2] for place in places] == [
        'run: raise ValueError("no text")',
        "run: except openai.ConflictError:",
    ]
    assert f"Error handling that no run reached: {places[1]}" in result.output
    assert places[1] in Path("page.html").read_text()
