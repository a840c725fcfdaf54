"""Finds the first of some builds in which a regression shows, by paired measurement."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

# Looking for a slow build stops at sixteenths of the range, since each may take hours to compile.
_FINEST = 4


class Grade(StrEnum):
    SLOW = "slow"
    GOOD = "good"
    UNDECIDED = "undecided"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class BuildTrial:
    """The build at index `new` against that at `ref`."""

    ref: int
    new: int
    grade: Grade
    ratio: float | None = None
    reason: str = ""
    run: Path | None = None


@dataclass(frozen=True)
class Conclusion:
    """With no `first_slow`, it is one of the `possible` builds, if there are any."""

    first_slow: int | None
    last_good: int | None = None
    possible: Sequence[int] = ()
    reason: str = ""


def graded(results: Sequence[Result], known: dict[str, Result]) -> tuple[Grade, str]:
    """Most cases must agree. A change that is less than half of the `known` one is another."""
    votes = [_vote(result, known[result.case.id]) for result in results]
    if not votes:
        return Grade.SKIPPED, "the command gave none of these results"
    winner = statistics.mode(votes)
    if 2 * votes.count(winner) <= len(votes):
        return Grade.UNDECIDED, "its cases disagree"
    reasons = (result.failure.reason for result in results if result.failure)
    return winner, next(reasons, "") if winner is Grade.SKIPPED else ""


def _is_broken(result: Result) -> bool:
    """Of one that is not slower: by a failure on new, or by another answer."""
    return result.regressed or result.may_be_meant


def _vote(result: Result, known: Result) -> Grade:
    if known.verdict is not Verdict.SLOWER and _is_broken(known):
        same_way = result.mismatch if known.mismatch else result.failure and _is_broken(result)
        if same_way or (not result.failure and result.measurements):
            return Grade.SLOW if same_way else Grade.GOOD
    if result.failure:
        return Grade.UNDECIDED if result.failure.internal else Grade.SKIPPED
    halfway = math.sqrt(known.ratio.value) if known.ratio else 1
    if result.ratio and result.verdict is Verdict.SLOWER and result.ratio.value >= halfway:
        return Grade.SLOW
    if result.is_belied:
        return Grade.UNDECIDED
    is_below = result.ratio and len(result.measurements) > 2 and result.ratio.high < halfway
    is_good = is_below or result.verdict in (Verdict.SAME, Verdict.FASTER)
    return Grade.GOOD if is_good else Grade.UNDECIDED


@dataclass
class Search:
    """The first build that works is taken to be good. The last need not be slow: the regression
    may have been fixed again, and `likely` is then the place to look first."""

    count: int
    measure: Callable[[int, int], BuildTrial]
    likely: int | None = None
    trials: list[BuildTrial] = field(default_factory=list)

    def run(self) -> Conclusion:
        working = (n for n in range(self.count - 1) if self._try(n, n) is not Grade.SKIPPED)
        if (base := next(working, None)) is None:
            return Conclusion(None, reason="no two builds work")
        grades: dict[int, Grade] = {base: Grade.GOOD}
        for build in self._probes(base):
            grades[build] = self._try(base, build)
            if grades[build] is Grade.SLOW:
                break
        else:
            return Conclusion(None, reason="no build shows the regression against the first")
        while True:
            slow = min(build for build in grades if grades[build] is Grade.SLOW)
            good = max(build for build in grades if grades[build] is Grade.GOOD and build < slow)
            if not (untried := [build for build in range(good + 1, slow) if build not in grades]):
                break
            middle = min(untried, key=lambda build: abs(2 * build - good - slow))
            grades[middle] = self._try(base, middle)
        possible = range(good + 1, slow + 1)
        if len(possible) > 1:
            return Conclusion(None, good, possible, "the builds between were skipped or undecided")
        if self._try(good, slow) is not Grade.SLOW:
            reason = "a second run, against the build before, did not confirm it"
            return Conclusion(None, good, possible, reason)
        return Conclusion(slow, good)

    def _try(self, ref: int, new: int) -> Grade:
        self.trials.append(self.measure(ref, new))
        return self.trials[-1].grade

    def _probes(self, base: int) -> Iterator[int]:
        """The last build, and then ever finer divisions of the range."""
        last = self.count - 1
        likely = [self.likely] if self.likely is not None and self.likely > base else []
        levels = range(1, (last - base).bit_length() + 1)[:_FINEST]
        shares = (n / 2**level for level in levels for n in range(1, 2**level, 2))
        divisions = (base + int(share * (last - base)) for share in shares)
        return (build for build in dict.fromkeys([*likely, last, *divisions]) if build > base)
