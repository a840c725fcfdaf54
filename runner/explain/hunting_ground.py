"""Chooses the cases that tell most about one operator's regions."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

from runner.analysis.findings.find import Finder
from runner.analysis.runs.arrays.features import PLAIN_FEATURES
from runner.analysis.runs.cases import Case, Origin, is_number
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.regions import Condition, Conditions, Features, all_hold
from runner.analysis.verdicts.results import Result

# How many cases are drawn, at most, in search of one of a kind, and to weigh them all.
_POOL, _SAMPLE = 2500, 800
# Cases per round: anywhere until the operator has enough, inside each region, and for each of its
# conditions those that fail it alone. One more lies between each two of these multiples of a limit.
_ENOUGH, _INSIDE, _NEAR_MISSES = 48, 6, 4
_AROUND_LIMIT = (1 / 3, 1 / 1.5, 1, 1.5, 3)
# Cases at the edges would outweigh the usual ones in the fit of several regions. So a round has at
# most this many of them, and this many more from anywhere.
_MOST_AIMED, _ANYWHERE = 24, 24
# A change in no region is probed by this many neighbours of its worst cases. In choosing them, a
# feature that is not plain counts for little.
_NEIGHBOURS, _MOST_LEADS, _MINOR = 16, 2, 0.25
_CHECKS, _CLOSE = 12, (0.65, 0.85)
# Regions have settled once a round moves no more than this share of the inputs in or out of them.
_SETTLED = 0.08


@dataclass(frozen=True)
class CaseSupply:
    """The cases of one track, without end.

    draw         the case with an index and an origin, the same on every call, or None
    seed         orders the indices
    draws_again  whether it still writes the code of a case that a resumed run holds
    shrunk       a case on a smaller input, or None
    resized      a case with nothing changed but its size, or None
    threaded     the supply to hunt in if the worst change is on several threads, if not this one
    """

    track: Track
    draw: Callable[[int, Origin], Case | None]
    seed: int = 0
    draws_again: Callable[[Case], bool] = bool
    shrunk: Callable[[Case], Case | None] = lambda _: None
    resized: Callable[[Case, int], Case | None] = lambda *_: None
    threaded: "CaseSupply | None" = None


class HuntingGround:
    """`taken` are the run's cases, which grow as the hunt goes on."""

    def __init__(self, supply: CaseSupply, taken: Mapping[str, Case]) -> None:
        self._supply, self._taken = supply, taken
        self._drawn: dict[tuple[Origin, int], Case | None] = {}
        self._order = random.Random(supply.seed).sample(range(_POOL), _POOL)

    def probes(self, finder: Finder) -> Iterator[Case]:
        """Cases whose outcome could change the regions, or give one to a change that has none."""
        is_plain = len(finder.regions) < 2
        anywhere = max(_ENOUGH - len(finder.results), 0 if is_plain else _ANYWHERE)
        yield from (replace(case, origin=Origin.SAMPLED) for case in self._fresh(anywhere, bool))
        for finding in filter(attrgetter("ratio"), finder.findings()):
            if finding.conditions is None:
                yield from self._neighbours(finding.results, _NEIGHBOURS)
            yield from self._neighbours(finding.strays, _NEIGHBOURS // 2)
        regions = [region.conditions for region in finder.regions]
        edges = [self._near(condition, region) for region in regions for condition in region]
        inside = (self._fresh(_INSIDE, partial(all_hold, region)) for region in regions)
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*edges, *inside))
        yield from itertools.islice(filter(None, in_turn), _MOST_AIMED)

    def checks(self, finder: Finder) -> Iterator[Case]:
        """Drawn apart from all the cases that shaped the regions, and the same on every call.
        A score that is too close to call gets as many again."""
        for region in finder.regions:
            so_far = finder.validation(region)
            is_close = so_far and _CLOSE[0] <= so_far.held / so_far.tried < _CLOSE[1]
            unspent = (case for case in self._pool(Origin.CHECK) if case.id not in finder.spent)
            inside = (case for case in unspent if all_hold(region.conditions, case.features))
            yield from itertools.islice(inside, 2 * _CHECKS if is_close else _CHECKS)

    def is_settled(self, before: Finder, after: Finder) -> bool:
        def sign(finder: Finder, case: Case) -> int:
            regions, features = finder.regions, case.features
            return sum(region.sign for region in regions if all_hold(region.conditions, features))

        sample = self._pool(Origin.HUNTED, _SAMPLE)
        signs = [(sign(before, case), sign(after, case)) for case in sample]
        moved = sum(one != other for one, other in signs)
        return bool(after.regions) and moved <= _SETTLED * sum(map(any, signs))

    def _near(self, condition: Condition, region: Conditions) -> Iterator[Case]:
        """Cases that meet the rest of a region's conditions, on either side of this one."""
        rest = tuple(other for other in region if other is not condition)
        yield from self._fresh(_NEAR_MISSES, partial(_misses_only, rest, condition))
        limit = condition.value
        if isinstance(limit, tuple) or limit <= 0:
            return
        for low, high in itertools.pairwise(limit * factor for factor in _AROUND_LIMIT):
            yield from self._fresh(1, partial(_is_within, rest, condition.feature, low, high))

    def _fresh(self, count: int, wanted: Callable[[Features], bool]) -> Iterator[Case]:
        return itertools.islice((case for case in self._unused() if wanted(case.features)), count)

    def _unused(self, most: int = _POOL) -> Iterator[Case]:
        return (case for case in self._pool(Origin.HUNTED, most) if case.id not in self._taken)

    def _pool(self, origin: Origin, most: int = _POOL) -> Iterator[Case]:
        """The same cases each time, each drawn when it is first needed."""
        for index in self._order[:most]:
            if (origin, index) not in self._drawn:
                self._drawn[origin, index] = self._supply.draw(index, origin)
            if case := self._drawn[origin, index]:
                yield case

    def _neighbours(self, changed: Sequence[Result], count: int) -> Iterator[Case]:
        """The unused cases that are most like the first few of these."""
        leads = [result.case for result in changed[:_MOST_LEADS]]
        for lead in leads:
            nearest_first = sorted(self._unused(_SAMPLE), key=partial(_distance, lead))
            yield from nearest_first[: count // len(leads)]


def _distance(one: Case, other: Case) -> float:
    """Each feature adds up to 1. Numbers are that far apart at a factor of 8."""
    total = 0.0
    for name, own in one.features.items():
        theirs = other.features.get(name)
        if is_number(own) and is_number(theirs) and own * theirs > 0:
            apart = min(1, abs(math.log(own / theirs, 8)))
        else:
            apart = own != theirs
        total += apart * (1 if name in PLAIN_FEATURES else _MINOR)
    return total


def _misses_only(rest: Conditions, condition: Condition, case: Features) -> bool:
    return all_hold(rest, case) and not condition.holds(case)


def _is_within(rest: Conditions, feature: str, low: float, high: float, case: Features) -> bool:
    value = case.get(feature)
    return is_number(value) and low <= value < high and all_hold(rest, case)
