"""Which configuration a row belongs to."""

from collections.abc import Sequence

import polars as pl

from runner.analysis.external.workbook.columns import (
    ALL,
    BLANK,
    CONFIGURATION,
    FILE,
    FLAGS,
    MODEL,
    REPORTED,
    REQUESTED,
)

_TRUE = r"^(?i)(1([.,]0*)?|true|yes|wahr|vrai|verdadero|vero)$"


def with_columns_present(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return rows.with_columns(
        pl.lit(None, pl.String).alias(name) for name in names if name not in rows.columns
    )


def normalised(rows: pl.DataFrame) -> pl.DataFrame:
    """Every key is present, and each of its values has one spelling. Blanks stay blank."""
    rows = with_columns_present(rows, [*MODEL, *REQUESTED, *REPORTED, "version"])
    return rows.with_columns(
        *(_truth(name, "1", "0") for name in ("dynamic", "rtopt")),
        *(_truth(flag, "True", "False") for flag in FLAGS),
        version_python=pl.coalesce("version", "version_python"),
    ).drop("version")


def _truth(name: str, yes: str, no: str) -> pl.Expr:
    is_true = pl.col(name).str.contains(_TRUE)
    return pl.when(is_true).then(pl.lit(yes)).when(~is_true).then(pl.lit(no)).alias(name)


def filled(rows: pl.DataFrame) -> pl.DataFrame:
    """A crashed run gets what its neighbours report, so that it counts in their configuration."""
    rows = rows.with_columns(
        *(pl.col(name).fill_null(blank) for name, blank in REQUESTED.items() if name != "device"),
        only_value("model_task", ["suite", "model_name"]),
        only_value("device", [FILE]).fill_null(BLANK),
        pl.col("suite").replace(ALL, f"{ALL} (a suite)"),
    )
    rows = rows.with_columns(_unless_distinct(key, [FILE, *REQUESTED]) for key in REPORTED)
    silent = pl.all_horizontal(pl.col(REPORTED).is_null())
    for neighbours in ([FILE], list(REQUESTED)):
        rows = rows.with_columns(filled_where(silent, key, neighbours) for key in REPORTED)
    return rows.with_columns(_unless_distinct(key, []) for key in REPORTED)


def only_value(name: str, neighbours: Sequence[str]) -> pl.Expr:
    """The column, with a blank replaced wherever the neighbours have one value between them."""
    values = pl.col(name).drop_nulls()
    only = pl.when(values.n_unique() == 1).then(values.first())
    return pl.col(name).fill_null(only.over(neighbours) if neighbours else only)


def filled_where(missing: pl.Expr, name: str, neighbours: Sequence[str]) -> pl.Expr:
    return pl.when(missing).then(only_value(name, neighbours)).otherwise(name).alias(name)


def _unless_distinct(name: str, neighbours: Sequence[str]) -> pl.Expr:
    """A model that one file has both with a value and without ran in two ways."""
    twice = pl.col(name).is_not_null().any().over(*MODEL, *REQUESTED, FILE, "DATE")
    ran = pl.col("speedup").is_not_null()
    return filled_where(~(twice & ran), name, neighbours)


def varying(rows: pl.DataFrame, names: Sequence[str]) -> list[str]:
    return [name for name in names if rows[name].n_unique() > 1]


def tells_apart(rows: pl.DataFrame, name: str, within: Sequence[str]) -> bool:
    """Whether rows that agree `within` these columns ever have two values of this one."""
    values = pl.col(name).drop_nulls().n_unique()
    return bool(rows.select((values.over(within) if within else values).max()).item() > 1)


def distinct(column: pl.Series) -> str:
    return ", ".join(column.drop_nulls().unique().sort())


def labelled(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    parts = (pl.col(key) if key == "exporter" else pl.lit(f"{key}=") + pl.col(key) for key in keys)
    return rows.with_columns(pl.concat_str(parts, separator=" ").alias(CONFIGURATION))
