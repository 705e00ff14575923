import pytest

from harness.simulation.raised import describe
from harness.transcript.view import exception_text


def gives_up():
    raise RuntimeError("the provider is down")


def crashes():
    return [][0]


def raised_by(function):
    try:
        function()
    except Exception as error:
        return error


def group_of(*functions):
    with pytest.raises(ExceptionGroup) as caught:
        raise ExceptionGroup("tasks", [ExceptionGroup("inner tasks", list(map(raised_by, functions)))])
    return describe(caught.value, 0, [])


def test_a_group_is_deliberate_only_if_all_that_it_holds_is():
    assert group_of(gives_up).deliberate
    assert not group_of(gives_up, crashes).deliberate


def test_a_group_is_placed_where_its_first_exception_was_raised():
    assert group_of(crashes).where.endswith("return [][0]")


def test_a_finding_shows_the_exception_inside_a_group():
    raised = group_of(crashes)
    assert exception_text(raised) == "IndexError: list index out of range"
    assert (raised.classes[0], raised.message) == ("ExceptionGroup", "tasks (1 sub-exception)")
