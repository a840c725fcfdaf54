"""Chooses the cases that tell most about one operator's regions."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from analysis.findings.features import features
from analysis.findings.find import Finder
from analysis.runs.cases import Case, Origin
from analysis.runs.inputs import PATTERNS
from analysis.runs.regions import Condition, Conditions, Features, Region, all_hold, is_number
from runner.suites.api import DoesNotApply
from runner.suites.fuzzer import Fuzzer
from runner.suites.space import MAX_ALLOCATED

_POOL = 2500
# Cases per round: anywhere until the operator has enough, inside each region, and for each of its
# conditions those that fail it alone. One more lies between each two of these multiples of a limit.
_ENOUGH, _INSIDE, _NEAR_MISSES = 48, 6, 4
_AROUND_LIMIT = (1 / 3, 1 / 1.5, 1, 1.5, 3)
_CHECKS = 12
# Regions have settled once a round moves no more than this share of the inputs in or out of them.
_SETTLED = 0.08


class HuntingGround:
    """`taken` are the run's cases, which grow as the hunt goes on."""

    def __init__(self, fuzzer: Fuzzer, taken: Mapping[str, Case]) -> None:
        self._fuzzer, self._taken = fuzzer, taken
        self._pools: dict[Origin, list[tuple[Case, Features]]] = {}

    def probes(self, finder: Finder) -> Iterator[Case]:
        """Cases whose outcome could change the regions, or give one to a change that has none."""
        yield from self._fresh(_ENOUGH - len(finder.results), lambda _: True)
        for finding in finder.findings():
            if finding.ratio and finding.conditions is None:
                yield from self._variations(finding.simplest.case)
        for conditions in (each.conditions for each in finder.regions):
            yield from self._fresh(_INSIDE, partial(all_hold, conditions))
            for each in conditions:
                yield from self._near(each, tuple(e for e in conditions if e is not each))

    def checks(self, region: Region) -> list[Case]:
        """The same on every call, and drawn apart from all the cases that shaped the region."""
        inside = (case for case, e in self._pool(Origin.CHECK) if all_hold(region.conditions, e))
        return list(itertools.islice(inside, _CHECKS))

    def is_settled(self, before: Finder, after: Finder) -> bool:
        def sign(finder: Finder, case: Features) -> int:
            return sum(each.sign for each in finder.regions if all_hold(each.conditions, case))

        signs = [(sign(before, e), sign(after, e)) for _, e in self._pool(Origin.HUNTED)]
        moved = sum(one != other for one, other in signs)
        return bool(after.regions) and moved <= _SETTLED * sum(map(any, signs))

    def _near(self, condition: Condition, rest: Conditions) -> Iterator[Case]:
        """Cases that meet the `rest` of a region's conditions, on either side of this one."""
        yield from self._fresh(_NEAR_MISSES, lambda e: all_hold(rest, e) and not condition.holds(e))
        limit = condition.value
        if isinstance(limit, tuple) or limit <= 0:
            return
        for low, high in itertools.pairwise(limit * each for each in _AROUND_LIMIT):
            yield from self._fresh(1, partial(_is_within, rest, condition.feature, low, high))

    def _fresh(self, count: int, wanted: Callable[[Features], bool]) -> Iterator[Case]:
        pool = self._pool(Origin.HUNTED)
        unused = (case for case, each in pool if wanted(each) and case.id not in self._taken)
        return itertools.islice(unused, max(0, count))

    def _pool(self, origin: Origin) -> list[tuple[Case, Features]]:
        if origin not in self._pools:
            pool = self._pools[origin] = []
            for index in range(_POOL):
                with suppress(DoesNotApply):
                    pool.append((case := self._fuzzer.case(index, origin), features(case)))
            random.Random(self._fuzzer.seed).shuffle(pool)  # Or the dtypes would come in turn.
        return self._pools[origin]

    def _variations(self, case: Case) -> Iterator[Case]:
        for change in self._changes(case):
            with suppress(DoesNotApply):
                rebuilt = self._fuzzer.build(case.seed, case.params() | change, Origin.HUNTED)
                if rebuilt.x.allocated <= max(MAX_ALLOCATED, case.x.allocated):
                    yield rebuilt

    def _changes(self, case: Case) -> Iterator[dict[str, Any]]:
        """Of one parameter each, within what the user asked to have measured."""
        fuzzer, x = self._fuzzer, case.x
        yield from ({"dtype": each} for each in fuzzer.dtypes)
        yield from ({"values": each} for each in PATTERNS if fuzzer.space.has_patterns)
        yield from ({"threads": each} for each in fuzzer.threads)
        plain = {"steps": [1] * x.ndim, "order": list(range(x.ndim))}
        yield plain
        yield plain | {"steps": [2] * x.ndim}
        yield plain | {"order": list(range(x.ndim))[::-1]}
        for factor in (1 / 64, 1 / 8, 1 / 2, 2, 8, 64):
            yield self._resized(case, x.numel * factor)
        for name, value in case.args.items():
            if isinstance(value, bool):
                yield {name: not value}
            elif isinstance(value, int):
                yield from ({name: each} for each in (value // 8, value - 1, value + 1, value * 8))

    def _resized(self, case: Case, numel: float) -> dict[str, Any]:
        """Scales the largest dimension."""
        shape, space = list(case.x.shape), self._fuzzer.space
        if self._fuzzer.shapes or not shape or not space.min_numel <= numel <= space.max_numel:
            return {}
        shape[shape.index(max(shape))] = max(1, round(max(shape) * numel / case.x.numel))
        return {"shape": shape}


def _is_within(rest: Conditions, feature: str, low: float, high: float, case: Features) -> bool:
    value = case.get(feature)
    return is_number(value) and low <= value < high and all_hold(rest, case)
