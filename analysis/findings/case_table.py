"""One operator's cases by column, and the best single splits of any part of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.analysis.findings.conditions import round_limit
from runner.analysis.runs.arrays.features import classes
from runner.analysis.runs.cases import is_number
from runner.analysis.runs.regions import Condition, Conditions, Features, Relation

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
# From the sums of some groups' targets and the groups' sizes, to how good each group is.
Merit = Callable[[Numbers, Numbers], Numbers]

_MOST_CATEGORIES = 16


class Split(NamedTuple):
    """A condition, with the sum of the targets and the number of the cases that it keeps."""

    condition: Condition
    total: float
    size: float


class CaseTable:
    """`known` has the values of each feature. One that never varies is left out. `classes` are
    the conditions for which people have one word, such as integers.

    A case counts as its weight in every sum, size and mean.
    """

    def __init__(self, cases: Sequence[Features], weights: Sequence[float] = ()) -> None:
        names = dict.fromkeys(name for case in cases for name in case)
        columns = {name: [case.get(name) for case in cases] for name in names}
        self.size, self.weights = len(cases), np.array(weights or [1] * len(cases), float)
        self._columns = {name: own for name, own in columns.items() if len(set(own)) > 1}
        self.known = {name: sorted(set(own), key=str) for name, own in self._columns.items()}
        self._masks: dict[Condition, Mask] = {}
        self._numeric = [
            name
            for name, values in self.known.items()
            if all(value is None or is_number(value) for value in values)
        ]
        self._categorical = [
            name
            for name, values in self.known.items()
            if len(values) <= _MOST_CATEGORIES and not all(map(is_number, values))
        ]
        self.classes = [
            Condition(name, Relation.AMONG, members)
            for name in self._categorical
            for members in classes(name, self.known[name]).values()
        ]
        codes = [list(map(self.known[name].index, columns[name])) for name in self._categorical]
        # By feature, value and case.
        self._has_value = np.reshape(codes, (-1, 1, self.size)) == np.c_[:_MOST_CATEGORIES]
        numbers = np.array([columns[name] for name in self._numeric], float).reshape(-1, self.size)
        self._order = np.argsort(numbers, axis=1)
        self._sorted = np.take_along_axis(numbers, self._order, axis=1)

    def members(self, conditions: Conditions) -> Mask:
        inside = np.ones(self.size, bool)
        for condition in conditions:
            if condition not in self._masks:
                column = self._columns[condition.feature]
                self._masks[condition] = np.array(list(map(condition.passes, column)))
            inside &= self._masks[condition]
        return inside

    def narrowed(self, condition: Condition, cases: Mask) -> Condition:
        """A list of values keeps those that these cases have. A class is kept whole."""
        if not isinstance(condition.value, tuple) or condition in self.classes:
            return condition
        seen = set(compress(self._columns[condition.feature], cases))
        return replace(condition, value=tuple(own for own in condition.value if own in seen))

    def mean(self, values: Numbers | Mask, inside: Mask) -> float:
        weights = self.weights[inside]
        return float(np.average(values[inside], weights=weights)) if inside.any() else 0

    def splits(self, inside: Mask, targets: Numbers, merit: Merit) -> Iterator[Split]:
        """For each feature and test, the condition that keeps the best of the cases `inside`."""
        if inside.sum() > 1:
            yield from self._subsets(inside, targets * self.weights, merit)
            yield from self._classes(inside, targets * self.weights)
            yield from self._limits(inside, targets * self.weights, merit)

    def _subsets(self, inside: Mask, targets: Numbers, merit: Merit) -> Iterator[Split]:
        """Each feature's values are ranked by their mean, and the best few are kept."""
        counts, sums = (self._has_value @ (own * inside) for own in (self.weights, targets))
        means = np.divide(sums, counts, out=np.full_like(sums, -np.inf), where=counts > 0)
        ranked = np.argsort(-means, axis=1, kind="stable")
        totals, sizes = (np.take_along_axis(own, ranked, 1).cumsum(1) for own in (sums, counts))
        leaves_some = np.arange(_MOST_CATEGORIES) < np.count_nonzero(counts, axis=1)[:, None] - 1
        best = np.where(leaves_some, merit(totals, sizes), -np.inf).argmax(1)
        for row, (name, last) in enumerate(zip(self._categorical, best.tolist(), strict=True)):
            if leaves_some[row, 0]:
                codes = sorted(ranked[row, : last + 1].tolist())
                values = tuple(self.known[name][code] for code in codes)
                yield Split(
                    Condition(name, Relation.AMONG, values), totals[row, last], sizes[row, last]
                )

    def _classes(self, inside: Mask, targets: Numbers) -> Iterator[Split]:
        for condition in self.classes:
            if (kept := inside & self.members((condition,))).any() and (kept != inside).any():
                yield Split(condition, targets[kept].sum(), self.weights[kept].sum())

    def _limits(self, inside: Mask, targets: Numbers, merit: Merit) -> Iterator[Split]:
        kept, shape = inside[self._order], (len(self._numeric), int(inside.sum()))
        values, order = self._sorted[kept].reshape(shape), self._order[kept].reshape(shape)
        present = ~np.isnan(values)
        sums, counts = (np.array([targets, self.weights])[:, order] * present).cumsum(2)
        below = sums[:, :-1], counts[:, :-1]
        above = sums[:, -1:] - below[0], counts[:, -1:] - below[1]
        is_gap = values[:, :-1] < values[:, 1:]
        for test, (totals, sizes) in ((Relation.AT_LEAST, above), (Relation.BELOW, below)):
            best = np.where(is_gap, merit(totals, sizes), -np.inf).argmax(1)
            for row, (name, cut) in enumerate(zip(self._numeric, best, strict=True)):
                if is_gap[row, cut]:
                    low, high = (self._columns[name][case] for case in order[row, cut : cut + 2])
                    assert is_number(low) and is_number(high)
                    limit = Condition(name, test, round_limit(low, high))
                    yield Split(limit, totals[row, cut], sizes[row, cut])
