"""The words and tables that the reports for people have in common."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from runner.analysis.findings.builds import differences, package_differences, subject_of
from runner.analysis.findings.summary import OperatorResults, Summary, tally
from runner.analysis.findings.wording import case_text
from runner.analysis.reports.cards import amounts_text
from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Manifest, Side
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio

_MOST_DIFFERENCES, _MOST_IMPORTS, _MOST_PACKAGES = 6, 2, 12
_LONGEST_VALUE, _LONGEST_LABEL = 60, 40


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


def side_line(manifest: Manifest, which: str) -> str:
    """`which` is ref or new."""
    side: Side = getattr(manifest, which)
    build, (subject, *versions) = side.build, subject_of(manifest)
    parts = []
    if side.project:
        parts.append(f"{side.project} {side.provenance}")
    elif subject != build.library and (version := versions[which == "new"]):
        parts.append(f"{subject} {version}")
    if build.library != "python":
        commit = f" ({build.commit[:10]})" if build.commit else ""
        parts.append(f"{build.library} {build.version}{commit}")
    return f"{side.environment}: {', '.join([*parts, f'Python {build.python}'])}"


def other_packages(manifest: Manifest) -> list[str]:
    """A line on the packages that differ beside the subject."""
    subject = canonicalize_name(manifest.new.project or subject_of(manifest)[0])
    told = [
        f"{name} {ref or 'absent'} -> {new or 'absent'}"
        for name, (ref, new) in package_differences(manifest).items()
        if name != subject
    ]
    if len(told) > _MOST_PACKAGES:
        told[_MOST_PACKAGES:] = [f"{len(told) - _MOST_PACKAGES} more in the JSON report"]
    return [f"other packages differ: {', '.join(told)}"] if told else []


def import_lines(summary: Summary) -> list[str]:
    """Where each side took the project's code from, or a command any code that differs."""
    ref, new = summary.manifest.ref, summary.manifest.new
    names = list(dict.fromkeys(new.modules + ref.modules))
    if not names and summary.manifest.options.command:
        others = ref.build.packages
        names = [
            n for n, e in new.build.packages.items() if n in others and others[n].digest != e.digest
        ]
    return [
        f"{which} imported {name} from {side.build.packages[name].paths[0]}"
        for name in [each for each in names if each in ref.build.packages | new.build.packages][
            :_MOST_IMPORTS
        ]
        for which, side in (("ref", ref), ("new", new))
        if name in side.build.packages
    ]


def run_line(summary: Summary) -> str:
    host, end = summary.manifest.host, summary.run.end
    gpus = "".join(f", {host.gpus.count(name)} x {name}" for name in dict.fromkeys(host.gpus))
    took = f", {units.duration(end.seconds)}" if end else ""
    threshold, seed = units.percent(summary.threshold), summary.manifest.options.seed
    if summary.account:
        step = summary.account.step
        where = (
            "on the GPU"
            if step.case.device == "cuda"
            else units.plural(step.case.threads, "thread")
        )
        pairs = units.plural(step.pairs, "pair")
        return f"{host.cpu}{gpus}; {where}, {pairs} of processes, threshold {threshold}{took}"
    cases = units.plural(len(summary.results), "case")
    options = summary.manifest.options
    cache = (
        f", {options.cache} caches"
        if options.cache and summary.of_time and not options.command
        else ""
    )
    judged = f"{cache}, threshold {threshold}" if summary.timed else ", outputs only"
    return f"{host.cpu}{gpus}; {cases}{judged}, seed {seed}{took}"


def counts_line(results: Sequence[Result]) -> str:
    counts, metrics = tally(results), {each.case.metric for each in results}
    metric = metrics.pop() if len(metrics) == 1 else Metric.TIME
    return ", ".join(
        f"{counts[each]:,} {metric.word(each)}"
        + (f" ({counts[each] / len(results):.0%})" if counts[each] else "")
        for each in Verdict.listed(counts)
    )


def ratio_cells(ratio: Ratio | None, metric: Metric) -> list[str]:
    if not ratio:
        return ["", ""]
    return [metric.change(ratio.value), units.interval(ratio.low, ratio.high, metric.words)]


def parts(summary: Summary) -> Iterator[tuple[str, list[Result], list[OperatorResults]]]:
    """By metric and device, with a title."""
    for metric, own in summary.by_metric.items():
        for device, results in own.by_device.items():
            operators = [e for e in summary.operators if (e.device, e.metric) == (device, metric)]
            yield metric.naming(device), results, operators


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
                f"{own[0].case.metric.word(verdict).capitalize()}, {title}",
                case_table(by_change(own[:count]), several_operators),
            )


def case_table(results: Sequence[Result], name_operators: bool) -> Table:
    headers = [
        "change",
        _interval_title(results[0].case.metric),
        "ref -> new",
        "in kernels",
        "case",
    ]
    rows = [
        [
            *ratio_cells(each.ratio, each.case.metric),
            amounts_text(each),
            units.change(each.device_ratio) if each.device_ratio else "",
            _case_cell(each.case, name_operators),
        ]
        for each in results
    ]
    return Table(headers, rows).without_empty_columns()


def _case_cell(case: Case, name_operator: bool) -> str:
    if case.figure:
        return f"{case.op}: {case.figure}"
    return f"{case.op}: {case_text(case)}" if name_operator else case_text(case)


def operator_table(operators: Sequence[OperatorResults]) -> Table:
    """Where a figure is not over all of an operator's cases, the table says over how many."""
    ordered = sorted(operators, key=lambda op: -op.pooled.value if op.pooled else 0)
    is_whole = all(len(op.pooled_cases) in (0, len(op.results)) for op in operators)
    rows = [
        [
            units.clipped(op.label, _LONGEST_LABEL),
            *ratio_cells(op.pooled, op.metric),
            "" if is_whole else f"{len(op.pooled_cases)} of {len(op.results)}",
            *(str(tally(op.results)[verdict] or "") for verdict in Verdict),
        ]
        for op in ordered
    ]
    metric, over = operators[0].metric, "over all cases" if is_whole else "mean change"
    headers = ["operator", over, _interval_title(metric), "over cases", *map(metric.word, Verdict)]
    return Table(headers, rows).without_empty_columns()


def _interval_title(metric: Metric) -> str:
    return "range over pairs" if metric.is_exact else "95% interval"


def failure_lines(results: Iterable[Result]) -> list[str]:
    """A line per verdict, side and reason, with new's failures first."""
    groups = defaultdict(list)
    for each in results:
        if each.failure:
            where = (
                ""
                if each.failure.refused or each.verdict is Verdict.NEW
                else f" on {each.failure.side}"
            )
            groups[not each.regressed, f"{each.verdict}{where}", each.failure.reason].append(
                each.case
            )
    return [
        f"{len(cases)} {what}: {reason} (such as {_case_cell(cases[0], True)})"
        for (_, what, reason), cases in sorted(
            groups.items(), key=lambda item: (item[0][:2], -len(item[1]))
        )
    ]


def build_differences(summary: Summary) -> list[str]:
    """The packages, and if there is a change to explain, the short ones that no line shows."""
    manifest = summary.manifest
    library = manifest.ref.build.library
    found = differences(manifest.ref, manifest.new)
    shown = {library, "commit", "Python", "statement", "COMMIT_SHA", "TORCH_VERSION"}
    shown |= {f"package {name}" for name in (*package_differences(manifest), *shown & found.keys())}
    found = {name: values for name, values in found.items() if name not in shown}
    brief = [
        f"{name}: {ref or 'none'} -> {new or 'none'}"
        for name, (ref, new) in found.items()
        if max(len(ref), len(new)) <= _LONGEST_VALUE
    ][:_MOST_DIFFERENCES]
    if left := len(found) - len(brief):
        brief.append(f"{left} more in the HTML report")
    return other_packages(manifest) + (["; ".join(brief)] if brief and summary.findings else [])
