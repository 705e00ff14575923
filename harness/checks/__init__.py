"""Expectations and invariants: pure functions of a transcript."""
