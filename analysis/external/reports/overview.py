"""What a person wants to see of each format."""

from collections.abc import Sequence

from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.external.reports import dynamo, tf_tables
from runner.analysis.external.reports.listing import SUMMARY, summary_cells
from runner.analysis.text.tables import paragraph, text_table


def render(entries: Sequence[Entry]) -> str:
    views = {"dynamo": dynamo.overview, "tf_cnn_benchmarks": _tensorflow}
    sections = []
    for producer in dict.fromkeys(entry.producer for entry in entries):
        produced = [entry for entry in entries if entry.producer == producer]
        statuses = [entry.status for entry in produced]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in Status)
        sections += [f"{producer}: {counts}", views.get(producer, _metrics)(produced).rstrip()]
    return "\n\n".join(filter(None, sections)) + "\n" if sections else ""


def _tensorflow(entries: Sequence[Entry]) -> str:
    return f"{tf_tables.render(entries, aligned=True)}\n{_troubles(entries)}"


def _metrics(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        judged = {name: metric for name, metric in entry.metrics.items() if metric.better}
        for name, metric in (judged or entry.metrics).items():
            rows.append([*summary_cells(metric), metric.unit, f"{entry.label}: {name}"])
    table = text_table([*SUMMARY, "unit", "benchmark"], rows) if rows else ""
    return f"{table}\n\n{_troubles(entries)}"


def _troubles(entries: Sequence[Entry]) -> str:
    lines = (
        f"{entry.status}: {entry.label}: {entry.reason} ({entry.source}:{entry.line})"
        for entry in entries
        if entry.status is not Status.OK
    )
    return "\n".join(paragraph(line, rest="  ") for line in lines)
