"""Measuring. The public Python API is the three names that suites are written with."""

from analysis.runs.cases import Input
from runner.suites.api import Draw, operator

__all__ = ["Draw", "Input", "operator"]
