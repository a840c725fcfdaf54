"""What a run covered, and what it left out."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import listed, range_of
from runner.analysis.reports.cards import amounts_text
from runner.analysis.reports.headline import noun_of, only_call
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_MOST_OPERATORS, _MOST_REASONS = 6, 3
_FEWEST_CASES = 20
# The 90% interval of an error, as a share of the 95% one.
_NINE_IN_TEN = 0.74


def covered(summary: Summary) -> Iterator[str]:
    """A run that found nothing says where it looked, and weighted calls what they add up to."""
    if not (summary.account or summary.findings):
        yield from _where(next(iter(summary.by_metric.values())))
    yield from _weighted(summary.of_time)
    for metric, part in summary.by_metric.items():
        if metric is not Metric.TIME and not (part.findings or summary.is_aside(metric)):
            yield from _largest_amount(metric, [result for result in part.results if result.ratio])


def _where(summary: Summary) -> Iterator[str]:
    if cases := [result.case for result in summary.results if result.was_compared]:
        ops = list(dict.fromkeys(case.op for case in cases))
        counted = units.plural(len(ops), noun_of(summary))
        subject = only_call(summary) or (counted if ops[_MOST_OPERATORS:] else ", ".join(ops))
        start = f"Covered {units.plural(len(cases), 'case')} of {subject}"
        yield f"{'; '.join([start, *range_of(cases)])}."


def _weighted(results: Sequence[Result]) -> Iterator[str]:
    timed = [result for result in results if result.ratio]
    if not timed or all(result.case.weight == 1 for result in results):
        return
    before = sum(result.case.weight * (result.ref_seconds or 0) for result in timed)
    after = sum(result.case.weight * (result.new_seconds or 0) for result in timed)
    added: dict[str, float] = defaultdict(float)
    for result in timed:
        if result.verdict in (Verdict.SLOWER, Verdict.FASTER):
            added[result.case.op] += result.case.weight * result.added
    largest = sorted(added, key=lambda op: -abs(added[op]))[:_MOST_OPERATORS]
    named = ", ".join(f"{op} {units.seconds(added[op], signed=True)}" for op in largest)
    times = f"{units.seconds(before)} -> {units.seconds(after)}"
    yield f"By their weights, these calls take {times} a step{': ' if named else ''}{named}."


def _largest_amount(metric: Metric, measured: Sequence[Result]) -> Iterator[str]:
    """Where no card gives it: a step's peak, or the longest first call with what went before."""
    if largest := max(measured, key=lambda result: result.before or 0, default=None):
        superlative = " longest" if metric.is_in_seconds else " largest"
        which = f"The{superlative if len(measured) > 1 else ''} {metric.label}"
        apart = f"; counted apart: {text}" if (text := apart_text(largest)) else ""
        yield f"{which}: {amounts_text(largest)}{apart}."


def swept(summary: Summary) -> Iterator[str]:
    """An operator that one side lacks is news. Of the others, a line gives the usual reasons."""
    if not (coverage := summary.run.coverage):
        return
    measured = coverage.operators - len(summary.left_out)
    line = f"{measured:,} of {units.plural(coverage.operators, noun_of(summary))} measured"
    if caught := smallest_caught(summary):
        line += f"; a case that got {units.change(caught)} would be caught 9 times in 10"
    yield line
    yield from _by_code(summary)
    reasons = left_out(summary)
    named = [reason for reason in reasons if "new" in reason.split()]
    if summary.is_of_benchmarks:  # Somebody wrote each, and will want to know.
        named = sorted(reasons, key=lambda reason: reason.startswith("Skip"))[:_MOST_OPERATORS]
    for reason in named:
        names = listed(reasons.pop(reason), _MOST_REASONS)
        told_apart = summary.is_of_benchmarks  # Their reasons are quoted, and fit no sentence.
        yield f"left out {names} ({reason})" if told_apart else f"left out, as {reason}: {names}"
    if told := [f"{len(ops)} as {reason}" for reason, ops in reasons.items()][:_MOST_REASONS]:
        if others := sum(map(len, list(reasons.values())[_MOST_REASONS:])):
            told.append(f"{others} for other reasons")
        yield f"left out: {'; '.join(told)}"


def _by_code(summary: Summary) -> Iterator[str]:
    glances = [own for result in summary.of_time for own in result.measurements[:1] if own.glance]
    if same := sum(glance.same_code for glance in glances):
        changed = units.plural(len(glances) - same, "case") if same < len(glances) else "no case"
        yield f"{changed} ran code that differs; {same:,} ran none, and got a light screen"


def left_out(summary: Summary) -> dict[str, list[str]]:
    """The operators by reason, the commonest first."""
    reasons = defaultdict(list)
    for operator in summary.left_out:
        is_alias = "another name" in operator.reason
        reasons["it is another name" if is_alias else operator.reason].append(operator.op)
    return dict(sorted(reasons.items(), key=lambda group: -len(group[1])))


def smallest_caught(summary: Summary) -> float | None:
    """The threshold, and the error that a first measurement exceeds in one case of ten.

    Repeats show that error, and so do the intervals of glances. Both overstate it where cases were
    repeated for looking noisy, or differ by real changes.
    """
    repeats = [result.measurements[:2] for result in summary.of_time if result.measurements[1:]]
    errors = [abs(one.sample[0] - other.sample[0]) / math.sqrt(2) for one, other in repeats]
    found = [statistics.quantiles(errors, n=10)[-1]] if len(errors) >= _FEWEST_CASES else []
    reaches = [
        math.log(result.ratio.high / result.ratio.value)
        for result in summary.of_time
        if result.ratio and [taken.glance for taken in result.measurements] == [True]
    ]
    if len(reaches) >= _FEWEST_CASES:
        found.append(_NINE_IN_TEN * statistics.median(reaches))
    return (1 + summary.threshold) * math.exp(min(found)) if found else None
