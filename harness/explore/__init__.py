"""Seeded searches for faults that break an invariant."""

from harness.scenario.runner import Result, Variant


def run_variant(variant: Variant, mode: str | None = None, *, update: bool = False) -> Result:
    return variant.run(mode, update=update)
