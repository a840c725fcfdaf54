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
from runner.analysis.history.nights import Completion, Night, Regression, State, read_night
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
        for each in nights:
            passed_over += [f"{folder / each.folder}: {each.damage}"] * bool(each.damage)
            try:
                if (folder / each.folder / NIGHT).exists():  # Any run can be part of a history.
                    judged[each.folder] = read_night(folder / each.folder)
            except UserError as error:
                passed_over.append(f"{error}; that night's alerts are left out")
        alerted = {r.track for night in judged.values() for r in night.regressions}
        series = trends_of(nights)
        series.sort(key=lambda each: not (each.fit.changes or each.track in alerted))
        return cls(folder, nights, judged, series, passed_over)

    @property
    def headline(self) -> str:
        counts = Counter(each.label for each in self.events)
        parts = []
        if self.judged:
            parts.append(f"{units.plural(len(self.open), 'regression')} open")
            parts += [f"{counts[e]} {e}" for e in (State.FIXED, State.ACCEPTED) if counts[e]]
        moved = Counter(
            (each.metric, size < 0)
            for each in self.series
            if each.fit.changes
            and abs(size := each.fit.trend[-1] - each.fit.trend[0]) >= LEAST_STEP
        )
        for (metric, is_gain), number in sorted(moved.items(), key=lambda each: each[0][1]):
            how = metric.state(units.SPEED[int(is_gain)])
            parts.append(f"{units.plural(number, 'operator')} {how} than at first")
        names = ", ".join(dict.fromkeys(each.name for each in self.nights))
        return f"{names}: {', '.join(parts) or 'no lasting change'}"

    @property
    def heading(self) -> str:
        nights, partial = self.nights, sum(not each.complete for each in self.nights)
        span = f"from {nights[0].started[:10]} to {nights[-1].started[:10]}"
        parts = [f"{units.plural(len(nights), 'run')} {span}"]
        parts += [f"{partial} partial"] * bool(partial)
        parts += [f"{len(self.passed_over)} passed over, or in part"] * bool(self.passed_over)
        return ", ".join(parts)

    @cached_property
    def open(self) -> list[Event]:
        """As the last night of each configuration and host left them."""
        last = {(night.name, night.host): (run, night) for run, night in self._with_verdicts()}
        return [
            _regression_event(run, each, State.OPEN)
            for run, night in last.values()
            for each in night.regressions
            if each.state.is_open
        ]

    @cached_property
    def events(self) -> list[Event]:
        """The newest first."""
        found = [
            _regression_event(run, each, each.state)
            for run, night in self._with_verdicts()
            for each in night.regressions
            if each.state is not State.OPEN
        ]
        found += [_trend_event(each, change) for each in self.series for change in each.fit.changes]
        order = {each.folder: number for number, each in enumerate(self.nights)}
        return sorted(found, key=lambda each: -order[each.night.folder])

    def outcome(self, run: RunRatios) -> str:
        if not (night := self.judged.get(run.folder)):
            return "complete" if run.complete else "partial"
        counts = Counter(each.state for each in night.regressions)
        parts = [f"{number} {state}" for state, number in counts.items()]
        if night.progress is not Completion.COMPLETE:
            reasons = [each.partition("\n")[0] for each in night.problems]
            parts.append(f"incomplete: {'; '.join(reasons) or 'it has not ended'}")
        return ", ".join(parts) or "no regression"

    def _with_verdicts(self) -> Iterator[tuple[RunRatios, Night]]:
        for run in self.nights:
            if (night := self.judged.get(run.folder)) and night.memory:
                yield run, night


def _regression_event(run: RunRatios, regression: Regression, state: State) -> Event:
    r = regression
    cases, since = units.plural(len(r.cases), "case"), r.since[:10]
    if state is State.FIXED:
        what = f"has recovered on {cases}, after the alert of {since}"
    elif state is State.ACCEPTED:
        what = f"matches a new reference on {cases}, after the alert of {since}"
    else:
        symptom = _SYMPTOMS.get(r.kind) or r.metric.predicate(r.ratio)
        what = f"{symptom} on {cases}" + ("" if state is State.NEW else f", since {since}")
    name = run.label_of(r.op)
    text = f"{name if state.is_open else r.metric.naming(name)} on {r.device} {what}: {r.rule}"
    return Event(
        run,
        r.track,
        "open" if state is State.OPEN else state,
        text,
        f"{run.new} against {run.ref}",
    )


def _trend_event(series: Trend, change: ChangePoint) -> Event:
    before, after = series.nights[change.before], series.nights[change.after]
    size = series.metric.change(math.exp(change.size))
    if change.kind == "step":
        verb = "became" if series.metric.is_in_seconds else "came to take"
        what = f"{verb} {size} on average, in one step"
    else:
        nights = change.after - change.before + 1
        what = f"crept to {size} on average, over {nights} nights from {before.started[:10]}"
    previous = [each for each in series.fit.changes if each.after <= change.before][-1:]
    for each in previous:
        if abs(each.size + change.size) < _REMAINDER * abs(each.size):
            what += f", which undoes the {each.kind} of {series.nights[each.after].started[:10]}"
    return Event(
        after,
        series.track,
        "slower" if change.size > 0 else "faster",
        f"{series.label} on {series.device} {what}",
        f"from {before.new} to {after.new}; {series.name}, {series.hardware}",
    )
