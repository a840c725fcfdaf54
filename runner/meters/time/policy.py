"""How a case is timed: for how long, with what warm-up, and with which tricks.

A screen may use any trick, since it can only clear a case or make it a suspect. A confirmation
measures what a user would see: one side at a time, and after a warm-up.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runner.analysis.findings.model.workload import captured
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Measurement, Stage
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import FEWEST_PAIRS, SUSPECT
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.results import LONG_CALL, Result
from runner.analysis.verdicts.standing import Standing
from runner.settings import Method
from runner.sides.tricks import Trick

# The kernel's timer interrupts a core every millisecond or few, for up to 30 us in a virtual
# machine. So a block is timed in slices of which few are hit, and the median one counts. On a GPU
# a block is one slice, long enough to dwarf the synchronisation at its end.
_SLICE_SECONDS, _MOST_SLICES, _SLICED_SECONDS = {"cpu": 0.00004, "cuda": 0.001}, 5, 0.002
# After the other side's turn, a loop takes about this many calls to refill the caches: the fewer
# if its inputs are small. A call of more than `_LEAD_IN_SECONDS` dwarfs what that costs.
_LEAD_IN_CALLS, _LARGE_INPUTS, _LEAD_IN_SECONDS = (2, 7), 2**18, 0.008
_SHORTEST_LEAD_IN = 0.0001
# A cost that comes once in many calls shows only to who makes many. So a pass takes this long even
# for a few cases, and a first confirmation makes this many calls, within so many seconds a case.
_SHORTEST_PASS, _CONFIRMING_CALLS, _LONGEST_LOOK = 0.5, 64, 0.15
# An unclear case gets more time, as that is cheaper than another pair: what the pair took to start,
# divided among the share of cases that is likely to be unclear, and within these limits.
_UNCLEAR_SHARE, _PATIENCE = 0.2, (0.04, 0.8)
# A first call that is no more than this much slower than later ones carries no one-time cost.
_FIRST_CALL_EXCESS = 0.1
# So many smaller cases of an operator speak for a larger one.
_WITNESSES = 3
# A long call is dear to confirm, so it gets up to this many screens unless its change is plain.
_LONG_SCREENS, _PLAIN_CHANGE = 4, 0.3
# One pair screens a case at most this often.
_MOST_VISITS = 3
# A model's step is timed for so many seconds and steps. While it is unclear, it gets as long as its
# pair took to start and to build it, within these limits.
_STEP_SECONDS, _FEWEST_STEPS, _STEP_PATIENCE = 1.0, 2, (2.5, 60.0)


@dataclass(frozen=True)
class Task:
    """One measurement to take. The optional fields are None until a pair has found them out.

    urgency          the size of the change, as a log ratio, if the case is a strong suspect
    looks_slower     on new, so far
    seconds          of one call on ref, and on new
    restore          the statement changes its inputs
    first_call_free  a first call costs what later ones do
    shares_well      its calls took as long at once on one core as they did alone
    uneven_calls     the calls per block that its total time needed, as some cost far more
    checked_after    its outputs were compared after repeated calls
    needs_new_pair   it must go to a pair that has not measured its case
    has_workload     it is a model's step whose calls need not be captured
    """

    case: Case
    stage: Stage = Stage.SCREEN
    pairs: int = 0
    confirmations: int = 0
    urgency: float = 0.0
    looks_slower: bool = False
    seconds: tuple[float, float] | None = None
    restore: bool | None = None
    first_call_free: bool | None = None
    shares_well: bool | None = None
    uneven_calls: int | None = None
    checked_after: bool = False
    standing: Standing = Standing.OPEN
    needs_new_pair: bool = True
    has_workload: bool = False

    @property
    def kind(self) -> tuple[int, int]:
        """Tasks of one kind can share a pair. A pass takes the kinds in this order."""
        return list(Metric).index(self.case.metric.base), self.case.threads

    @property
    def is_hunted(self) -> bool:
        return self.case.origin.is_hunted


@dataclass(frozen=True)
class Plan:
    """Timing goes on for `least_seconds` and `least_calls`, and while unclear for `most_seconds`.

    cold             the caches are flushed before each call
    share_core       long calls run at once on the one core, each by its CPU clock
    time_first_call  a first call that is long counts, without a warm-up
    share_at_once    even the first call shares the core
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

    @property
    def limit(self) -> float:
        """The threshold, as a log ratio."""
        return math.log1p(self.method.threshold)

    def looks_changed(self, centre: float) -> bool:
        return abs(centre) > self.limit

    def is_clear(self, centre: float, error: float) -> bool:
        """Whether a log ratio is so far from the threshold that more rounds would add nothing.

        More is asked of a change, since a false suspect costs fresh pairs.
        """
        if self.looks_changed(centre):
            return abs(centre) - 4 * error > 1.4 * self.limit
        return abs(centre) + error < SUSPECT * self.limit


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


def block_shapes(case: Case, seconds: Mapping[str, float], cold: bool) -> dict[str, BlockShape]:
    """One shape, so that a block's fixed cost cancels, unless one side is far slower."""
    shapes = {side: _shape(case, each, cold) for side, each in seconds.items()}
    if max(seconds.values()) > 4 * min(seconds.values()):
        return shapes
    return dict.fromkeys(shapes, shapes[min(seconds, key=seconds.__getitem__)])


def _shape(case: Case, seconds: float, cold: bool) -> BlockShape:
    calls = math.ceil(_SLICE_SECONDS[case.device] / seconds)
    if case.device != "cpu":
        return BlockShape(calls, int(seconds < LONG_CALL))
    if cold or case.metric is Metric.FRESH:
        return BlockShape(1)
    large = sum(each.allocated for each in case.inputs) >= _LARGE_INPUTS
    wanted = max(_LEAD_IN_CALLS[large], _SHORTEST_LEAD_IN / seconds)
    lead_in = int(min(wanted, _LEAD_IN_SECONDS / seconds))
    slices = min(_MOST_SLICES, int(_SLICED_SECONDS / seconds) | 1)  # A median needs an odd number.
    return BlockShape(calls, lead_in, slices)


def open_tasks(run: Run, origin: Origin = Origin.DRAWN) -> list[Task]:
    threshold = run.manifest.options.threshold
    return [_task(each, threshold) for each in open_cases(run, origin)]


def _task(result: Result, threshold: float) -> Task:
    case, taken, ratio = result.case, result.measurements, result.ratio
    # A first call has processes of its own.
    task = Task(case, needs_new_pair=case.metric is not Metric.FIRST_CALL)
    if not taken:
        return task
    task = replace(
        task,
        standing=result.standing,
        pairs=len(taken),
        confirmations=sum(each.stage is Stage.CONFIRM for each in taken),
        urgency=abs(math.log(ratio.value)) if ratio and result.is_strong_suspect else 0,
        looks_slower=bool(ratio and ratio.value > 1),
        seconds=(min(e.ref.median for e in taken), min(e.new.median for e in taken)),
    )
    if case.metric.base is not Metric.TIME:
        needs_new_pair = task.needs_new_pair and not task.is_hunted
        return replace(task, stage=result.next_stage or Stage.SCREEN, needs_new_pair=needs_new_pair)
    warmed = [_first_call_excess(each) for each in taken if each.ref.first is not None]
    # Once a case has been a suspect, nothing more is to be learnt from a shared core.
    sharing = [
        each.shared
        for each in taken
        if each.shared or each.sharing_distorts or each.stage is Stage.CONFIRM
    ]
    again = _can_meet_a_pair_again(result, threshold)
    return replace(
        task,
        stage=Stage.SCREEN if again else _stage(result, threshold),
        needs_new_pair=not again,
        restore=any(each.restored for each in taken),
        first_call_free=min(warmed) < _FIRST_CALL_EXCESS if warmed else None,
        shares_well=all(sharing) if sharing else None,
        uneven_calls=max((each.new.calls for each in taken if each.uneven), default=None),
        checked_after=any(each.outputs and each.ref.first is not None for each in taken),
        has_workload=captured(taken) is not None,
    )


def _can_meet_a_pair_again(result: Result, threshold: float) -> bool:
    """That saves the imports. It will do for a hunted case, which only describes a change that is
    confirmed already, and for a noisy case in which two pairs have seen no change."""
    if result.case.origin.stage is not Origin.DRAWN:
        return True
    if result.case.load.keeps_state:  # Tracing has left its mark on the pair.
        return False
    if not result.ratio or abs(math.log(result.ratio.value)) > SUSPECT * math.log1p(threshold):
        return False
    last = result.measurements[-1].pair
    visits = sum(each.pair == last for each in result.measurements)
    return result.pairs >= FEWEST_PAIRS and visits < _MOST_VISITS


def _stage(result: Result, threshold: float) -> Stage:
    taken, ratio = result.measurements, result.ratio
    if not (ratio and result.next_stage):
        return Stage.SCREEN
    if all(each.shared and each.stage is Stage.SCREEN for each in taken):
        is_beyond = len(taken) > 1 and max(ratio.low, 1 / ratio.high) > 1 + threshold
        is_plain = is_beyond or abs(math.log(ratio.value)) > _PLAIN_CHANGE
        if len(taken) < _LONG_SCREENS and not is_plain:
            return Stage.SCREEN
    return result.next_stage


def _first_call_excess(measurement: Measurement) -> float:
    """How much longer the untimed first call took, as a share of a call, on the worse side."""
    return max((side.first or 0) / side.median - 1 for side in (measurement.ref, measurement.new))


class Planner:
    """Plans the measurements of one pair.

    A pair takes small cases first, so they are the warm-up of the large ones: they trigger lazy
    initialisation, and they show whether the operator pays again for each new shape, as
    compilation does, and whether it can share its core.
    """

    def __init__(self, method: Method, cores: int = 1) -> None:
        self._method, self._cores = method, cores
        self._excesses: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._shared: dict[str, list[bool]] = defaultdict(list)
        self._warmed: set[tuple[str, str | None]] = set()

    def plan(self, task: Task, start_up: float, share: int) -> Plan:
        """The pair took `start_up` seconds to start, and has about `share` tasks in this pass."""
        method, on_cpu = self._method, task.case.device == "cpu"
        cold = method.cache in ("cold", f"cold-{task.case.device}")
        screens = task.stage is Stage.SCREEN
        if task.case.load.keeps_state:
            patience = min(max(start_up, _STEP_PATIENCE[0]), _STEP_PATIENCE[1])
            return Plan(method, _STEP_SECONDS, _FEWEST_STEPS, patience)
        if task.case.metric is Metric.FRESH:  # Its outputs are those of the repeated case.
            return Plan(method, min(_LONGEST_LOOK, _SHORTEST_PASS / share), 0, _PATIENCE[1], cold)
        cuts_corners = screens and on_cpu and not (cold or task.case.model)
        can_share = Trick.SHARE_CORE.is_on and self._cores == 1
        share_core = cuts_corners and can_share and task.shares_well is not False
        time_first = cuts_corners and Trick.TIME_FIRST_CALLS.is_on and self._needs_no_warm_up(task)
        one_call = time_first and min(task.seconds or [0]) >= LONG_CALL
        looked = _LONGEST_LOOK / sum(task.seconds or [math.inf])
        patience = start_up / max(1, _UNCLEAR_SHARE * share) if not task.is_hunted else 0
        return Plan(
            method,
            least_seconds=min(_LONGEST_LOOK, _SHORTEST_PASS / share) * (not task.is_hunted),
            least_calls=0 if screens or task.confirmations else int(min(_CONFIRMING_CALLS, looked)),
            most_seconds=min(max(patience, _PATIENCE[0]), _PATIENCE[1]),
            cold=cold,
            check_outputs=method.check_outputs
            and not (task.checked_after or one_call or task.case.model),
            share_core=share_core,
            time_first_call=time_first,
            share_at_once=time_first and share_core and self._shares_well(task),
        )

    def note(self, task: Task, measurement: Measurement) -> None:
        case = task.case
        if case.metric is Metric.FRESH:
            return
        if measurement.ref.first is not None:
            self._excesses[case.op].append(
                (measurement.ref.median, _first_call_excess(measurement))
            )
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
        return len(longest) == _WITNESSES and statistics.median(longest) < _FIRST_CALL_EXCESS
