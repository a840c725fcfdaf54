"""Every result, with its source and line."""

import json
import statistics
from collections.abc import Iterator, Sequence

from runner.analysis.external.readers.entry import Entry, Quantity
from runner.analysis.text.tables import csv_table, markdown_table

SUMMARY = ("n", "median", "min", "max")
_FIELDS = ("source", "line", "producer", "name", "params", "status", "reason")


def _fields(entry: Entry) -> dict[str, object]:
    return {name: getattr(entry, name) for name in _FIELDS}


def as_json(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        metrics = {
            name: {"unit": metric.unit, "values": metric.values, "better": metric.better}
            for name, metric in entry.metrics.items()
        }
        about = {"metrics": metrics, "details": entry.details, "configuration": entry.configuration}
        rows.append(_fields(entry) | about)
    # Reading it back turns any NaN among the details into null, which every parser takes.
    return json.dumps(json.loads(json.dumps(rows), parse_constant=lambda _: None)) + "\n"


def _with_metrics(entries: Sequence[Entry]) -> Iterator[tuple[Entry, str, Quantity]]:
    for entry in entries:
        for name, metric in entry.metrics.items() or [("", Quantity("", []))]:
            yield entry, name, metric


def as_csv(entries: Sequence[Entry]) -> str:
    """A row per value."""
    rows = []
    for entry, name, metric in _with_metrics(entries):
        about = _fields(entry) | {"params": json.dumps(entry.params)}
        rows += [[*about.values(), name, metric.unit, value] for value in metric.values or ("",)]
    return csv_table([*_FIELDS, "metric", "unit", "value"], rows)


def as_markdown(entries: Sequence[Entry]) -> str:
    rows = []
    for entry, name, metric in _with_metrics(entries):
        about = [f"{entry.source}:{entry.line}", entry.label, entry.reason or entry.status]
        rows.append([*about, name, metric.unit, *summary_cells(metric)])
    headers = ["source", "benchmark", "status", "metric", "unit", *SUMMARY]
    return markdown_table(headers, rows) + "\n"


def summary_cells(metric: Quantity) -> list[str]:
    if not (values := metric.values):
        return [""] * len(SUMMARY)
    spread = [f"{bound(values):.6g}" if len(values) > 1 else "" for bound in (min, max)]
    return [str(len(values)), f"{statistics.median(values):.6g}", *spread]
