from pathlib import Path

import pytest

import harness

EXAMPLE = Path(__file__).parents[2] / "examples" / "typescript"


@pytest.mark.skipif(not (EXAMPLE / "node_modules").is_dir(), reason="run `npm install` in examples/typescript first")
def test_the_typescript_example_passes():
    assert harness.load(EXAMPLE / "weather.yaml").run()
