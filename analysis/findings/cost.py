"""Whether a change is a fixed amount per call, or grows with the input."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.analysis.verdicts.results import Result

# Telling the two apart takes a few cases whose sizes differ by this factor.
_FEWEST_CASES, _LEAST_SPAN = 3, 8
# A fixed amount grows less than with this power of the size, and its quartiles lie this close.
_FLAT, _TIGHT = 0.15, 2.5
# A case that gains or loses this many times a fixed cost has another cause.
BEYOND_FIXED = 3


@dataclass(frozen=True)
class Cost:
    """`fixed` is the seconds or bytes that every call gains or loses, or None if that grows."""

    fixed: float | None


def cost_of(results: Sequence[Result]) -> Cost | None:
    """Of cases that changed the same way. None where they cannot tell."""
    known = [(max(1, result.case.size), abs(result.added)) for result in results if result.added]
    if len(known) < _FEWEST_CASES:
        return None
    sizes, gaps = np.log(known).T
    if np.ptp(sizes) < np.log(_LEAST_SPAN):
        return None
    if np.polyfit(sizes, gaps, 1)[0] >= _FLAT:
        return Cost(None)
    low, high = np.quantile(gaps, [0.25, 0.75])
    return Cost(statistics.median(gap for _, gap in known)) if high - low < np.log(_TIGHT) else None
