"""How long each Python function takes inside a step, without the functions that it calls."""

from __future__ import annotations

import cProfile
import re
from collections import defaultdict
from typing import Callable

# Built-in functions that run PyTorch's operators. The time of any other is its caller's.
_RUNS_OPERATORS = re.compile(r"torch\.|method apply>")
_LEAST_SHARE = 0.001


def time_functions(step: Callable[[], None]) -> dict[str, float]:
    """By names such as `forward (torch/nn/modules/linear.py)`, which outlast a change of lines."""
    profiler = cProfile.Profile()
    profiler.runcall(step)
    entries = profiler.getstats()
    seconds: dict[str, float] = defaultdict(float)
    for entry in entries:
        if not isinstance(entry.code, str):
            in_built_ins = sum(
                callee.inlinetime
                for callee in entry.calls or ()
                if isinstance(callee.code, str) and not _RUNS_OPERATORS.search(callee.code)
            )
            file = re.sub(r".*/(site|dist)-packages/|.*/", "", entry.code.co_filename)
            seconds[f"{entry.code.co_name} ({file})"] += entry.inlinetime + in_built_ins
    least = _LEAST_SHARE * max(entry.totaltime for entry in entries)
    return {name: spent for name, spent in seconds.items() if spent >= least}
