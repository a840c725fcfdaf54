"""Compares two sets of other harnesses' results, which nothing pairs."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from runner.analysis.errors import Exit, UserError
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Entry, Key, Status, conversion
from runner.analysis.external.readers.files import read_all
from runner.analysis.external.unpaired import Repeats, UnpairedChange, judge
from runner.analysis.runs.acceptance import Acceptance, Names, acceptance_of, unused
from runner.analysis.text import units
from runner.analysis.verdicts.decision import MIN_PAIRS, Verdict
from runner.analysis.verdicts.gate import Evidence, Gate, decide
from runner.analysis.verdicts.standing import Ratio, Standing, standing_of

# These write nothing of a benchmark that fails.
_OMIT_FAILURES = ("pytest-benchmark", "pyperf", "operator_benchmark", "hyperfine")
# Runs that lie this far apart are unlikely to be repeats.
_APART = 1.5


@dataclass(frozen=True, kw_only=True)
class ComparedMetric(UnpairedChange):
    """`ref` and `new` are medians. With no `metric`, it is about the benchmark as a whole."""

    entry: Entry
    metric: str | None = None
    unit: str | None = None
    ref: float | None = None
    new: float | None = None
    repeats: Repeats | None = None
    reason: str | None = None
    newly_failing: bool = False
    acceptance: Acceptance | None = None

    @property
    def names(self) -> Names:
        return Names((self.entry.label,))

    @property
    def is_accepted(self) -> bool:
        return bool(self.acceptance and self.ratio and self.ratio <= self.acceptance.up_to)

    @property
    def regressed(self) -> bool:
        return (self.verdict is Verdict.SLOWER and not self.is_accepted) or self.newly_failing


@dataclass(frozen=True)
class ComparedResults:
    """`unread` tells of each file that could not be read."""

    threshold: float
    changes: list[ComparedMetric]
    fixed: list[Entry]
    only_in_ref: list[Entry]
    only_in_new: list[Entry]
    notes: Sequence[str]
    accepted: Sequence[Acceptance] = ()
    unread: Sequence[str] = ()

    def accepting(self, accepted: Sequence[Acceptance]) -> "ComparedResults":
        changes = [
            replace(change, acceptance=acceptance_of(change.names, accepted))
            if change.verdict is Verdict.SLOWER
            else change
            for change in self.changes
        ]
        names = {change.names for change in changes}
        slower = {change.names for change in changes if change.verdict is Verdict.SLOWER}
        notes = [*self.notes, *unused(accepted, names, slower)]
        return replace(self, changes=changes, notes=notes, accepted=accepted)

    @cached_property
    def gate(self) -> Gate:
        fixed = (ComparedMetric(Verdict.SAME, entry=entry) for entry in self.fixed)
        found = decide(list(map(self._evidence, (*self.changes, *fixed))), self.unread)
        remedy = "compare more repeats, or run the harness in pairs with --ref and --new"
        return replace(found, remedy=remedy if found.unsettled else "")

    def status(self, exit_zero: bool) -> Exit:
        """A file that cannot be read is the user's to mend."""
        status = self.gate.status(exit_zero)
        return Exit.USAGE if status is Exit.NOT_MEASURED and self.unread else status

    def _evidence(self, change: ComparedMetric) -> Evidence:
        acceptance, ratio = acceptance_of(change.names, self.accepted), None
        if change.ratio:
            ratio = Ratio(change.ratio, *change.interval or (change.ratio, change.ratio))
        up_to = acceptance.up_to if acceptance else 0
        standing = standing_of(change.verdict, ratio, self.threshold, up_to)
        account = f"is {units.change(ratio.value) if ratio else change.verdict}"
        if change.newly_failing:
            standing, account = Standing.REGRESSED, "fails on new"
        elif change.verdict in (Verdict.FAILED, Verdict.SKIPPED):
            standing = Standing.UNASKED  # A failure on both sides is no fault of the comparison.
        elif change.verdict is Verdict.UNDECIDED and ratio:
            account = f"may be anything from {units.interval(ratio.low, ratio.high)}"
        elif change.verdict is Verdict.UNDECIDED:
            standing, account = Standing.UNANSWERABLE, f"has no figure ({change.reason})"
        name = ": ".join(filter(None, (change.entry.label, change.metric)))
        return Evidence(name, name, name, standing, account, change.ratio)


def compare_files(
    sides: Sequence[str],
    only: str | None,
    complain: Callable[[str], None],
    threshold: float,
    metrics: Sequence[str],
    allow_missing: bool,
) -> ComparedResults:
    """Each side is a file, a folder or a glob."""
    ref, new = (read_all([side], only) for side in sides)
    lost = [*ref.lost_results(new), *new.lost_results(ref)]
    for complaint in (*ref.complaints, *new.complaints, *(f"error: {why}" for why in lost)):
        complain(complaint)
    if not (ref.entries and new.entries):
        raise UserError(f"{sides[1] if ref.entries else sides[0]} gave no result to compare")
    compared = match(ref.entries, new.entries, threshold, metrics, allow_missing)
    return replace(compared, unread=[*ref.errors, *new.errors, *lost])


def grouped(entries: Sequence[Entry]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.key].append(entry)
    return dict(groups)


def match(
    ref: Sequence[Entry],
    new: Sequence[Entry],
    threshold: float,
    metrics: Sequence[str] = (),
    allow_missing: bool = False,
) -> ComparedResults:
    known = dict.fromkeys(name for entry in new for name in entry.metrics)
    if unknown := [name for name in metrics if name not in known]:
        raise UserError(f"no result has the metric {unknown[0]!r}; they have {', '.join(known)}")
    (ref, new), notes = separated(ref, new)
    before, after = (grouped([entry for entry in side if entry.name]) for side in (ref, new))
    _adopt_failures(before, after)
    _adopt_failures(after, before)
    changes, fixed = list[ComparedMetric](), []
    for key in filter(before.get, after):
        was, now = _outcome(before[key]), _outcome(after[key])
        if was.status is Status.FAILED and now.status is Status.OK:
            fixed.append(now)
        else:
            changes += _compared(before[key], after[key], metrics)
    only_in_ref = [runs[0] for key, runs in before.items() if key not in after]
    only_in_new = [runs[0] for key, runs in after.items() if key not in before]
    if not allow_missing:
        changes += _vanished(only_in_ref, changes)
    # A crash that names no benchmark matches nothing, but more of them is still a regression.
    changes += [_new_failure(crash, crash.reason) for crash in _crashes(new)[len(_crashes(ref)) :]]
    notes += _doubts([*before.values(), *after.values()], [*ref, *new])
    measured = {row: change.repeats for row, change in enumerate(changes) if change.repeats}
    for row, judged in judge(measured, threshold).items():
        changes[row] = replace(changes[row], **vars(judged))
    changes.sort(key=lambda change: (not change.regressed, -(change.ratio or 1)))
    return ComparedResults(threshold, changes, fixed, only_in_ref, only_in_new, notes)


def _compared(
    before: Sequence[Entry], after: Sequence[Entry], wanted: Sequence[str]
) -> list[ComparedMetric]:
    was, now = _outcome(before), _outcome(after)
    whole, worked = partial(ComparedMetric, entry=now), was.status is Status.OK
    if now.status is Status.FAILED or (worked and now.status is Status.UNKNOWN):
        return [whole(Verdict.FAILED, reason=now.reason, newly_failing=worked)]
    if not worked:
        return [whole(Verdict.UNDECIDED, reason=now.reason or f"on ref: {was.reason}")]
    if was.details.get("version") != now.details.get("version"):
        return [whole(Verdict.SKIPPED, reason="the benchmark's own code changed")]
    if changes := list(_changes(before, after, wanted)):
        return changes
    if not wanted and all(dynamo.is_pass(entry.details.get("result")) for entry in (was, now)):
        return [whole(Verdict.SAME)]
    names = ", ".join(list(now.metrics)[:5])
    why = f"no better direction is known for {names}; --metric takes lower as better"
    if wanted or not names:
        why = f"it has no {' or '.join(wanted) or 'figure'}"
    return [whole(Verdict.SKIPPED, reason=f"not compared: {why}")]


def _changes(
    before: Sequence[Entry], after: Sequence[Entry], wanted: Sequence[str]
) -> Iterator[ComparedMetric]:
    metrics = {name: metric for run in (*before, *after) for name, metric in run.metrics.items()}
    for name, metric in metrics.items():
        if not (name in wanted if wanted else metric.better):
            continue
        ref, new = (repeats_of(runs, name, metric.unit) for runs in (before, after))
        change = partial(ComparedMetric, entry=_outcome(after), metric=name, unit=metric.unit)
        if ref and new:
            repeats = Repeats(ref, new, metric.better)
            yield change(ref=statistics.median(ref), new=statistics.median(new), repeats=repeats)
        elif ref and any(name in run.metrics for run in after):
            yield change(Verdict.FAILED, reason=f"its {name} is no number", newly_failing=True)
        elif ref or new:
            lacking = f"{'new' if ref else 'ref'} has no {name} in {metric.unit}"
            yield change(Verdict.SKIPPED, reason=f"not compared: {lacking}")


def repeats_of(entries: Sequence[Entry], name: str, unit: str) -> list[float]:
    """If there are several runs, they are the repeats: what one run repeats shares its bias."""
    runs = []
    for metric in (entry.metrics[name] for entry in entries if name in entry.metrics):
        if metric.values and (scale := conversion(metric.unit, unit)):
            repeats = metric.repeats or [statistics.median(metric.values)]
            runs.append([value * scale for value in repeats])
    if len(runs) >= MIN_PAIRS:
        return list(map(statistics.median, runs))
    return [value for run in runs for value in run]


def _vanished(only_in_ref: list[Entry], compared: list[ComparedMetric]) -> list[ComparedMetric]:
    """A configuration that new lacks altogether was not run, and did not fail."""

    def configuration(entry: Entry) -> object:
        return entry.producer, repr([entry.params.get(name) for name in entry.configuration])

    ran = {configuration(change.entry) for change in compared}
    why = "it is gone, and {} leaves out what fails; if it was removed, add --allow-missing"
    return [
        _new_failure(entry, why.format(entry.producer))
        for entry in only_in_ref
        if entry.producer in _OMIT_FAILURES and entry.status is Status.OK
        if configuration(entry) in ran
    ]


def _new_failure(entry: Entry, reason: str | None) -> ComparedMetric:
    return ComparedMetric(Verdict.FAILED, entry=entry, reason=reason, newly_failing=True)


def _crashes(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.name and entry.status is Status.FAILED]


def _doubts(groups: Sequence[Sequence[Entry]], entries: Sequence[Entry]) -> Iterator[str]:
    if nameless := sum(not entry.name and entry.status is not Status.FAILED for entry in entries):
        yield f"not compared: {units.plural(nameless, 'result')} with no benchmark's name"
    if labels := list(dict.fromkeys(runs[0].label for runs in groups if _lie_apart(runs))):
        yield (
            f"{units.plural(len(labels), 'benchmark')}, such as {labels[0]}, ran several times "
            "with results far apart. Nothing tells those runs apart, so they were taken for "
            "repeats; if they are configurations, compare them one by one"
        )


def _lie_apart(runs: Sequence[Entry]) -> bool:
    """In the first metric that has a direction."""
    for name, metric in runs[0].metrics.items():
        if metric.better and len(runs) > 1:
            by_run = filter(None, (repeats_of([run], name, metric.unit) for run in runs))
            medians = list(map(statistics.median, by_run))
            return bool(medians) and max(medians) > _APART * min(medians) > 0
    return False


def _adopt_failures(side: dict[Key, list[Entry]], other: dict[Key, list[Entry]]) -> None:
    """A run that failed early lacks some parameters. It matches the other side's that have them."""
    unmatched = defaultdict(list)
    for key, (entry, *_) in other.items():
        if key not in side:
            for name in {entry.name, entry.stem}:
                unmatched[entry.producer, name].append((key, set(entry.params.items())))
    for key, (entry, *_) in list(side.items()):
        if key not in other and entry.status is not Status.OK:
            known = {(name, value) for name, value in entry.params.items() if value}
            namesakes = unmatched[entry.producer, entry.name]
            if fitting := [namesake for namesake, params in namesakes if known <= params]:
                side |= dict.fromkeys(fitting, side.pop(key))


def _outcome(runs: Sequence[Entry]) -> Entry:
    """A benchmark that failed once has failed."""
    order = [Status.FAILED, Status.OK, Status.UNKNOWN]
    return min(runs, key=lambda run: order.index(run.status))
