"""--filter_in and --filter_out: `column:value;value/column:value`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.workbook.columns import BLANK
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.text import units
from runner.analysis.text.numbers import finite, number
from runner.analysis.text.suggestions import did_you_mean

_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Clause:
    flag: str
    column: str
    values: tuple[str, ...]

    @property
    def met(self) -> pl.Expr:
        """Text matches exactly, and a number or a truth value in any spelling."""
        text = pl.col(self.column).cast(pl.String).fill_null(BLANK)
        exact = text.is_in([value or BLANK for value in self.values])
        if self.column.startswith("version"):  # 3.1 is not 3.10.
            return exact
        wanted = finite(number(_TRUTHS.get(value.lower(), value)) for value in self.values)
        numbers = text.str.to_lowercase().replace(_TRUTHS).cast(pl.Float64, strict=False)
        return exact | numbers.is_in(list(map(float, wanted))).fill_null(False)


def clauses_in(text: str, flag: str) -> Iterator[Clause]:
    """A `/` ends a clause only before `column:`. A backslash takes the meaning off `/` and `;`."""
    for part in filter(None, re.split(r"(?<!\\)/(?=[\w+]+:|$)", text.strip())):
        column, colon, listed = part.partition(":")
        if "HG" in (part, listed):
            raise UserError(f"{flag}: there is no built-in HG list; try suite:HuggingFace")
        if not colon:
            raise UserError(f"{flag} takes column:value;value/column:value, not {text!r}")
        values = (re.sub(r"\\([/;])", r"\1", value) for value in re.split(r"(?<!\\);", listed))
        yield Clause(flag, column.strip(), tuple(values))


def filtered(rows: pl.DataFrame, clauses: Sequence[Clause], ledger: Ledger) -> pl.DataFrame:
    for clause in clauses:
        flag, column = clause.flag, clause.column
        check_column(column, rows.columns, flag)
        found = rows[column].cast(pl.String).fill_null(BLANK).unique().sort().to_list()
        rows = ledger.drop(rows, ~clause.met if flag == "--filter_in" else clause.met, flag)
        if rows.is_empty():
            asked = f"{flag} {column}:{';'.join(clause.values)}"
            raise UserError(f"{asked} leaves no row; {column} is {units.listed(found, 10)}")
    return rows


def check_column(name: str, known: Sequence[str], flag: str) -> None:
    if name not in known:
        hint = did_you_mean(name, known, f"the columns are {units.listed(known, 20)}")
        raise UserError(f"{flag}: there is no column {name}; {hint}")
