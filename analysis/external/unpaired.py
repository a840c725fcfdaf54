"""The one rule for results that nothing pairs. `compare` and `aggregate` both ask it."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.analysis.external.readers.entry import Better
from runner.analysis.verdicts.decision import FALSE_ALARM_RATE, MIN_PAIRS, Verdict


@dataclass(frozen=True)
class Samples:
    """Each side's independent repeats, of which it has at least one."""

    ref: Sequence[float]
    new: Sequence[float]
    better: Better | None

    @property
    def sign(self) -> int:
        return -1 if self.better is Better.HIGHER else 1

    @property
    def logs(self) -> tuple[list[float], list[float]]:
        """Of the costs."""
        ref, new = ([self.sign * math.log(e) for e in side] for side in (self.ref, self.new))
        return ref, new


@dataclass(frozen=True)
class Judged:
    """`ratio` is that of the costs, new over ref: above 1 is worse, whatever the metric."""

    verdict: Verdict = Verdict.UNDECIDED
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None


def judge(samples: Sequence[Samples], threshold: float) -> list[Judged]:
    """Together, as Benjamini and Hochberg's procedure allows for the number of tests."""
    found = list(map(_untested, samples))
    for at, each in _tested(samples).items():
        found[at] = each
    adjusted = {}
    if p_values := [each.p_value for each in found if each.p_value is not None]:
        from scipy.stats import false_discovery_control

        adjusted = dict(zip(p_values, false_discovery_control(p_values).flat, strict=True))
    return [_decided(each, adjusted.get(each.p_value or 0, 0), threshold) for each in found]


def _untested(samples: Samples) -> Judged:
    if min(*samples.ref, *samples.new) <= 0:  # Counts, such as graph breaks, have no ratio to 0.
        worse = samples.sign * (statistics.median(samples.new) - statistics.median(samples.ref))
        return Judged(Verdict.SLOWER if worse > 0 else Verdict.FASTER if worse else Verdict.SAME)
    ref, new = map(statistics.median, samples.logs)
    return Judged(ratio=_exp(new - ref))


def _tested(samples: Sequence[Samples]) -> dict[int, Judged]:
    """Yuen's test on the logs: Welch's, with a fifth trimmed at each end against heavy tails."""
    # A call takes over a millisecond, so samples of the same sizes share one.
    batches: dict[tuple[int, int], list[int]] = defaultdict(list)
    for at, each in enumerate(samples):
        sizes = len(each.ref), len(each.new)
        if min(sizes) >= MIN_PAIRS and min(*each.ref, *each.new) > 0:
            batches[sizes].append(at)
    tested = {}
    for batch in batches.values():
        from scipy.stats import ttest_ind

        ref, new = zip(*(samples[at].logs for at in batch), strict=True)
        with warnings.catch_warnings(action="ignore"):  # SciPy warns of constant samples.
            test = ttest_ind(new, ref, axis=1, trim=0.2, equal_var=False)
        for at, p, low, high in zip(batch, test.pvalue, *test.confidence_interval(), strict=True):
            tested[at] = Judged(
                ratio=_exp((low + high) / 2),
                interval=(_exp(low), _exp(high)),
                p_value=1.0 if math.isnan(p) else float(p),  # Equal constants have none.
            )
    return tested


def _decided(found: Judged, adjusted_p: float, threshold: float) -> Judged:
    if found.ratio is None:
        return found
    low, high = found.interval or (found.ratio, found.ratio)
    if adjusted_p <= 5 * FALSE_ALARM_RATE and max(found.ratio, 1 / found.ratio) > 1 + threshold:
        return replace(found, verdict=Verdict.SLOWER if found.ratio > 1 else Verdict.FASTER)
    return replace(found, verdict=Verdict.SAME) if max(high, 1 / low) <= 1 + threshold else found


def _exp(value: float) -> float:
    return math.exp(max(-100, min(100, value)))
