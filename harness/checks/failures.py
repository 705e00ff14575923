"""How an expectation that did not hold is worded."""

from harness.support.errors import Blame, Failure, KeyPath, dotted
from harness.support.text import printable


def failed(key: KeyPath, message: str, blame: Blame, advice: str) -> Failure:
    return Failure(printable(message), blame, printable(advice), ("expect", *key))


def differs(key: KeyPath, headline: str, expected: str, actual: str, *details: str) -> Failure:
    message = "\n".join([headline, f"expected: {expected}", f"actual:   {actual}", *details])
    advice = f"See the run with `harness show {{path}}`, then fix the agent or change `expect.{dotted(key[:1])}`."
    return failed(key, message, "either", advice)
