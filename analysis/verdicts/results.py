"""A run's verdicts, case by case."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from analysis.runs.cases import Case, Origin
from analysis.runs.records import Failure, Measurement, OutputCheck, Stage
from analysis.runs.run import Run
from analysis.verdicts.decision import Judgement, Verdict, judge
from analysis.verdicts.posterior import Estimate, Series

# From this many seconds a call is timed alone, and a warm-up is a cost worth saving.
LONG_CALL = 0.02
# From this many, two measurements at once on one core can settle a case: each spans hundreds of
# the kernel's time slices.
VERY_LONG_CALL = 0.25
# One long call on each side in turn meets seconds of drift, which calls at once on one core do not.
# Where a case has both kinds, the first gets this standard error.
_BESIDE_SHARED = 0.1


@dataclass(frozen=True)
class Ratio:
    """new / ref, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> "Ratio":
        return cls(math.exp(estimate.centre), math.exp(estimate.low), math.exp(estimate.high))


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: Verdict
    ratio: Ratio | None
    measurements: Sequence[Measurement]
    failure: Failure | None = None
    next_stage: Stage | None = None
    outputs: OutputCheck | None = None

    @cached_property
    def ref_seconds(self) -> float | None:
        return _median([each.ref.median for each in self.measurements])

    @property
    def new_seconds(self) -> float | None:
        """ref's time scaled by the paired ratio, so that drift cannot contradict the verdict."""
        ref = self.ref_seconds
        return ref * self.ratio.value if ref and self.ratio else None

    def gpu_seconds(self, side: str, clock: str) -> float | None:
        """A side's time per call by the `host` or `device` clock."""
        timings = (getattr(each, side) for each in self.measurements)
        return _median([block for each in timings for block in getattr(each, clock)])

    @property
    def device_ratio(self) -> float | None:
        ref, new = self.gpu_seconds("ref", "device"), self.gpu_seconds("new", "device")
        return new / ref if ref and new else None

    @property
    def mismatch(self) -> str | None:
        return self.outputs.mismatch if self.outputs else None

    @property
    def regressed(self) -> bool:
        broke = self.failure and self.failure.side == "new"
        return bool(self.verdict is Verdict.SLOWER or broke or self.mismatch)


def results_of(run: Run, origin: Origin = Origin.DRAWN) -> list[Result]:
    """Cases of different origins are judged apart, so that hunting cannot move a verdict."""
    cases = [case for case in run.cases.values() if case.origin.stage is origin]
    timed = [case for case in cases if case.id not in run.failures]
    series = [series_of(case, run.measurements[case.id]) for case in timed]
    judged = zip(timed, judge(series, run.manifest.terms.threshold), strict=True)
    judgements = {case.id: judgement for case, judgement in judged}
    return [_result(run, case, judgements.get(case.id)) for case in cases]


def series_of(case: Case, measurements: Sequence[Measurement]) -> Series:
    screened = sum(each.stage is Stage.SCREEN for each in measurements)
    long = bool(measurements) and measurements[0].ref.median >= LONG_CALL
    group = (case.device, case.threads > 1, long)
    samples = [each.sample for each in measurements]
    if shared := sum(each.shared for each in measurements):
        samples = [
            (value, _BESIDE_SHARED if len(each.order) == 1 and not each.shared else error)
            for (value, error), each in zip(samples, measurements, strict=True)
        ]
    return Series(samples, screened, group, shared >= 2 and is_very_long(measurements))


def is_very_long(measurements: Sequence[Measurement]) -> bool:
    return bool(measurements) and measurements[0].ref.median >= VERY_LONG_CALL


def _result(run: Run, case: Case, judgement: Judgement | None) -> Result:
    measurements, outputs = run.measurements[case.id], run.outputs(case.id)
    if judgement is None:
        failure = run.failures[case.id]
        verdict = Verdict.SKIPPED if failure.refused else Verdict.FAILED
        return Result(case, verdict, None, measurements, failure, outputs=outputs)
    if check := run.checks.get(case.id):
        verdict = Verdict.SAME if check.compared and not check.mismatch else Verdict.UNDECIDED
        return Result(case, verdict, None, measurements, outputs=check)
    ratio = Ratio.of(judgement.estimate) if judgement.estimate else None
    if outputs and outputs.mismatch and judgement.verdict is Verdict.FASTER:
        # A wrong answer is no gain, however soon it comes.
        return Result(case, Verdict.UNDECIDED, ratio, measurements, outputs=outputs)
    return Result(case, judgement.verdict, ratio, measurements, None, judgement.next_stage, outputs)


def _median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None
