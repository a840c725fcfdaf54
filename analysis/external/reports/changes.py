"""Reports of a comparison of two sets of results."""

import json
from collections import Counter
from collections.abc import Iterator

from runner.analysis.external.compare import ComparedMetric, ComparedResults
from runner.analysis.external.readers.entry import Entry
from runner.analysis.text import units
from runner.analysis.text.tables import (
    csv_records,
    markdown_table,
    markdown_text,
    paragraph,
    text_table,
)
from runner.analysis.verdicts.decision import Verdict

_HEADERS = ["verdict", "change", "interval", "ref", "new", "unit", "benchmark"]
_MOST_ROWS = 100


def render(matched: ComparedResults, name: str) -> str:
    if name == "json":
        report = {
            "format": 1,
            "gate": matched.gate.fields(),
            "threshold": matched.threshold,
            "cases": [_fields(e) | {"accepted": e.is_accepted} for e in matched.changes],
            "notes": list(matched.notes),
            **{title: [each.label for each in own] for title, own in _lists(matched).items()},
        }
        return json.dumps(report) + "\n"
    if name == "csv":
        rows = list(map(_fields, matched.changes))
        for title, own in _lists(matched).items():
            rows += [{"name": each.name, "params": each.params, "verdict": title} for each in own]
        gate = {"gate": matched.gate.ruling}
        return csv_records([row | {"params": json.dumps(row["params"])} | gate for row in rows])
    return "\n\n".join(_sections(matched, as_text=name == "text")) + "\n"


def _lists(matched: ComparedResults) -> dict[str, list[Entry]]:
    return {name: getattr(matched, name) for name in ("fixed", "only_in_ref", "only_in_new")}


def _fields(change: ComparedMetric) -> dict[str, object]:
    low, high = change.interval or (None, None)
    return {
        "name": change.entry.name,
        "params": change.entry.params,
        "metric": change.metric,
        "verdict": change.verdict,
        "ratio": change.ratio,
        "low": low,
        "high": high,
        "confirmed": change.interval is not None,
        "ref": change.ref,
        "new": change.new,
        "unit": change.unit,
        "reason": change.reason,
    }


def _sections(matched: ComparedResults, as_text: bool) -> Iterator[str]:
    table = text_table if as_text else markdown_table
    prose = paragraph if as_text else markdown_text
    counts = Counter(each.verdict for each in matched.changes)
    tally = ", ".join(f"{counts[each]} {each}" for each in Verdict.listed(counts))
    yield prose(f"{tally}; threshold {units.percent(matched.threshold)}")
    yield from map(prose, matched.gate.warnings)
    shown = measured = [each for each in matched.changes if each.ref is not None]
    if len(measured) > _MOST_ROWS:
        shown = [each for each in measured if each.verdict is not Verdict.SAME]
    if shown:
        yield table(_HEADERS, list(map(_row, shown)))
        legend = ["change: new against ref. For any metric, slower means worse."]
        if any(not each.interval for each in shown):
            legend.append("Unconfirmed: without 3 independent repeats a side, it may be noise.")
        if len(shown) < len(measured):
            legend.append("Those that are the same are left out; --format csv has every row.")
        yield prose(" ".join(legend))
    for each in matched.changes:
        if each.acceptance:
            what = "Accepted" if each.is_accepted else "PAST ITS BOUND, as it is accepted only"
            yield prose(f"{what} {each.acceptance} ({each.entry.label}: {each.metric})")
        if each.reason:
            what = "NEW FAILURE" if each.regressed else each.verdict
            yield prose(f"{what}: {each.entry.label}: {each.reason}")
    yield from (prose(f"Note: {each}") for each in matched.notes)
    for title, entries in _lists(matched).items():
        if entries:
            labels = "; ".join(each.label for each in entries)
            yield prose(f"{title.replace('_', ' ').capitalize()} ({len(entries)}): {labels}")


def _row(change: ComparedMetric) -> list[str]:
    return [
        change.verdict,
        units.change(change.ratio) if change.ratio else "",
        units.interval(*change.interval) if change.interval else "unconfirmed",
        f"{change.ref:.4g}",
        f"{change.new:.4g}",
        change.unit or "",
        f"{change.entry.label}: {change.metric}",
    ]
