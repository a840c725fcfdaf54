"""Further sizes of the inputs on which a change grows, or has been found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter

from runner.analysis.findings.growth import FEWEST_SIZES, ladders
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result, hunted_results, results_of
from runner.explain.hunting_ground import CaseSupply

# A ratio rises with the size if it is this much above that of the size below.
_RISE = 1.1
# The seconds that a larger call may take: where nothing has shown yet, while a change is too small
# to be a finding, once it is one, and for so many of the largest changes.
_TO_LOOK, _TO_FIND, _TO_SHOW, _TO_LEAD, _LEADERS = 0.15, 1.0, 0.1, 3.0, 3
# Where nothing shows, a ladder is climbed to so many times its first size.
_EXPLORED = 10
# Time is taken to grow with this power until two rungs have shown theirs, or if new is slower.
_FEARED_POWER = 2


class Ladders:
    """A change of order may be small at a run's first sizes. Climbing makes it large."""

    def __init__(self, run: Run, supplies: Sequence[CaseSupply]) -> None:
        self._run, self._supplies = (
            run,
            {(own.track[:2], own.track.metric): own for own in supplies},
        )

    def unexplored(self) -> list[Case]:
        """The next rung of one ladder for each call and feature, where the sides' code may differ.

        The lowest ladders lead, since a term of a higher order has had the least room there.
        """
        found = (own for own in ladders(results_of(self._run)) if own[0].case.load.is_found)
        rungs: list[tuple[float, Case]] = []
        for own in grouped(found, _call_and_feature).values():
            for ladder in sorted(own, key=len, reverse=True):
                first, top = ladder[0].case.size, ladder[-1]
                is_done = top.measurements[0].same_code or top.case.size >= _EXPLORED * first
                above = [] if is_done else list(self._above(ladder, _TO_LOOK, 1))
                rungs += [(first, case) for case in above]
                if above or ladder[1:]:
                    break
        return [case for _, case in sorted(rungs, key=itemgetter(0))]

    def higher(self) -> list[Case]:
        """For each operator, a rung above the one on which a slowdown has risen most."""
        results, threshold = results_of(self._run), self._run.manifest.options.threshold
        rising: list[list[Result]] = []
        for own in grouped(filter(_has_size, results), lambda result: result.case.track).values():
            if max(result.log_ratio for result in own) > (least := math.log1p(threshold / 2)):
                slower = (ladder for ladder in ladders(own) if ladder[-1].log_ratio > least)
                found = [ladder for ladder in slower if _rises(ladder, own)]
                rising += sorted(found, key=lambda ladder: -ladder[-1].log_ratio)[:1]
        rungs: list[Case] = []
        for place, ladder in enumerate(sorted(rising, key=lambda ladder: -ladder[-1].log_ratio)):
            is_found = ladder[-1].log_ratio > 3 * math.log1p(threshold)
            most = (_TO_LEAD if place < _LEADERS else _TO_SHOW) if is_found else _TO_FIND
            rungs += self._above(ladder, most, _FEARED_POWER)
        return rungs

    def lower(self) -> list[Case]:
        """For each operator that has changed, as many as it takes to fit how its time grows."""
        results, found = results_of(self._run), list[Case]()
        hunted = grouped(hunted_results(self._run), lambda result: result.case.track)
        for track, own in grouped(results, lambda result: result.case.track).items():
            if any(result.verdict in (Verdict.SLOWER, Verdict.FASTER) for result in own):
                both = ladders(own + hunted.get(track, []))
                for ladder in sorted(both, key=lambda ladder: -ladder[-1].departure):
                    below = [
                        case for part in (3, 10) for case in self._resized(ladder[-1], 1 / part)
                    ]
                    if len(ladder) + len(below) >= FEWEST_SIZES:
                        found += below
                        break
        return [replace(case, origin=Origin.HUNTED) for case in found]

    def _above(self, ladder: Sequence[Result], seconds: float, power: float) -> Iterator[Case]:
        """As far up as the seconds allow, if its time grows with that power at least."""
        top, below = ladder[-1], ladder[max(0, len(ladder) - 2)]
        span = top.case.size / below.case.size
        seen = math.log(_seconds(top) / _seconds(below), span) if span > 1 else _FEARED_POWER
        steps = [step for step in (10, 3) if _seconds(top) * step ** max(power, seen) < seconds]
        return islice((case for step in steps for case in self._resized(top, step)), 1)

    def _resized(self, result: Result, factor: float) -> Iterator[Case]:
        case = result.case
        supply = self._supplies.get((case.track[:2], case.metric.base))
        if supply and (other := supply.resized(case, _rounded(case.size * factor))):
            other = replace(other, metric=case.metric)
            yield from [other] if other.id not in self._run.cases else ()


def _call_and_feature(ladder: Sequence[Result]) -> tuple[object, ...]:
    case = ladder[0].case
    return case.track, case.stmt, case.size_feature


def _rises(ladder: Sequence[Result], among: Sequence[Result]) -> bool:
    """Below its lowest rung is the least case of the same call."""
    top = ladder[-1]
    same_call = (result for result in among if result.case.stmt == top.case.stmt)
    below = ladder[-2] if ladder[1:] else min(same_call, key=lambda result: result.before or 0)
    return top.log_ratio > below.log_ratio + math.log(_RISE) or below is top


def _has_size(result: Result) -> bool:
    return bool(result.ratio) and not result.case.x


def _seconds(result: Result) -> float:
    """Of a call on the slower side, under any metric. A first call may cost far more."""
    taken = result.measurements[0]
    return max(max(side.median, (side.first or 0) / 3) for side in (taken.ref, taken.new))


def _rounded(size: float) -> int:
    """To 1 or 3 times a power of ten."""
    halves = round(2 * math.log10(size))
    return int((3 if halves % 2 else 1) * 10 ** (halves // 2))
