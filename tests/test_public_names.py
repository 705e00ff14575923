import pytest

import harness


def test_the_public_names():
    assert harness.__all__ == [
        "InvalidInput",
        "RunFailed",
        "Step",
        "Transcript",
        "fault",
        "invariant",
        "load",
        "simulate",
    ]
    assert [getattr(harness, name).__name__ for name in harness.__all__] == harness.__all__


def test_another_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'simulator'"):
        _ = harness.simulator
