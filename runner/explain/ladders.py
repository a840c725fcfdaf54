"""Further sizes of the inputs on which a change grows, or has been found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.analysis.findings.growth import FEWEST_SIZES, ladders
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result, hunted_results, results_of
from runner.explain.hunting_ground import CaseSupply

# A ratio rises with the size if it is this much above that of the size below.
_RISE = 1.1
# The seconds that a larger call may take: while the change is too small to be a finding, once it is
# one, and for so many of the largest changes.
_TO_FIND, _TO_SHOW, _TO_LEAD, _LEADERS = 0.3, 0.05, 3.0, 3
# Where time is plentiful, a call of under so many seconds is tried on so many times the input.
_CHEAP, _FARTHER = 0.02, 10


class Ladders:
    """A change of order may be small at a run's first sizes. Climbing makes it large."""

    def __init__(self, run: Run, supplies: Sequence[CaseSupply]) -> None:
        self._run, self._supplies = (
            run,
            {(own.track[:2], own.track.metric): own for own in supplies},
        )

    def all_higher(self) -> list[Case]:
        """Of every ladder, unless the sides are known to run the same code on it."""
        tops = [ladder[-1] for ladder in ladders(results_of(self._run))]
        wanted = (
            top for top in tops if _seconds(top) < _CHEAP and not top.measurements[0].same_code
        )
        return [case for top in wanted for case in self._resized(top, _FARTHER)]

    def higher(self) -> list[Case]:
        """For each operator, a rung above the one on which a slowdown has risen most."""
        results, threshold = results_of(self._run), self._run.manifest.options.threshold
        rising = []
        for own in grouped(filter(_has_size, results), lambda result: result.case.track).values():
            tops = [
                ladder[-1]
                for ladder in ladders(own)
                if ladder[-1].log_ratio > math.log1p(threshold / 2) and _rises(ladder, own)
            ]
            rising += sorted(tops, key=lambda top: -top.log_ratio)[:1]
        found = []
        for place, top in enumerate(sorted(rising, key=lambda top: -top.log_ratio)):
            is_found = top.log_ratio > 3 * math.log1p(threshold)
            most = (_TO_LEAD if place < _LEADERS else _TO_SHOW) if is_found else _TO_FIND
            if step := next((step for step in (10, 3) if _seconds(top) * step**2 < most), 0):
                found += self._resized(top, step)
        return found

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

    def _resized(self, result: Result, factor: float) -> Iterator[Case]:
        case = result.case
        supply = self._supplies.get((case.track[:2], case.metric.base))
        if supply and (other := supply.resized(case, _rounded(case.size * factor))):
            other = replace(other, metric=case.metric)
            yield from [other] if other.id not in self._run.cases else ()


def _rises(ladder: Sequence[Result], among: Sequence[Result]) -> bool:
    """Below its lowest rung is the least case of the same call."""
    top = ladder[-1]
    same_call = (result for result in among if result.case.stmt == top.case.stmt)
    below = ladder[-2] if ladder[1:] else min(same_call, key=lambda result: result.before or 0)
    return top.log_ratio > below.log_ratio + math.log(_RISE) or below is top


def _has_size(result: Result) -> bool:
    return bool(result.ratio) and not result.case.x


def _seconds(result: Result) -> float:
    """Under any metric."""
    return max(side.median for side in (result.measurements[0].ref, result.measurements[0].new))


def _rounded(size: float) -> int:
    """To 1 or 3 times a power of ten."""
    halves = round(2 * math.log10(size))
    return int((3 if halves % 2 else 1) * 10 ** (halves // 2))
