"""Measuring. The public Python API is these names."""

from runner.analysis.runs.calls import Call
from runner.analysis.runs.inputs import Input
from runner.api import Error, Report, bisect, compare, load, model
from runner.sources.fuzzed.api import Draw, operator

__all__ = [
    "Call",
    "Draw",
    "Error",
    "Input",
    "Report",
    "bisect",
    "compare",
    "load",
    "model",
    "operator",
]
