"""Finds the cases whose call costs far more on a fresh input than when it is repeated."""

import math
from collections import defaultdict

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Measurement, Timings
from runner.analysis.verdicts.decision import FEWEST_PAIRS
from runner.meters.tasks import Task
from runner.sides.pair import SETUP_TIMEOUT, Pair
from runner.worker.loaders.fresh_inputs import is_far_more
from runner.worker.loaders.loaded_case import LoadedCase
from runner.worker.wire.messages import FreshCost

# Looks that find nothing may take so many seconds an operator, and this share of its timing.
_ALLOWANCE, _SHARE = 0.1, 0.1
# Of the ratio on fresh data from that of repeated calls, as a log.
_DEPARTURE = 0.2


class FreshSearch:
    """A costly first call is the only hint, and may as well be the process warming up."""

    def __init__(self) -> None:
        self._seconds_left: dict[str, float] = defaultdict(lambda: _ALLOWANCE)

    def finds(self, pair: Pair, task: Task, timed: Measurement, seconds: float) -> bool:
        """For the loaded case, which took so many `seconds` to time."""
        op, began = task.case.op, Pair.now()
        self._seconds_left[op] += _SHARE * seconds
        if self._seconds_left[op] < 0 or not _is_eligible(task):
            return False
        is_one_of_many = task.case.load.is_found or task.case.benchmark
        search = _hides_a_change if is_one_of_many else _hides_a_cost
        if search(pair, task, timed):
            self._seconds_left[op] = max(self._seconds_left[op], _ALLOWANCE)
            return True
        self._seconds_left[op] -= Pair.now() - began
        return False


def _hides_a_cost(pair: Pair, task: Task, timed: Measurement) -> bool:
    return not timed.glance and any(
        task.case.setups(*pair.workers[side].launch.setups)
        and is_far_more(timings.first or 0, timings.median)
        and _fresh_cost(pair, side, timings).is_far_more
        for side, timings in (("ref", timed.ref), ("new", timed.new))
    )


def _hides_a_change(pair: Pair, task: Task, timed: Measurement) -> bool:
    """Examples and suites fill too many caches to time them all. The sides must also differ."""

    def departs(ref: float, new: float) -> bool:
        return ref * new > 0 and abs(math.log(new / ref) - timed.sample[0]) > _DEPARTURE

    sides = {"ref": timed.ref, "new": timed.new}
    is_hinted = any(is_far_more(own.first or 0, own.median) for own in sides.values())
    if not (is_hinted and departs(timed.ref.first or 0, timed.new.first or 0)):
        return False
    ref, new = (_fresh_cost(pair, side, timings) for side, timings in sides.items())
    return (ref.is_far_more or new.is_far_more) and departs(ref.seconds, new.seconds)


def _is_eligible(task: Task) -> bool:
    case = task.case
    is_own = case.metric is Metric.TIME and case.origin.stage is Origin.DRAWN
    return is_own and task.pairs < FEWEST_PAIRS and not (case.model or case.forward_pass)


def _fresh_cost(pair: Pair, side: str, repeated: Timings) -> FreshCost:
    answers = pair.each(
        lambda worker: worker.send(LoadedCase.fresh_cost, repeated.median)(SETUP_TIMEOUT), [side]
    )
    return answers[side]
