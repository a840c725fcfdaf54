"""One ratio for many cases, which shows changes too small for any one of them to show."""

import math
from collections.abc import Sequence

import numpy as np

from analysis.verdicts.decision import MIN_PAIRS
from analysis.verdicts.results import Ratio, Result, is_very_long


def pooled_ratio(results: Sequence[Result]) -> Ratio | None:
    """The geometric mean over the cases, or None with fewer than two pairs.

    Cases timed by one pair share its bias, so the pair is the unit: the cases' first measurements
    give one value, their second ones another. Only measurements that every case got are used,
    since later ones go to the cases that looked changed. Very long calls give just their two.
    """
    from scipy.special import stdtrit

    timed = [each.measurements for each in results if each.ratio and len(each.measurements) > 1]
    if not timed:
        return None
    very_long = list(map(is_very_long, timed))
    others = [case for case, long in zip(timed, very_long, strict=True) if not long]
    pairs = min(map(len, others or timed))
    values = np.full((len(timed), pairs), np.nan)
    for row, case, long in zip(values, timed, very_long, strict=True):
        given = 2 if long and others else pairs
        row[:given] = [each.sample[0] for each in case[:given]]
    if pairs >= MIN_PAIRS:
        values = _winsorised(values)
    by_case = np.nanmean(values, axis=1, keepdims=True)
    by_pair = np.nanmean(values - by_case, axis=0)
    centre = by_case.mean()
    reach = stdtrit(pairs - 1, 0.975) * by_pair.std(ddof=1) / math.sqrt(pairs)
    return Ratio(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def _winsorised(values: np.ndarray) -> np.ndarray:
    """Pull each case's wild measurements in towards its median. No case is left out."""
    medians = np.nanmedian(values, axis=1, keepdims=True)
    reach = 3 * np.median(np.nanstd(values, axis=1, ddof=1))
    return np.asarray(np.clip(values, medians - reach, medians + reach))
