"""Turns what a command printed on each side into cases, measurements and failures."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from runner.analysis.errors import CannotMeasure
from runner.analysis.external.compare import repeats_of
from runner.analysis.external.readers.entry import Better, Entry, Key, Status
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric, gauged_peaks, peak_values
from runner.analysis.runs.operator_names import WHOLE_COMMAND
from runner.analysis.runs.records import Failure, Measurement, Stage, Timings
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.text import units
from runner.analysis.text.units import SECONDS
from runner.envs.tools.keeper import SIGNALLED

_BYTES = {"B": 1, "byte": 1, "GB": 10**9}
# A time that a harness has rounded to 0 counts as this, so that it has a ratio.
_LEAST_COST = 1e-9
# One bad execution may be an accident. This many decide.
_DECIDING_MISSES = 2
# The name and the unit of one of a benchmark's figures.
_Figure = tuple[str, str]
_RESULT, _EXIT_STATUS = ("result", ""), ("exit status", "")


@dataclass(frozen=True)
class Execution:
    """What one run of the command measured. Its `status` is None if it was stopped as hung."""

    entries: Mapping[Key, Sequence[Entry]]
    status: int | None
    ending: str
    problems: Sequence[str] = ()

    @property
    def was_cut_short(self) -> bool:
        return self.status is None or self.status > SIGNALLED


@dataclass
class _Attempts:
    """The pairs in which one figure, or the command itself, was wanted."""

    successes: int = 0
    misses: list[Failure] = field(default_factory=list)
    last_missed: bool = False

    def add(self, miss: Failure | None) -> None:
        self.last_missed = miss is not None
        if miss:
            self.misses.append(miss)
        else:
            self.successes += 1

    def failure(self, is_final: bool) -> Failure | None:
        """What fails now and then is new's fault only if it never fails on ref."""
        if not self.misses:
            return None
        on_side = Counter(miss.side for miss in self.misses)
        last = self.misses[-1]
        if on_side[last.side] < _DECIDING_MISSES:
            return last if is_final and not self.successes else None
        return last if not self.successes or on_side.keys() == {"new"} else None


class CommandResults:
    """`blank` is the case that all others are made from: it has the command and the device.

    With `ids`, only the cases whose ids begin so are recorded.
    """

    def __init__(self, writer: RunWriter, blank: Case, ids: Sequence[str] = ()) -> None:
        self._writer, self._blank, self._ids = writer, blank, tuple(ids) or ("",)
        self._labels: dict[Key, str] = {}
        self._figures: dict[Key, dict[_Figure, _Attempts]] = defaultdict(dict)
        self._command = _Attempts()
        self._left_out: dict[str, None] = {}

    @property
    def is_empty(self) -> bool:
        return not self._labels

    @property
    def needs_another_try(self) -> bool:
        """Something went wrong in the last pair, and has not yet done so often enough to tell."""
        attempts = [
            self._command,
            *(tried for own in self._figures.values() for tried in own.values()),
        ]
        return any(
            tried.last_missed
            and not tried.failure(is_final=False)
            and sum(miss.side == tried.misses[-1].side for miss in tried.misses) < _DECIDING_MISSES
            for tried in attempts
        )

    def add(
        self, ref: Execution, new: Execution, stages: Mapping[str, Stage], how: Measurement
    ) -> None:
        """One pair. `how` has the order, the pair and the slot of its measurements."""
        sides = {"ref": ref, "new": new}
        miss = _miss("", {side: run.ending for side, run in sides.items() if run.status != 0})
        self._command.add(miss and replace(miss, fatal=new.was_cut_short))
        for key in {**self._labels, **ref.entries, **new.entries}:
            self._learn(key, [*ref.entries.get(key, ()), *new.entries.get(key, ())])
            for figure, attempts in self._figures[key].items():
                case = self._case(self._labels[key], figure)
                if case.id in self._writer.run.failures:
                    continue
                costs, miss = _costs(case, key, figure, sides)
                attempts.add(miss)
                if failure := attempts.failure(is_final=False):
                    self._record(case, failure)
                elif not miss and figure != _RESULT:
                    self._record(case, self._measurement(case, costs, stages.get(case.id), how))

    def finish(self) -> None:
        """Settles what there was no pair left to try again, and notes what decided nothing."""
        unsteady = []
        for key, figures in self._figures.items():
            for figure, attempts in figures.items():
                case = self._case(self._labels[key], figure)
                if case.id in self._writer.run.failures:
                    continue
                if failure := attempts.failure(is_final=True):
                    self._record(case, failure)
                elif attempts.misses:
                    unsteady.append(f"{case.op} on {attempts.misses[0].side}")
        if unsteady:
            self._writer.note(
                f"{units.plural(len(unsteady), 'result')} failed in some pairs but not in others, "
                f"such as {unsteady[0]}; those pairs were left out"
            )
        if self._left_out:
            count, first = units.plural(len(self._left_out), "figure"), next(iter(self._left_out))
            self._writer.note(f"not compared: {count} of no time, rate or size, such as {first}")
        self._judge_the_command()

    def _judge_the_command(self) -> None:
        """A test that fails after its benchmark has run shows only in the exit status."""
        failure, misses = self._command.failure(is_final=True), self._command.misses
        is_told = any(told.side == "new" for told in self._writer.run.failures.values())
        if failure and failure.side == "new" and not is_told:
            case = self._case(WHOLE_COMMAND, _EXIT_STATUS)
            self._record(case, replace(failure, case=case.id))
        elif misses and self._labels:
            last, pairs = misses[-1], len(misses) + self._command.successes
            count = sum(miss.side == last.side for miss in misses)
            where = "both sides" if last.side == "both" else last.side
            self._writer.note(
                f"on {where}, in {count} of {units.plural(pairs, 'pair')}, {last.reason}"
            )
            if failure and failure.side == "both" and failure.fatal:
                raise CannotMeasure(f"some benchmarks may never have run: {failure.reason}")

    def _learn(self, key: Key, entries: Sequence[Entry]) -> None:
        """A benchmark that has only failed has no figures yet, so `_RESULT` stands for them."""
        if not entries:
            return
        label, figures = self._labels.setdefault(key, entries[0].label), self._figures[key]
        metrics = {name: m for entry in reversed(entries) for name, m in entry.metrics.items()}
        known = {name for name, _ in figures}
        for name, metric in metrics.items():
            is_cost = metric.unit in SECONDS or metric.unit in _BYTES
            if metric.better is Better.HIGHER or (metric.better and is_cost):
                if name not in known:
                    figures[name, metric.unit] = _Attempts()
            elif metric.better or not any(other.better for other in metrics.values()):
                self._left_out[f"{label}: {name}"] = None
        if figures.keys() - {_RESULT}:
            figures.pop(_RESULT, None)
        else:
            figures.setdefault(_RESULT, _Attempts())

    def _case(self, label: str, figure: _Figure) -> Case:
        name, unit = figure
        metric = Metric.MEMORY if unit in _BYTES else Metric.TIME
        return replace(self._blank, op=label, args={"metric": name, "unit": unit}, metric=metric)

    def _measurement(
        self, case: Case, costs: Sequence[float], stage: Stage | None, how: Measurement
    ) -> Measurement:
        earlier = self._writer.run.measurements.get(case.id)
        stage = stage or (earlier[-1].stage if earlier else Stage.SCREEN)
        if case.metric is Metric.MEMORY:
            peaks = gauged_peaks(*(peak_values([round(cost)], [0]) for cost in costs))
            return replace(how, case=case.id, stage=stage, gauged=peaks)
        ref, new = (Timings(1, (cost,)) for cost in costs)
        return replace(how, case=case.id, stage=stage, ref=ref, new=new)

    def _record(self, case: Case, record: Measurement | Failure) -> None:
        if not case.id.startswith(self._ids):
            return
        if case.id not in self._writer.run.cases:
            self._writer.append(case)
        self._writer.append(record)


def _costs(
    case: Case, key: Key, figure: _Figure, sides: Mapping[str, Execution]
) -> tuple[list[float], Failure | None]:
    """Each side's seconds, bytes or reciprocal of a rate, or else why they cannot be compared."""
    (name, unit), costs, reasons, skipped = figure, [], {}, 0
    for side, execution in sides.items():
        entries = execution.entries.get(key, ())
        values = repeats_of(entries, name, unit)
        if not entries:
            reasons[side] = f"no result on {side}: {execution.ending}"
        elif failed := next((entry for entry in entries if entry.status is not Status.OK), None):
            reasons[side] = failed.reason or ""
            skipped += failed.status is Status.UNKNOWN
        elif figure == _RESULT:
            continue
        elif not values:
            reasons[side] = f"its {name} is no number on {side}"
        elif scale := SECONDS.get(unit) or _BYTES.get(unit):
            costs.append(max(statistics.median(values) * scale, _LEAST_COST))
        elif (rate := statistics.median(values)) > 0:
            costs.append(1 / rate)
        else:
            reasons[side] = f"its {name} is {rate:g} on {side}"
    miss = _miss(case.id, reasons)
    return costs, miss and replace(miss, refused=skipped == len(sides))


def _miss(case: str, reasons: Mapping[str, str]) -> Failure | None:
    """`reasons` are by side, with new's last."""
    if not reasons:
        return None
    side, reason = list(reasons.items())[-1]
    return Failure(case, "both" if len(reasons) > 1 else side, reason)
