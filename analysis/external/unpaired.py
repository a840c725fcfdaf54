"""The one rule for results that nothing pairs. `compare` and `aggregate` both ask it."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from runner.analysis.external.readers.entry import Better
from runner.analysis.verdicts.decision import FALSE_ALARM_RATE, MIN_PAIRS, Verdict


@dataclass(frozen=True)
class Repeats:
    """Each side's independent repeats, of which it has at least one."""

    ref: Sequence[float]
    new: Sequence[float]
    better: Better | None

    @property
    def sign(self) -> int:
        return -1 if self.better is Better.HIGHER else 1

    @property
    def are_positive(self) -> bool:
        return min(*self.ref, *self.new) > 0

    @property
    def log_costs(self) -> list[list[float]]:
        return [[self.sign * math.log(value) for value in side] for side in (self.ref, self.new)]


@dataclass(frozen=True)
class UnpairedChange:
    """`ratio` is that of the costs, new over ref: above 1 is worse, whatever the metric."""

    verdict: Verdict = Verdict.UNDECIDED
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None


def judge(rows: Mapping[int, Repeats], threshold: float) -> dict[int, UnpairedChange]:
    """Together, as Benjamini and Hochberg's procedure allows for the number of tests."""
    changes = {row: _untested(repeats) for row, repeats in rows.items()} | dict(_tested(rows))
    p_values = {row: found.p_value for row, found in changes.items() if found.p_value is not None}
    adjusted = {}
    if p_values:
        from scipy.stats import false_discovery_control

        controlled = false_discovery_control(list(p_values.values()))
        adjusted = dict(zip(p_values, controlled.flat, strict=True))
    return {row: _decided(found, adjusted.get(row, 0), threshold) for row, found in changes.items()}


def _untested(repeats: Repeats) -> UnpairedChange:
    if repeats.are_positive:
        ref, new = map(statistics.median, repeats.log_costs)
        return UnpairedChange(ratio=_exp(new - ref))
    # Counts, such as graph breaks, have no ratio to 0.
    rise = repeats.sign * (statistics.median(repeats.new) - statistics.median(repeats.ref))
    return UnpairedChange(Verdict.SLOWER if rise > 0 else Verdict.FASTER if rise else Verdict.SAME)


def _tested(rows: Mapping[int, Repeats]) -> Iterator[tuple[int, UnpairedChange]]:
    """Yuen's test on the logs: Welch's, with a fifth trimmed at each end against heavy tails."""
    # A call takes over a millisecond, so samples of the same sizes share one.
    batches: dict[tuple[int, int], list[int]] = defaultdict(list)
    for row, repeats in rows.items():
        sizes = len(repeats.ref), len(repeats.new)
        if min(sizes) >= MIN_PAIRS and repeats.are_positive:
            batches[sizes].append(row)
    for batch in batches.values():
        from scipy.stats import ttest_ind

        ref, new = zip(*(rows[row].log_costs for row in batch), strict=True)
        with warnings.catch_warnings(action="ignore"):  # SciPy warns of constant samples.
            test = ttest_ind(new, ref, axis=1, trim=0.2, equal_var=False)
        for row, p, low, high in zip(batch, test.pvalue, *test.confidence_interval(), strict=True):
            p_value = 1.0 if math.isnan(p) else float(p)  # Equal constants have none.
            ratio, interval = _exp((low + high) / 2), (_exp(low), _exp(high))
            yield row, UnpairedChange(Verdict.UNDECIDED, ratio, interval, p_value)


def _decided(found: UnpairedChange, adjusted_p: float, threshold: float) -> UnpairedChange:
    if found.ratio is None:
        return found
    low, high = found.interval or (found.ratio, found.ratio)
    if adjusted_p <= 5 * FALSE_ALARM_RATE and max(found.ratio, 1 / found.ratio) > 1 + threshold:
        return replace(found, verdict=Verdict.SLOWER if found.ratio > 1 else Verdict.FASTER)
    return replace(found, verdict=Verdict.SAME) if max(high, 1 / low) <= 1 + threshold else found


def _exp(value: float) -> float:
    return math.exp(max(-100, min(100, value)))
