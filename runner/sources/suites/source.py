"""Makes a case of each benchmark and each choice of its parameters."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.acceptance import is_named, names_of
from runner.analysis.runs.cases import DEVICES, Case
from runner.analysis.runs.loaders import Benchmark, Suite
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Coverage, LeftOut
from runner.analysis.text.suggestions import did_you_mean
from runner.hosts.interface import Hosts
from runner.settings import SUITE_THRESHOLD, Resources, Settings
from runner.sources.exact.case_files import MOST_CASES
from runner.sources.source import Measuring, Source, Warn
from runner.sources.suites import places
from runner.sources.suites.listing import Listings, listings
from runner.worker.wire.messages import Listed

# The timeout is asv's own.
_BUDGET, _TIMEOUT = 900.0, 60.0
# Of the budget, for starting and for the reports.
_RESERVED = 0.04
# Every case has features of these names already.
_TAKEN = ("threads", "pass")


class _ProjectSuite(Source):
    takes = ("ops",)
    compares_code = True

    def __init__(
        self, settings: Settings, resources: Resources, suite: Suite, timeout: float | None = None
    ) -> None:
        self._suite, self._timeout = suite, timeout or _TIMEOUT
        super().__init__(settings, resources)
        if settings.method.compile:
            raise UserError("--compile goes with no suite, whose benchmarks compile for themselves")
        if settings.method.check_only:
            raise UserError("--check-only compares answers, and a benchmark gives none")

    def defaults(self) -> dict[str, Any]:
        return {"budget": _BUDGET, "threshold": SUITE_THRESHOLD, "timeout": self._timeout}

    def runs_on(self) -> Collection[str]:
        """A benchmark does not say which device it uses, so its user does."""
        is_on_gpu = self.resources.num_gpus and not self.asked.devices
        return set(DEVICES).intersection(self.asked.devices) or {"cuda" if is_on_gpu else "cpu"}

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        began = time.monotonic()
        found = hosts.inspect(partial(listings, self._suite, self.settings.method.timeout))
        self._cases, self._left_out = self._chosen(found)
        # It is PyTorch that waits for a GPU, and times it.
        named = "torch" if "cuda" in self.runs_on() else self.asked.library
        self.libraries = [named] if named else found.subjects
        super().look_into(hosts, warn)
        self.budget -= min(time.monotonic() - began, self.budget / 3) + _RESERVED * self.budget

    def _chosen(self, found: Listings) -> tuple[list[Case], list[LeftOut]]:
        every = list(self._sorted_out(found))
        cases = [own for own in every if isinstance(own, Case)]
        left_out = [own for own in every if isinstance(own, LeftOut)]
        if not cases:
            why = "".join(f"; {gap.op}: {gap.reason}" for gap in left_out[:1])
            hint = "; --require installs what is missing" * ("ModuleNotFound" in why)
            error = CannotMeasure if left_out else UserError
            raise error(f"found no benchmark in {self._suite.path}{why}{hint}")
        if not (patterns := self.asked.ops):
            return cases, left_out
        for pattern in patterns:
            if not any(is_named(names_of(case).names, pattern) for case in cases):
                known = list(dict.fromkeys(case.op for case in cases))
                short = {name.replace("::", ".").rpartition(".")[2]: name for name in known}
                hint = did_you_mean(pattern, known, f"it has such as {known[0]}", aliases=short)
                raise UserError(f"the suite has no benchmark {pattern!r}; {hint}")
        cases = [case for case in cases if _is_wanted(names_of(case).names, patterns)]
        return cases, [gap for gap in left_out if _is_wanted([gap.op], patterns)]

    def _sorted_out(self, found: Listings) -> Iterator[Case | LeftOut]:
        """What only one side can import stays a case, and the other side's failure is recorded."""
        ref, new = found.ref, found.new
        for file in ref.cases | new.cases:
            before, after = (
                {own.label: own for own in side.cases.get(file, ())} for side in (ref, new)
            )
            if not (before or after) and (error := new.errors.get(file) or ref.errors.get(file)):
                yield LeftOut(file, f"it cannot be imported: {error}")
            broken = {own.key for own in after.values() if own.error}
            for label, own in (after | before).items():
                if own.error and not any(other.key == own.key for other in _working(before, after)):
                    yield LeftOut(label, own.error)
                elif label not in after and file not in new.errors and own.key not in broken:
                    yield LeftOut(label, "new has removed it")
                elif not own.error:
                    yield self._case(file, own)

    def _case(self, file: str, own: Listed) -> Case:
        where = self._suite, file, own.key, tuple(own.values)
        load = Benchmark(*where, own.unit, own.higher_is_better, own.timeout)
        features = {name + "_" * (name in _TAKEN): value for name, value in own.features.items()}
        metric = Metric(own.metric)
        return Case(own.name, own.label, (), load=load, metric=metric, own_features=features)

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        cases = [
            replace(case, device=device, threads=threads, metric=metric)
            for device in devices
            for threads in self.threads(device)
            for case in self._cases
            for metric in self._metrics_of(case)
        ]
        if len(cases) > MOST_CASES:
            raise UserError(f"{len(cases):,} cases are more than the {MOST_CASES:,} of one run")
        return cases

    def _metrics_of(self, case: Case) -> Sequence[Metric]:
        """One that gives its own figure is left out if only metrics of another unit are wanted."""
        if not case.metric.is_given:
            return self.metrics
        units = {metric.unit for metric in self.asked.metrics}
        return [case.metric] if not units or case.metric.unit in units else []

    def measure(self, measuring: Measuring) -> bool:
        writer = measuring.writer
        if not writer.run.coverage:
            names = {case.op for case in writer.run.cases.values()}
            writer.append(Coverage(len(names) + len(self._left_out), tuple(self._left_out)))
        return super().measure(measuring)


class AsvSuite(_ProjectSuite):
    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources, *places.asv_suite(Path(settings.cases.asv or "")))


class PytestSuite(_ProjectSuite):
    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(
            settings, resources, places.pytest_suite(Path(settings.cases.pytest or ""))
        )


def _working(*sides: dict[str, Listed]) -> Iterator[Listed]:
    return (own for side in sides for own in side.values() if not own.error)


def _is_wanted(names: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(is_named(names, pattern) for pattern in patterns)
