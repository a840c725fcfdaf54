"""Compares two sets of other harnesses' results, which nothing pairs."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from analysis.errors import Exit, UserError
from analysis.external.readers.entry import Better, Entry, Metric, Status, conversion
from analysis.runs.acceptance import Acceptance, acceptance_of, unused
from analysis.verdicts.decision import FALSE_ALARM_RATE, MIN_PAIRS, Verdict

Key = tuple[str, str, str]


@dataclass(frozen=True)
class ComparedMetric:
    """`ratio` is that of the costs, new over ref: above 1 is worse, whatever the metric.

    `logs` are those of ref's and new's costs, if each side has enough repeats for a test.
    """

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
    logs: tuple[list[float], list[float]] | None = None
    acceptance: Acceptance | None = None

    @property
    def is_accepted(self) -> bool:
        return bool(self.acceptance and self.ratio and self.ratio <= self.acceptance.up_to)

    @property
    def regressed(self) -> bool:
        return (self.verdict is Verdict.SLOWER and not self.is_accepted) or self.newly_failing


@dataclass(frozen=True)
class ComparedResults:
    threshold: float
    changes: list[ComparedMetric]
    fixed: list[Entry]
    only_in_ref: list[Entry]
    only_in_new: list[Entry]
    notes: Sequence[str] = ()

    def accepting(self, entries: Sequence[Acceptance]) -> "ComparedResults":
        slower = [each for each in self.changes if each.verdict is Verdict.SLOWER]
        changes = [
            replace(each, acceptance=acceptance_of(each.entry.label, entries))
            if each.verdict is Verdict.SLOWER
            else each
            for each in self.changes
        ]
        names = ({each.entry.label for each in own} for own in (changes, slower))
        return replace(self, changes=changes, notes=list(unused(entries, *names)))

    @property
    def status(self) -> Exit:
        if any(each.regressed for each in self.changes):
            return Exit.REGRESSION
        # Benchmarks that fail on both sides are no fault of the comparison.
        open_ = sum(each.verdict is Verdict.UNDECIDED for each in self.changes)
        answered = len(self.fixed) + sum(
            each.verdict in (Verdict.SAME, Verdict.FASTER) or each.is_accepted
            for each in self.changes
        )
        return Exit.OK if answered and answered >= open_ else Exit.NOT_MEASURED


def grouped(entries: Sequence[Entry]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for each in entries:
        groups[each.producer, each.name, repr(sorted(each.params.items()))].append(each)
    return dict(groups)


def match(
    ref: Sequence[Entry], new: Sequence[Entry], threshold: float, metrics: Sequence[str] = ()
) -> ComparedResults:
    known = dict.fromkeys(name for each in new for name in each.metrics)
    if unknown := [each for each in metrics if each not in known]:
        raise UserError(f"no result has the metric {unknown[0]!r}; they have {', '.join(known)}")
    before, after = (grouped([each for each in side if each.name]) for side in (ref, new))
    _adopt_failures(before, after)
    _adopt_failures(after, before)
    changes, fixed = [], []
    for key in (each for each in after if each in before):
        was, now = _outcome(before[key]), _outcome(after[key])
        whole = partial(ComparedMetric, now)
        if now.status is Status.FAILED:
            newly = was.status is Status.OK
            changes.append(whole(Verdict.FAILED, reason=now.reason, newly_failing=newly))
        elif was.status is Status.FAILED and now.status is Status.OK:
            fixed.append(now)
        elif Status.UNKNOWN in (was.status, now.status):
            changes.append(whole(Verdict.UNDECIDED, reason=now.reason or f"on ref: {was.reason}"))
        elif was.details.get("version") != now.details.get("version"):
            changes.append(whole(Verdict.SKIPPED, reason="the benchmark's own code changed"))
        else:
            changes += list(_changes(before[key], after[key], metrics)) or [whole(Verdict.SAME)]
    # A crash that names no benchmark matches nothing, but more of them is still a regression.
    crashes = [
        [each for each in side if not each.name and each.status is Status.FAILED]
        for side in (ref, new)
    ]
    changes += [
        ComparedMetric(each, Verdict.FAILED, reason=each.reason, newly_failing=True)
        for each in crashes[1][len(crashes[0]) :]
    ]
    judged = _judged(_tested(changes), threshold)
    worst_first = sorted(judged, key=lambda each: (not each.regressed, -(each.ratio or 1)))
    only_in_ref = [own[0] for key, own in before.items() if key not in after]
    only_in_new = [own[0] for key, own in after.items() if key not in before]
    return ComparedResults(threshold, worst_first, fixed, only_in_ref, only_in_new)


def _adopt_failures(side: dict[Key, list[Entry]], other: dict[Key, list[Entry]]) -> None:
    """A run that failed early lacks some parameters. It matches the other side's that have them."""
    by_name = defaultdict(list)
    for key in other.keys() - side.keys():
        by_name[key[:2]].append(key)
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
    for name, metric in entry.metrics.items():
        if not (name in wanted if wanted else metric.better):
            continue
        ref, new = (repeats_of(each, name, metric.unit) for each in (before, after))
        if not (ref and new):
            continue
        sign = -1 if metric.better is Better.HIGHER else 1
        medians = statistics.median(ref), statistics.median(new)
        change = ComparedMetric(entry, Verdict.UNDECIDED, name, metric.unit, *medians)
        if min(*ref, *new) <= 0:  # Counts, such as graph breaks, have no ratio to zero.
            worse = sign * (medians[1] - medians[0])
            verdict = Verdict.SLOWER if worse > 0 else Verdict.FASTER if worse else Verdict.SAME
            yield replace(change, verdict=verdict)
            continue
        old, now = ([sign * math.log(each) for each in side] for side in (ref, new))
        if min(len(ref), len(new)) < MIN_PAIRS:
            yield replace(change, ratio=_exp(statistics.median(now) - statistics.median(old)))
        else:
            yield replace(change, logs=(old, now))


def _tested(changes: list[ComparedMetric]) -> list[ComparedMetric]:
    """Yuen's test on the logs: Welch's, with a fifth trimmed at each end against heavy tails."""
    from scipy.stats import ttest_ind

    # A call takes over a millisecond, so samples of the same sizes share one.
    batches: dict[tuple[int, ...], dict[int, tuple[list[float], list[float]]]] = defaultdict(dict)
    for at, each in enumerate(changes):
        if each.logs:
            batches[tuple(map(len, each.logs))][at] = each.logs
    tested = list(changes)
    for batch in batches.values():
        ref, new = zip(*batch.values(), strict=True)
        with warnings.catch_warnings(action="ignore"):  # SciPy warns of constant samples.
            test = ttest_ind(new, ref, axis=1, trim=0.2, equal_var=False)
        for at, p, low, high in zip(batch, test.pvalue, *test.confidence_interval(), strict=True):
            tested[at] = replace(
                changes[at],
                ratio=_exp((low + high) / 2),
                interval=(_exp(low), _exp(high)),
                p_value=1.0 if math.isnan(p) else float(p),  # Equal constants have none.
            )
    return tested


def _exp(value: float) -> float:
    return math.exp(max(-100, min(100, value)))


def _judged(changes: list[ComparedMetric], threshold: float) -> Iterator[ComparedMetric]:
    """Benjamini and Hochberg's procedure allows for the number of tests."""
    from scipy.stats import false_discovery_control

    p_values = [each.p_value for each in changes if each.p_value is not None]
    adjusted = dict(zip(p_values, false_discovery_control(p_values).flat, strict=True))
    for each in changes:
        if each.ratio is None:
            yield each
            continue
        low, high = each.interval or (each.ratio, each.ratio)
        verdict = Verdict.SAME if max(high, 1 / low) <= 1 + threshold else Verdict.UNDECIDED
        significant = each.p_value is None or adjusted[each.p_value] <= 5 * FALSE_ALARM_RATE
        if significant and max(each.ratio, 1 / each.ratio) > 1 + threshold:
            verdict = Verdict.SLOWER if each.ratio > 1 else Verdict.FASTER
        yield replace(each, verdict=verdict)
