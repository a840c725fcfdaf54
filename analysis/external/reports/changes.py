"""Reports of a comparison of two sets of results."""

import json
from collections import Counter
from collections.abc import Iterator

from runner.analysis.external.compare import ComparedMetric, ComparedResults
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
_LISTS = ("fixed", "only_in_ref", "only_in_new")
_MOST_ROWS = 100


def render(compared: ComparedResults, name: str) -> str:
    if name == "json":
        cases = [_fields(change) | {"accepted": change.is_accepted} for change in compared.changes]
        report = {
            "format": 1,
            "gate": compared.gate.fields(),
            "threshold": compared.threshold,
            "cases": cases,
            "notes": list(compared.notes),
        }
        for title in _LISTS:
            report[title] = [entry.label for entry in getattr(compared, title)]
        return json.dumps(report) + "\n"
    if name == "csv":
        rows = list(map(_fields, compared.changes))
        for title in _LISTS:
            for entry in getattr(compared, title):
                rows.append({"name": entry.name, "params": entry.params, "verdict": title})
        gate = {"gate": compared.gate.ruling}
        return csv_records([row | {"params": json.dumps(row["params"])} | gate for row in rows])
    return "\n\n".join(_sections(compared, as_text=name == "text")) + "\n"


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


def _sections(compared: ComparedResults, as_text: bool) -> Iterator[str]:
    table = text_table if as_text else markdown_table
    prose = paragraph if as_text else markdown_text
    counts = Counter(change.verdict for change in compared.changes)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict.listed(counts))
    yield prose(f"{tally}; threshold {units.percent(compared.threshold)}")
    yield from map(prose, compared.gate.warnings)
    shown = measured = [change for change in compared.changes if change.repeats]
    if len(measured) > _MOST_ROWS:
        shown = [change for change in measured if change.verdict is not Verdict.SAME]
    if shown:
        yield table(_HEADERS, map(_row, shown))
        legend = ["change: new against ref. For any metric, slower means worse."]
        if any(not change.interval for change in shown):
            legend.append("Unconfirmed: without 3 independent repeats a side, it may be noise.")
        if len(shown) < len(measured):
            legend.append("Those that are the same are left out; --format csv has every row.")
        yield prose(" ".join(legend))
    for change in compared.changes:
        if change.acceptance:
            what = "Accepted" if change.is_accepted else "PAST ITS BOUND, as it is accepted only"
            yield prose(f"{what} {change.acceptance} ({change.entry.label}: {change.metric})")
        if change.reason:
            what = "NEW FAILURE" if change.regressed else change.verdict
            yield prose(f"{what}: {change.entry.label}: {change.reason}")
    yield from (prose(f"Note: {note}") for note in compared.notes)
    for title in _LISTS:
        if entries := getattr(compared, title):
            labels = "; ".join(entry.label for entry in entries)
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
