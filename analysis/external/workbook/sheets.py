"""The sheets of the merged workbook."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from runner.analysis.external.workbook.columns import ALL, CONFIGURATION, DATES, FILE, KEYS, MODEL
from runner.analysis.external.workbook.figures import with_data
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
    names.sort(key=lambda each: (_LEADING.index(each) if each in _LEADING else len(_LEADING), each))
    topics = {name: [n for n in names if re.fullmatch(p, n)] for name, p in _TOPICS.items()}
    for name, measures in topics.items():
        if measures:
            yield across(name, merged, measures)
    numbers = [n for each in topics.values() for n in each if merged.rows[n].dtype != pl.String]
    yield _statistics("AGG", merged.rows, numbers)
    yield _statistics("AGG2", merged.rows.with_columns(suite=pl.lit(ALL)), numbers)
    yield raw(merged)


def summaries(summary: pl.DataFrame, keys: Sequence[str]) -> list[Sheet]:
    figures = with_data(summary)
    suites = summary["suite"].unique(maintain_order=True).to_list()
    groups = {(each[CONFIGURATION], each["suite"]): each for each in summary.iter_rows(named=True)}
    labels = summary[CONFIGURATION].unique().sort().to_list()
    by_suite = (
        [f.label, label, f.unit, *values, f.help, order]
        for order, f in figures
        for label in labels
        for values in [[groups.get((label, each), {}).get(f.label) for each in suites]]
        if any(each is not None for each in values)
    )
    by_group = ([f.label, f.unit, *summary[f.label], f.help, order] for order, f in figures)
    headers = [f"{suite}\n{stacked(label)}" for label, suite in groups]
    last = ["~help", "#order"]
    return [
        Sheet("SUMMARY", ["METRIC", CONFIGURATION, "unit", *suites, *last], by_suite, 2),
        Sheet("SUMMARY2", ["METRIC", "unit", *headers, *last], by_group),
        long_form("SIMPLE", summary, ["suite"], keys, []),
    ]


def long_form(
    name: str, summary: pl.DataFrame, before: list[str], keys: Sequence[str], after: list[str]
) -> Sheet:
    figures = with_data(summary, only_simple=True)
    rows = (
        [
            *(group[each] for each in before), order, f.label, *(group[each] for each in keys),
            group[f.label], *(group[each] for each in after), f.unit, f.help,
        ]
        for group in summary.iter_rows(named=True)
        for order, f in figures
        if group[f.label] is not None
    )  # fmt: skip
    return Sheet(name, [*before, "#order", "METRIC", *keys, "value", *after, "unit", "~help"], rows)


def models(rows: pl.DataFrame, merged: ModelRows) -> Sheet:
    names = [*model_columns(merged), CONFIGURATION]
    shown = merged.present([*MAIN_MEASURES, "speedup_script", "ERR_FIRST"])
    return Sheet.of("MODELS", rows.select(*names, *(e for e in shown if e in rows)), len(names))


def overview(merged: ModelRows) -> Sheet:
    rows = [["rows", merged.ledger.totals], *(["note", each] for each in merged.ledger.lines)]
    rows.append(["a configuration is", ", ".join(merged.keys)])
    for name in merged.present([*DATES, *KEYS]):
        rows.append([name, ", ".join(merged.rows[name].drop_nulls().unique().sort())])
    files = merged.rows[FILE].value_counts().sort(FILE).iter_rows()
    rows += [["file", f"{name} ({count:,} rows used)"] for name, count in files]
    return Sheet("0main", ["name", "value"], rows)


def raw(merged: ModelRows) -> Sheet:
    names = [*model_columns(merged), CONFIGURATION]
    rest = [each for each in merged.present(merged.rows.columns) if each not in (*names, *MODEL)]
    return Sheet.of("0raw", merged.rows.select(*names, *sorted(rest)), len(names))


def across(name: str, merged: ModelRows, measures: Sequence[str]) -> Sheet:
    names = model_columns(merged)
    listed = merged.rows.select(names).unique().sort(names)
    own = merged.rows.select(*names, CONFIGURATION, *measures).sort(CONFIGURATION)
    parts = {
        label: listed.join(part, on=names, how="left", maintain_order="left")
        for (label,), part in own.group_by(CONFIGURATION, maintain_order=True)
    }
    columns = [
        part[each].alias(f"{each}\n{stacked(label)}")
        for each in measures
        for label, part in parts.items()
        if part[each].null_count() < len(part)
    ]
    return Sheet.of(name, listed.hstack(columns), len(names))


def model_columns(merged: ModelRows) -> list[str]:
    return [each for each in MODEL if (merged.rows[each] != "").any()]


def stacked(label: object) -> str:
    """A configuration's label with a line for each key, which keeps its column narrow."""
    return re.sub(r" (?=\w+=)", "\n", str(label))


def _statistics(name: str, rows: pl.DataFrame, measures: Sequence[str]) -> Sheet:
    names = ["suite", CONFIGURATION]
    numbers = rows.select(*names, pl.col(measures).cast(pl.Float64)).sort(names)
    lines = []
    for group, part in numbers.group_by(names, maintain_order=True):
        table = (getattr(part[measures], each)().row(0) for each in _STATISTICS)
        for measure, *values, count in zip(measures, *table, strict=True):
            if count:
                lines.append([measure, *group, *values, count])
    return Sheet(name, ["measure", *names, *_STATISTICS], lines, 3)
