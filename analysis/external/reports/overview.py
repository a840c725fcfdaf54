"""What a person wants to see of each format."""

from collections.abc import Sequence

from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.external.reports import dynamo, tf_tables
from runner.analysis.external.reports.listing import SUMMARY, summary_cells
from runner.analysis.text.tables import paragraph, text_table


def render(entries: Sequence[Entry]) -> str:
    views = {"dynamo": dynamo.overview, "tf_cnn_benchmarks": _tensorflow}
    sections = []
    for producer in dict.fromkeys(each.producer for each in entries):
        own = [each for each in entries if each.producer == producer]
        counts = ", ".join(f"{sum(e.status is status for e in own)} {status}" for status in Status)
        sections += [f"{producer}: {counts}", views.get(producer, _metrics)(own).rstrip()]
    return "\n\n".join(filter(None, sections)) + "\n" if sections else ""


def _tensorflow(entries: Sequence[Entry]) -> str:
    return f"{tf_tables.render(entries, aligned=True)}\n{_troubles(entries)}"


def _metrics(entries: Sequence[Entry]) -> str:
    rows = []
    for each in entries:
        judged = {name: metric for name, metric in each.metrics.items() if metric.better}
        for name, metric in (judged or each.metrics).items():
            rows.append([*summary_cells(metric), metric.unit, f"{each.label}: {name}"])
    table = text_table([*SUMMARY, "unit", "benchmark"], rows) if rows else ""
    return f"{table}\n\n{_troubles(entries)}"


def _troubles(entries: Sequence[Entry]) -> str:
    troubled = (each for each in entries if each.status is not Status.OK)
    lines = (f"{e.status}: {e.label}: {e.reason} ({e.source}:{e.line})" for e in troubled)
    return "\n".join(paragraph(each, rest="  ") for each in lines)
