"""Finds the first of some builds in which a regression shows, by paired measurement."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

# Looking for a slow build stops at sixteenths of the range, since each may take hours to compile.
_FINEST = 4


class Showing(StrEnum):
    SLOW = "slow"
    GOOD = "good"
    UNDECIDED = "undecided"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Trial:
    """The build at index `new` against that at `ref`."""

    ref: int
    new: int
    showing: Showing
    ratio: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Answer:
    """With no `first_slow`, it is one of the `suspects`, if there are any."""

    first_slow: int | None
    last_good: int | None = None
    suspects: Sequence[int] = ()
    reason: str = ""


def showing(results: Sequence[Result], known: dict[str, Result]) -> tuple[Showing, str]:
    """Most cases must agree. A change that is less than half of the `known` one is another."""
    votes = [_vote(each, known[each.case.id]) for each in results]
    winner = statistics.mode(votes)
    if 2 * votes.count(winner) <= len(votes):
        return Showing.UNDECIDED, "its cases disagree"
    reasons = (each.failure.reason for each in results if each.failure)
    return winner, next(reasons, "") if winner is Showing.SKIPPED else ""


def _vote(result: Result, known: Result) -> Showing:
    if known.verdict is not Verdict.SLOWER and known.regressed:  # A failure or a wrong answer.
        same_way = result.mismatch if known.mismatch else result.failure and result.regressed
        if same_way or (not result.failure and result.measurements):
            return Showing.SLOW if same_way else Showing.GOOD
    if result.failure:
        return Showing.UNDECIDED if result.failure.internal else Showing.SKIPPED
    halfway = math.sqrt(known.ratio.value) if known.ratio else 1
    if result.ratio and result.verdict is Verdict.SLOWER and result.ratio.value >= halfway:
        return Showing.SLOW
    if result.is_belied:
        return Showing.UNDECIDED
    is_below = result.ratio and len(result.measurements) > 2 and result.ratio.high < halfway
    is_good = is_below or result.verdict in (Verdict.SAME, Verdict.FASTER)
    return Showing.GOOD if is_good else Showing.UNDECIDED


@dataclass
class Search:
    """The first build that works is taken to be good. The last need not be slow: the regression
    may have been fixed again, and `likely` is then the place to look first."""

    count: int
    measure: Callable[[int, int], Trial]
    likely: int | None = None
    trials: list[Trial] = field(default_factory=list)

    def run(self) -> Answer:
        working = (n for n in range(self.count - 1) if self._try(n, n) is not Showing.SKIPPED)
        if (base := next(working, None)) is None:
            return Answer(None, reason="no two builds work")
        found: dict[int, Showing] = {base: Showing.GOOD}
        for each in self._probes(base):
            found[each] = self._try(base, each)
            if found[each] is Showing.SLOW:
                break
        else:
            return Answer(None, reason="no build shows the regression against the first")
        while True:
            slow = min(n for n, each in found.items() if each is Showing.SLOW)
            good = max(n for n, each in found.items() if each is Showing.GOOD and n < slow)
            if not (untried := [n for n in range(good + 1, slow) if n not in found]):
                break
            middle = min(untried, key=lambda n: abs(2 * n - good - slow))
            found[middle] = self._try(base, middle)
        suspects = range(good + 1, slow + 1)
        if len(suspects) > 1:
            return Answer(None, good, suspects, "the builds between were skipped or undecided")
        if self._try(good, slow) is not Showing.SLOW:
            reason = "a second run, against the build before, did not confirm it"
            return Answer(None, good, suspects, reason)
        return Answer(slow, good)

    def _try(self, ref: int, new: int) -> Showing:
        self.trials.append(self.measure(ref, new))
        return self.trials[-1].showing

    def _probes(self, base: int) -> Iterator[int]:
        """The last build, and then ever finer divisions of the range."""
        last = self.count - 1
        likely = [self.likely] if self.likely is not None and self.likely > base else []
        levels = range(1, (last - base).bit_length() + 1)[:_FINEST]
        shares = (n / 2**level for level in levels for n in range(1, 2**level, 2))
        divisions = (base + int(share * (last - base)) for share in shares)
        return (each for each in dict.fromkeys([*likely, last, *divisions]) if each > base)
