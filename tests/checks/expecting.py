from harness.checks.expectations import Expect, check
from harness.support.errors import dotted
from harness.support.validation import validate


def failures(run, **expected):
    return check(validate(Expect, expected, dotted), run.transcript)


def only_failure(run, **expected):
    [failure] = failures(run, **expected)
    return failure
