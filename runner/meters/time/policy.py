"""How a case is timed: for how long, with what warm-up, and with which tricks.

A screen may use any trick, since it can only clear a case or make it a suspect. A confirmation
measures what a user would see: one side at a time, and after a warm-up.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Measurement, Stage
from runner.analysis.verdicts.decision import SUSPECT
from runner.analysis.verdicts.results import LONG_CALL
from runner.meters.tasks import FIRST_CALL_EXCESS, Task, first_call_excess
from runner.settings import Method
from runner.sides.pair import Pair
from runner.sides.tricks import Trick

# The kernel's timer interrupts a core every millisecond or few, for up to 30 us in a virtual
# machine. So a block is timed in slices of which few are hit, and the median one counts. On a GPU
# a block is one slice, long enough to dwarf the synchronisation at its end.
_SLICE_SECONDS, _MOST_SLICES, _SLICED_SECONDS = {"cpu": 0.00004, "cuda": 0.001}, 5, 0.002
# After the other side's turn, a loop takes about this many calls to refill the caches: the fewer
# if its inputs are small. A call of more than `_LEAD_IN_SECONDS` dwarfs what that costs.
_LEAD_IN_CALLS, _LARGE_INPUTS, _LEAD_IN_SECONDS = (2, 7), 2**18, 0.008
_SHORTEST_LEAD_IN = 0.0001
# A lead-in also takes a pool's threads to cores of their own, which matters to calls up to this.
_SETTLING_THREADS = 0.1
# A cost that comes once in many calls shows only to who makes many. So a pass takes this long even
# for a few cases, and a first confirmation makes this many calls, within so many seconds a case.
_SHORTEST_PASS, _CONFIRMING_CALLS, _LONGEST_LOOK = 0.5, 64, 0.15
# An unclear case gets more time, as that is cheaper than another pair: what the pair took to start,
# divided among the share of cases that is likely to be unclear, and within these limits.
_UNCLEAR_SHARE, _PATIENCE = 0.2, (0.04, 0.8)
# A glance's block has a lead-in and slices as far as each fits in so many seconds. A glance that is
# unclear goes on for the longer time.
_GLANCE_BLOCK, _GLANCE_PATIENCE = 0.0003, 0.015
_GLANCE_LEAD_IN, _GLANCE_SLICES = 2, 3
# A median needs three rounds to shed one outlier, but no outlier is a change of this factor.
_FEWEST_ROUNDS, _FEWEST_OF_A_GLANCE, _PLAIN_FACTOR = 3, 2, 5
# So many smaller cases of an operator speak for a larger one.
_WITNESSES = 3
# A model's step is timed for so many seconds and steps. While it is unclear, it gets as long as its
# pair took to start and to build it, within these limits.
_STEP_SECONDS, _FEWEST_STEPS, _STEP_PATIENCE = 1.0, 2, (2.5, 60.0)


@dataclass(frozen=True)
class Plan:
    """Timing goes on for `least_seconds` and `least_calls`, and while unclear for `most_seconds`.

    cold             the caches are flushed before each call
    share_core       long calls run at once on the one core, each by its CPU clock
    time_first_call  a first call that is long counts, without a warm-up
    share_at_once    even the first call shares the core
    sets_up_each     a benchmark's set-up runs before each call
    glance           the blocks are short, and they are few unless they disagree
    """

    method: Method
    least_seconds: float
    least_calls: int
    most_seconds: float
    cold: bool = False
    check_outputs: bool = False
    share_core: bool = False
    time_first_call: bool = False
    share_at_once: bool = False
    sets_up_each: bool = False
    glance: bool = False

    @property
    def limit(self) -> float:
        """The threshold, as a log ratio."""
        return math.log1p(self.method.threshold)

    def is_clear(self, centre: float, error: float) -> bool:
        """Whether a log ratio is so far from the threshold that more rounds would add nothing.

        More is asked of a change, since a false suspect costs fresh pairs.
        """
        if abs(centre) > self.limit:
            return abs(centre) - 4 * error > 1.4 * self.limit
        return abs(centre) + error < SUSPECT * self.limit

    def fewest_rounds(self, seconds: Mapping[str, float]) -> int:
        fast, slow = sorted(seconds.values())
        if slow >= LONG_CALL and slow > _PLAIN_FACTOR * fast:
            return 1
        if self.glance:
            return _FEWEST_OF_A_GLANCE if fast < _SLICED_SECONDS else 1
        return _FEWEST_ROUNDS


@dataclass(frozen=True)
class BlockShape:
    """A block is `lead_in` calls that are not timed, and then `slices` of `calls` that are."""

    calls: int
    lead_in: int = 0
    slices: int = 1

    @property
    def timed(self) -> int:
        return self.calls * self.slices

    @property
    def whole(self) -> int:
        return self.lead_in + self.timed


def block_shapes(case: Case, seconds: Mapping[str, float], plan: Plan) -> dict[str, BlockShape]:
    """One shape, so that a block's fixed cost cancels, unless one side is far slower."""
    shapes = {side: _shape(case, seconds[side], plan) for side in seconds}
    if max(seconds.values()) > 4 * min(seconds.values()):
        return shapes
    return dict.fromkeys(shapes, shapes[min(seconds, key=seconds.__getitem__)])


def _shape(case: Case, seconds: float, plan: Plan) -> BlockShape:
    calls = math.ceil(_SLICE_SECONDS[case.device] / seconds)
    if plan.sets_up_each:
        return BlockShape(1)
    if case.device != "cpu":
        return BlockShape(calls, int(seconds < LONG_CALL))
    if plan.cold or case.metric is Metric.FRESH:
        return BlockShape(1)
    for_threads = int(case.threads > 1 and seconds < _SETTLING_THREADS)
    if plan.glance:
        fitting = int(_GLANCE_BLOCK / seconds)
        lead_in = max(for_threads, min(fitting, max(_GLANCE_LEAD_IN, calls)))
        return BlockShape(calls, lead_in, min(_GLANCE_SLICES, fitting | 1))
    large = sum(array.allocated for array in case.inputs) >= _LARGE_INPUTS
    wanted = max(_LEAD_IN_CALLS[large], _SHORTEST_LEAD_IN / seconds)
    lead_in = max(for_threads, int(min(wanted, _LEAD_IN_SECONDS / seconds)))
    slices = min(_MOST_SLICES, int(_SLICED_SECONDS / seconds) | 1)  # A median needs an odd number.
    return BlockShape(calls, lead_in, slices)


class Planner:
    """Plans the measurements of one pair.

    A pair takes small cases first, so they are the warm-up of the large ones: they trigger lazy
    initialisation, and they show whether the operator pays again for each new shape, as
    compilation does, and whether it can share its core.
    """

    def __init__(self, pair: Pair, method: Method) -> None:
        self.pair, self._method = pair, method
        self._excesses: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._shared: dict[str, list[bool]] = defaultdict(list)
        self._warmed: set[tuple[str, str | None]] = set()

    def plan_step(self, building: float) -> Plan:
        """The model took so many seconds to build."""
        patience = _within(self.pair.start_up + building, _STEP_PATIENCE)
        return Plan(self._method, _STEP_SECONDS, _FEWEST_STEPS, patience)

    def plan(self, task: Task, share: int) -> Plan:
        """The pair has about `share` tasks in this pass."""
        method, on_cpu = self._method, task.case.device == "cpu"
        cold = method.cache in ("cold", f"cold-{task.case.device}")
        if task.is_glance:
            checks = task.needs_check(method)
            return Plan(method, 0, 0, _GLANCE_PATIENCE, check_outputs=checks, glance=True)
        screens = task.stage is Stage.SCREEN
        least_seconds = min(_LONGEST_LOOK, _SHORTEST_PASS / share)
        if task.case.metric is Metric.FRESH:
            return Plan(method, least_seconds, 0, _PATIENCE[1], cold)
        cuts_corners = screens and on_cpu and not (cold or task.case.model)
        launch = next(iter(self.pair.workers.values())).launch
        can_share = Trick.SHARE_CORE.is_on and launch.least_cores == 1
        share_core = cuts_corners and can_share and task.shares_well is not False
        time_first = cuts_corners and Trick.TIME_FIRST_CALLS.is_on and self._needs_no_warm_up(task)
        one_call = time_first and min(task.seconds or [0]) >= LONG_CALL
        looked = _LONGEST_LOOK / sum(task.seconds or [math.inf])
        patience = 0 if task.is_hunted else self.pair.start_up / max(1, _UNCLEAR_SHARE * share)
        return Plan(
            method,
            least_seconds=0 if task.is_hunted else least_seconds,
            least_calls=0 if screens or task.confirmations else int(min(_CONFIRMING_CALLS, looked)),
            most_seconds=_within(patience, _PATIENCE),
            cold=cold,
            check_outputs=task.needs_check(method) and not one_call,
            share_core=share_core,
            time_first_call=time_first,
            share_at_once=time_first and share_core and self._shares_well(task),
        )

    def note(self, task: Task, measurement: Measurement) -> None:
        case = task.case
        if case.metric is Metric.FRESH:
            return
        if measurement.ref.first is not None:
            self._excesses[case.op].append((measurement.ref.median, first_call_excess(measurement)))
        self._warmed.add((case.op, case.dtype))
        if measurement.shared or measurement.sharing_distorts:
            self._shared[case.op].append(measurement.shared)

    def _shares_well(self, task: Task) -> bool:
        checks: Sequence[bool] = self._shared[task.case.op]
        return task.shares_well or checks.count(True) >= _WITNESSES * (1 + checks.count(False))

    def _needs_no_warm_up(self, task: Task) -> bool:
        case = task.case
        if (case.op, case.dtype) not in self._warmed:
            return False
        if task.first_call_free is not None:
            return task.first_call_free
        longest = [excess for _, excess in sorted(self._excesses[case.op])[-_WITNESSES:]]
        return len(longest) == _WITNESSES and statistics.median(longest) < FIRST_CALL_EXCESS


def _within(seconds: float, limits: tuple[float, float]) -> float:
    return min(max(seconds, limits[0]), limits[1])
