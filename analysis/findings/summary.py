"""A run's results, operators, findings and gate, each worked out once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from runner.analysis.findings.causes import Cause, causes_of
from runner.analysis.findings.culprit import Culprit, culprit_of
from runner.analysis.findings.evidence import evidence_of
from runner.analysis.findings.execution import execution_culprit
from runner.analysis.findings.find import Finder, worst_first
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.imports import slowest_module
from runner.analysis.findings.leaks import leak_of
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.shared_cost import is_explained, shared_cost
from runner.analysis.findings.wording import common_call
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.loaders import Step
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.profiles import Diagnosis
from runner.analysis.runs.records import LeftOut, Reproducer
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.gate import Gate, gate
from runner.analysis.verdicts.noise_study import NoiseStudy, study_noise
from runner.analysis.verdicts.pooled_ratio import pooled_ratio
from runner.analysis.verdicts.results import Result, hunted_results, results_of
from runner.analysis.verdicts.standing import Ratio, Standing

_WORST_FIRST = (
    Verdict.FAILED,
    Verdict.SLOWER,
    Verdict.FASTER,
    Verdict.UNDECIDED,
    Verdict.SAME,
    Verdict.SKIPPED,
    Verdict.NEW,
)


@dataclass(frozen=True)
class OperatorResults:
    """One operator on one device, in one metric."""

    op: str
    device: str
    metric: Metric
    results: list[Result]

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)

    @cached_property
    def pooled_cases(self) -> list[Result]:
        return list(filter(_is_pooled, self.results))

    @cached_property
    def pooled(self) -> Ratio | None:
        return pooled_ratio(self.pooled_cases)

    @cached_property
    def runnable(self) -> list[Result]:
        """Its cases that have an answer, or could have had one."""
        unrunnable = Standing.UNANSWERABLE, Standing.UNASKED
        return [result for result in self.results if result.standing not in unrunnable]

    @cached_property
    def verdict(self) -> Verdict:
        """The worst of its cases'. It is `same` only if every case that can run is."""
        verdicts = {result.verdict for result in self.runnable or self.results}
        return next(verdict for verdict in _WORST_FIRST if verdict in verdicts)

    @cached_property
    def bound(self) -> float | None:
        """The ratio above which a slowdown is ruled out in every one of its cases."""
        ratios = [result.ratio for result in self.runnable if result.ratio and not result.is_belied]
        is_whole = ratios and len(ratios) == len(self.runnable)
        return max(ratio.high for ratio in ratios) if is_whole else None

    @cached_property
    def bound_so_far(self) -> float | None:
        """That of the cases that were measured. Beside a suspect, it would read as an all-clear.

        So it would beside any rise of a metric whose changes are not told as factors.
        """
        bounds = [result.ratio.high for result in self.runnable if result.ratio]
        may_leak = not self.metric.has_factor and any(bound > 1 for bound in bounds)
        if may_leak or any(result.standing is Standing.SUSPECT for result in self.results):
            return None
        return max(bounds, default=None)

    @cached_property
    def call(self) -> str | None:
        """What all its cases run, if one line can say it."""
        cases = [result.case for result in self.results]
        return self.op if cases[0].load.is_collected else common_call(cases)

    @property
    def label(self) -> str:
        """The operator of `--stmt` is known by its statement."""
        return self.call if self.op == "stmt" and self.call else self.op


def tally(results: Iterable[Result]) -> Counter[Verdict]:
    return Counter(result.verdict for result in results)


def _by_track(results: Iterable[Result]) -> dict[Track, list[Result]]:
    return grouped(results, lambda result: result.case.track)


def _is_pooled(result: Result) -> bool:
    """Carried cases were chosen for being slow. A wrong answer with no verdict may seem a gain."""
    withheld = result.mismatch and result.verdict is Verdict.UNDECIDED
    return bool(result.ratio) and result.case.origin is Origin.DRAWN and not withheld


def _without_repeated_failures(findings: Iterable[Finding]) -> Iterator[Finding]:
    """A call that fails does so under every metric."""
    first: dict[object, Metric] = {}
    for finding in findings:
        key, metric = (finding.op, finding.device, finding.reason), finding.metric
        if finding.kind is not Kind.FAILED or first.setdefault(key, metric) is metric:
            yield finding


class Summary:
    """Of all the run's own cases, unless some `results` are given."""

    def __init__(self, run: Run, results: list[Result] | None = None) -> None:
        self.run = run
        self.manifest = run.manifest
        self.threshold = run.manifest.options.threshold
        self.timed = not run.manifest.options.check_only
        self.results = results_of(run) if results is None else results
        present = {result.case.metric for result in self.results}
        self.metrics = [metric for metric in Metric if metric in present] or [Metric.TIME]

    @cached_property
    def by_metric(self) -> "dict[Metric, Summary]":
        if len(self.metrics) == 1:
            return {self.metrics[0]: self}
        parts = {metric: Summary(self.run, self._of(metric)) for metric in self.metrics}
        for metric, part in parts.items():
            part.findings = [finding for finding in self.findings if finding.metric is metric]
        return parts

    def _of(self, metric: Metric) -> list[Result]:
        return [result for result in self.results if result.case.metric is metric]

    @cached_property
    def of_time(self) -> list[Result]:
        return self._of(Metric.TIME)

    @cached_property
    def by_device(self) -> dict[str, list[Result]]:
        return dict(sorted(grouped(self.results, lambda result: result.case.device).items()))

    @cached_property
    def account(self) -> Account | None:
        """Of a run that timed a model's step."""
        has_step = len(self.of_time) == 1 and isinstance(self.of_time[0].case.load, Step)
        return Account(self.run, self.of_time[0]) if has_step else None

    @cached_property
    def hunted(self) -> list[Result]:
        return hunted_results(self.run)

    @cached_property
    def finders(self) -> dict[Track, Finder]:
        groups = _by_track(self.results + self.hunted)
        return {key: Finder(self.run, own) for key, own in groups.items()}

    @cached_property
    def findings(self) -> list[Finding]:
        shared = {device: shared_cost(own) for device, own in self.by_device.items()}
        found = (finding for finder in self.finders.values() for finding in finder.findings())
        own = [finding for finding in found if not is_explained(finding, shared[finding.device])]
        return worst_first([*_without_repeated_failures(own), *filter(None, shared.values())])

    @cached_property
    def left_out(self) -> list[LeftOut]:
        """The operators of a sweep's catalogue of which no case was compared."""
        unmeasured = [
            LeftOut(op, own[-1].failure.reason if own[-1].failure else "time ran out")
            for op, own in grouped(self.results, lambda result: result.case.op).items()
            if not any(result.was_run or result.case.metric is Metric.IMPORTS for result in own)
        ]
        return [*self.run.coverage.left_out, *unmeasured] if self.run.coverage else []

    @cached_property
    def gate(self) -> Gate:
        return gate(self.run, self.results)

    @property
    def has_regressed(self) -> bool:
        return any(result.regressed for result in self.results)

    @cached_property
    def suspects(self) -> list[Result]:
        """Cases that look slower, but that the run could not confirm. The worst come first."""
        known = {result.case.id: result for result in self.results + self.hunted}
        return [known[id] for id in self.gate.suspects]

    @cached_property
    def code_copied(self) -> bool | None:
        """Whether every worker ran its own copy of the library's code. None if none tried to."""
        tried = {taken.code_copied for own in self.run.measurements.values() for taken in own}
        return False not in tried if tried - {None} else None

    @property
    def is_of_benchmarks(self) -> bool:
        """Of a project's suite, or of a command."""
        is_command = bool(self.manifest.options.command)
        return is_command or any(result.case.benchmark for result in self.results[:1])

    def is_aside(self, metric: Metric) -> bool:
        """A sweep adds such cases by itself, for the few calls that seem to need them."""
        is_added = metric in (Metric.FRESH, Metric.RETAINED)
        return is_added and bool(self.run.coverage) and metric not in self.manifest.options.metrics

    def family(self, op: str) -> str:
        """What the variants in a sweep share. A package's callables have none."""
        is_of_arrays = self.manifest.ref.build.library in LIBRARIES and not self.is_of_benchmarks
        return stem(op) if self.run.coverage and is_of_arrays else op

    def reproducer(self, finding: Finding) -> Reproducer | None:
        return self.run.reproducers.get(finding.simplest.case.id)

    def profiled(self, finding: Finding) -> tuple[Result, Diagnosis | None]:
        """Its simplest case, or if that has no profile another that has."""
        own = (result for result in finding.results if result.is_layout == finding.is_layout)
        known = (found for found in (finding.simplest, *own) if found.case.id in self.run.diagnoses)
        result = next(known, finding.simplest)
        return result, self.run.diagnoses.get(result.case.id)

    def evidence(self, finding: Finding) -> list[str]:
        return evidence_of(*self.profiled(finding))

    def culprit(self, finding: Finding) -> Culprit | None:
        result, diagnosis = self.profiled(finding)
        if not (finding.kind is Kind.SLOWER and result.ratio and result.ratio.value > 1):
            return None
        if not (diagnosis and finding.metric.times_repeated_calls):
            return slowest_module(result) or leak_of(result)
        return execution_culprit(diagnosis) or culprit_of(diagnosis, result.ratio.value)

    @cached_property
    def causes(self) -> list[Cause]:
        """A step has its account in their place."""
        step = self.account.step.case.track if self.account else None
        findings = [finding for finding in self.findings if finding.track != step]
        return causes_of(findings, self.culprit, self.family)

    @cached_property
    def operators(self) -> list[OperatorResults]:
        return [OperatorResults(*track, own) for track, own in _by_track(self.results).items()]

    @cached_property
    def noise(self) -> NoiseStudy | None:
        wanted = self.manifest.options.test_variance and self.timed and Metric.TIME in self.metrics
        return study_noise(self.of_time, self.threshold) if wanted else None
