"""What only Python can put in a scenario."""

import pytest

import harness

SCRIPT = [{"call": {"look": {"city": "Paris"}}}, {"say": "Done."}]


def run(function, **more):
    tools = {"look": {"parameters": {"city": "string"}, "returns": function}}
    return harness.load({"user": "Hi", "tools": tools, "script": SCRIPT} | more).run()


def insists(city):
    assert city == "Oslo", "not Oslo"


async def insists_later(city):
    insists(city)


@pytest.mark.parametrize(("function", "is_async"), [(insists, False), (insists_later, True)])
def test_an_assertion_in_a_tools_function_is_not_lost_to_the_model(function, is_async):
    [failure] = run(function, agent={"async": is_async}).failures
    assert "the tool `look`: not Oslo" in failure


def test_other_errors_of_a_tool_go_to_the_model():
    assert run(lambda city: 1 / 0).passed
    assert run(lambda city: "ok", faults=[{"tool_error": {"tool": "look", "raises": "AssertionError"}}]).passed


@pytest.mark.parametrize("step", [{"call": {"look": {"ids": {1}}}}, {"content": [{"type": "x", "data": b""}]}])
def test_a_step_that_is_not_json_is_bad_input(step):
    with pytest.raises(harness.InvalidInput, match="only JSON"):
        harness.simulate(script=[step])


def test_a_mapping_is_not_told_to_show_a_file():
    assert "print(result.transcript)" in run(lambda city: "ok", expect={"turns": 9}).failures[0]
