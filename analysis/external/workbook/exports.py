"""The files that other programs read: the simple export, and the cleaned rows."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from runner.analysis.external.workbook import sheets
from runner.analysis.external.workbook.columns import ALL, CONFIGURATION
from runner.analysis.external.workbook.figures import with_data
from runner.analysis.external.workbook.model_rows import ModelRows
from runner.analysis.external.workbook.xlsx import Sheet, write_workbook
from runner.analysis.text.files import write_file
from runner.analysis.text.tables import csv_table


def save_raw(path: Path, merged: ModelRows) -> None:
    rows = merged.rows[merged.present(merged.read)]
    write_file(path, csv_table(rows.columns, rows.iter_rows()))


def export_simple(
    path: Path, merged: ModelRows, summary: pl.DataFrame, warn: Callable[[str], None]
) -> None:
    if "DATE" not in merged.keys:
        summary = summary.with_columns(DATE=pl.lit(merged.rows["DATE"].max()))
    described = dict.fromkeys(["exporter", "opt_patterns", "dynamic", *merged.keys])
    keys = [key for key in described if key not in ("dtype", "DATE")]
    headers = ["dtype", "suite", "#order", "METRIC", *keys, "value", "DATE", "unit", "~help"]
    write_file(path, csv_table(headers, sheets.long_form(summary, headers)))
    wide = _wide("", summary)
    write_file(path.with_name(f"{path.stem}.exporter.csv"), csv_table(wide.headers, wide.rows))
    book = [
        _wide("by_suite", summary.filter(pl.col("suite") != ALL)),
        _wide("all_suites", summary.filter(pl.col("suite") == ALL)),
    ]
    for name, measure in (("speedup_eager", "speedup"), ("speedup_script", "speedup_script")):
        if merged.present([measure]):
            book.append(sheets.across(name, merged, [measure]))
    write_workbook(path.with_name(f"{path.name}.xlsx"), book, warn)


def _wide(name: str, summary: pl.DataFrame) -> Sheet:
    """A column per configuration."""
    labels = summary[CONFIGURATION].unique().sort().to_list()
    figures = with_data(summary, only_simple=True)
    rows = []
    for (suite,), part in summary.group_by("suite", maintain_order=True):
        dtype, day = "+".join(part["dtype"].unique().sort()), part["DATE"].max()
        for figure in figures:
            cells = map(dict(part[CONFIGURATION, figure.label].rows()).get, labels)
            rows.append([dtype, suite, figure.order, figure.label, *cells, day, figure.unit])
    return Sheet(name, ["dtype", "suite", "#order", "METRIC", *labels, "DATE", "unit"], rows, 2)
