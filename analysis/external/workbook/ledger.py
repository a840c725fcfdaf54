"""Accounts for every file and row that was read but not used."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.text.units import plural


class Skipped(Exception):
    """A file that holds no results, with the reason."""


@dataclass
class Ledger:
    files: int = 0
    rows: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def drop(self, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        kept = rows.filter(~unwanted.fill_null(False))
        self.dropped += Counter({reason: len(rows) - len(kept)})
        return kept

    def check_any_left(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            raise UserError("; ".join(["no row is left", *self.lines]))

    @property
    def totals(self) -> str:
        used = self.rows - self.dropped.total()
        files = f"{self.files - len(self.skipped):,} of {plural(self.files, 'file')}"
        return f"{used:,} of {plural(self.rows, 'row')} used, from {files}"

    @property
    def lines(self) -> list[str]:
        return [
            *(f"skipped {name}: {reason}" for name, reason in self.skipped.items()),
            *(f"left out {plural(count, 'row')}: {why}" for why, count in self.dropped.items()),
            *self.notes,
        ]
