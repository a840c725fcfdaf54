"""Steps and creep in a series of log ratios.

The series is cut into flat and sloping pieces by optimal partitioning. Fitting both at once is what
tells a step from creep: a detector of flat pieces alone sees creep as a staircase.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from runner.analysis.verdicts.posterior import Array

# Smaller changes are what builds and weather do to an unchanged operator.
LEAST_STEP, LEAST_CREEP = 0.015, 0.02
_SHORTEST_FLAT, _SHORTEST_SLOPE = 3, 10
# What a further piece, and a slope, must explain, in variances of one night.
_PIECE_COST, _SLOPE_COST = 30, 15
_LEAST_NOISE = 0.001
_STANDARD_ERRORS = 5


@dataclass(frozen=True)
class ChangePoint:
    """A log ratio, from the night at index `before` to that at `after`."""

    kind: str
    before: int
    after: int
    size: float


@dataclass(frozen=True)
class Fit:
    trend: Array
    changes: list[ChangePoint]


def noise_of(values: Array) -> float:
    """Of one night. Nights some days apart count too, since a machine's moods last."""
    gaps = [values[lag:] - values[:-lag] for lag in (1, 3) if len(values) > 3 * lag]
    spreads = (1.4826 * np.median(abs(gap - np.median(gap))) / 2**0.5 for gap in gaps)
    return float(max([_LEAST_NOISE, *spreads]))


def fit(values: Array) -> Fit:
    if len(values) < 2 * _SHORTEST_FLAT:
        return Fit(values, [])
    noise = noise_of(values)
    values = _without_spikes(values, noise)
    trend, errors, changes = np.empty(len(values)), np.empty(len(values)), []
    pieces = _partition(values / noise)
    for start, end, slopes in pieces:
        nights, piece = np.arange(end - start), values[start:end]
        trend[start:end] = np.polyval(np.polyfit(nights, piece, int(slopes)), nights)
        errors[start:end] = noise * (2 if slopes else 1) / len(piece) ** 0.5
        size = trend[end - 1] - trend[start]
        if abs(size) >= max(LEAST_CREEP, _STANDARD_ERRORS * noise / 2):
            changes.append(ChangePoint("creep", start, end - 1, float(size)))
    for _, (at, _, _) in pairwise(pieces):
        size = trend[at] - trend[at - 1]
        if abs(size) >= max(LEAST_STEP, _STANDARD_ERRORS * np.hypot(errors[at - 1], errors[at])):
            changes.append(ChangePoint("step", at - 1, at, float(size)))
    return Fit(trend, sorted(changes, key=lambda change: change.before))


def _without_spikes(values: Array, noise: float) -> Array:
    """A median of five passes any change that lasts three nights."""
    medians = np.pad(np.median(sliding_window_view(values, 5), axis=1), 2, "edge")
    return np.asarray(np.clip(values, medians - 2 * noise, medians + 2 * noise))


def _partition(y: Array) -> list[tuple[int, int, bool]]:
    """The cheapest pieces, each with its start, its end and whether it slopes."""
    t = np.arange(len(y), dtype=float)
    sums = np.pad(np.cumsum([y, y * y, t * y], axis=1), ((0, 0), (1, 0)))
    costs = np.full(len(y) + 1, np.inf)
    costs[0] = 0
    last: dict[int, tuple[int, int, bool]] = {}
    for end in range(_SHORTEST_FLAT, len(y) + 1):
        starts = t[: end - _SHORTEST_FLAT + 1]
        count = end - starts
        total, squares, moment = sums[:, end, None] - sums[:, : len(starts)]
        flat = squares - total**2 / count
        explained = (moment - total * (starts + end - 1) / 2) ** 2 / (count * (count**2 - 1) / 12)
        slopes = (explained > _SLOPE_COST) & (count >= _SHORTEST_SLOPE)
        options = costs[: len(starts)] + flat - slopes * (explained - _SLOPE_COST) + _PIECE_COST
        start = int(options.argmin())
        costs[end], last[end] = options[start], (start, end, bool(slopes[start]))
    pieces = [last[len(y)]]
    while pieces[0][0]:
        pieces.insert(0, last[pieces[0][0]])
    return pieces
