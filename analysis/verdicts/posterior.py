"""The statistics: from each case's log ratios to an estimate, an interval and evidence.

A measurement is the case's true log ratio plus a heavy-tailed error, whose scale differs from case
to case. Which scales are common is learnt from all the cases of a group, so that three
measurements can say much on a quiet machine and little on a noisy one. Both unknowns are
integrated out on a grid. docs/how-it-works/verdicts.md walks through it.
"""

import math
import statistics
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.analysis.runs.grouping import grouped

Array = NDArray[np.float64]

# Student's t with 3 degrees of freedom: one error in a hundred is 8 times the median error.
_FREEDOM = 3.0
_SCALES = np.geomspace(0.002, 0.5, 13)
# What is believed about scales before a run shows its own: 1.5%, within a factor of about 4.
# It weighs as much as this many cases, which keeps rare noisy cases possible in every run.
_DEFAULT_PRIOR = np.exp(-0.5 * (np.log(_SCALES / 0.015) / 1.3) ** 2)
_DEFAULT_PRIOR /= _DEFAULT_PRIOR.sum()
_DEFAULT_WEIGHT = 8
# Candidate log ratios around a case's median: 0.03% apart at the centre, reaching a factor of 12.
_OFFSETS = 0.001 * np.sinh(np.linspace(-8.5, 8.5, 61))
_WIDTHS = np.gradient(_OFFSETS)
_CHUNK = 500
# The scatter of fewer says too little: of an operator's glances, and of a run's repeated ones.
_FEWEST_GLANCES, _FEWEST_REPEATED = 4, 200


@dataclass(frozen=True)
class Series:
    """A case's (log ratio, standard error) samples. The first `screened` led to suspecting it.

    Cases of one `group` are expected to be similarly noisy. A `steady` one needs no third sample.
    The samples of an `adaptive` one were each measured for as long as they were unclear.

    If its first sample is a glance, `glanced_with` names its operator, and `same_code` says that
    it runs no code that differs.
    """

    samples: Sequence[tuple[float, float]]
    screened: int
    group: Hashable = None
    steady: bool = False
    adaptive: bool = False
    glanced_with: str | None = None
    same_code: bool = False

    @property
    def has_only_glance(self) -> bool:
        return self.glanced_with is not None and len(self.samples) == 1

    @property
    def confirmations(self) -> Sequence[tuple[float, float]]:
        return self.samples[self.screened :]


@dataclass(frozen=True)
class Estimate:
    """A log ratio with its 95% interval.

    `evidence` is how much likelier the confirming samples are under the change that screening
    suggested than under none. With no change it ever reaches E with a chance of at most 1 / E,
    however often one looks.
    """

    centre: float
    low: float
    high: float
    evidence: float = 1.0


def estimate(series: Sequence[Series], margin: float) -> list[Estimate]:
    """One estimate per series, none of which may be empty. Up to `margin` counts as no change."""
    estimates: dict[int, Estimate] = {}
    for members in grouped(range(len(series)), lambda index: series[index].group).values():
        estimates.update(_of_glances(series, members))
        if not (others := [index for index in members if index not in estimates]):
            continue
        fits = [_Fit(series, chunk) for chunk in _alike(series, others)]
        prior = _fit_prior(np.concatenate([fit.mass().sum(axis=1) for fit in fits]))
        for fit in fits:
            estimates.update(zip(fit.indices, fit.estimates(prior, margin), strict=True))
    return [estimates[index] for index in range(len(series))]


def _of_glances(series: Sequence[Series], members: list[int]) -> Iterator[tuple[int, Estimate]]:
    """One sample shows nothing of its own error, but the glances at an operator's cases do.

    Where a case has later samples, its glance is held against those. The others are held against
    their operator's median, or that of all if it has few. They differ from that by real changes
    too, so this is a cautious measure of their errors. It moves no case's estimate: one dtype
    alone may have changed.
    """
    glanced = [index for index in members if series[index].glanced_with is not None]
    if not any(series[index].has_only_glance for index in glanced):
        return
    # The spread of so few rounds predicts nothing of their error.
    samples = np.array([[(series[index].samples[0][0], 0)] for index in glanced])
    value = samples[:, 0, 0]
    operators = grouped(range(len(glanced)), lambda row: series[glanced[row]].glanced_with).values()
    later = np.array([_median_after_first(series[index]) for index in glanced])
    truth, is_repeated = later.copy(), ~np.isnan(later)
    every = list(range(len(glanced)))
    for rows in (rows for rows in (every, *operators) if len(rows) >= _FEWEST_GLANCES):
        truth[rows] = np.where(is_repeated[rows], later[rows], np.median(value[rows]))
    by_scale = np.nan_to_num(_likelihood(samples, truth[:, None])[:, 0], nan=1)
    # Cases are repeated for looking noisy, so that overstates the errors too. The lesser is nearer.
    enough = [by_scale[is_repeated]] if is_repeated.sum() >= _FEWEST_REPEATED else []
    usual = min(map(_fit_prior, [by_scale, *enough]), key=lambda prior: prior @ np.log(_SCALES))
    shares, priors = by_scale * usual / (by_scale @ usual)[:, None], np.empty_like(by_scale)
    for rows in operators:
        priors[rows] = shares[rows].sum(axis=0) + _DEFAULT_WEIGHT * usual
    reaches = _reaches(priors / priors.sum(axis=1)[:, None])
    for index, centre, reach in zip(glanced, value.tolist(), reaches.tolist(), strict=True):
        if series[index].has_only_glance:
            yield index, Estimate(centre, centre - reach, centre + reach)


def _median_after_first(series: Series) -> float:
    return statistics.median([value for value, _ in series.samples[1:]] or [math.nan])


def _reaches(weights: Array) -> Array:
    """Half the 95% interval of each row's mixture of the scales, by bisection."""
    low, high = np.zeros(len(weights)), np.full(len(weights), 4 * _SCALES[-1])
    for _ in range(14):
        middle = (low + high) / 2
        angle = np.arctan(middle[:, None] / _SCALES / np.sqrt(_FREEDOM))
        within = (2 * angle + np.sin(2 * angle)) / np.pi  # Student's t, for 3 degrees of freedom.
        is_short = (weights * within).sum(axis=1) < 0.95
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return high


def _alike(series: Sequence[Series], members: list[int]) -> Iterator[list[int]]:
    """Chunks whose samples make one rectangular array."""
    shapes = grouped(members, lambda index: (len(series[index].samples), series[index].screened))
    for indices in shapes.values():
        for start in range(0, len(indices), _CHUNK):
            yield indices[start : start + _CHUNK]


class _Fit:
    """The likelihoods of some equally long series, by case, candidate log ratio and scale."""

    def __init__(self, series: Sequence[Series], indices: list[int]) -> None:
        self.indices = indices
        self.samples = np.array([series[index].samples for index in indices])
        self.screened = series[indices[0]].screened
        self.grid = _grid(self.samples)

    def mass(self) -> Array:
        """Made when needed, since keeping it would take 6 kB a case."""
        return _likelihood(self.samples, self.grid) * _WIDTHS[:, None]

    def estimates(self, prior: Array, margin: float) -> Iterator[Estimate]:
        mass = self.mass() @ prior
        total = mass.sum(axis=1)
        below = (mass.cumsum(axis=1) - mass / 2) / total[:, None]
        quantiles = np.array(
            [np.interp([0.5, 0.025, 0.975], *row) for row in zip(below, self.grid, strict=True)]
        )
        evidence = self._evidence(total, np.copysign(margin, quantiles[:, :1]), prior)
        return map(Estimate, *quantiles.T.tolist(), evidence.tolist())

    def _evidence(self, total: Array, no_change: Array, prior: Array) -> Array:
        """The Bayes factor of all the samples over that of the screening samples alone."""
        if not 0 < self.screened < self.samples.shape[1]:
            return np.ones(len(total))
        screen = self.samples[:, : self.screened]
        changed = total / (_likelihood(screen, _grid(screen)) @ prior @ _WIDTHS)
        unchanged = (_likelihood(self.samples, no_change) @ prior) / (
            _likelihood(screen, no_change) @ prior
        )
        return np.asarray(changed / unchanged[:, 0])


def _grid(samples: Array) -> Array:
    return np.asarray(np.median(samples[..., 0], axis=1)[:, None] + _OFFSETS)


def _likelihood(samples: Array, candidates: Array) -> Array:
    """Up to a constant per sample, with axes (case, candidate, scale)."""
    spread = np.ones((len(samples), 1, len(_SCALES)))
    misfit = np.ones((*candidates.shape, len(_SCALES)))
    for value, error in samples.transpose(1, 2, 0):
        variance = (_SCALES**2 + error[:, None] ** 2)[:, None, :]
        distance = (value[:, None] - candidates)[:, :, None] ** 2
        spread *= np.sqrt(variance)
        misfit *= 1 + distance / (_FREEDOM * variance)
    return np.asarray(1 / spread / misfit ** ((_FREEDOM + 1) / 2))


def _fit_prior(by_scale: Array) -> Array:
    """How common each scale is among these cases, by expectation-maximisation."""
    prior = _DEFAULT_PRIOR
    for _ in range(30):
        joint = by_scale * prior
        counts = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0)
        prior = (counts + _DEFAULT_WEIGHT * _DEFAULT_PRIOR) / (len(by_scale) + _DEFAULT_WEIGHT)
    return prior
