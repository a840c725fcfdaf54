"""A folder of nights: its trends, and the regressions that came and went."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.finding import Kind
from runner.analysis.history.change_points import LEAST_STEP, ChangePoint
from runner.analysis.history.nights import AlertState, Completion, Night, Regression, read_night
from runner.analysis.history.run_ratios import RunRatios, read_history
from runner.analysis.history.series import Trend, trends_of
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.run_folder import NIGHT
from runner.analysis.text import units

# A change undoes another if it leaves less than this share of it.
_REMAINDER = 0.2
_SYMPTOMS = {Kind.FAILED: "fails", Kind.MISMATCH: "gives other outputs"}


@dataclass(frozen=True)
class Event:
    """What happened to an operator on a night: a regression's state, or a change of its trend."""

    night: RunRatios
    track: Track
    label: str
    text: str
    detail: str


@dataclass(frozen=True)
class History:
    """`judged` has the outcome of each run that `runner nightly` made, by its folder's name."""

    folder: Path
    nights: list[RunRatios]
    judged: dict[str, Night]
    series: list[Trend]
    passed_over: list[str]

    @classmethod
    def read(cls, folder: Path) -> "History":
        passed_over: list[str] = []
        nights, judged = read_history(folder, passed_over.append), {}
        for run in nights:
            if run.damage:
                passed_over.append(f"{folder / run.folder}: {run.damage}")
            try:
                if (folder / run.folder / NIGHT).exists():  # Any run can be part of a history.
                    judged[run.folder] = read_night(folder / run.folder)
            except UserError as error:
                passed_over.append(f"{error}; that night's alerts are left out")
        alerted = {found.track for night in judged.values() for found in night.regressions}
        series = trends_of(nights)
        series.sort(key=lambda series: not (series.fit.changes or series.track in alerted))
        return cls(folder, nights, judged, series, passed_over)

    @property
    def headline(self) -> str:
        counts = Counter(event.label for event in self.events)
        parts = []
        if self.judged:
            parts.append(f"{units.plural(len(self.open), 'regression')} open")
            closed = (AlertState.FIXED, AlertState.ACCEPTED)
            parts += [f"{counts[state]} {state}" for state in closed if counts[state]]
        moved = Counter(
            (series.metric, size < 0)
            for series in self.series
            if series.fit.changes
            and abs(size := series.fit.trend[-1] - series.fit.trend[0]) >= LEAST_STEP
        )
        for (metric, is_gain), number in sorted(moved.items(), key=lambda count: count[0][1]):
            how = metric.state("faster" if is_gain else "slower")
            parts.append(f"{units.plural(number, 'operator')} {how} than at first")
        names = ", ".join(dict.fromkeys(night.name for night in self.nights))
        return f"{names}: {', '.join(parts) or 'no lasting change'}"

    @property
    def heading(self) -> str:
        span = f"from {self.nights[0].started[:10]} to {self.nights[-1].started[:10]}"
        parts = [f"{units.plural(len(self.nights), 'run')} {span}"]
        if partial := sum(not night.complete for night in self.nights):
            parts.append(f"{partial} partial")
        if self.passed_over:
            parts.append(f"{len(self.passed_over)} passed over, or in part")
        return ", ".join(parts)

    @cached_property
    def open(self) -> list[Event]:
        """As the last night of each configuration and host left them."""
        last = {(night.name, night.host): (run, night) for run, night in self._with_verdicts()}
        return [
            _regression_event(run, regression, AlertState.OPEN)
            for run, night in last.values()
            for regression in night.regressions
            if regression.state.is_open
        ]

    @cached_property
    def events(self) -> list[Event]:
        """The newest first."""
        found = [
            _regression_event(run, regression, regression.state)
            for run, night in self._with_verdicts()
            for regression in night.regressions
            if regression.state is not AlertState.OPEN
        ]
        for series in self.series:
            found += [_trend_event(series, change) for change in series.fit.changes]
        order = {night.folder: number for number, night in enumerate(self.nights)}
        return sorted(found, key=lambda event: -order[event.night.folder])

    def outcome(self, run: RunRatios) -> str:
        if not (night := self.judged.get(run.folder)):
            return "complete" if run.complete else "partial"
        parts = night.tally
        if night.progress is not Completion.COMPLETE:
            reasons = [problem.partition("\n")[0] for problem in night.problems]
            parts.append(f"incomplete: {'; '.join(reasons) or 'it has not ended'}")
        return ", ".join(parts) or "no regression"

    def _with_verdicts(self) -> Iterator[tuple[RunRatios, Night]]:
        for run in self.nights:
            if (night := self.judged.get(run.folder)) and night.memory:
                yield run, night


def _regression_event(run: RunRatios, regression: Regression, state: AlertState) -> Event:
    op, device, metric = regression.track
    cases, since = units.plural(len(regression.cases), "case"), regression.since[:10]
    if state is AlertState.FIXED:
        what = f"has recovered on {cases}, after the alert of {since}"
    elif state is AlertState.ACCEPTED:
        what = f"matches a new reference on {cases}, after the alert of {since}"
    else:
        symptom = _SYMPTOMS.get(regression.kind) or metric.predicate(regression.ratio)
        what = f"{symptom} on {cases}" + ("" if state is AlertState.NEW else f", since {since}")
    name = run.label_of(op) if state.is_open else metric.naming(run.label_of(op))
    label = "open" if state is AlertState.OPEN else state
    text = f"{name} on {device} {what}: {regression.rule}"
    return Event(run, regression.track, label, text, f"{run.new} against {run.ref}")


def _trend_event(series: Trend, change: ChangePoint) -> Event:
    before, after = series.nights[change.before], series.nights[change.after]
    size = series.metric.change(math.exp(change.size))
    if change.kind == "step":
        verb = "became" if series.metric.is_in_seconds else "came to take"
        what = f"{verb} {size} on average, in one step"
    else:
        nights = change.after - change.before + 1
        what = f"crept to {size} on average, over {nights} nights from {before.started[:10]}"
    earlier = (other for other in reversed(series.fit.changes) if other.after <= change.before)
    if (last := next(earlier, None)) and abs(last.size + change.size) < _REMAINDER * abs(last.size):
        what += f", which undoes the {last.kind} of {series.nights[last.after].started[:10]}"
    label = "slower" if change.size > 0 else "faster"
    detail = f"from {before.new} to {after.new}; {series.name}, {series.hardware}"
    return Event(after, series.track, label, f"{series.label} on {series.device} {what}", detail)
