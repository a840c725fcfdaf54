"""The algebra of conditions: joining, negating and widening them."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from runner.analysis.runs.cases import Argument
from runner.analysis.runs.regions import Condition, Conditions, Relation

_OPPOSITE = {Relation.AT_LEAST: Relation.BELOW, Relation.BELOW: Relation.AT_LEAST}


def joined(conditions: Iterable[Condition]) -> Conditions:
    """The same inputs, with one condition for each feature and test."""
    kept: dict[tuple[str, Relation], Condition] = {}
    for condition in conditions:
        key = condition.feature, condition.test
        kept[key] = _narrower(kept.get(key, condition), condition)
    return tuple(kept.values())


def hull(one: Conditions, other: Conditions) -> Conditions:
    """The fewest inputs that conditions can describe and that include those of both."""
    pairs = ((a, b) for a in one for b in other if (a.feature, a.test) == (b.feature, b.test))
    return tuple(_wider(a, b) for a, b in pairs)


def negated(condition: Condition, known: Sequence[Argument]) -> Condition:
    """`known` are the values that its feature takes."""
    if isinstance(condition.value, tuple):
        rest = tuple(value for value in known if value not in condition.value)
        return Condition(condition.feature, Relation.AMONG, rest)
    return Condition(condition.feature, _OPPOSITE[condition.test], condition.value)


def are_apart(one: Conditions, other: Conditions) -> bool:
    """Whether no input at all can meet both."""
    return any(_exclude(a, b) for a in one for b in other if a.feature == b.feature)


@lru_cache(maxsize=4096, typed=True)
def round_limit(low: float, high: float) -> int | float:
    """The number with the fewest digits in the middle half of (low, high]."""
    whole = isinstance(low, int) and isinstance(high, int)
    if low <= 0 or (whole and high - low <= 1):
        return high
    middle, reach = math.sqrt(low * high), (high / low) ** 0.25
    for digits in range(1, 17):
        limit = float(f"{middle:.{digits}g}")
        limit = math.ceil(limit) if whole else limit
        if low < limit <= high and middle / reach <= limit <= middle * reach + whole:
            return limit
    return high


def _narrower(a: Condition, b: Condition) -> Condition:
    if isinstance(a.value, tuple) or isinstance(b.value, tuple):
        return Condition(a.feature, a.test, tuple(filter(b.passes, _values(a))))
    return a if (a.value > b.value) == (a.test is Relation.AT_LEAST) else b


def _wider(a: Condition, b: Condition) -> Condition:
    if a.test is Relation.AMONG:
        return Condition(a.feature, a.test, tuple(dict.fromkeys(_values(a) + _values(b))))
    return b if _narrower(a, b) is a else a


def _exclude(a: Condition, b: Condition) -> bool:
    if isinstance(a.value, tuple) or isinstance(b.value, tuple):
        return not any(a.passes(value) and b.passes(value) for value in _values(a) + _values(b))
    low, high = (a.value, b.value) if a.test is Relation.AT_LEAST else (b.value, a.value)
    return a.test is not b.test and low >= high


def _values(condition: Condition) -> tuple[Argument, ...]:
    return condition.value if isinstance(condition.value, tuple) else ()
