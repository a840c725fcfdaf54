"""The next measurement of each open case, with what earlier ones have shown of it."""

import math
from dataclasses import dataclass, replace

from runner.analysis.findings.model.workload import captured
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.manifest import RunOptions
from runner.analysis.runs.metrics import Metric, Process
from runner.analysis.runs.records import IN_TURN, Measurement, Order, Stage
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import FEWEST_PAIRS, SUSPECT
from runner.analysis.verdicts.open_cases import open_cases
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Standing
from runner.settings import Method

# A first call that is no more than this much slower than later ones carries no one-time cost.
FIRST_CALL_EXCESS = 0.1
# A long call is dear to confirm, so it gets up to this many screens unless its change is plain.
_LONG_SCREENS, _PLAIN_CHANGE = 4, 0.3
# One pair screens a case at most this often.
_MOST_VISITS = 3
# A suspect whose call takes more seconds waits for cheaper ones, and is tried on a smaller input.
COSTLY_CALL = 0.1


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
    is_glance        a few calls will do
    rough_bound      the upper end of its interval, if that rests on a glance alone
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
    screens_for_leaks: bool = False
    is_glance: bool = False
    rough_bound: float | None = None

    @property
    def kind(self) -> tuple[int, int]:
        """Tasks of one kind can share a pair. A pass takes the kinds in this order."""
        metric = self.case.metric.base
        return -1 if metric.process is Process.OWN else list(Metric).index(
            metric
        ), self.case.threads

    @property
    def is_hunted(self) -> bool:
        return self.case.origin.is_hunted

    @property
    def is_costly(self) -> bool:
        return max(self.seconds or [0]) > COSTLY_CALL

    @property
    def lead(self) -> Order:
        """The side that goes first: by chance in a case's first pair, and then in turn."""
        return IN_TURN[(int(self.case.id, 16) + self.pairs) % 2]

    def needs_check(self, method: Method) -> bool:
        """The outputs of a case on a fresh input are those of the repeated one."""
        is_due = self.case.metric is Metric.TIME and not (self.checked_after or self.case.model)
        return is_due and method.check_outputs and self.case.load.has_answer


def open_tasks(run: Run, origin: Origin = Origin.DRAWN) -> list[Task]:
    return [_task(result, run.manifest.options) for result in open_cases(run, origin)]


def _task(result: Result, options: RunOptions) -> Task:
    case, taken, ratio, threshold = (
        result.case,
        result.measurements,
        result.ratio,
        options.threshold,
    )
    task = Task(case, needs_new_pair=case.metric.process is Process.KEPT)
    if not taken:
        is_plain = (case.origin, case.metric) == (Origin.DRAWN, Metric.TIME)
        return replace(
            task,
            is_glance=options.glances and is_plain and case.device == "cpu",
            screens_for_leaks=options.looks_beyond_time and is_plain and case.threads == 1,
        )
    task = replace(
        task,
        standing=result.standing,
        rough_bound=ratio.high if ratio and all(past.glance for past in taken) else None,
        pairs=len(taken),
        confirmations=sum(past.stage is Stage.CONFIRM for past in taken),
        urgency=abs(math.log(ratio.value)) if ratio and result.is_strong_suspect else 0,
        looks_slower=bool(ratio and ratio.value > 1),
        seconds=(min(past.ref.median for past in taken), min(past.new.median for past in taken)),
    )
    if not case.metric.times_repeated_calls:
        needs_new_pair = task.needs_new_pair and not task.is_hunted
        return replace(task, stage=result.next_stage or Stage.SCREEN, needs_new_pair=needs_new_pair)
    warmed = [past for past in taken if past.ref.first is not None]
    # Once a case has been a suspect, nothing more is to be learnt from a shared core.
    sharing = [
        past.shared
        for past in taken
        if past.shared or past.sharing_distorts or past.stage is Stage.CONFIRM
    ]
    again = _can_meet_a_pair_again(result, threshold)
    stage = Stage.SCREEN if again else _stage(result, threshold)
    return replace(
        task,
        stage=stage,
        is_glance=stage is Stage.SCREEN and len(taken) == 1 and taken[0].same_code,
        needs_new_pair=not again,
        restore=any(past.restored for past in taken),
        first_call_free=min(map(first_call_excess, warmed)) < FIRST_CALL_EXCESS if warmed else None,
        shares_well=all(sharing) if sharing else None,
        uneven_calls=max((past.new.calls for past in taken if past.uneven), default=None),
        checked_after=any(past.outputs and not past.glance for past in warmed),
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
    visits = sum(past.pair == last for past in result.measurements)
    return result.pairs >= FEWEST_PAIRS and visits < _MOST_VISITS


def _stage(result: Result, threshold: float) -> Stage:
    taken, ratio = result.measurements, result.ratio
    if not (ratio and result.next_stage):
        return Stage.SCREEN
    if all(past.shared and past.stage is Stage.SCREEN for past in taken):
        is_beyond = len(taken) > 1 and max(ratio.low, 1 / ratio.high) > 1 + threshold
        is_plain = is_beyond or abs(math.log(ratio.value)) > _PLAIN_CHANGE
        if len(taken) < _LONG_SCREENS and not is_plain:
            return Stage.SCREEN
    return result.next_stage


def first_call_excess(measurement: Measurement) -> float:
    """How much longer the untimed first call took, as a share of a call, on the worse side."""
    return max((side.first or 0) / side.median - 1 for side in (measurement.ref, measurement.new))
