"""One page that works offline. Its template, style and scripts are in `page/`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from runner.analysis.findings.builds import facts
from runner.analysis.findings.causes import LAYOUT
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import OperatorResults, Summary, tally
from runner.analysis.findings.wording import case_text, case_words, size_name
from runner.analysis.reports import cards, coverage, headline, model, noise, outline, rows
from runner.analysis.reports.entries import Entry, entries, small_gains, small_gains_line
from runner.analysis.reports.pages import render_page
from runner.analysis.runs.metrics import Track
from runner.analysis.runs.regions import Relation
from runner.analysis.runs.run_folder import HISTORY_PAGE, NIGHT
from runner.analysis.text import units
from runner.analysis.text.tables import printable
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.reasons import account_of
from runner.analysis.verdicts.results import Result

_BETWEEN_FLAGS = re.compile(r"([\s,;]+)")
_FIRST_ENTRIES = 5
_Names = Mapping[Track, str]


def render(summary: Summary) -> str:
    ref, new = facts(summary.manifest.ref), facts(summary.manifest.new)
    both = {name: (ref.get(name, ""), new.get(name, "")) for name in ref | new}
    marked = {name: [_marked(a, b), _marked(b, a)] for name, (a, b) in both.items() if a or b}
    told = entries(summary)
    page = partial(
        render_page,
        summary=summary,
        about=outline.about(summary),
        entries=told,
        started=summary.manifest.started[:19].replace("T", " "),
        history=f"../{HISTORY_PAGE}" if (summary.run.folder / NIGHT).exists() else "",
        differing={name: words for name, words in marked.items() if len(set(both[name])) > 1},
        common={name: words for name, words in marked.items() if len(set(both[name])) == 1},
        cards=cards,
        coverage=coverage,
        headline=headline,
    )
    if account := summary.account:
        page = partial(page, ids=(), names={}, flames={})
        return page("model.html", None, account=account, bars=_waterfall(account), model=model)
    results = rows.by_change(summary.results)
    names = {
        operator.track: printable(
            operator.metric.naming(cards.on_device(operator.label, operator.device))
        )
        for operator in summary.operators
    }
    flames = dict(_flames(summary))
    data = _data(summary, results, names) | {"flames": flames}
    ids, more = [result.case.id for result in results], _folded(summary, told)
    return page(
        "report.html",
        data,
        ids=ids,
        names=names,
        flames=flames,
        more=more,
        first=_FIRST_ENTRIES,
        noise=noise,
        units=units,
    )


def _folded(summary: Summary, told: Sequence[Entry]) -> dict[str, list[Entry]]:
    """What follows the first entries, under the titles by which it is opened."""
    writer, gains = cards.Writer(summary, counts=False), small_gains(summary)
    causes = [entry for entry in told[_FIRST_ENTRIES:] if entry.kind == Kind.SLOWER]
    others = [entry for entry in told[_FIRST_ENTRIES:] if entry.kind != Kind.SLOWER]
    operators = sum(len(entry.sections) for entry in others)
    return {
        units.plural(len(causes), "more cause"): causes,
        f"Findings of {units.plural(operators, 'more operator')}": others,
        small_gains_line(summary): [Entry([writer.section([gain])]) for gain in gains],
    }


def _flames(summary: Summary) -> Iterator[tuple[int, dict[str, Any]]]:
    """By the number of a cause. A frame is in the order in which flames.js takes it apart."""
    for number, cause in enumerate(summary.causes, 1):
        result, diagnosis = summary.profiled(cause.worst)
        if (python := diagnosis and diagnosis.python) and result.ratio and not cause.is_layout:
            frames = [
                [frame.depth, printable(own.name), place, frame.ref, frame.new, calls]
                for frame in python.frames
                for own in [python.functions[frame.function]]
                for place, calls in [(printable(own.file), (own.ref.calls, own.new.calls))]
                if frame.new
            ]
            times = {"ratio": _rounded(result.ratio.value), "seconds": result.ref_seconds}
            yield from [(number, times | {"frames": frames})] if frames else ()


def _waterfall(account: Account) -> list[tuple[model.AccountRow, dict[str, float]]]:
    """Each row's bar starts where the last one ends. Places are percentages of the chart."""
    found = model.rows(account)
    levels = [0.0, *accumulate(row.seconds for row in found)]
    bars = []
    for row, (before, after) in zip(found, pairwise(levels), strict=True):
        low, high = (before + end for end in row.interval or [row.seconds] * 2)
        start, end = sorted([before, after])
        bars.append({"zero": 0, "start": start, "end": end, "low": low, "high": high})
    places = [0, *(seconds for bar in bars for seconds in bar.values())]
    least, width = min(places), max(places) - min(places) or 1
    return [
        (row, {name: round(100 * (seconds - least) / width, 2) for name, seconds in bar.items()})
        for row, bar in zip(found, bars, strict=True)
    ]


def _marked(value: str, other: str) -> list[tuple[str, bool]]:
    """The pieces of a build's fact, each with whether it is a word that the other build lacks."""
    known = set(_BETWEEN_FLAGS.split(other))
    pieces = filter(None, _BETWEEN_FLAGS.split(value))
    return [(word, word not in known and not _BETWEEN_FLAGS.match(word)) for word in pieces]


def _data(summary: Summary, results: Sequence[Result], names: _Names) -> dict[str, Any]:
    """The chart can colour by any category, and by any feature whose values pick a finding."""
    categories = (name for result in results for name in result.case.categories)
    picking = (name for finding in summary.findings for name in _picked_by(finding))
    colourings = [
        name
        for name in dict.fromkeys([*categories, "threads", *picking])
        if len({result.case.features.get(name) for result in results}) > 1
    ]
    return {
        "threshold": summary.threshold,
        "cases": [_case(result, names, colourings) for result in results],
        "colourings": colourings,
        "left_out": [[printable(own.op), printable(own.reason)] for own in summary.left_out],
        "findings": list(_findings(summary, results, names)),
        "operators": [
            {
                "name": names[operator.track],
                "answer": answer,
                "told": _told(operator, answer),
                "change": change,
                "interval": interval,
            }
            for operator in summary.operators
            for answer in [rows.answer_for(operator)]
            for change, interval in [rows.ratio_cells(operator.pooled, operator.metric)]
        ],
    }


def _told(operator: OperatorResults, answer: str) -> str:
    """Such as `measured in 15 cases, none slower; no slowdown above 1.12x`."""
    counts, word = tally(operator.results), operator.metric.word
    measured = units.plural(sum(own.was_compared for own in operator.results), "case")
    verdicts = [f"{count} {word(verdict)}" for verdict, count in counts.most_common()]
    none = "" if counts[Verdict.SLOWER] else f", none {word(Verdict.SLOWER)}"
    bound = f"; {answer}" if answer != word(operator.verdict) else ""
    return f"measured in {measured}{none} ({', '.join(verdicts)}){bound}"


def _picked_by(finding: Finding) -> list[str]:
    conditions = finding.conditions or ()
    return [condition.feature for condition in conditions if condition.test is Relation.AMONG]


def _findings(summary: Summary, results: Sequence[Result], names: _Names) -> Iterator[object]:
    """A finding selects every case in its region, also those that did not change."""
    places = {result.case.id: place for place, result in enumerate(results)}
    causes = {id(own): n for n, cause in enumerate(summary.causes, 1) for own in cause.findings}
    for finding in summary.findings:
        change = finding.metric.change(finding.ratio.value) if finding.ratio else finding.kind
        name = names.get(finding.track, "many operators")
        own = [result.case for result in (*finding.results, *finding.strays, *finding.exceptions)]
        yield {
            "label": printable(f"{name} {finding.metric.word(finding.kind)}: {finding.condition}"),
            "operator": name if all(case.op == finding.op for case in own) else "",
            "told": printable(f"{change}, {finding.condition}"),
            "cause": causes.get(id(finding)),
            "has_script": bool(summary.reproducer(finding)),
            "picked_by": _picked_by(finding),
            "cases": [places[case.id] for case in own if case.id in places],
        }


def _case(result: Result, names: _Names, colourings: Sequence[str]) -> dict[str, Any]:
    case, ratio, features = result.case, result.ratio, result.case.features
    change, interval = rows.ratio_cells(ratio, case.metric)
    times, kernels = cards.amounts_text(result), result.device_ratio
    inputs, suspect = case_text(case), cards.SUSPECT if result.is_strong_suspect else ""
    texts = {
        "operator": names[case.track],
        "verdict": "mismatch" if result.mismatch else result.verdict.value,
        "change": change,
        "interval": interval,
        "kernels": units.change(kernels) if kernels else "",
        "times": times,
        "call": case.op if case.figure else case.text,
        "inputs": inputs if case.device == "cpu" else f"{inputs}, on {case.device}",
        "words": ", ".join([*case_words(case), suspect]),
        "remark": _remark(result),
        "size_name": size_name(case.size_feature),
        "kind_name": case.kind_feature,
        "kind": str(features.get(case.kind_feature, "")).lower(),
    }
    if not case.metric.is_in_seconds:
        texts["word"] = case.metric.word(result.verdict.value)
    return {
        **{name: printable(text) for name, text in texts.items()},
        "ratio": list(map(_rounded, (ratio.value, ratio.low, ratio.high))) if ratio else None,
        "kernel_ratio": kernels and _rounded(kernels),
        "seconds": _rounded(result.ref_seconds) if times and result.ref_seconds else None,
        "size": features.get(case.size_feature),
        "features": {name: printable(str(features.get(name))).lower() for name in colourings},
    }


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _remark(result: Result) -> str:
    if failure := result.failure:
        return f"on {failure.side}: {failure.reason}"
    check = result.outputs
    remarks = (check.mismatch, check.unchecked, *check.notes) if check else [apart_text(result)]
    return "; ".join(filter(None, (_why_undecided(result), LAYOUT * result.is_layout, *remarks)))


def _why_undecided(result: Result) -> str:
    if result.verdict is not Verdict.UNDECIDED or result.mismatch:
        return ""
    if result.is_belied or result.lacked_cores or result.is_refuted or not result.ratio:
        return f"it {account_of(result)}"
    end = "time ran out" if result.next_stage else "more would hardly settle it"
    pairs = units.plural(result.pairs, "pair")
    return f"after {pairs} it is neither surely within the threshold nor confirmed, and {end}"
