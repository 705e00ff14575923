import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import harness

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "frameworks"
PACKAGES = {
    "tool_runner": "anthropic",
    "pydantic_ai": "pydantic_ai",
    "langchain": "langchain",
    "openai_agents": "agents",
}


@pytest.fixture(params=PACKAGES)
def example(request):
    # Not imported here, so that the first run has to cope with the import.
    if not find_spec(PACKAGES[request.param]):
        pytest.skip("install the `frameworks` extra")
    return EXAMPLES / f"{request.param}.yaml"


def test_the_example_passes_and_repeats(example):
    first, *later = (harness.load(example).run() for _ in range(3))
    assert first
    assert first.transcript.waits == [30]
    assert [result.transcript.text for result in later] == [first.transcript.text] * 2


def test_the_framework_still_builds_the_schema_from_the_patched_tool(example):
    (tool,) = harness.load(example).run().transcript.attempts[0].sent.prompt.tools
    assert (tool.name, tool.description) == ("get_weather", "Current weather of a city.")
    assert tool.schema["properties"]["city"]["type"] == "string"


def test_a_script_that_runs_out_gets_through_the_framework(example):
    script = [{"call": {"get_weather": {"city": "Paris"}}}]
    result = harness.load({"extends": str(example), "script": script}).run()
    assert len(result.failures) == 1
    assert "script" in result.failures[0]


def test_the_harness_imports_no_framework():
    imports = re.compile(r"^\s*(from|import) (langchain|langgraph|pydantic_ai|agents)", re.MULTILINE)
    sources = list((ROOT / "harness").rglob("*.py"))
    assert sources
    assert [path for path in sources if imports.search(path.read_text(encoding="utf-8"))] == []
