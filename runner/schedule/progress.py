"""How far a run has come. Its counts and its share only ever grow."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.runs.records import Stage
from runner.analysis.verdicts.decision import AGREEMENTS, FEWEST_PAIRS
from runner.meters.tasks import Task


@dataclass(frozen=True)
class Progress:
    """`settled` of the run's own `cases` need no further measurement."""

    measurements: int
    settled: int
    cases: int
    share_done: float
    seconds_left: float | None


class Forecast:
    """Extrapolates from the work done to the work known to remain."""

    def __init__(self, cases: int, deadline: float) -> None:
        self._started, self._deadline = time.monotonic(), deadline
        self._cases, self._settled, self._measurements = cases, 0, 0
        self._done = self._left = self._share = 0.0

    def plan(self, tasks: Sequence[Task], all_open: bool) -> Progress:
        """`all_open` says that these are all of the run's own cases that are open."""
        self._left = sum(_cost(task) * _pairs_left(task) for task in tasks)
        if all_open:
            self._settled = max(self._settled, self._cases - len(tasks))
        return self._progress()

    def finish(self, task: Task) -> Progress:
        self._measurements += 1
        self._done += _cost(task)
        self._left = max(0, self._left - _cost(task))
        return self._progress()

    def _progress(self) -> Progress:
        if not self._done:
            return Progress(0, self._settled, self._cases, 0, None)
        self._share = max(self._share, self._done / (self._done + self._left))
        now = time.monotonic()
        seconds = min((now - self._started) * self._left / self._done, self._deadline - now)
        left = max(0, seconds) if self._share > 0.02 else None
        return Progress(self._measurements, self._settled, self._cases, self._share, left)


def _pairs_left(task: Task) -> int:
    if task.case.metric.is_exact:
        return 1
    return max(1, (1 + AGREEMENTS if task.stage is Stage.CONFIRM else FEWEST_PAIRS) - task.pairs)


def _cost(task: Task) -> float:
    """Roughly in seconds: a fixed cost, moving the inputs, and the calls if they are known."""
    fixed = 5 if task.case.metric.needs_new_process else 0.02
    return fixed + 1e-8 * task.case.elements + sum(task.seconds or ())
