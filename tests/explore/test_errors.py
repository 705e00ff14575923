"""The other forms of a provider's errors, errors that come again, and fallbacks."""

import time
from email.utils import parsedate_to_datetime

import httpx2
import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.planning.errors import recovery_in
from harness.explore.planning.plans import Planner
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import BUGS, CORRECT, VARIATIONS


def answered(**fields):
    """The response to a request that meets a 429, and the time of the request."""
    with harness.simulate(script=[{"say": "Hi.", "optional": True}], faults=[{"rate_limit": {"request": 1} | fields}]):
        now = time.time()
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}
        return httpx2.post("https://api.openai.com/v1/chat/completions", json=body), now


def test_a_wait_can_be_a_date():
    response, now = answered(retry_after=7, retry_after_as="date")
    assert parsedate_to_datetime(response.headers["retry-after"]).timestamp() - now == 7


def test_a_wait_can_be_in_milliseconds_too():
    response, _ = answered(retry_after=7, retry_after_as="milliseconds")
    assert (response.headers["retry-after"], response.headers["retry-after-ms"]) == ("7", "7000")


def test_an_error_can_be_a_page_or_have_a_code():
    assert answered(html=True)[0].text.startswith("<html>")
    assert answered(code="slow_down")[0].json()["error"]["code"] == "slow_down"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("relay", set()),
        ("fallback_model", set()),
        ("knows_each_overflow", set()),
        ("keeps_its_model_for_the_fallback", {("falls-back", "model")}),
        ("never_resets_its_attempts", {("recovers", "not reset")}),
        ("takes_every_error_for_json", {("recovers", "")}),
        ("takes_retry_after_for_a_number", {("recovers", "")}),
    ],
)
def test_the_plans_for_errors_and_their_follow_ups(name, expected, tmp_path):
    report = next(one for one in CORRECT + VARIATIONS + BUGS if one.name == name).search(tmp_path, runs=1)
    planner = Planner(report.scenario, report.baseline, ExploreSpec()).errors
    plans = list(planner.first_plans())
    found = set()
    for plan in plans:
        run = report.scenario.run(plan)
        found |= {(one.invariant, one.kind) for one in breaches(run, invariants.explored({})).values()}
        if recovery := recovery_in(run):
            plans += planner.after(plan, recovery)
    assert found == expected
