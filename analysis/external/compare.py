"""Compares two sets of other harnesses' results, which nothing pairs."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from runner.analysis.errors import UserError
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Entry, Key, Metric, Status, conversion
from runner.analysis.external.unpaired import Samples, judge
from runner.analysis.runs.acceptance import Acceptance, Names, acceptance_of, unused
from runner.analysis.text import units
from runner.analysis.verdicts.decision import MIN_PAIRS, Verdict
from runner.analysis.verdicts.gate import Evidence, Gate, decide
from runner.analysis.verdicts.standing import Ratio, Standing, standing_of

# These write nothing of a benchmark that fails.
_OMIT_FAILURES = ("pytest-benchmark", "pyperf", "operator_benchmark", "hyperfine")
# Runs that lie this far apart are unlikely to be repeats.
_APART = 1.5


@dataclass(frozen=True)
class ComparedMetric:
    """`ratio` is that of the costs, new over ref: above 1 is worse, whatever the metric."""

    entry: Entry
    verdict: Verdict
    metric: str | None = None
    unit: str | None = None
    ref: float | None = None
    new: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    reason: str | None = None
    newly_failing: bool = False
    samples: Samples | None = None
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
    notes: Sequence[str] = ()
    accepted: Sequence[Acceptance] = ()
    unread: Sequence[str] = ()

    def accepting(self, entries: Sequence[Acceptance]) -> "ComparedResults":
        changes = [
            replace(change, acceptance=acceptance_of(change.names, entries))
            if change.verdict is Verdict.SLOWER
            else change
            for change in self.changes
        ]
        names = {change.names for change in changes}
        slower = {change.names for change in changes if change.verdict is Verdict.SLOWER}
        notes = [*self.notes, *unused(entries, names, slower)]
        return replace(self, changes=changes, notes=notes, accepted=entries)

    @cached_property
    def gate(self) -> Gate:
        fixed = (ComparedMetric(entry, Verdict.SAME) for entry in self.fixed)
        found = decide(list(map(self._evidence, (*self.changes, *fixed))), self.unread)
        remedy = "compare more repeats, or run the harness in pairs with --ref and --new"
        return replace(found, remedy=remedy if found.unsettled else "")

    def _evidence(self, change: ComparedMetric) -> Evidence:
        entry, ratio = acceptance_of(change.names, self.accepted), None
        if change.ratio:
            ratio = Ratio(change.ratio, *change.interval or (change.ratio, change.ratio))
        standing = standing_of(change.verdict, ratio, self.threshold, entry.up_to if entry else 0)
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


def grouped(entries: Sequence[Entry]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for each in entries:
        groups[each.key].append(each)
    return dict(groups)


def match(
    ref: Sequence[Entry],
    new: Sequence[Entry],
    threshold: float,
    metrics: Sequence[str] = (),
    allow_missing: bool = False,
) -> ComparedResults:
    known = dict.fromkeys(name for each in new for name in each.metrics)
    if unknown := [each for each in metrics if each not in known]:
        raise UserError(f"no result has the metric {unknown[0]!r}; they have {', '.join(known)}")
    (ref, new), notes = separated(ref, new)
    before, after = (grouped([each for each in side if each.name]) for side in (ref, new))
    _adopt_failures(before, after)
    _adopt_failures(after, before)
    changes, fixed = list[ComparedMetric](), []
    for key in (each for each in after if each in before):
        was, now = _outcome(before[key]), _outcome(after[key])
        if was.status is Status.FAILED and now.status is Status.OK:
            fixed.append(now)
        else:
            changes += _compared(before[key], after[key], metrics)
    only_in_ref = [own[0] for key, own in before.items() if key not in after]
    only_in_new = [own[0] for key, own in after.items() if key not in before]
    changes += [] if allow_missing else _vanished(only_in_ref, changes)
    changes += _more_crashes(ref, new)
    notes += _doubts([*before.values(), *after.values()], [*ref, *new])
    judged = iter(judge([each.samples for each in changes if each.samples], threshold))
    changes = [replace(each, **vars(next(judged))) if each.samples else each for each in changes]
    changes.sort(key=lambda each: (not each.regressed, -(each.ratio or 1)))
    return ComparedResults(threshold, changes, fixed, only_in_ref, only_in_new, notes)


def _compared(
    before: Sequence[Entry], after: Sequence[Entry], wanted: Sequence[str]
) -> list[ComparedMetric]:
    was, now = _outcome(before), _outcome(after)
    whole, worked = partial(ComparedMetric, now), was.status is Status.OK
    if now.status is Status.FAILED or (worked and now.status is Status.UNKNOWN):
        return [whole(Verdict.FAILED, reason=now.reason, newly_failing=worked)]
    if not worked:
        return [whole(Verdict.UNDECIDED, reason=now.reason or f"on ref: {was.reason}")]
    if was.details.get("version") != now.details.get("version"):
        return [whole(Verdict.SKIPPED, reason="the benchmark's own code changed")]
    if changes := list(_changes(before, after, wanted)):
        return changes
    if not wanted and all(dynamo.is_pass(each.details.get("result")) for each in (was, now)):
        return [whole(Verdict.SAME)]
    names = ", ".join(list(now.metrics)[:5])
    why = f"no better direction is known for {names}; --metric takes lower as better"
    why = f"it has no {' or '.join(wanted)}" if wanted else why if names else "it has no figure"
    return [whole(Verdict.SKIPPED, reason=f"not compared: {why}")]


def _vanished(
    only_in_ref: Sequence[Entry], compared: Sequence[ComparedMetric]
) -> list[ComparedMetric]:
    """A configuration that new lacks altogether was not run, and did not fail."""

    def configuration(entry: Entry) -> object:
        return entry.producer, repr([entry.params.get(each) for each in entry.configuration])

    ran = {configuration(each.entry) for each in compared}
    return [
        ComparedMetric(
            each,
            Verdict.FAILED,
            reason=f"it is gone, and {each.producer} leaves out what fails; if it was removed, "
            "add --allow-missing",
            newly_failing=True,
        )
        for each in only_in_ref
        if each.producer in _OMIT_FAILURES and each.status is Status.OK
        if configuration(each) in ran
    ]


def _more_crashes(ref: Sequence[Entry], new: Sequence[Entry]) -> list[ComparedMetric]:
    """A crash that names no benchmark matches nothing, but more of them is still a regression."""
    before, after = ([e for e in s if not e.name and e.status is Status.FAILED] for s in (ref, new))
    return [
        ComparedMetric(each, Verdict.FAILED, reason=each.reason, newly_failing=True)
        for each in after[len(before) :]
    ]


def _doubts(groups: Sequence[Sequence[Entry]], entries: Sequence[Entry]) -> Iterator[str]:
    if nameless := sum(not each.name and each.status is not Status.FAILED for each in entries):
        yield f"not compared: {units.plural(nameless, 'result')} with no benchmark's name"
    apart = []
    for own in (each for each in groups if len(each) > 1):
        name, first = next(((k, m) for k, m in own[0].metrics.items() if m.better), ("", None))
        runs = [repeats_of([each], name, first.unit) for each in own] if first else []
        values = [statistics.median(each) for each in runs if each]
        apart += [own[0].label] * bool(values and max(values) > _APART * min(values) > 0)
    if labels := list(dict.fromkeys(apart)):
        yield (
            f"{units.plural(len(labels), 'benchmark')}, such as {labels[0]}, ran several times "
            "with results far apart. Nothing tells those runs apart, so they were taken for "
            "repeats; if they are configurations, compare them one by one"
        )


def _adopt_failures(side: dict[Key, list[Entry]], other: dict[Key, list[Entry]]) -> None:
    """A run that failed early lacks some parameters. It matches the other side's that have them."""
    by_name = defaultdict(list)
    for key in (each for each in other if each not in side):
        # asv writes a benchmark's parameters after its name.
        for name in {key[1], key[1].partition("(")[0] if key[0] == "asv" else key[1]}:
            by_name[key[0], name].append(key)
    failed = [key for key, own in side.items() if key not in other and own[0].status != Status.OK]
    for key in failed:
        known = {(name, value) for name, value in side[key][0].params.items() if value}
        fitting = [each for each in by_name[key[:2]] if known <= set(other[each][0].params.items())]
        if fitting:
            side |= dict.fromkeys(fitting, side.pop(key))


def _outcome(repeats: Sequence[Entry]) -> Entry:
    """A benchmark that failed once has failed."""
    order = [Status.FAILED, Status.OK, Status.UNKNOWN]
    return min(repeats, key=lambda each: order.index(each.status))


def _in_unit(metric: Metric, unit: str) -> list[float] | None:
    """One value per independent repeat, or None if the units cannot be converted."""
    if not (metric.values and (scale := conversion(metric.unit, unit))):
        return None
    return [each * scale for each in metric.repeats or [statistics.median(metric.values)]]


def repeats_of(entries: Sequence[Entry], name: str, unit: str) -> list[float]:
    """If there are several runs, they are the repeats: what one run repeats shares its bias."""
    metrics = (each.metrics[name] for each in entries if name in each.metrics)
    runs = [values for each in metrics if (values := _in_unit(each, unit))]
    if len(runs) >= MIN_PAIRS:
        return list(map(statistics.median, runs))
    return [value for run in runs for value in run]


def _changes(
    before: Sequence[Entry], after: Sequence[Entry], wanted: Sequence[str]
) -> Iterator[ComparedMetric]:
    entry = _outcome(after)
    metrics = {name: metric for each in (*before, *after) for name, metric in each.metrics.items()}
    for name, metric in metrics.items():
        if not (name in wanted if wanted else metric.better):
            continue
        ref, new = (repeats_of(each, name, metric.unit) for each in (before, after))
        change = partial(ComparedMetric, entry, metric=name, unit=metric.unit)
        if ref and new:
            medians = statistics.median(ref), statistics.median(new)
            samples = Samples(ref, new, metric.better)
            yield change(Verdict.UNDECIDED, ref=medians[0], new=medians[1], samples=samples)
        elif ref and any(name in each.metrics for each in after):
            yield change(Verdict.FAILED, reason=f"its {name} is no number", newly_failing=True)
        elif ref or new:
            lacking = f"{'new' if ref else 'ref'} has no {name} in {metric.unit}"
            yield change(Verdict.SKIPPED, reason=f"not compared: {lacking}")
