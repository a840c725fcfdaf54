"""The source of a sweep's cases: a few of every operator in the library's catalogue."""

import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.manifest import RunOptions
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Coverage, LeftOut
from runner.explain.hunting_ground import CaseSupply
from runner.hosts.interface import Hosts, Messages
from runner.hosts.local import LocalHost
from runner.settings import Resources, Settings
from runner.sources.catalogue.choice import Catalogues
from runner.sources.catalogue.examples import ExampleFuzzer
from runner.sources.fuzzed.api import Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.operators import FuzzedOperators, matching
from runner.sources.setting_checks import check_settings
from runner.sources.source import Measuring, Warn
from runner.sources.timetable import Timetable

_BUDGET = 900.0
# From so many minutes of budget, a sweep takes so many cases an operator, and this threshold.
# None leaves the number to each operator, which takes as many as reach all of its dtypes.
_DEPTHS = ((0, None, 0.2), (30, 24, 0.2), (60, 32, 0.1), (120, 48, 0.1), (240, 64, 0.05))
_FEWEST_CASES = 8
# No case of a catalogue should take a hundredth of this.
_TIMEOUT = 20.0
# One more operator is hunted for each so many seconds of budget.
_BUDGET_PER_HUNT, _MOST_HUNTED = 55, 16
# The shares of the budget that trying examples, and reporting a sweep's many cases, can take.
_MOST_FOR_TRIALS, _FOR_REPORTS = 1 / 3, 0.04
# Larger inputs find more than a second look at the same ones does, so they get most of the rest.
_FOR_EXAMPLES = Timetable((0.55, 0.7), 0.55, 0.68, (0.74, 0.8), (0.82, 0.84, 0.94), 0.95, 0)


class Sweep(FuzzedOperators):
    compares_code = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        options = from_plain(RunOptions, self.settings.stored())
        self._looks_beyond_time, self._team = options.looks_beyond_time, 1
        is_timed = Metric.TIME in self.metrics and not (options.check_only or options.compile)
        self.pools_cores = is_timed and not (self.asked.threads or options.test_variance)
        hunted = round(min(_MOST_HUNTED, self.budget / _BUDGET_PER_HUNT))
        self.timetable = Timetable(
            (0.5, 0.7), 0.5, 0.5, (0.52, 0.6), (0.72, 0.78, 0.92), 0.94, max(1, hunted)
        )

    def defaults(self) -> dict[str, Any]:
        minutes = (self.resources.budget or _BUDGET) / 60
        _, cases, threshold = next(depth for depth in reversed(_DEPTHS) if depth[0] <= minutes)
        return {"budget": _BUDGET, "cases": cases, "threshold": threshold, "timeout": _TIMEOUT}

    @property
    def patterns(self) -> Sequence[str]:
        return self.asked.ops or ["*"]

    @property
    def times_imports(self) -> bool:
        return super().times_imports or (self._looks_beyond_time and not self.asked.ops)

    def on_several_threads(self, threads: int) -> list[Case]:
        self._team = threads
        timed = (own for own in self.fuzzers(["cpu"]) if own.metric is Metric.TIME)
        return [case for own in timed for case in replace(own, threads=[threads]).large_cases()]

    def supplies(self, devices: Sequence[str]) -> list[CaseSupply]:
        def supply(own: Fuzzer) -> CaseSupply:
            is_threaded = self._team > 1 and own.device == "cpu"
            both = replace(own, threads=(1, self._team)).supply() if is_threaded else None
            return replace(own.supply(), threaded=both)

        return list(map(supply, self.fuzzers(devices)))

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        """Trying a package's examples can take minutes, which count against the budget."""
        began = time.monotonic()
        super().look_into(hosts, warn)
        reserved = _FOR_REPORTS * self.budget
        if self.library not in LIBRARIES:
            reserved += min(time.monotonic() - began, _MOST_FOR_TRIALS * self.budget)
            self.timetable = replace(_FOR_EXAMPLES, hunts=self.timetable.hunts)
        self.budget -= reserved

    def catalogue_patterns(self) -> Sequence[str]:
        return self.patterns

    def add_catalogue(self, found: Catalogues, warn: Warn) -> None:
        if found.ref.error and self.library not in LIBRARIES:
            raise UserError(f"ref cannot import {self.library}: {found.ref.error}")
        if found.ref.error:
            warn(f"ref has no catalogue ({found.ref.error}), so the built-in suite is used")
            operators = matching(self.offered, self.patterns) + self.operators
            self.operators = list({op.name: op for op in operators}.values())
        super().add_catalogue(found, warn)

    def measure(self, measuring: Measuring) -> bool:
        writer = measuring.writer
        if not writer.run.coverage:
            writer.append(self.coverage(writer.run.cases.values()))
        return super().measure(measuring)

    def coverage(self, cases: Iterable[Case]) -> Coverage:
        drawn = {case.op for case in cases}
        reason = "it takes none of the dtypes, shapes and devices of this run"
        unfit = [LeftOut(op.name, reason) for op in self.operators if op.name not in drawn]
        return Coverage(len(self.operators) + len(self.left_out), (*self.left_out, *unfit))

    def _chosen(self, suite: list[Operator]) -> list[Operator]:
        return matching(suite, self.patterns)

    def _tell_gap(self, text: str, warn: Warn) -> None:
        """There are hundreds, and the coverage names them."""

    def _usual_count(self, fuzzer: Fuzzer) -> int:
        fewest = 1 if isinstance(fuzzer, ExampleFuzzer) else _FEWEST_CASES
        return max(fewest, fuzzer.cases_for_all_dtypes)


def sweep_of(environment: str, library: str | None, messages: Messages) -> Sweep:
    """With the operators that a sweep of one environment against itself would take."""
    settings = Settings.of(ref=environment, new=environment, library=library, all=True)
    check_settings(settings)
    sweep = Sweep(settings, Resources())
    with ExitStack() as stack:
        sweep.look_into(LocalHost(settings, sweep.resources, messages, stack), messages.warn)
    return sweep
