"""--filter_in and --filter_out: `column:value;value/column:value`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.readers.entry import number
from runner.analysis.external.workbook.columns import BLANK
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.text.suggestions import did_you_mean

_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Clause:
    column: str
    values: tuple[str, ...]

    @property
    def met(self) -> pl.Expr:
        """Text matches exactly, and a number or a truth value in any spelling."""
        text = pl.col(self.column).cast(pl.String).fill_null(BLANK)
        exact = text.is_in([each or BLANK for each in self.values])
        if self.column.startswith("version"):  # 3.1 is not 3.10.
            return exact
        numbers = [number(_TRUTHS.get(each.lower(), each)) for each in self.values]
        own = text.str.to_lowercase().replace(_TRUTHS).cast(pl.Float64, strict=False)
        return exact | own.is_in([float(n) for n in numbers if n is not None]).fill_null(False)


@dataclass(frozen=True)
class Filters:
    keep: tuple[Clause, ...] = ()
    drop: tuple[Clause, ...] = ()

    @classmethod
    def parse(cls, keep: str, drop: str) -> "Filters":
        return cls(_clauses(keep, "--filter_in"), _clauses(drop, "--filter_out"))

    def apply(self, rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
        for flag, clauses in (("--filter_in", self.keep), ("--filter_out", self.drop)):
            for clause in clauses:
                check_column(clause.column, rows.columns, flag)
                found = rows[clause.column].cast(pl.String).fill_null(BLANK).unique().sort()
                rows = ledger.drop(rows, ~clause.met if flag == "--filter_in" else clause.met, flag)
                if rows.is_empty():
                    raise UserError(
                        f"{flag} {clause.column}:{';'.join(clause.values)} leaves no row; "
                        f"{clause.column} is {', '.join(found[:10])}{', ...' * (len(found) > 10)}"
                    )
        return rows


def check_column(name: str, known: Sequence[str], flag: str) -> None:
    if name not in known:
        hint = did_you_mean(name, known, f"the columns are {', '.join(known)}")
        raise UserError(f"{flag}: there is no column {name}; {hint}")


def _clauses(text: str, flag: str) -> tuple[Clause, ...]:
    """A `/` ends a clause only before `column:`. A backslash takes the meaning off `/` and `;`."""
    clauses = []
    for part in filter(None, re.split(r"(?<!\\)/(?=[\w+]+:|$)", text.strip())):
        column, colon, listed = part.partition(":")
        values = [re.sub(r"\\([/;])", r"\1", each) for each in re.split(r"(?<!\\);", listed)]
        if "HG" in (part, listed):
            raise UserError(f"{flag}: there is no built-in HG list; try suite:HuggingFace")
        if not colon:
            raise UserError(f"{flag} takes column:value;value/column:value, not {text!r}")
        clauses.append(Clause(column.strip(), tuple(values)))
    return tuple(clauses)
