"""One ratio for many cases, which shows changes too small for any one of them to show."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from runner.analysis.runs.records import Measurement
from runner.analysis.verdicts.decision import MIN_PAIRS
from runner.analysis.verdicts.results import Result, is_very_long
from runner.analysis.verdicts.standing import Ratio

# Two pairs say next to nothing of their own spread. So the spread that their cases' errors and a
# usual bias of a pair would give counts too, as much as this many further pairs.
_USUAL_BIAS, _PRIOR_PAIRS = 0.004, 4


def pooled_ratio(results: Sequence[Result]) -> Ratio | None:
    """The geometric mean of the ratios of all the cases that have one."""
    ratios = [result.ratio for result in results if result.ratio]
    if len(ratios) < 2:
        return next(iter(ratios), None)
    if results[0].case.metric.is_exact:  # It has no error but the range over pairs.
        columns = zip(*((ratio.value, ratio.low, ratio.high) for ratio in ratios), strict=True)
        return Ratio(*map(statistics.geometric_mean, columns))
    timed = [(result.ratio, result.measurements) for result in results if result.ratio]
    repeated = [taken for _, taken in timed if len(taken) > 1]
    lone = [math.log(ratio.high / ratio.low) / 2 for ratio, taken in timed if len(taken) == 1]
    # How far the sum of the log ratios may be off: by the pairs that repeated cases, by a bias of
    # the pairs that did not, and by each lone measurement's own error.
    by_pairs = len(repeated) * _reach(repeated) if repeated else 0
    reach = math.hypot(by_pairs + len(lone) * 2 * _USUAL_BIAS, *lone) / len(timed)
    value = statistics.geometric_mean(ratio.value for ratio in ratios)
    return Ratio(value, value / math.exp(reach), value * math.exp(reach))


def _reach(timed: Sequence[Sequence[Measurement]]) -> float:
    """Half the 95% interval of the mean log ratio of cases that have several measurements.

    Cases timed by one pair share its bias, so the pair is the unit: each gives one value, from all
    the cases that it timed. Only measurements that every case got are used, since later ones go to
    the cases that looked changed. Very long calls give just their two.
    """
    from scipy.special import stdtrit

    very_long = list(map(is_very_long, timed))
    others = [case for case, long in zip(timed, very_long, strict=True) if not long]
    pairs = min(map(len, others or timed))
    values = np.full((len(timed), pairs), np.nan)
    for row, case, long in zip(values, timed, very_long, strict=True):
        given = 2 if long and others else pairs
        row[:given] = [taken.sample[0] for taken in case[:given]]
    if pairs >= MIN_PAIRS:
        centres = np.nanmedian(values, axis=1)
    else:  # A case with a wild measurement has got more since.
        centres = np.array([statistics.median(taken.sample[0] for taken in case) for case in timed])
    # Wild measurements are pulled in towards their case's median. No case is left out.
    reach = 3 * np.median(np.nanstd(values, axis=1, ddof=1))
    values = np.clip(values, centres[:, None] - reach, centres[:, None] + reach)

    by_case, by_pair = np.nanmean(values, axis=1, keepdims=True), defaultdict(list)
    for residuals, case in zip(values - by_case, timed, strict=True):
        for number, residual in enumerate(residuals[~np.isnan(residuals)]):
            # Measurements of a fixed length were taken pass by pass, each pass by fresh pairs.
            by_pair[case[number].pair if case[number].adaptive else number].append(residual)
    count, freedom = len(by_pair), len(by_pair) - 1
    # A case's own mean has taken up a part of the biases of its pairs.
    variance = np.mean([np.mean(own) ** 2 for own in by_pair.values()]) * pairs / (pairs - 1)
    if count < MIN_PAIRS:
        expected = np.nanvar(values, axis=1, ddof=1).mean() / len(timed) + _USUAL_BIAS**2
        variance = (freedom * variance + _PRIOR_PAIRS * expected) / (freedom + _PRIOR_PAIRS)
        freedom += _PRIOR_PAIRS
    return float(stdtrit(freedom, 0.975) * math.sqrt(variance / count))
