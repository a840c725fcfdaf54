"""Searches for the next leaf of a regression tree over one operator's cases.

A tree that takes the best single split at each node misses a change that shows only under two
conditions together. So the path to a leaf is searched for as a whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice, product

import numpy as np

from runner.analysis.findings.case_table import CaseTable, Mask, Numbers
from runner.analysis.findings.conditions import joined, negated
from runner.analysis.runs.arrays.features import PLAIN_FEATURES
from runner.analysis.runs.regions import Condition, Conditions

_DEPTH, _BEAM = 4, 4
# Pruning: what a leaf and each of its conditions must be worth, in cases. Leaving out one case that
# does not belong is worth about two. The less usual a feature, the more evidence it needs.
_LEAF_COST, _FENCE_COST = 2.0, 0.2
_PLAIN_COST, _USUAL_COST, _UNUSUAL_COST = 2.2, 2.7, 3.2
_FOR_A_CLASS, _EACH_LISTED = 0.8, 0.5


@dataclass(frozen=True)
class _Path:
    """The `fence` keeps a leaf apart from the earlier ones. The `chosen` conditions are its own."""

    fence: Conditions
    chosen: Conditions = ()

    @cached_property
    def conditions(self) -> Conditions:
        return joined(self.fence + self.chosen)

    def without(self, dropped: Condition) -> "_Path":
        return _Path(self.fence, tuple(kept for kept in self.chosen if kept != dropped))


class LeafSearch:
    """`targets` are positive for the cases that a leaf should hold, and negative for the others.
    A leaf must hold one of the `confirmed` cases.

    With a `power` of 2, a leaf is worth the squared error that its mean removes. A lower power
    favours a wide leaf over one whose cases changed alike.
    """

    def __init__(self, table: CaseTable, targets: Numbers, confirmed: Mask, power: float) -> None:
        self._table, self._targets, self._confirmed, self._power = table, targets, confirmed, power
        # A search meets the same paths again and again.
        self._worth, self._longer = cache(self._worth_of), cache(self._longer_than)
        self._cost = cache(self._cost_of_path)

    def best(self, others: Sequence[Conditions]) -> tuple[float, Conditions]:
        """The leaf apart from the `others` that explains most, after its worth. A worth of 0 or
        less means that there is none."""
        beam = [path for path in map(_Path, self._fences(others)) if self._is_anchored(path)]
        free = np.any([self._table.members(path.conditions) for path in beam], axis=0)
        if not beam or np.count_nonzero(self._targets[free] > 0) <= _LEAF_COST:
            return 0, ()
        # Where changes are rare, no single condition gives a good leaf. One that beats the
        # average leads to it.
        base = min(0, self._table.mean(self._targets, free))
        seen = list(beam)
        for _ in range(_DEPTH):
            longer = [step for path in beam for step in self._longer(path, base)]
            beam = self._leaders(longer, base)
            seen += beam + self._leaders(longer, 0)
        found = max(map(self._polished, self._leaders(seen, 0)), key=self._worth)
        return self._worth(found), found.conditions

    def _cost_of(self, condition: Condition) -> float:
        """What a person would write costs least: a class, one value, or all but one."""
        feature, value = condition.feature, condition.value
        is_unusual = "." in feature or " " in feature
        cost = _UNUSUAL_COST if is_unusual else _USUAL_COST
        cost = _PLAIN_COST if feature in PLAIN_FEATURES else cost
        if condition in self._table.classes:
            return cost - _FOR_A_CLASS
        if not isinstance(value, tuple):
            return cost
        listed = min(len(value), len(self._table.known[feature]) - len(value))
        return cost + _EACH_LISTED * max(0, listed - 1)

    def _cost_of_path(self, path: _Path) -> float:
        own = sum(map(self._cost_of, path.chosen))
        return _LEAF_COST + own + _FENCE_COST * len(path.conditions)

    def _fences(self, others: Sequence[Conditions]) -> list[Conditions]:
        """Each way to contradict one condition of every other leaf."""
        known = self._table.known
        ways = ([negated(bound, known[bound.feature]) for bound in leaf] for leaf in others)
        return list(dict.fromkeys(map(joined, product(*ways))))

    def _is_anchored(self, path: _Path) -> bool:
        return bool(self._confirmed[self._table.members(path.conditions)].any())

    def _worth_of(self, path: _Path, base: float = 0) -> float:
        weights = self._table.weights * self._table.members(path.conditions)
        return float(
            self._explained(weights @ (self._targets - base), weights.sum(), self._cost(path))
        )

    def _leaders(self, paths: Sequence[_Path], base: float) -> list[_Path]:
        """The best few, no two of which hold the same cases."""
        leaders: dict[bytes, _Path] = {}
        for path in sorted(paths, key=lambda path: -self._worth(path, base)):
            if len(leaders) < _BEAM:
                leaders.setdefault(self._table.members(path.conditions).tobytes(), path)
        return list(leaders.values())

    def _longer_than(self, path: _Path, base: float) -> list[_Path]:
        """The best few ways to add a condition."""
        inside = self._table.members(path.conditions)
        merit = partial(self._explained, cost=self._cost(path) + _PLAIN_COST)
        splits = list(self._table.splits(inside, self._targets - base, merit))
        rows = [
            (total, size, self._cost(path) + self._cost_of(test)) for test, total, size in splits
        ]
        ranks = np.argsort(-self._explained(*np.reshape(rows, (-1, 3)).T), kind="stable")
        added = (splits[rank].condition for rank in ranks)
        longer = (_Path(path.fence, joined((*path.chosen, condition))) for condition in added)
        return list(islice(filter(self._is_anchored, longer), 2 * _BEAM))

    def _polished(self, path: _Path) -> _Path:
        """Drops, replaces or adds a condition for as long as that helps."""
        while True:
            shorter = list(map(path.without, path.chosen))
            open_ended = [*shorter, path] if len(path.chosen) < _DEPTH else shorter
            near = shorter + [longer for start in open_ended for longer in self._longer(start, 0)]
            best = max(near, key=self._worth, default=path)
            if self._worth(best) <= self._worth(path) + 1e-9:
                return path
            path = best

    def _explained(self, sums: Numbers, counts: Numbers, cost: Numbers | float) -> Numbers:
        """The worth of groups of cases. A mean of the wrong sign ranks below every other."""
        mean = sums / np.maximum(counts, 1e-9)
        return np.where(mean > 0, np.abs(mean) ** self._power * (counts - cost), mean - 1e6)
