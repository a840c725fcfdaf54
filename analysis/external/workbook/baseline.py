"""Result files against earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from runner.analysis.external.readers.entry import Better
from runner.analysis.external.unpaired import Repeats, judge
from runner.analysis.external.workbook import keys, sheets
from runner.analysis.external.workbook.columns import BLANK, CONFIGURATION, MODEL, VERSIONS
from runner.analysis.external.workbook.figures import FIGURES, summarise
from runner.analysis.external.workbook.model_rows import ModelRows
from runner.analysis.external.workbook.xlsx import Sheet

CHANGES = ("broke", "inaccurate", "slower", "fixed", "faster", "new", "gone")


@dataclass(frozen=True)
class BaselineComparison:
    new: ModelRows
    old: ModelRows
    threshold: float

    @cached_property
    def _keys(self) -> list[str]:
        """What varies on either side. Versions and days differ between any two sets of files,
        and so match only where the baseline has several for one model."""
        passing = (*VERSIONS, "DATE")
        both = list(dict.fromkeys([*self.new.keys, *self.old.keys]))
        varied = keys.varying(self.new.rows, both) + keys.varying(self.old.rows, both)
        matched = [name for name in both if name in varied and name not in passing]
        for name in self.old.keys:
            if name in passing and self.old.rows.select(*MODEL, *matched).is_duplicated().any():
                matched.append(name)
        return matched

    def _joined(self, new: pl.DataFrame, old: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        """A full join, in which the old columns end in `_base`."""

        def keyed(frame: pl.DataFrame, merged: ModelRows) -> pl.DataFrame:
            values = merged.rows.select(CONFIGURATION, *self._keys).fill_null(BLANK)
            values = values.unique(CONFIGURATION, keep="first", maintain_order=True)
            bare = frame.drop(self._keys, strict=False)
            return bare.join(values, on=CONFIGURATION, maintain_order="left")

        new, old, on = keyed(new, self.new), keyed(old, self.old), [*on, *self._keys]
        return new.join(old, on, "full", suffix="_base", coalesce=True, maintain_order="left_right")

    @cached_property
    def _models(self) -> pl.DataFrame:
        names = [*MODEL, CONFIGURATION, *sheets.MAIN_MEASURES, "ERR_FIRST"]
        return self._joined(self.new.rows[names], self.old.rows[names], list(MODEL))

    @cached_property
    def _verdicts(self) -> pl.Series:
        timed = self._models.select("speedup_base", "speedup").with_row_index().drop_nulls()
        repeats = {row: Repeats([old], [new], Better.HIGHER) for row, old, new in timed.rows()}
        verdicts = {row: found.verdict for row, found in judge(repeats, self.threshold).items()}
        return pl.Series([str(verdicts.get(row)) for row in range(len(self._models))])

    @cached_property
    def changes(self) -> pl.DataFrame:
        """Speed is judged by the speed-up over eager mode, which cancels the machine's drift."""
        ratio = pl.col("speedup") / pl.col("speedup_base")
        running, ran = pl.col("status_running"), pl.col("status_running_base")
        accurate, was_accurate = pl.col("status_accurate"), pl.col("status_accurate_base")
        conditions = {
            "new": ran.is_null(),
            "gone": running.is_null(),
            "broke": ran & ~running,
            "inaccurate": was_accurate & ~accurate,
            "fixed": (running & ~ran) | (accurate & ~was_accurate),
            "slower": pl.lit(self._verdicts == "slower"),
            "faster": pl.lit(self._verdicts == "faster"),
        }
        change = pl.coalesce(pl.when(met).then(pl.lit(word)) for word, met in conditions.items())
        measures = ("speedup", "time_latency", "discrepancies_abs")
        return (
            self._models.select(
                change.alias("change"),
                *sheets.model_columns(self.new),
                pl.coalesce(CONFIGURATION, f"{CONFIGURATION}_base"),
                (ratio - 1).alias("speedup change"),
                *(name + suffix for name in measures for suffix in ("_base", "")),
                "ERR_FIRST",
            )
            .drop_nulls("change")
            .sort(pl.col("change").cast(pl.Enum(CHANGES)), "speedup change", maintain_order=True)
        )

    def differences(self, summary: pl.DataFrame) -> Iterator[Sheet]:
        yield Sheet.of("CHANGES", self.changes, 3)
        labels = [figure.label for figure in FIGURES if figure.unit != "date"]
        joined = self._joined(summary, summarise(self.old), ["suite"]).drop("date")
        models = _subtracted(self._models, sheets.MAIN_MEASURES).drop("ERR_FIRST")
        made = sheets.summaries(_subtracted(joined, labels), self.new.keys)
        for sheet in (*made, sheets.models(models, self.new)):
            yield replace(sheet, name=f"{sheet.name}_diff", differences=True)

    def copies(self) -> Iterator[Sheet]:
        old = self.old
        made = sheets.summaries(summarise(old), old.keys)
        for sheet in (*made, sheets.models(old.rows, old), sheets.overview(old), sheets.raw(old)):
            yield replace(sheet, name=f"{sheet.name}_base")


def _subtracted(joined: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return joined.drop_nulls(CONFIGURATION).with_columns(
        pl.col(name).cast(pl.Float64) - pl.col(f"{name}_base").cast(pl.Float64) for name in names
    )
