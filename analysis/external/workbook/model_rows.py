"""From the rows as read to one row per model and configuration."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from runner.analysis.external.workbook import keys
from runner.analysis.external.workbook.columns import BLANK, DATES, FILE, KEYS, MODEL, VERSIONS
from runner.analysis.external.workbook.derived import MEASURES, with_derived
from runner.analysis.external.workbook.filters import Clause, check_column, filtered
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.external.workbook.raw_rows import WRITTEN


@dataclass(frozen=True)
class ModelRows:
    """`keys` define a configuration. `read` are the columns of `rows` that were not derived."""

    rows: pl.DataFrame
    keys: tuple[str, ...]
    read: tuple[str, ...]
    ledger: Ledger

    def present(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.rows[name].count()]


def cleaned(
    rows: pl.DataFrame,
    clauses: Sequence[Clause],
    skip_keys: Sequence[str],
    recent: bool,
    ledger: Ledger,
) -> ModelRows:
    for name in skip_keys:
        check_column(name, [*KEYS, "version", "DATE", *rows.columns], "--skip_keys")
    skipped = {"version_python" if key == "version" else key for key in skip_keys}
    rows = keys.with_columns_present(keys.normalised(rows), MEASURES)
    rows = rows.with_columns(pl.col(MEASURES).cast(pl.Float64))
    rows = keys.with_columns_present(rows, ["STEP", "ERR_export", *DATES, "timestamp"])
    nameless = pl.col("suite").is_null() | pl.col("model_name").is_null()
    rows = ledger.drop(rows, nameless, "no suite or no model_name")
    rows = _final_steps(keys.filled(rows), ledger)
    ledger.check_any_left(rows)
    rows = filtered(rows.with_columns(version="version_python"), clauses, ledger).drop("version")
    rows = keys.filled(rows)
    chosen = _keys(rows, [key for key in KEYS if key not in skipped], ledger)
    rows = rows.with_columns(pl.col("model_task").fill_null(""), pl.col(chosen).fill_null(BLANK))
    rows = _latest(rows, [*MODEL, *chosen], recent or "DATE" in skipped, ledger)
    if keys.tells_apart(rows, "DATE", [*MODEL, *chosen]):
        chosen.append("DATE")
        ledger.notes.append(
            "models ran on several days, so each day is a configuration; --recent keeps the latest"
        )
    ledger.notes += _look_alikes(rows, ["suite", *chosen])
    rows = rows.drop(WRITTEN).sort(*MODEL, *chosen)
    derived = with_derived(keys.labelled(rows, chosen or ["exporter"]), chosen)
    return ModelRows(derived, tuple(chosen), tuple(rows.columns), ledger)


def _look_alikes(rows: pl.DataFrame, names: list[str]) -> Iterator[str]:
    for name in names:
        spellings = defaultdict(list)
        for value in rows[name].unique().sort():
            spellings[unicodedata.normalize("NFKC", value).casefold().rstrip(".")].append(value)
        for alike in (group for group in spellings.values() if len(group) > 1):
            yield f"{name} is spelled {' and '.join(alike)}, which are counted apart"


def _final_steps(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """A run in two processes leaves a row for each. A failure may leave no `last` one."""
    step, run = pl.col("STEP").str.to_lowercase(), [FILE, *MODEL, *KEYS, "DATE"]
    exported = (step == "export") & pl.col("ERR_export").is_null()
    rows = ledger.drop(rows, exported, "only the export step of a run")
    superseded = step.is_null() & step.is_not_null().any().over(run)
    return ledger.drop(rows, superseded, "another row has the run's final step")


def _keys(rows: pl.DataFrame, candidates: list[str], ledger: Ledger) -> list[str]:
    """Those that vary, less versions that would only cut one configuration's models in parts."""
    chosen = keys.varying(rows, candidates)
    if "exporter" in candidates and "exporter" not in chosen:
        chosen.insert(0, "exporter")
    settings = [key for key in chosen if key not in VERSIONS]
    for name in [key for key in chosen if key in VERSIONS]:
        splits = keys.tells_apart(rows, name, settings) or rows[name].has_nulls()
        is_one_per_model = not keys.tells_apart(rows, name, [*MODEL, *settings])
        if splits and is_one_per_model and rows[name].drop_nulls().n_unique() != 1:
            chosen.remove(name)
            values = keys.distinct(rows[name])
            ledger.notes.append(f"{name} is {values}, but one per model, so it splits nothing")
    return chosen


def _latest(rows: pl.DataFrame, run: list[str], recent: bool, ledger: Ledger) -> pl.DataFrame:
    dates = (pl.coalesce(name, "DATE") for name in DATES)
    stamp = pl.col("timestamp").fill_null(pl.col("timestamp").max().over(FILE, "DATE"))
    rows = rows.sort(*dates, stamp, WRITTEN)
    reason = "repeated that day, by a later timestamp, a newer file or a later line"
    rows = ledger.drop(rows, ~pl.struct(*run, "DATE").is_last_distinct(), reason)
    return ledger.drop(rows, ~pl.struct(run).is_last_distinct(), "--recent") if recent else rows
