"""Counts and tables of cases and operators, for every report."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from runner.analysis.findings.summary import OperatorResults, Summary, tally
from runner.analysis.findings.wording import case_text
from runner.analysis.reports.cards import amounts_text
from runner.analysis.runs.cases import Case
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio

_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Grid:
    headers: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Grid":
        is_used = list(map(any, zip(*self.rows, strict=True)))
        headers, *rows = (list(compress(row, is_used)) for row in (self.headers, *self.rows))
        return Grid(headers, rows)


def by_change(results: Iterable[Result]) -> list[Result]:
    """The worst first: failures, then from the greatest slowdown to the greatest gain."""

    def rank(result: Result) -> tuple[bool, float]:
        return result.verdict is not Verdict.FAILED, -result.ratio.value if result.ratio else 0

    return sorted(results, key=rank)


def counts_line(results: Sequence[Result]) -> str:
    counts, metrics = tally(results), {result.case.metric for result in results}
    metric = metrics.pop() if len(metrics) == 1 else Metric.TIME
    return ", ".join(
        f"{counts[verdict]:,} {metric.word(verdict)}"
        + (f" ({counts[verdict] / len(results):.0%})" if counts[verdict] else "")
        for verdict in Verdict.listed(counts)
    )


def ratio_cells(ratio: Ratio | None, metric: Metric) -> list[str]:
    if not ratio:
        return ["", ""]
    interval = units.interval(ratio.low, ratio.high, metric.words) if metric.has_factor else ""
    return [metric.change(ratio.value), interval]


def ratio_fields(ratio: Ratio | None) -> dict[str, float | None]:
    if ratio is None:
        return dict.fromkeys(("ratio", "low", "high"))
    return {"ratio": ratio.value, "low": ratio.low, "high": ratio.high}


def parts(summary: Summary) -> Iterator[tuple[str, Summary]]:
    """By metric and device, with a title. A step's account stands in their place."""
    if not summary.account:
        for metric, part in summary.by_metric.items():
            for device, results in part.by_device.items():
                yield metric.naming(device), Summary(summary.run, results)


def extremes(results: Sequence[Result], most: Mapping[Verdict, int]) -> Iterator[tuple[str, Grid]]:
    """A title and the largest changes, per verdict. With no change, those of `same`."""
    timed = grouped((result for result in results if result.ratio), lambda result: result.verdict)
    name_operators = len({result.case.op for result in results}) > 1
    if timed.keys() == {Verdict.SAME}:
        most = {Verdict.SAME: min(most.values())}
    for verdict, count in most.items():
        if own := sorted(timed.get(verdict, ()), key=lambda result: -result.departure):
            which = f"the {count} largest changes of {len(own)}" if own[count:] else "every case"
            title = f"{own[0].case.metric.word(verdict).capitalize()}, {which}"
            yield title, _case_table(by_change(own[:count]), name_operators)


def _case_table(results: Sequence[Result], name_operators: bool) -> Grid:
    metric = results[0].case.metric
    headers = ["change", _interval_title(metric), "ref -> new", "in kernels", "case"]
    rows = [
        [
            *ratio_cells(result.ratio, metric),
            amounts_text(result),
            units.change(result.device_ratio) if result.device_ratio else "",
            _case_cell(result.case, name_operators),
        ]
        for result in results
    ]
    return Grid(headers, rows).without_empty_columns()


def _case_cell(case: Case, name_operator: bool) -> str:
    return f"{case.op}: {case_text(case)}" if name_operator or case.figure else case_text(case)


def operator_table(operators: Sequence[OperatorResults]) -> Grid:
    """Where a figure is not over all of an operator's cases, the table says over how many."""
    ordered = sorted(operators, key=lambda op: -op.pooled.value if op.pooled else 0)
    is_whole = all(len(op.pooled_cases) in (0, len(op.results)) for op in operators)
    are_benchmarks = operators[0].results[0].case.load.is_collected
    rows = [
        [
            op.label if are_benchmarks else units.abridged(op.label, _LONGEST_LABEL),
            *ratio_cells(op.pooled, op.metric),
            "" if is_whole else f"{len(op.pooled_cases)} of {len(op.results)}",
            *(str(tally(op.results)[verdict] or "") for verdict in Verdict),
        ]
        for op in ordered
    ]
    metric, over = operators[0].metric, "over all cases" if is_whole else "mean change"
    headers = ["operator", over, _interval_title(metric), "over cases", *map(metric.word, Verdict)]
    if are_benchmarks:  # Their names are long, and the last column has the room.
        headers, rows = [*headers[1:], "benchmark"], [[*row[1:], row[0]] for row in rows]
    return Grid(headers, rows).without_empty_columns()


def _interval_title(metric: Metric) -> str:
    return "range over pairs" if metric.is_exact else "95% interval"


def failure_lines(results: Iterable[Result]) -> list[str]:
    """A line per verdict, side and reason, with new's failures first."""
    groups = defaultdict(list)
    for result in results:
        if failure := result.failure:
            is_sideless = failure.refused or result.verdict is Verdict.NEW
            what = result.verdict if is_sideless else f"{result.verdict} on {failure.side}"
            groups[not result.regressed, what, failure.reason].append(result.case)
    ranked = sorted(groups.items(), key=lambda group: (group[0][:2], -len(group[1])))
    return [
        f"{len(cases)} {what}: {reason} (such as {_case_cell(cases[0], True)})"
        for (_, what, reason), cases in ranked
    ]


def ruled_out(bound: float, metric: Metric, is_partial: bool) -> str:
    """Rounded up, so that it claims no more than was measured."""
    where = " in the cases that were reached" if is_partial else ""
    if not metric.has_factor:
        return f"no new leak{where}"
    loss = f"rise of {metric.label}" if metric.label else "slowdown"
    return f"no {loss} above {math.ceil(100 * max(bound, 1.01)) / 100:.2f}x{where}"


def answer_for(operator: OperatorResults) -> str:
    if any(result.mismatch for result in operator.results):
        return "mismatch"
    if operator.verdict in (Verdict.SAME, Verdict.UNDECIDED) and operator.bound_so_far:
        return ruled_out(operator.bound_so_far, operator.metric, not operator.bound)
    return operator.metric.word(operator.verdict.value)
