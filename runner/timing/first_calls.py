"""When a long call needs no warm-up, and no check that it can share its core."""

import statistics
from collections import defaultdict

from analysis.runs.records import Measurement, Stage
from analysis.verdicts.open_cases import FIRST_CALL_EXCESS, Task, first_call_excess

_SHARING_CHECKS = 3


class FirstCalls:
    """What one pair has seen of first-call costs.

    A pair takes small cases first, so they are the warm-up of the large ones: they trigger lazy
    initialisation, and they show whether the operator pays again for each new shape, as
    compilation does.
    """

    def __init__(self) -> None:
        self._excesses: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._shared: dict[str, list[bool]] = defaultdict(list)
        self._warmed: set[tuple[str, str]] = set()

    def note(self, task: Task, measurement: Measurement) -> None:
        case = task.case
        if measurement.ref.first is not None:
            self._excesses[case.op].append((measurement.ref.median, first_call_excess(measurement)))
        self._warmed.add((case.op, case.x.dtype))
        if "s" in measurement.order or measurement.sharing_distorts:
            self._shared[case.op].append(not measurement.sharing_distorts)

    def can_be_shared(self, task: Task) -> bool:
        """Whether this operator's shorter calls took as long at once as they did alone."""
        checks = self._shared[task.case.op]
        return checks.count(True) >= _SHARING_CHECKS * (1 + checks.count(False))

    def can_be_timed(self, task: Task) -> bool:
        case = task.case
        if case.device != "cpu" or (case.op, case.x.dtype) not in self._warmed:
            return False
        if task.first_call_free is not None:
            return task.first_call_free
        if task.stage is Stage.CONFIRM:  # A change is never confirmed on other cases' word.
            return False
        longest = [excess for _, excess in sorted(self._excesses[case.op])[-3:]]
        return len(longest) == 3 and statistics.median(longest) < FIRST_CALL_EXCESS
