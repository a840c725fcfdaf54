"""The sheets of the merged workbook."""

import itertools
import re
from collections.abc import Iterator, Sequence

import polars as pl

from runner.analysis.external.workbook.columns import ALL, CONFIGURATION, DATES, FILE, KEYS, MODEL
from runner.analysis.external.workbook.figures import with_data
from runner.analysis.external.workbook.keys import distinct
from runner.analysis.external.workbook.model_rows import ModelRows
from runner.analysis.external.workbook.xlsx import Sheet

MAIN_MEASURES = (
    "speedup",
    "discrepancies_abs",
    "time_latency",
    "time_latency_eager",
    "time_export_unbiased",
    "status_running",
    "status_accurate",
    "status_passed",
)
# Sheets with the models down, and these columns for each configuration across.
_TOPICS = {
    "speedup": r"speedup.*",
    "discrepancies": r"discrepancies_.*",
    "time": r"time_.*|TIME_ITER",
    "ERR": r"ERR_.*",
    "status": r"status_.*",
    "bucket": r"bucket(_script)?",
    "memory": r"(mem|mema|memory)_.*",
    "onnx": r"onnx_.*",
    "op_onnx": r"op_onnx_.*",
    "op_torch": r"op_torch_.*",
    "op_opt": r"op_opt_.*",
    "config": r"config_.*",
    "torch": r"torch_.*",
    "dates": "|".join([*DATES, "timestamp"]),
}
_LEADING = (*MAIN_MEASURES, "speedup_increase", "ERR_FIRST")
_STATISTICS = ("mean", "median", "sum", "min", "max", "count")


def all_sheets(merged: ModelRows, summary: pl.DataFrame) -> Iterator[Sheet]:
    yield from summaries(summary, merged.keys)
    yield models(merged.rows, merged)
    yield overview(merged)
    names = merged.present(merged.rows.columns)
    names.sort(key=lambda name: (_LEADING.index(name) if name in _LEADING else len(_LEADING), name))
    numbers = []
    for topic, pattern in _TOPICS.items():
        if measures := [name for name in names if re.fullmatch(pattern, name)]:
            yield across(topic, merged, measures)
            numbers += [name for name in measures if merged.rows[name].dtype != pl.String]
    yield _statistics("AGG", merged.rows, numbers)
    yield _statistics("AGG2", merged.rows.with_columns(suite=pl.lit(ALL)), numbers)
    yield raw(merged)


def summaries(summary: pl.DataFrame, keys: Sequence[str]) -> list[Sheet]:
    suites = summary["suite"].unique(maintain_order=True).to_list()
    groups = summary.rows_by_key([CONFIGURATION, "suite"], named=True, unique=True)
    labels = summary[CONFIGURATION].unique().sort().to_list()
    by_suite, by_group = [], []
    for figure in with_data(summary):
        name, unit, tail = figure.label, figure.unit, (figure.help, figure.order)
        by_group.append([name, unit, *summary[name], *tail])
        for label in labels:
            values = [groups.get((label, suite), {}).get(name) for suite in suites]
            if any(value is not None for value in values):
                by_suite.append([name, label, unit, *values, *tail])
    headers = [f"{suite}\n{stacked(label)}" for label, suite in groups]
    last = ["~help", "#order"]
    simple = ["suite", "#order", "METRIC", *keys, "value", "unit", "~help"]
    return [
        Sheet("SUMMARY", ["METRIC", CONFIGURATION, "unit", *suites, *last], by_suite, 2),
        Sheet("SUMMARY2", ["METRIC", "unit", *headers, *last], by_group),
        Sheet("SIMPLE", simple, long_form(summary, simple)),
    ]


def long_form(summary: pl.DataFrame, headers: list[str]) -> list[list[object]]:
    """A row per value. Headers that are not a figure's own are columns of the summary."""
    rows, figures = [], with_data(summary, only_simple=True)
    for group, figure in itertools.product(summary.to_dicts(), figures):
        if (value := group[figure.label]) is not None:
            about = {"#order": figure.order, "METRIC": figure.label, "~help": figure.help}
            cells = group | about | {"value": value, "unit": figure.unit}
            rows.append([cells[header] for header in headers])
    return rows


def models(rows: pl.DataFrame, merged: ModelRows) -> Sheet:
    names = [*model_columns(merged), CONFIGURATION]
    shown = merged.present([*MAIN_MEASURES, "speedup_script", "ERR_FIRST"])
    return Sheet.of("MODELS", rows[names + [name for name in shown if name in rows]], len(names))


def overview(merged: ModelRows) -> Sheet:
    rows = [["rows", merged.ledger.totals], *(["note", line] for line in merged.ledger.lines)]
    rows.append(["a configuration is", ", ".join(merged.keys)])
    for name in merged.present([*DATES, *KEYS]):
        rows.append([name, distinct(merged.rows[name])])
    files = merged.rows[FILE].value_counts().sort(FILE).iter_rows()
    rows += [["file", f"{name} ({count:,} rows used)"] for name, count in files]
    return Sheet("0main", ["name", "value"], rows)


def raw(merged: ModelRows) -> Sheet:
    names = [*model_columns(merged), CONFIGURATION]
    rest = [name for name in merged.present(merged.rows.columns) if name not in (*names, *MODEL)]
    return Sheet.of("0raw", merged.rows.select(*names, *sorted(rest)), len(names))


def across(name: str, merged: ModelRows, measures: Sequence[str]) -> Sheet:
    names = model_columns(merged)
    listed = merged.rows.select(names).unique().sort(names)
    rows = merged.rows.select(*names, CONFIGURATION, *measures).sort(CONFIGURATION)
    parts = {
        label: listed.join(part, on=names, how="left", maintain_order="left")
        for (label,), part in rows.group_by(CONFIGURATION, maintain_order=True)
    }
    columns = [
        part[measure].alias(f"{measure}\n{stacked(label)}")
        for measure in measures
        for label, part in parts.items()
        if part[measure].count()
    ]
    return Sheet.of(name, listed.hstack(columns), len(names))


def model_columns(merged: ModelRows) -> list[str]:
    return [name for name in MODEL if (merged.rows[name] != "").any()]


def stacked(label: object) -> str:
    """A configuration's label with a line for each key, which keeps its column narrow."""
    return re.sub(r" (?=\w+=)", "\n", str(label))


def _statistics(name: str, rows: pl.DataFrame, measures: Sequence[str]) -> Sheet:
    names = ["suite", CONFIGURATION]
    numbers = rows.select(*names, pl.col(measures).cast(pl.Float64)).sort(names)
    lines = []
    for group, part in numbers.group_by(names, maintain_order=True):
        table = (getattr(part[measures], statistic)().row(0) for statistic in _STATISTICS)
        for measure, *values, count in zip(measures, *table, strict=True):
            if count:
                lines.append([measure, *group, *values, count])
    return Sheet(name, ["measure", *names, *_STATISTICS], lines, 3)
