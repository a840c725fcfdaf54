"""Measuring. The public Python API is these names: two to compare with, and four for suites."""

import sys

# `python -m` searches the working directory first, where an `analysis.py` would hide our package.
if sys.argv[:1] == ["-m"] and "runner" in sys.orig_argv[:6] and not sys.flags.safe_path:
    sys.path.append(sys.path.pop(0))

from analysis.runs.calls import Call
from analysis.runs.inputs import Input
from runner.api import Error, Report, compare, load
from runner.suites.api import Draw, operator

__all__ = ["Call", "Draw", "Error", "Input", "Report", "compare", "load", "operator"]
