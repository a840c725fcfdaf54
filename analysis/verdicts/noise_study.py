"""What a machine can detect, from a run of one build against itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.analysis.runs.grouping import grouped
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.replay import replay
from runner.analysis.verdicts.results import Result, series_of

_THRESHOLDS = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)
_SIZES = ((1_000, "under 1K"), (100_000, "1K to 100K"), (10_000_000, "100K to 10M"))
_REPLAYED_CASES = 300
_PLANTED_EVERY = 5


@dataclass(frozen=True)
class ErrorSizes:
    """The size of one measurement's error, among the cases whose `by` is `name`."""

    by: str
    name: str
    cases: int
    median: float
    p90: float
    worst: float


@dataclass(frozen=True)
class Sensitivity:
    """A field is None if no slowdown up to 2x is caught, or no threshold up to 50% will do."""

    device: str
    false_alarms: int
    smallest_caught: float | None
    suggested_threshold: float | None


@dataclass(frozen=True)
class NoiseStudy:
    spreads: tuple[ErrorSizes, ...]
    devices: tuple[Sensitivity, ...]


def study_noise(results: Sequence[Result], threshold: float) -> NoiseStudy:
    timed = [result for result in results if result.ratio]
    sized = sorted((result for result in timed if result.case.size_feature), key=_size)
    by_device = grouped(timed, lambda result: result.case.device)
    groups = {
        **{("device", device): own for device, own in by_device.items()},
        **grouped(timed, lambda result: ("operator", f"{result.case.op} on {result.case.device}")),
        **grouped(sized, _size_class),
    }
    return NoiseStudy(
        tuple(_spread(by, name, members) for (by, name), members in groups.items()),
        tuple(_sensitivity(device, own, threshold) for device, own in by_device.items()),
    )


def _size(result: Result) -> float:
    return float(result.case.features[result.case.size_feature] or 0)


def _size_class(result: Result) -> tuple[str, str]:
    name = next((name for limit, name in _SIZES if _size(result) < limit), "over 10M")
    return result.case.size_feature, f"{name} on {result.case.device}"


def _spread(by: str, name: str, results: list[Result]) -> ErrorSizes:
    """Each case weighs the same, although the noisy ones were measured more often."""
    errors = [
        (math.expm1(abs(measurement.sample[0])), 1 / len(result.measurements))
        for result in results
        for measurement in result.measurements
    ]
    sizes, weights = np.array(sorted(errors)).T
    median, p90 = np.interp([0.5, 0.9], (weights.cumsum() - weights / 2) / weights.sum(), sizes)
    return ErrorSizes(by, name, len(results), float(median), float(p90), float(sizes[-1]))


def _sensitivity(device: str, results: list[Result], threshold: float) -> Sensitivity:
    alarms = sum(result.verdict in (Verdict.SLOWER, Verdict.FASTER) for result in results)
    suggested = next((limit for limit in _THRESHOLDS if _is_quiet(results, limit)), None)
    return Sensitivity(device, alarms, _smallest_caught(results, threshold), suggested)


def _replayed(results: list[Result], threshold: float, slowdown: float) -> list[Verdict]:
    """Verdicts on each case's own errors, resampled, with every fifth case made slower.

    Signs are flipped at random: the sides are one build, so either sign was as likely.
    """
    rng = np.random.default_rng(0)
    chosen = [results[index] for index in rng.integers(len(results), size=_REPLAYED_CASES)]
    series = [series_of(result.case, result.measurements) for result in chosen]

    def sampler(index: int, _pair: int) -> tuple[float, float]:
        samples = series[index].samples
        value, error = samples[int(rng.integers(len(samples)))]
        shift = 0.0 if index % _PLANTED_EVERY else math.log1p(slowdown)
        return math.copysign(value, rng.random() - 0.5) + shift, error

    judgements, _ = replay(sampler, [own.group for own in series], threshold)
    return [judgement.verdict for judgement in judgements]


def _smallest_caught(results: list[Result], threshold: float) -> float | None:
    def is_caught(slowdown: float) -> bool:
        planted = _replayed(results, threshold, slowdown)[::_PLANTED_EVERY]
        return planted.count(Verdict.SLOWER) >= 0.9 * len(planted)

    low, high = threshold, 1 + threshold
    if not is_caught(high):
        return None
    while high / low > 1.05:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_caught(middle) else (middle, high)
    return high


def _is_quiet(results: list[Result], threshold: float) -> bool:
    """No measured case lies wholly beyond the threshold, and 95% of replayed ones are `same`."""
    ratios = [result.ratio for result in results if result.ratio]
    if any(max(ratio.low, 1 / ratio.high) > 1 + threshold for ratio in ratios):
        return False
    verdicts = _replayed(results, threshold, 0.0)
    return verdicts.count(Verdict.SAME) >= 0.95 * len(verdicts)
