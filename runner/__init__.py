"""Measuring. The public Python API is the names that suites are written with."""

from analysis.runs.calls import Call
from analysis.runs.inputs import Input
from runner.suites.api import Draw, operator

__all__ = ["Call", "Draw", "Input", "operator"]
