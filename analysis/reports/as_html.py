"""One page that works offline. Its template, style and scripts are in `page/`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from runner.analysis.findings.builds import facts
from runner.analysis.findings.finding import Finding
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import OperatorResults, Summary
from runner.analysis.findings.wording import case_text, case_words
from runner.analysis.reports import cards, headline, model, noise, output_checks, rows, sweep
from runner.analysis.reports.notes import notes
from runner.analysis.reports.pages import render_page
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.regions import Relation
from runner.analysis.text import units
from runner.analysis.text.tables import printable
from runner.analysis.verdicts.results import Result

# Those that the chart can colour by, beside any by whose values a finding picks its cases.
_COLOURINGS = ("values", "dtype", "contiguous", "layout", "pass", "threads")
_BETWEEN_FLAGS = re.compile(r"([\s,;]+)")
_Names = Mapping[Track, str]


def render(summary: Summary) -> str:
    ref, new = facts(summary.manifest.ref), facts(summary.manifest.new)
    both = {name: (ref.get(name, ""), new.get(name, "")) for name in ref | new}
    marked = {name: [_marked(a, b), _marked(b, a)] for name, (a, b) in both.items() if a or b}
    page = partial(
        render_page,
        summary=summary,
        differing={name: each for name, each in marked.items() if len(set(both[name])) > 1},
        common={name: each for name, each in marked.items() if len(set(both[name])) == 1},
        notes=notes(summary),
        cards=cards,
        headline=headline,
        output_checks=output_checks,
        rows=rows,
        units=units,
    )
    if account := summary.account:
        bars, sections = _waterfall(account), cards.beside_account(summary)
        return page("model.html", None, account=account, bars=bars, model=model, sections=sections)
    results = rows.by_change(summary.results)
    names = {each.track: _operator_name(each) for each in summary.operators}
    return page(
        "report.html",
        _data(summary, results, names),
        ids=[each.case.id for each in results],
        names=names,
        sections=cards.sections(summary),
        noise=noise,
        sweep=sweep,
    )


def _waterfall(account: Account) -> list[tuple[model.Row, dict[str, float]]]:
    """Each row's bar starts where the last one ends. Places are percentages of the chart."""
    found = model.rows(account)
    levels = [0.0, *accumulate(each.seconds for each in found)]
    bars = []
    for row, (before, after) in zip(found, pairwise(levels), strict=True):
        low, high = (before + each for each in row.interval or [row.seconds] * 2)
        start, end = sorted([before, after])
        bars.append({"zero": 0, "start": start, "end": end, "low": low, "high": high})
    places = [0, *(seconds for each in bars for seconds in each.values())]
    least, width = min(places), max(places) - min(places) or 1
    return [
        (row, {name: round(100 * (seconds - least) / width, 2) for name, seconds in bar.items()})
        for row, bar in zip(found, bars, strict=True)
    ]


def _marked(value: str, other: str) -> list[tuple[str, bool]]:
    """The pieces of a build's fact, each with whether it is a word that the other build lacks."""
    known = set(_BETWEEN_FLAGS.split(other))
    pieces = filter(None, _BETWEEN_FLAGS.split(value))
    return [(each, each not in known and not _BETWEEN_FLAGS.match(each)) for each in pieces]


def _operator_name(operator: OperatorResults) -> str:
    device = "" if operator.device == "cpu" else f" on {operator.device}"
    return printable(operator.metric.naming(operator.label + device))


def _data(summary: Summary, results: Sequence[Result], names: _Names) -> dict[str, Any]:
    named = [name for each in summary.findings for name in _picked_by(each)]
    colourings = list(dict.fromkeys([*_COLOURINGS, *named]))
    cases = [_case(each, names, colourings) for each in results]
    varied = [e for e in colourings if len({case["features"].get(e) for case in cases}) > 1]
    return {
        "threshold": summary.threshold,
        "cases": cases,
        "colourings": varied,
        "findings": list(_findings(summary, results, names, varied)),
        "operators": [
            {"name": _operator_name(each), "change": change, "interval": interval}
            for each in summary.operators
            for change, interval in [rows.ratio_cells(each.pooled, each.metric)]
        ],
    }


def _picked_by(finding: Finding) -> list[str]:
    return [each.feature for each in finding.conditions or () if each.test is Relation.AMONG]


def _findings(
    summary: Summary, results: Sequence[Result], names: _Names, colourings: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A finding selects every case in its region, also those that did not change."""
    places = {each.case.id: place for place, each in enumerate(results)}
    for finding in summary.findings:
        name = names.get(finding.track, "many operators")
        own = [each.case for each in (*finding.results, *finding.exceptions)]
        yield {
            "label": printable(f"{name} {finding.metric.word(finding.kind)}: {finding.condition}"),
            "operator": name if all(each.op == finding.op for each in own) else "",
            "colour": next((e for e in colourings if e in _picked_by(finding)), "verdict"),
            "cases": [places[each.id] for each in own if each.id in places],
        }


def _case(result: Result, names: _Names, colourings: Sequence[str]) -> dict[str, Any]:
    case, ratio, described = result.case, result.ratio, result.case.features
    change, interval = rows.ratio_cells(ratio, case.metric)
    times, kernels = cards.amounts_text(result), result.device_ratio
    inputs = case.figure or case_text(case)
    texts = {
        "operator": names[case.track],
        "verdict": "mismatch" if result.mismatch else result.verdict.value,
        "change": change,
        "interval": interval,
        "kernels": units.change(kernels) if kernels else "",
        "times": times,
        "call": case.op if case.figure else case.text,
        "inputs": inputs if case.device == "cpu" else f"{inputs}, on {case.device}",
        "words": ", ".join([*case_words(case), *["suspect"] * result.is_strong_suspect]),
        "remark": _remark(result),
    }
    if not case.metric.is_in_seconds:
        texts["word"] = case.metric.word(result.verdict.value)
    return {
        **{name: printable(text) for name, text in texts.items()},
        "ratio": list(map(_rounded, (ratio.value, ratio.low, ratio.high))) if ratio else None,
        "kernel_ratio": kernels and _rounded(kernels),
        "seconds": _rounded(result.ref_seconds) if times and result.ref_seconds else None,
        "elements": described.get(case.size_feature),
        "features": {e: printable(str(described[e])).lower() for e in colourings if e in described},
    }


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _remark(result: Result) -> str:
    if failure := result.failure:
        return f"on {failure.side}: {failure.reason}"
    if not (check := result.outputs):
        return apart_text(result)
    return "; ".join(filter(None, (check.mismatch, check.unchecked, *check.notes)))
