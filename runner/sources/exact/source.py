"""The sources of exact cases: a file of them, or an earlier run."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.model.workload import workload_cases
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.loaders import Replay, Statement, Step
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run import Run
from runner.analysis.runs.run_folder import read_run
from runner.settings import Resources, Settings
from runner.sources.exact.case_files import read_lines
from runner.sources.fuzzed import statement, suites
from runner.sources.model import measure_step
from runner.sources.source import Measuring, Source, Warn

_MIXED = "the cases of a run must all be of one library"


def file_or_run(settings: Settings, resources: Resources) -> Source:
    path = Path(settings.cases.cases_from or "")
    return (EarlierRun if path.is_dir() else CaseFile)(settings, resources, path)


class CaseFile(Source):
    """A line that names no device, or no thread count, runs with each of the run's."""

    takes = ("suite",)

    def __init__(self, settings: Settings, resources: Resources, path: Path) -> None:
        super().__init__(settings, resources)
        self._lines = read_lines(path)
        suite = suites.from_file(Path(self.asked.suite)) if self.asked.suite else []
        self._offered = suite + suites.built_in()
        libraries = statement.candidate_libraries(settings)
        has_arrays = any(line.case.inputs or not line.case.stmt for line in self._lines)
        if len(libraries) == len(LIBRARIES) and not has_arrays:
            libraries.append(NO_LIBRARY)
        if not self.asked.library:
            given = dict.fromkeys(line.given.library for line in self._lines)
            libraries += [name for name in given if name and name not in libraries]
        for line in self._lines:
            named = line.libraries(self._offered) or libraries
            if not (libraries := [library for library in libraries if library in named]):
                raise UserError(f"{line.place}: {_MIXED}")
        self.libraries = libraries

    def runs_on(self) -> Collection[str]:
        named = {line.given.device for line in self._lines}
        return {*filter(None, named), *(super().runs_on() if None in named else ())}

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        offered = [op for op in self._offered if op.library == self.library]
        cases = [
            line.completed(offered, device, threads, abs(self.asked.seed))
            for line in self._lines
            for device in devices
            if line.given.device in (None, device)
            for threads in ([line.given.threads] if line.given.threads else self.threads(device))
        ]
        return _under_each_metric(cases, self)


class EarlierRun(Source):
    """Those of its cases whose ids begin with the `case_ids`, or else all that it drew."""

    takes = ("suite",)
    times_imports = False

    def __init__(self, settings: Settings, resources: Resources, folder: Path) -> None:
        super().__init__(settings, resources)
        run, ids = read_run(folder), self.asked.case_ids
        if run.manifest.options.command:
            raise UserError(
                f"{folder} ran a command, which has no cases to take; use `runner compare`"
            )
        self.libraries = [run.manifest.ref.build.library]
        if self.asked.library not in (None, self.library):
            raise UserError(f"{folder}: {_MIXED}")
        cases = [with_id(run, start) for start in ids] or _drawn(run)
        self._cases = list(map(_on_its_own, cases))

    def runs_on(self) -> Collection[str]:
        return {case.device for case in self._cases}

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        return _under_each_metric([case for case in self._cases if case.device in devices], self)

    def measure(self, measuring: Measuring) -> bool:
        if all(isinstance(case.load, Step) for case in self._cases):
            return measure_step(measuring, self.settings.method.hunt)
        return super().measure(measuring)


def _under_each_metric(cases: Sequence[Case], source: Source) -> list[Case]:
    """The run's metrics replace a case's own. A case that is given twice counts once."""
    metrics = source.asked.metrics and source.metrics
    taken = (
        replace(case, metric=metric)
        for case in cases
        for metric in (metrics if metrics and not _has_one_metric(case) else [case.metric])
    )
    return list({case.id: case for case in taken}.values())


def _has_one_metric(case: Case) -> bool:
    return case.metric.is_given or case.metric is Metric.IMPORTS


def with_id(run: Run, start: str) -> Case:
    found = [case for case in run.cases.values() if case.id.startswith(start)]
    if len(found) != 1:
        count = len(found) or "no"
        raise UserError(f"{run.folder} has {count} cases whose id starts with {start!r}")
    return found[0]


def _drawn(run: Run) -> list[Case]:
    """Of a model's run, the calls of its step."""
    if not (cases := [case for case in run.cases.values() if case.origin.stage is Origin.DRAWN]):
        raise UserError(f"{run.folder} holds no case")
    return workload_cases(run, cases[0]) if isinstance(cases[0].load, Step) else cases


def _on_its_own(case: Case) -> Case:
    load = Statement() if isinstance(case.load, Replay) else case.load
    return replace(case, origin=Origin.DRAWN, load=load)
