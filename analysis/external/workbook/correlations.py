"""Configurations head to head, on the models that both measured."""

from collections.abc import Iterator

import polars as pl

from runner.analysis.external.workbook.columns import CONFIGURATION, MODEL
from runner.analysis.external.workbook.derived import AS_FAST
from runner.analysis.external.workbook.model_rows import ModelRows
from runner.analysis.external.workbook.sheets import stacked
from runner.analysis.external.workbook.xlsx import Sheet

# i wins with less than this share of j's value.
_MEASURES = {
    "time_latency": AS_FAST,
    "time_latency_eager": AS_FAST,
    "time_export_unbiased": AS_FAST,
    "discrepancies_abs": 0.75,
}
_MATRICES = {"LATENCY": "time_latency", "DISC_ABS": "discrepancies_abs"}


def correlations(merged: ModelRows) -> Iterator[Sheet]:
    runs = merged.rows.group_by(CONFIGURATION, *merged.keys).len("rows").sort(CONFIGURATION)
    yield Sheet.of("RUNS", runs)
    measures = merged.present(list(_MEASURES))
    rows = merged.rows.select(*MODEL, *measures, i=CONFIGURATION)
    pairs = rows.join(rows, on=list(MODEL), suffix="_j").rename({"i_j": "j"})
    for measure in measures:
        yield Sheet.of(f"c_{measure}", _contest(pairs, [measure]), 2)
    joined = _contest(pairs, measures)
    yield Sheet.of("JOINED", joined, 2)
    labels = runs[CONFIGURATION].to_list()
    for name, measure in _MATRICES.items():
        if measure in measures:
            wins = {(i, j): won for i, j, won in joined.select("i", "j", f"wins\n{measure}").rows()}
            matrix = ([i, *(wins.get((i, j)) for j in labels)] for i in labels)
            yield Sheet(name, ["wins of", *(f"over\n{stacked(j)}" for j in labels)], matrix)


def _contest(pairs: pl.DataFrame, measures: list[str]) -> pl.DataFrame:
    columns = [pl.len().alias("models")]
    for measure in measures:
        first, second = pl.col(measure), pl.col(f"{measure}_j")
        wins = (first < _MEASURES[measure] * second).sum()
        columns += [first.sum().alias(f"sum of i\n{measure}"), wins.alias(f"wins\n{measure}")]
    both = pairs.drop_nulls([name for measure in measures for name in (measure, f"{measure}_j")])
    return both.group_by("i", "j").agg(columns).sort("i", "j")
