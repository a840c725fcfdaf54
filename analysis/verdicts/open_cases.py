"""Which cases need another pair, and what earlier pairs learnt about measuring them."""

from dataclasses import dataclass

from analysis.runs.cases import Case, Origin
from analysis.runs.records import Measurement, Stage
from analysis.runs.run import Run
from analysis.verdicts.decision import MIN_PAIRS
from analysis.verdicts.results import LONG_CALL, Ratio, Result, results_of

# A first call that is no more than this much slower than later ones carries no one-time cost.
FIRST_CALL_EXCESS = 0.1
_HUNT_PAIRS = (2, 4)
_DRIFT = 0.3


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


def open_tasks(run: Run, origin: Origin = Origin.DRAWN) -> list[Task]:
    threshold = run.manifest.settings.threshold
    return [
        _task(each, each.next_stage, threshold)
        for each in results_of(run, origin)
        if each.next_stage and (origin is Origin.DRAWN or _is_unclear(each, threshold))
    ]


def _is_unclear(result: Result, threshold: float) -> bool:
    """A hunted case needs no verdict: only to show on which side of the threshold it lies."""
    pairs, ratio = len(result.measurements), result.ratio
    if ratio is None or pairs < _HUNT_PAIRS[0]:
        return True
    return pairs < _HUNT_PAIRS[1] and ratio.low < 1 + threshold < ratio.high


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
        has_shared=any("s" in each.order for each in measurements),
    )


def _holds_threshold(ratio: Ratio | None, threshold: float) -> bool:
    edges = (1 + threshold, 1 / (1 + threshold))
    return ratio is not None and any(ratio.low < each < ratio.high for each in edges)


def first_call_excess(measurement: Measurement) -> float:
    """How much longer the untimed first call took, as a share of a call, on the worse side."""
    return max((side.first or 0) / side.median - 1 for side in (measurement.ref, measurement.new))


def _first_call_was_free(measurement: Measurement) -> bool:
    return first_call_excess(measurement) < FIRST_CALL_EXCESS
