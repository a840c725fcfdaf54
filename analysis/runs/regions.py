"""A region: the inputs of one operator that meet some conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from runner.analysis.runs.cases import Argument, is_number
from runner.analysis.runs.metrics import Metric, Track

Features = Mapping[str, Argument]


class Relation(StrEnum):
    AMONG = "in"
    AT_LEAST = ">="
    BELOW = "<"


@dataclass(frozen=True)
class Condition:
    """`value` is a limit, or for `in` the values that pass. A feature that a case lacks is None."""

    feature: str
    test: Relation
    value: tuple[Argument, ...] | int | float

    def passes(self, found: Argument) -> bool:
        if isinstance(self.value, tuple):
            return found in self.value
        return is_number(found) and (found >= self.value) == (self.test is Relation.AT_LEAST)

    def holds(self, features: Features) -> bool:
        return self.passes(features.get(self.feature))


Conditions = tuple[Condition, ...]


def all_hold(conditions: Conditions, features: Features) -> bool:
    return all(condition.holds(features) for condition in conditions)


@dataclass(frozen=True)
class Region:
    """`sign` is 1 where new is slower, and -1 where it is faster."""

    sign: int
    conditions: Conditions


@dataclass(frozen=True)
class Regions:
    """An operator's regions, as they were fixed before new cases were drawn to test them.

    They replace any earlier ones. `spent` are the cases that tested those, and then shaped these.
    """

    op: str
    device: str
    regions: tuple[Region, ...]
    spent: tuple[str, ...] = ()
    metric: Metric = Metric.TIME

    @classmethod
    def of(cls, track: Track, regions: Iterable[Region], spent: Iterable[str] = ()) -> Self:
        return cls(track.op, track.device, tuple(regions), tuple(spent), track.metric)
