"""Measuring. The public Python API is these names: two to compare with, and four for suites."""

from runner.analysis.runs.calls import Call
from runner.analysis.runs.inputs import Input
from runner.api import Error, Report, compare, load
from runner.sources.fuzzed.api import Draw, operator

__all__ = ["Call", "Draw", "Error", "Input", "Report", "compare", "load", "operator"]
