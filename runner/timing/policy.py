"""How a case is timed: for how long, with what warm-up, and whether the sides share the core."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from analysis.runs.cases import Case, Origin
from analysis.runs.records import Measurement, Stage
from analysis.runs.run import Run
from analysis.verdicts.decision import MIN_PAIRS
from analysis.verdicts.open_cases import open_cases
from analysis.verdicts.results import LONG_CALL, Ratio, Result
from runner.settings import Method

# A first call that is no more than this much slower than later ones carries no one-time cost.
FIRST_CALL_EXCESS = 0.1
_DRIFT = 0.3
_SHARING_CHECKS = 3
# Seconds of timing per measurement. When few cases are open, each gets a share of what the pair
# took to start, since a sharper measurement is then cheaper than another pair. A close call on the
# CPU gets the second, larger share and limit.
_LEAST_EFFORT = 0.02
_SHARES_OF_START_UP = ((0.3, 0.2), (0.8, 0.8))


@dataclass(frozen=True)
class Task:
    """One measurement to take. The optional fields are None until a pair has found them out.

    seconds          one call on ref, and on new
    restore          the statement changes its inputs
    first_call_free  a first call costs what later ones do
    share            the sides may run at once on one core
    has_shared       they have done so, which needs no further check
    close            after the usual pairs, its interval still holds the threshold
    """

    case: Case
    stage: Stage = Stage.SCREEN
    pairs: int = 0
    seconds: tuple[float, float] | None = None
    restore: bool | None = None
    first_call_free: bool | None = None
    share: bool = False
    has_shared: bool = False
    close: bool = False


@dataclass(frozen=True)
class Plan:
    """`seconds` to spend on timing; whether the first call may count if it is long, and whether
    the sides may make it at once."""

    seconds: float
    flush_l2: bool
    check_outputs: bool
    time_first_call: bool
    share_first_call: bool


def open_tasks(run: Run, origin: Origin = Origin.DRAWN) -> list[Task]:
    threshold = run.manifest.terms.threshold
    return [_task(e, e.next_stage, threshold) for e in open_cases(run, origin) if e.next_stage]


def _task(result: Result, stage: Stage, threshold: float) -> Task:
    measurements = result.measurements
    if not measurements:
        return Task(result.case)
    seconds = min(e.ref.median for e in measurements), min(e.new.median for e in measurements)
    warmed = [each for each in measurements if each.ref.first is not None]
    share = (
        min(seconds) >= LONG_CALL
        and any(each.ref.never_waited and each.new.never_waited for each in measurements)
        and not any(each.sharing_distorts for each in measurements)
    )
    # Suspects are warmed up, which is too dear to spend on the drift between two long calls.
    if share and len(measurements) == 1 and abs(measurements[0].sample[0]) < _DRIFT:
        stage = Stage.SCREEN
    return Task(
        result.case,
        stage,
        pairs=len(measurements),
        seconds=seconds,
        restore=measurements[0].restored,
        first_call_free=any(map(_first_call_was_free, warmed)) if warmed else None,
        share=share,
        close=len(measurements) >= MIN_PAIRS and _holds_threshold(result.ratio, threshold),
        has_shared=any(each.shared for each in measurements),
    )


def _holds_threshold(ratio: Ratio | None, threshold: float) -> bool:
    edges = (1 + threshold, 1 / (1 + threshold))
    return ratio is not None and any(ratio.low < each < ratio.high for each in edges)


def first_call_excess(measurement: Measurement) -> float:
    """How much longer the untimed first call took, as a share of a call, on the worse side."""
    return max((side.first or 0) / side.median - 1 for side in (measurement.ref, measurement.new))


def _first_call_was_free(measurement: Measurement) -> bool:
    return first_call_excess(measurement) < FIRST_CALL_EXCESS


class Planner:
    """Plans one pair's measurements, by what that pair has seen of first-call costs.

    A pair takes small cases first, so they are the warm-up of the large ones: they trigger lazy
    initialisation, and they show whether the operator pays again for each new shape, as
    compilation does.
    """

    def __init__(self) -> None:
        self._excesses: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._shared: dict[str, list[bool]] = defaultdict(list)
        self._warmed: set[tuple[str, str]] = set()

    def plan(self, task: Task, method: Method, start_up: float) -> Plan:
        """`start_up` is this task's share of the seconds that the pair took to start."""
        on_gpu = task.case.device != "cpu"
        share, most = _SHARES_OF_START_UP[task.close and not on_gpu]
        return Plan(
            seconds=min(most, max(_LEAST_EFFORT, share * start_up)),
            flush_l2=method.flush_l2 and on_gpu,
            check_outputs=method.check_outputs and not task.pairs,
            time_first_call=self._can_be_timed(task),
            share_first_call=self._can_be_shared(task),
        )

    def note(self, task: Task, measurement: Measurement) -> None:
        case = task.case
        if measurement.ref.first is not None:
            self._excesses[case.op].append((measurement.ref.median, first_call_excess(measurement)))
        self._warmed.add((case.op, case.x.dtype))
        if measurement.shared or measurement.sharing_distorts:
            self._shared[case.op].append(not measurement.sharing_distorts)

    def _can_be_shared(self, task: Task) -> bool:
        """Whether this operator's shorter calls took as long at once as they did alone."""
        checks = self._shared[task.case.op]
        return checks.count(True) >= _SHARING_CHECKS * (1 + checks.count(False))

    def _can_be_timed(self, task: Task) -> bool:
        case = task.case
        if case.device != "cpu" or (case.op, case.x.dtype) not in self._warmed:
            return False
        if task.first_call_free is not None:
            return task.first_call_free
        if task.stage is Stage.CONFIRM:  # A change is never confirmed on other cases' word.
            return False
        longest = [excess for _, excess in sorted(self._excesses[case.op])[-3:]]
        return len(longest) == 3 and statistics.median(longest) < FIRST_CALL_EXCESS
