"""Recordings of model traffic, in vcrpy's format."""

from harness.cassette.model import Cassette, Exchange
from harness.cassette.reader import read

__all__ = ["Cassette", "Exchange", "read"]
