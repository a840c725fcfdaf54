"""How far a run has come."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.runs.records import Stage
from analysis.verdicts.decision import AGREEMENTS, MIN_PAIRS
from runner.timing.policy import Task


@dataclass(frozen=True)
class Progress:
    measurements: int
    open_cases: int
    share_done: float
    seconds_left: float | None


class Forecast:
    """Extrapolates from the work done to the work known to remain."""

    def __init__(self, deadline: float) -> None:
        self._started, self._deadline = time.monotonic(), deadline
        self._measurements = 0
        self._done = 0.0
        self._left: dict[str, float] = {}
        self._open: dict[str, int] = {}

    def begin_pass(self, device: str, tasks: Sequence[Task]) -> None:
        self._open[device] = len(tasks)
        self._left[device] = sum(_cost(each) * _pairs_left(each) for each in tasks)

    def finish(self, task: Task) -> Progress:
        self._measurements += 1
        self._done += _cost(task)
        self._left[task.case.device] -= _cost(task)
        now, left = time.monotonic(), max(0, sum(self._left.values()))
        share = self._done / (self._done + left)
        seconds = min((now - self._started) * left / self._done, self._deadline - now)
        return Progress(
            self._measurements,
            sum(self._open.values()),
            share,
            max(0, seconds) if share > 0.02 else None,
        )


def _pairs_left(task: Task) -> int:
    return max(1, (1 + AGREEMENTS if task.stage is Stage.CONFIRM else MIN_PAIRS) - task.pairs)


def _cost(task: Task) -> float:
    """Roughly in seconds: a fixed cost, moving the inputs, and the calls if they are known."""
    return 0.03 + 1e-8 * task.case.elements + sum(task.seconds or ())
