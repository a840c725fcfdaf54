"""Finds the cases whose call costs far more on a fresh input than when it is repeated."""

from collections import defaultdict

from runner.analysis.runs.cases import Origin
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Measurement
from runner.analysis.verdicts.decision import FEWEST_PAIRS
from runner.meters.tasks import Task
from runner.sides.pair import SETUP_TIMEOUT, Pair
from runner.worker.loaders.fresh_inputs import is_far_more
from runner.worker.loaders.loaded_case import LoadedCase

# Looks that find nothing may take so many seconds an operator, and this share of its timing.
_ALLOWANCE, _SHARE = 0.1, 0.1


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
        for side, timings in (("ref", timed.ref), ("new", timed.new)):
            has_set_up = task.case.setups(*pair.workers[side].launch.setups)
            is_hinted = has_set_up and is_far_more(timings.first or 0, timings.median)
            if is_hinted and _costs_more_fresh(pair, side, timings.median):
                self._seconds_left[op] = max(self._seconds_left[op], _ALLOWANCE)
                return True
        self._seconds_left[op] -= Pair.now() - began
        return False


def _is_eligible(task: Task) -> bool:
    case = task.case
    is_own = case.metric is Metric.TIME and case.origin.stage is Origin.DRAWN
    return is_own and task.pairs < FEWEST_PAIRS and not (case.model or case.forward_pass)


def _costs_more_fresh(pair: Pair, side: str, repeated: float) -> bool:
    answers = pair.each(
        lambda worker: worker.send(LoadedCase.costs_more_fresh, repeated)(SETUP_TIMEOUT), [side]
    )
    return answers[side]
