"""Simple exports of many days, as tables and charts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.workbook import keys
from runner.analysis.external.workbook.columns import (
    ALL,
    BLANK,
    CONFIGURATION,
    FILE,
    KEYS,
    REQUESTED,
    VERSIONS,
)
from runner.analysis.external.workbook.filters import Clause, filtered
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.external.workbook.sheets import stacked
from runner.analysis.external.workbook.xlsx import Chart, Sheet

_MODELS = ("number of models", "number of models eager mode")
TOPICS = {
    "model number": _MODELS,
    "export number": (
        "export number",
        "number of running models",
        "accuracy number",
        "pass number",
    ),
    "pass rate": ("pass rate",),
    "faster number": (
        "number of models equal or faster than eager",
        "number of models equal or faster than inductor",
    ),
    "torch.export.export numbers": (*_MODELS, "number of failures for torch.export.export"),
    "benchmark time": ("total export time", "benchmark duration"),
    "export time": ("total export time",),
    "speedup": ("average speedup (geo)", "speedup weighted by latency"),
    "discrepancies": ("discrepancies < 0.1", "discrepancies < 0.01"),
    "discrepancies_dynamic": (
        "dynamic discrepancies < 0.1",
        "accuracy number for different dynamic shapes",
    ),
    "memory": (
        "average GPU delta peak (export) (torch)",
        "average GPU delta peak (export) (nvidia-smi)",
    ),
}
_POINT = ("METRIC", "suite", "DATE")


def check_pages(pages: Sequence[str]) -> None:
    if unknown := [page for page in pages if page not in TOPICS]:
        raise UserError(f"--pages: there is no {unknown[0]!r}; the pages are {', '.join(TOPICS)}")


def points(rows: pl.DataFrame, clauses: Sequence[Clause], ledger: Ledger) -> pl.DataFrame:
    """One value per figure, suite, configuration and day."""
    rows = ledger.drop(rows, pl.col("value").is_null(), "no number")
    day = pl.col("DATE")
    rows = keys.normalised(rows).with_columns(day.fill_null(day.max().over(FILE)))
    unplaced = pl.any_horizontal(pl.col(_POINT).is_null())
    rows = ledger.drop(rows, unplaced, "no DATE, suite or METRIC")
    # Old exports leave keys blank under All, and leave out those that did not vary that day.
    absent = {
        key: pl.col(key).is_null().all().over(FILE) | (pl.col("suite") == ALL) for key in KEYS
    }
    for neighbours in ([FILE], ["exporter"]):
        rows = rows.with_columns(keys.filled_where(absent[key], key, neighbours) for key in KEYS)
    rows = rows.with_columns(pl.col(key).fill_null(REQUESTED.get(key, BLANK)) for key in KEYS)
    is_old = ~(pl.col("METRIC") == "pass rate").any().over(FILE)
    pooled = (pl.col("suite") == ALL) & (pl.col("suite").n_unique().over(FILE) > 2)
    summed = is_old & pooled & pl.col("METRIC").str.starts_with("average")
    rows = ledger.drop(rows, summed, "an old export's sum of the suites' averages")
    ledger.check_any_left(rows)
    rows = filtered(rows, clauses, ledger)
    chosen = list(dict.fromkeys(["exporter", *keys.varying(rows, KEYS)]))
    settings = [key for key in chosen if key not in VERSIONS]
    within = [*_POINT, *settings]
    chosen = [key for key in chosen if key in settings or keys.tells_apart(rows, key, within)]
    repeated = ~pl.struct(*_POINT, *chosen).is_last_distinct()
    rows = ledger.drop(rows, repeated, "repeated by a newer file or a later line")
    return keys.labelled(rows, chosen).select(*_POINT, CONFIGURATION, "value")


def history_sheets(points: pl.DataFrame, pages: Sequence[str]) -> Iterator[Sheet]:
    charts: dict[str, list[Chart]] = defaultdict(list)
    for topic in dict.fromkeys(pages or TOPICS):
        shown = points.filter(pl.col("METRIC").is_in(TOPICS[topic]))
        if shown.is_empty():
            continue
        days = shown.select("DATE").unique().sort("DATE")
        table, drawn = [days["DATE"].str.to_date()], []
        shown = shown.sort(pl.col("suite") != ALL, "suite", CONFIGURATION, "METRIC")
        for (suite, label), part in shown.group_by("suite", CONFIGURATION, maintain_order=True):
            columns = {}
            for (metric,), line in part.group_by("METRIC", maintain_order=True):
                values = days.join(line, on="DATE", how="left", maintain_order="left")["value"]
                columns[str(metric)] = len(table)
                table.append(values.alias(f"{metric}\n{suite}\n{stacked(label)}"))
            drawn.append(Chart(f"{topic}: {suite}, {label}", topic, columns, len(days)))
            charts[str(label)].append(drawn[-1])
        yield replace(Sheet.of(topic, pl.DataFrame(table)), charts=drawn)
    if not charts:
        raise UserError("the exports hold no figure of these pages")
    for label, own_charts in charts.items():
        yield Sheet(label, [], [], frozen=0, charts=own_charts)
