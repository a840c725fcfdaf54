"""The complete table: a row per case, with the JSON report's fields."""

from runner.analysis.findings.summary import Summary
from runner.analysis.reports.as_json import case_fields, metric_fields
from runner.analysis.reports.rows import by_change
from runner.analysis.runs.metrics import Metric
from runner.analysis.text.tables import csv_records


def render(summary: Summary) -> str:
    rows = []
    for result in by_change(summary.results):
        fields = case_fields(result)
        fields |= metric_fields(result) if summary.metrics != [Metric.TIME] else {}
        for name, value in fields.pop("params").items():
            column = f"arg_{name}" if name in fields else name
            fields[column] = "x".join(map(str, value)) if isinstance(value, list) else value
        rows.append(fields)
    return csv_records([row | {"gate": summary.gate.ruling} for row in rows or [{}]])
