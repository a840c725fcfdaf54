"""How a call's time grows with its input, on each side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from runner.analysis.runs.grouping import grouped
from runner.analysis.verdicts.results import Result

# A fit takes so many sizes, of which the largest is at least so many times the least.
FEWEST_SIZES, _LEAST_SPAN = 3, 8
# Of the time on the least input, this share is taken for a cost that every call has.
_FIXED = 0.9
# From this ratio, what one side adds is more than noise.
_TELLING = 1.08
_ORDERS = (
    (0.3, "constant"),
    (0.7, "sublinear"),
    (1.5, "linear"),
    (2.5, "quadratic"),
    (3.5, "cubic"),
)


@dataclass(frozen=True)
class Growth:
    """Time grows with the `feature` to the powers `ref` and `new`. `top` is the largest case."""

    feature: str
    ref: float
    new: float
    top: Result

    @property
    def orders(self) -> tuple[str, str]:
        """In words. Powers that are near each other get one word, though a limit lies between."""
        if abs(self.new - self.ref) < 0.5:
            return (_order((self.ref + self.new) / 2),) * 2
        return _order(self.ref), _order(self.new)


def _order(power: float) -> str:
    return next((word for below, word in _ORDERS if power < below), "worse than cubic")


def ladders(results: Iterable[Result]) -> list[list[Result]]:
    """A ladder is the cases that differ in nothing but their size, the least first."""
    sized = (own for own in results if own.ratio and own.case.size and not own.case.x)
    groups = grouped(sized, lambda result: result.case.all_but_size).values()
    return [sorted(ladder, key=lambda result: result.case.size) for ladder in groups]


def growth_of(own: Sequence[Result], among: Sequence[Result]) -> Growth | None:
    """On the ladder where a finding's `own` cases changed most, of those `among` its operator's."""
    changes = {result.case.id: result.departure for result in own}
    found = [ladder for ladder in ladders(among) if len(_top_rungs(ladder)) >= FEWEST_SIZES]
    if not (found and own[0].case.metric.is_in_seconds):
        return None
    ladder = max(found, key=lambda rungs: max(changes.get(rung.case.id, 0) for rung in rungs))
    rungs = _top_rungs(ladder)
    sizes = np.array([rung.case.size for rung in rungs], float)
    ref, new = np.array([(rung.before, rung.after) for rung in rungs], float).T
    same_call = [
        result for result in among if result.ratio and result.case.stmt == rungs[0].case.stmt
    ]
    times = np.array([(result.before, result.after) for result in same_call], float)
    fixed = _FIXED * times.min(axis=0)
    powers = [_power(sizes, own, least) for own, least in zip((ref, new), fixed, strict=True)]
    # A term of a higher order shows in what one side adds long before it shows in the whole.
    slower, added = int(new[-1] > ref[-1]), abs(new - ref)
    telling = (new / ref) ** (1 if slower else -1) > _TELLING
    if telling.sum() > 1 and telling[-1] and sizes[-1] >= 2 * sizes[telling][0]:
        powers[slower] = max(powers[slower], _slope(sizes[telling], added[telling]))
    return Growth(rungs[0].case.size_feature, round(powers[0], 2), round(powers[1], 2), rungs[-1])


def _top_rungs(ladder: Sequence[Result]) -> list[Result]:
    """The fewest from the top that are enough for a fit, or none."""
    for count in range(FEWEST_SIZES, len(ladder) + 1):
        if ladder[-1].case.size >= _LEAST_SPAN * ladder[-count].case.size:
            return list(ladder[-count:])
    return []


def _power(sizes: np.ndarray, times: np.ndarray, fixed: float) -> float:
    """Where the fixed cost is most of the time, what is left of it is noise."""
    return max(0.0, _slope(sizes, times - fixed if times[-1] > 2 * fixed else times))


def _slope(sizes: np.ndarray, times: np.ndarray) -> float:
    """Long times count for more, as the fixed cost blurs short ones."""
    return float(np.polyfit(np.log(sizes), np.log(times), 1, w=np.sqrt(times / times.max()))[0])
