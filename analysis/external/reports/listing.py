"""Every result, with its source and line."""

import json
import statistics
from collections.abc import Iterator, Sequence

from analysis.external.readers.entry import Entry, Metric
from analysis.text.tables import csv_table, markdown_table


def as_json(entries: Sequence[Entry]) -> str:
    rows = [
        {
            "source": each.source,
            "line": each.line,
            "producer": each.producer,
            "name": each.name,
            "params": each.params,
            "status": each.status,
            "reason": each.reason,
            "metrics": {
                name: {"unit": m.unit, "values": m.values, "better": m.better}
                for name, m in each.metrics.items()
            },
            "details": each.details,
        }
        for each in entries
    ]
    # Reading it back turns any NaN among the details into null, which every parser takes.
    return json.dumps(json.loads(json.dumps(rows), parse_constant=lambda _: None)) + "\n"


def _with_metrics(entries: Sequence[Entry]) -> Iterator[tuple[Entry, str, Metric]]:
    for each in entries:
        for name, metric in each.metrics.items() or [("", Metric("", []))]:
            yield each, name, metric


def as_csv(entries: Sequence[Entry]) -> str:
    """A row per value."""
    headers = [
        "source",
        "line",
        "producer",
        "name",
        "params",
        "status",
        "reason",
        "metric",
        "unit",
        "value",
    ]
    rows = (
        [
            e.source,
            e.line,
            e.producer,
            e.name,
            json.dumps(e.params),
            e.status,
            e.reason,
            name,
            metric.unit,
            value,
        ]
        for e, name, metric in _with_metrics(entries)
        for value in metric.values or ("",)
    )
    return csv_table(headers, rows)


def as_markdown(entries: Sequence[Entry]) -> str:
    rows = (
        [
            f"{each.source}:{each.line}",
            each.label,
            each.reason or each.status,
            name,
            metric.unit,
            *summary_cells(metric),
        ]
        for each, name, metric in _with_metrics(entries)
    )
    return (
        markdown_table(["source", "benchmark", "status", "metric", "unit", *SUMMARY], rows) + "\n"
    )


SUMMARY = ("n", "median", "min", "max")


def summary_cells(metric: Metric) -> list[str]:
    if not (values := metric.values):
        return [""] * len(SUMMARY)
    spread = [f"{each(values):.6g}" if len(values) > 1 else "" for each in (min, max)]
    return [str(len(values)), f"{statistics.median(values):.6g}", *spread]
