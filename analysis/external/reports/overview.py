"""What a person wants to see of each format."""

from collections.abc import Callable, Sequence

from analysis.external.readers.entry import Entry, Status
from analysis.external.reports import dynamo, tf_tables
from analysis.external.reports.listing import SUMMARY, summary_cells
from analysis.text.tables import paragraph, text_table


def render(entries: Sequence[Entry]) -> str:
    views: dict[str, Callable[[Sequence[Entry]], str]] = {
        "dynamo": dynamo.overview,
        "tf_cnn_benchmarks": _tensorflow,
    }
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
        rows += [
            [*summary_cells(m), m.unit, f"{each.label}: {name}"]
            for name, m in (judged or each.metrics).items()
        ]
    table = text_table([*SUMMARY, "unit", "benchmark"], rows) if rows else ""
    return f"{table}\n\n{_troubles(entries)}"


def _troubles(entries: Sequence[Entry]) -> str:
    return "\n".join(
        paragraph(
            f"{each.status}: {each.label}: {each.reason} ({each.source}:{each.line})", rest="  "
        )
        for each in entries
        if each.status is not Status.OK
    )
