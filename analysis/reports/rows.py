"""The words and tables that the reports for people have in common."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from analysis.external.readers.entry import SECONDS
from analysis.reports.summary import OperatorResults, Summary, tally
from analysis.runs.manifest import Side
from analysis.text import units
from analysis.verdicts.decision import Verdict
from analysis.verdicts.results import Ratio, Result

LEGEND = (
    "change: new against ref, with its 95% interval; abs: per call. "
    "steps: x takes every n-th element of each dimension, and - is no gaps. "
    "layout: the dimensions from outermost to innermost in memory, and - is row-major."
)


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Table":
        kept = [n for n in range(len(self.headers)) if any(row[n] for row in self.rows)]
        return Table([self.headers[n] for n in kept], [[row[n] for n in kept] for row in self.rows])


def by_change(results: Iterable[Result]) -> list[Result]:
    """The worst first: failures, then from the greatest slowdown to the greatest gain."""
    return sorted(
        results, key=lambda r: (r.verdict is not Verdict.FAILED, -r.ratio.value if r.ratio else 0)
    )


def side_line(side: Side) -> str:
    build = side.build
    commit = f" ({build.commit[:10]})" if build.commit else ""
    return f"{side.environment}: {build.library} {build.version}{commit}, Python {build.python}"


def run_line(summary: Summary) -> str:
    host, end = summary.manifest.host, summary.run.end
    gpus = "".join(f", {host.gpus.count(name)} x {name}" for name in dict.fromkeys(host.gpus))
    took = f", {units.duration(end.seconds)}" if end else ""
    threshold, seed = units.percent(summary.threshold), summary.manifest.terms.seed
    cases = units.plural(len(summary.results), "case")
    terms = summary.manifest.terms
    cache = f", {terms.cache} caches" if terms.cache and not terms.command else ""
    judged = f"{cache}, threshold {threshold}" if summary.timed else ", outputs only"
    return f"{host.cpu}{gpus}; {cases}{judged}, seed {seed}{took}"


def counts_line(results: Sequence[Result]) -> str:
    counts = tally(results)
    return ", ".join(
        f"{counts[each]} {each}" + (f" ({counts[each] / len(results):.0%})" if counts[each] else "")
        for each in Verdict
    )


def ratio_cells(ratio: Ratio | None) -> list[str]:
    return [units.change(ratio.value), units.interval(ratio.low, ratio.high)] if ratio else ["", ""]


def extremes(results: Sequence[Result], most: Mapping[Verdict, int]) -> Iterator[tuple[str, Table]]:
    """A title and the largest changes, per verdict. With no change, those of `same`."""
    timed = [each for each in results if each.ratio]
    several_operators = len({each.case.op for each in results}) > 1
    unchanged = all(each.verdict is Verdict.SAME for each in timed)
    for verdict, count in ({Verdict.SAME: min(most.values())} if unchanged else most).items():
        own = [each for each in timed if each.verdict is verdict]
        own.sort(key=lambda r: -max(r.ratio.value, 1 / r.ratio.value) if r.ratio else 0)
        if own:
            title = (
                f"the {count} largest changes of {len(own)}" if len(own) > count else "every case"
            )
            yield (
                f"{verdict.capitalize()}, {title}",
                case_table(by_change(own[:count]), several_operators),
            )


def case_table(results: Sequence[Result], name_operators: bool) -> Table:
    headers = [
        "change",
        "interval",
        "abs",
        "device",
        "op",
        "numel",
        "dtype",
        "shape",
        "steps",
        "layout",
        "arguments",
    ]
    return Table(
        headers, [_case_row(each, name_operators) for each in results]
    ).without_empty_columns()


def _case_row(result: Result, name_operator: bool) -> list[str]:
    case, x = result.case, result.case.x
    gap = units.seconds((result.new_seconds or 0) - (result.ref_seconds or 0), signed=True)
    if not case.inputs:  # Of a rate, only the ratio means anything.
        return [
            *ratio_cells(result.ratio),
            gap * (case.args["unit"] in SECONDS),
            *[""] * 7,
            f"{case.op}: {case.args['metric']}",
        ]
    return [
        *ratio_cells(result.ratio),
        gap,
        units.change(result.device_ratio) if result.device_ratio else "",
        case.op if name_operator else "",
        units.count(x.numel),
        x.dtype,
        case.shape_text,
        "-" if set(x.steps) <= {1} else ",".join(map(str, x.steps)),
        "-" if x.layout == "row-major" else ",".join(map(str, x.order)),
        case.arguments_text,
    ]


def operator_table(operators: Sequence[OperatorResults]) -> Table:
    ordered = sorted(operators, key=lambda each: -each.pooled.value if each.pooled else 0)
    rows = [
        [each.op, *ratio_cells(each.pooled), *(str(tally(each.results)[v] or "") for v in Verdict)]
        for each in ordered
    ]
    return Table(["operator", "pooled", "interval", *Verdict], rows).without_empty_columns()


def failure_lines(results: Iterable[Result]) -> list[str]:
    """A line per verdict, side and reason, with new's failures first."""
    groups = defaultdict(list)
    for each in results:
        if each.failure:
            where = "" if each.failure.refused else f" on {each.failure.side}"
            groups[not each.regressed, f"{each.verdict}{where}", each.failure.reason].append(
                each.case
            )
    return [
        f"{len(cases)} {what}: {reason} (such as {cases[0].op} {cases[0].summary})"
        for (_, what, reason), cases in sorted(
            groups.items(), key=lambda item: (item[0][:2], -len(item[1]))
        )
    ]
