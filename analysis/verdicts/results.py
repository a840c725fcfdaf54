"""A run's verdicts, case by case."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from runner.analysis.runs.acceptance import Acceptance, acceptance_of, names_of
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import RESIDENT, Gauged, Metric
from runner.analysis.runs.records import Failure, Measurement, OutputCheck, Stage
from runner.analysis.runs.run import Run
from runner.analysis.text import units
from runner.analysis.verdicts.decision import FEWEST_PAIRS, MAX_PAIRS, Judgement, Verdict, judge
from runner.analysis.verdicts.exact_rule import judge_exact
from runner.analysis.verdicts.layout import is_layout
from runner.analysis.verdicts.posterior import Estimate, Series
from runner.analysis.verdicts.standing import Ratio, Standing, large_change, standing_of

# From this many seconds a call is timed alone, and a warm-up is a cost worth saving.
LONG_CALL = 0.02
# From this many, two measurements at once on one core can settle a case: each spans hundreds of
# the kernel's time slices.
VERY_LONG_CALL = 0.25
# One long call on each side in turn meets seconds of drift, which calls at once on one core do not.
# A single one beside shared ones gets this standard error.
_BESIDE_SHARED = 0.1
# Total times clearly contradict a verdict if their ratio lies this many times beyond its range.
# One stall can do that to a few measurements, so such a case gets up to so many.
_CONTRADICTING, _MOST_BELIED = 1.5, 6


@dataclass(frozen=True)
class Result:
    """
    is_strong_suspect  it is undecided, and looks changed by much, either way
    is_belied          its total time contradicts what its typical call says
    lacked_cores       its slower side ran more threads than the other, and than it had cores
    acceptance         the entry that names it, if it is slower
    may_be_meant       it is an example, to which another release gives another answer or an error
    is_refuted         it was confirmed to be slower, but no script shows that
    is_layout          it is slower, or looks so, probably only because its code has moved
    """

    case: Case
    verdict: Verdict
    ratio: Ratio | None
    measurements: Sequence[Measurement]
    standing: Standing = Standing.OPEN
    failure: Failure | None = None
    next_stage: Stage | None = None
    outputs: OutputCheck | None = None
    is_strong_suspect: bool = False
    is_belied: bool = False
    lacked_cores: bool = False
    acceptance: Acceptance | None = None
    may_be_meant: bool = False
    is_layout: bool = False
    is_refuted: bool = False

    @property
    def pairs(self) -> int:
        """How many measured it. One pair may screen a case more than once."""
        return len({taken.pair or number for number, taken in enumerate(self.measurements)})

    @cached_property
    def before(self) -> float | None:
        """What a call takes on ref, in its metric's unit. A glance's few calls find the caches
        cold, and can take twice as long on both sides."""
        in_turn = [taken for taken in self.measurements if not taken.shared]
        warm = [taken for taken in in_turn if not taken.glance]
        return _median([taken.amounts[0] for taken in warm or in_turn or self.measurements])

    @property
    def after(self) -> float | None:
        """A time is ref's, scaled by the paired ratio, so that drift cannot contradict that."""
        if self.before is None or not self.ratio:
            return None
        is_own = self.case.metric.is_exact or self.case.metric is Metric.TRACKED
        if is_own or not any(taken.sample[0] for taken in self.measurements):
            return _median([taken.amounts[1] for taken in self.measurements])
        return self.before * self.ratio.value

    @property
    def added(self) -> float:
        return (self.after or 0) - (self.before or 0)

    @property
    def _gauged(self) -> list[Gauged]:
        return [taken.gauged for taken in self.measurements if taken.gauged]

    @property
    def gauged_names(self) -> set[str]:
        return {name for values in self._gauged for name in (*values.ref, *values.new)}

    def typical(self, name: str) -> tuple[float, float]:
        """One of the values that its meter took, on ref and on new."""
        ref = statistics.median(values.ref.get(name, 0) for values in self._gauged)
        return ref, statistics.median(values.new.get(name, 0) for values in self._gauged)

    @property
    def by_pages(self) -> bool:
        return any(values.compared == RESIDENT for values in self._gauged)

    @property
    def size_of_change(self) -> str:
        """Of a case that has a ratio."""
        metric = self.case.metric
        if metric.has_factor and self.ratio:
            return units.times(self.ratio.value)
        return f"{metric.amount(abs(self.added))} a call"

    @property
    def ref_seconds(self) -> float | None:
        return self.before if self.case.metric.is_in_seconds else None

    @property
    def new_seconds(self) -> float | None:
        return self.after if self.case.metric.is_in_seconds else None

    def gpu_seconds(self, side: str, clock: str) -> float | None:
        """A side's time per call by the `host` or `device` clock."""
        timings = (getattr(taken, side) for taken in self.measurements)
        return _median([block for own in timings for block in getattr(own, clock)])

    @property
    def device_ratio(self) -> float | None:
        ref, new = self.gpu_seconds("ref", "device"), self.gpu_seconds("new", "device")
        return new / ref if ref and new else None

    @property
    def mismatch(self) -> str | None:
        return self.outputs.mismatch if self.outputs else None

    @property
    def is_accepted(self) -> bool:
        return bool(self.acceptance and self.ratio and self.ratio.value <= self.acceptance.up_to)

    @property
    def was_run(self) -> bool:
        return bool(self.measurements or self.outputs)

    @property
    def was_compared(self) -> bool:
        return bool(self.ratio or (self.outputs and self.outputs.compared))

    @property
    def log_ratio(self) -> float:
        return math.log(self.ratio.value) if self.ratio else 0

    @property
    def departure(self) -> float:
        """How far it changed, either way."""
        return abs(self.log_ratio)

    @property
    def regressed(self) -> bool:
        return self.standing is Standing.REGRESSED


def results_of(run: Run, origin: Origin = Origin.DRAWN) -> list[Result]:
    """Cases of different origins are judged apart, so that hunting cannot move a verdict."""
    if origin not in run.judged:
        run.judged[origin] = _results(run, origin)
    return list(run.judged[origin])


def _results(run: Run, origin: Origin) -> list[Result]:
    cases = [case for case in run.cases.values() if case.origin.stage is origin]
    unbroken = (case for case in cases if case.id not in run.failures)
    judgements = {
        case.id: judgement
        for metric, own in grouped(unbroken, lambda case: case.metric).items()
        for case, judgement in zip(own, _judged(run, own, metric), strict=True)
    }
    return [_result(run, case, judgements.get(case.id)) for case in cases]


def hunted_results(run: Run) -> list[Result]:
    return results_of(run, Origin.HUNTED) + results_of(run, Origin.CHECK)


def _judged(run: Run, cases: Sequence[Case], metric: Metric) -> list[Judgement]:
    threshold = run.manifest.options.threshold
    series = [series_of(case, run.measurements[case.id]) for case in cases]
    if metric.is_exact:
        return [judge_exact([value for value, _ in own.samples], threshold) for own in series]
    return judge(series, threshold)


def series_of(case: Case, measurements: Sequence[Measurement]) -> Series:
    long = bool(measurements) and measurements[0].ref.median >= LONG_CALL
    measurements = sorted(measurements, key=lambda taken: taken.stage is Stage.CONFIRM)
    shared = [taken for taken in measurements if taken.shared]
    rough = [taken for taken in measurements if taken.shared or taken.glance]
    plain = [taken for taken in measurements if not (taken.shared or taken.glance)]
    screened = sum(taken.stage is Stage.SCREEN for taken in measurements)
    if rough and len(plain) >= FEWEST_PAIRS:
        # Users run one side at a time, in a warm loop. Other measurements then confirm nothing,
        # and together weigh no more than their distance from those allows.
        centre = statistics.median(taken.sample[0] for taken in plain)
        samples = [
            (value, max(error, abs(value - centre) * math.sqrt(len(rough))))
            for value, error in (taken.sample for taken in rough)
        ] + [taken.sample for taken in plain]
        screened = len(rough) + sum(taken.stage is Stage.SCREEN for taken in plain)
    else:
        samples = [_beside_shared(taken) if shared else taken.sample for taken in measurements]
    glance = measurements[0] if measurements and measurements[0].glance else None
    return Series(
        samples,
        screened,
        group=(case.device, case.threads > 1, long),
        steady=len(shared) >= FEWEST_PAIRS and is_very_long(measurements),
        adaptive=all(taken.adaptive for taken in measurements),
        glanced_with=case.op if glance else None,
        same_code=bool(glance and glance.same_code),
    )


def _beside_shared(taken: Measurement) -> tuple[float, float]:
    is_single = len(taken.order) == 1 and not taken.shared
    return (taken.sample[0], _BESIDE_SHARED) if is_single else taken.sample


def is_very_long(measurements: Sequence[Measurement]) -> bool:
    return bool(measurements) and measurements[0].ref.median >= VERY_LONG_CALL


def _result(run: Run, case: Case, judgement: Judgement | None) -> Result:
    if judgement is None:
        return _failed(run, case)
    measurements, outputs = run.measurements[case.id], run.outputs(case.id)
    if outputs and case.id in run.checks:
        agrees = outputs.compared and not outputs.mismatch
        standing = Standing.ANSWERED if agrees else Standing.UNANSWERABLE
        verdict = Verdict.SAME if agrees else Verdict.UNDECIDED
        result = Result(case, verdict, None, measurements, standing, outputs=outputs)
    elif judgement.estimate:
        result = _measured(run, case, judgement, judgement.estimate, outputs)
    else:
        stage = judgement.next_stage
        result = Result(
            case, judgement.verdict, None, measurements, next_stage=stage, outputs=outputs
        )
    return _wrong(result, _may_change(run, case)) if result.mismatch else result


def _failed(run: Run, case: Case) -> Result:
    failure, outputs = run.failures[case.id], run.outputs(case.id)
    measurements = run.measurements[case.id]
    verdict = Verdict.SKIPPED if failure.refused else Verdict.FAILED
    seen = _median([math.exp(measurement.sample[0]) for measurement in measurements]) or 1
    is_broken = failure.side == "new" or bool(outputs and outputs.mismatch)
    may_be_meant = is_broken and _may_change(run, case) and not failure.fatal
    if is_broken:
        standing = Standing.ANSWERED if may_be_meant else Standing.REGRESSED
    elif case.load.is_collected and failure.side == "ref" and not measurements:
        verdict, standing = Verdict.NEW, Standing.UNASKED
    elif case.benchmark and failure.refused:
        standing = Standing.UNASKED
    elif seen > large_change(run.manifest.options.threshold):
        standing = Standing.SUSPECT
    else:
        standing = Standing.UNANSWERABLE
    result = Result(case, verdict, None, measurements, standing, failure, outputs=outputs)
    return replace(result, may_be_meant=may_be_meant)


def _may_change(run: Run, case: Case) -> bool:
    return case.load.is_found and run.manifest.compares_releases


def _measured(
    run: Run, case: Case, judgement: Judgement, found: Estimate, outputs: OutputCheck | None
) -> Result:
    measurements, options = run.measurements[case.id], run.manifest.options
    ratio = Ratio(math.exp(found.centre), math.exp(found.low), math.exp(found.high))
    verdict = judgement.verdict
    entry = acceptance_of(names_of(case), options.accepted) if options.accepted else None
    measured = partial(Result, case, ratio=ratio, measurements=measurements, outputs=outputs)
    if case.metric is Metric.TIME and _totals_contradict(measurements, verdict, options.threshold):
        stage = Stage.SCREEN if len(measurements) < _MOST_BELIED else None
        return measured(
            Verdict.UNDECIDED, standing=Standing.SUSPECT, next_stage=stage, is_belied=True
        )
    if _lacked_cores(measurements, verdict):
        return measured(Verdict.UNDECIDED, standing=Standing.UNANSWERABLE, lacked_cores=True)
    if is_layout(run.diagnoses.get(case.id), ratio.value):
        stage = judgement.next_stage
        return measured(verdict, standing=Standing.ANSWERED, next_stage=stage, is_layout=True)
    standing = standing_of(verdict, ratio, options.threshold, entry.up_to if entry else 0)
    script = run.reproducers.get(case.id)
    if standing is Standing.REGRESSED and script and script.refutes:
        return measured(Verdict.UNDECIDED, standing=Standing.SUSPECT, is_refuted=True)
    is_large = max(ratio.value, 1 / ratio.value) > large_change(options.threshold)
    # No other case can answer for a benchmark, so one without an answer is not left as a straggler.
    insists = case.benchmark and standing is Standing.OPEN and len(measurements) < MAX_PAIRS
    return measured(
        verdict,
        standing=standing,
        next_stage=judgement.next_stage or (Stage.SCREEN if insists else None),
        is_strong_suspect=is_large and verdict is Verdict.UNDECIDED,
        acceptance=entry if verdict is Verdict.SLOWER else None,
    )


def _lacked_cores(measurements: Sequence[Measurement], verdict: Verdict) -> bool:
    slower_side = {Verdict.SLOWER: "new", Verdict.FASTER: "ref"}.get(verdict)
    return 2 * sum(taken.crowded == slower_side for taken in measurements) > len(measurements)


def _wrong(result: Result, may_be_meant: bool) -> Result:
    """A wrong answer is no gain, however soon it comes."""
    standing = Standing.REGRESSED
    if may_be_meant:
        standing = result.standing if result.ratio else Standing.ANSWERED
    result = replace(result, standing=standing, may_be_meant=may_be_meant)
    if result.ratio and result.ratio.value < 1:
        verdict = Verdict.UNDECIDED if result.verdict is Verdict.FASTER else result.verdict
        return replace(result, verdict=verdict, is_strong_suspect=False)
    return result


def _totals_contradict(
    measurements: Sequence[Measurement], verdict: Verdict, threshold: float
) -> bool:
    """Whether new took far longer in all, in most pairs, though its typical call did not."""
    if verdict not in (Verdict.SAME, Verdict.FASTER) or len(measurements) < FEWEST_PAIRS:
        return False
    most = _CONTRADICTING * (1 + threshold if verdict is Verdict.SAME else 1)
    against = sum(sum(taken.new.seconds) > most * sum(taken.ref.seconds) for taken in measurements)
    return against >= max(FEWEST_PAIRS, len(measurements) / 2)


def _median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None
