"""One series per configuration, track and hardware, unbroken by moves of the reference."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.analysis.history.change_points import Fit, fit, noise_of
from runner.analysis.history.run_ratios import OperatorRatios, RunRatios
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.verdicts.posterior import Array

_NEIGHBOURS = 5


@dataclass(frozen=True)
class Trend:
    """`levels` are log ratios against the first night's reference. `reported` are the ratios
    that the nights' own reports give for the operator."""

    name: str
    op: str
    device: str
    metric: Metric
    hardware: str
    nights: list[RunRatios]
    levels: Array
    fit: Fit
    reported: list[float | None]

    @property
    def label(self) -> str:
        return self.metric.naming(self.nights[-1].label_of(self.op))

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)


def trends_of(measured_runs: Sequence[RunRatios]) -> list[Trend]:
    """Those that have changed come first."""
    grouped = defaultdict(list)
    for measured in measured_runs:
        for group in measured.groups:
            grouped[measured.name, *group.track, group.hardware].append((measured, group))
    found = []
    for key, points in sorted(grouped.items()):
        levels = _levels(points)
        nights, reported = [run for run, _ in points], [group.reported for _, group in points]
        found.append(Trend(*key, nights, levels, fit(levels), reported))
    return sorted(found, key=lambda trend: not trend.fit.changes)


def _levels(points: Sequence[tuple[RunRatios, OperatorRatios]]) -> Array:
    levels = _against_own_reference(points)
    references = np.array([measured.ref_id for measured, _ in points])
    for first in sorted(np.unique(references, return_index=True)[1])[1:]:
        under = references == references[first]
        before = levels[:first][-_NEIGHBOURS:]
        seamless = np.median(before) - np.median(levels[under][:_NEIGHBOURS])
        # A reference that was once the new side has a level. That shows a change on the night of
        # the move, but carries one night's noise, so it is used only where it matters.
        former = [at for at in range(first) if points[at][0].new_id == references[first]]
        known = np.median(levels[former]) if former else seamless
        matters = abs(known - seamless) > 4 * noise_of(levels[:first])
        levels[under] += known if matters else seamless
    return levels


def _against_own_reference(points: Sequence[tuple[RunRatios, OperatorRatios]]) -> Array:
    """A night is compared with earlier ones on the cases that they share, so that neither fresh
    cases nor a night cut short move the level."""
    offsets: dict[str, dict[str, float]] = defaultdict(dict)
    nights = Counter(id for _, group in points for id in group.ratios)
    levels = []
    for measured, group in points:
        known = offsets[measured.ref_id]
        ratios = {id: ratio for id, ratio in group.ratios.items() if nights[id] > 1} or group.ratios
        shared = [ratio - known[id] for id, ratio in ratios.items() if id in known]
        level = statistics.fmean(shared or ratios.values())
        known.update((id, ratio - level) for id, ratio in ratios.items())
        levels.append(level)
    return np.array(levels)
