"""Numbers and dates in the spellings of spreadsheets. What has two readings is an error."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl
from dateutil import parser

from runner.analysis.errors import UserError
from runner.analysis.external.workbook.columns import DATES, MEASURED, TEXT
from runner.analysis.external.workbook.csv_file import LINE
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.text.numbers import SPELLINGS, decimal_mark

MISSING = ["nan", "-nan", "none", "null", "n/a", "na", "#n/a", "nat", "<na>", "-"]
# An infinite discrepancy does mean something.
_FINITE = re.compile(r"(speedup|time|TIME)(_.*)?")
_EXCEL_EPOCH = date(1899, 12, 30)


def typed(cells: pl.DataFrame, source: str, day_first: bool | None, ledger: Ledger) -> pl.DataFrame:
    """Columns of numbers become floats, and dates YYYY-MM-DD."""
    names = [name for name in cells.columns if name != LINE and not TEXT.fullmatch(name)]
    measured = [name for name in names if MEASURED.fullmatch(name) or name == "value"]
    try:
        marks = dict.fromkeys(names, _decimal_mark(cells, measured, source))
    except UserError:  # A spreadsheet changes the mark only in columns that it took for numbers.
        marks = {name: _decimal_mark(cells, [name], source) for name in measured}
    plain = cells.select(names).cast(pl.Float64, strict=False)
    numbers = []
    for name in names:
        text, values, mark = cells[name], plain[name], marks.get(name, ".")
        if mark == "," or values.null_count() > text.null_count():
            values = _numbers(text, mark)
            unread = values.is_null() & ~text.str.to_lowercase().is_in(MISSING)
            if unread.any() and name not in measured:
                continue
            if unread.any():
                line, value = cells.filter(unread).select(LINE, name).row(0)
                problem = f"{source}, line {line}: {name} is {value[:40]!r}, which is no number"
                if re.search(r"^\W?\d", value):
                    raise UserError(f"{problem}; write it plainly, as in 1234.5")
                ledger.notes.append(f"{problem}; {unread.sum()} such taken as blank")
        if _FINITE.fullmatch(name) and (endless := values.is_infinite().fill_null(False)).any():
            line = cells.filter(endless)[LINE][0]
            problem = f"{source}, line {line}: {name} is infinite, which is no measurement"
            ledger.notes.append(f"{problem}; {endless.sum()} such taken as blank")
            values = values.set(endless, None)
        numbers.append(values)
    days = [_days(cells[name], source, day_first) for name in DATES if name in cells.columns]
    return cells.with_columns(*numbers, *days).fill_nan(None)


def _decimal_mark(cells: pl.DataFrame, measured: list[str], source: str) -> str:
    values = pl.concat([pl.Series([], dtype=pl.String), *(cells[name] for name in measured)])
    values = values.drop_nulls().str.strip_chars_end("% ")
    if not values.str.contains(",", literal=True).any():
        return "."
    try:
        return decimal_mark(values.unique(maintain_order=True))
    except UserError as error:
        raise UserError(f"{source}: {error}") from None


def _numbers(text: pl.Series, mark: str) -> pl.Series:
    cell = pl.col(text.name).str.replace("\u2212", "-").str.replace("∞", "inf")
    bare = cell.str.strip_chars_end("% ")
    digits = bare.str.replace_all(rf"[^-+\deE{mark}]", "").str.replace(",", ".", literal=True)
    is_word = bare.str.contains(r"^[-+]?[A-Za-z]+$")
    spelled = pl.when(is_word).then(bare).when(bare.str.contains(SPELLINGS[mark])).then(digits)
    scale = pl.when(cell.str.ends_with("%")).then(100).otherwise(1)
    return text.to_frame().select(spelled.cast(pl.Float64, strict=False) / scale).to_series()


def _days(text: pl.Series, source: str, day_first: bool | None) -> pl.Series:
    """One date that can be read only one way settles the order for its column."""
    spelled = text.drop_nulls().unique(maintain_order=True)
    readings = {cell: _readings(cell) for cell in spelled if cell.lower() not in MISSING}
    for cell, found in readings.items():
        if not found:
            raise UserError(f"{source}: {text.name} is {cell[:40]!r}, which is no date")
    orders = {True, False}.intersection(*readings.values())
    if day_first in orders:
        orders = {bool(day_first)}
    for cell, found in readings.items():
        if len({found[order] for order in orders}) != 1:
            raise UserError(
                f"{source}: {text.name} {cell} may have its day or its month first; write "
                "YYYY-MM-DD, or add --date-order dmy or mdy"
            )
    days = {cell: found[min(orders)].isoformat() for cell, found in readings.items()}
    return text.replace_strict(days, default=None, return_dtype=pl.String)


def _readings(text: str) -> dict[bool, date]:
    """The day that it means, by whether days come first."""
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        return dict.fromkeys((True, False), _EXCEL_EPOCH + timedelta(int(text[:5])))
    with suppress(ValueError, OverflowError):
        if parts := re.match(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", text):
            first, second, year = int(parts[1]), int(parts[3]), int(parts[4]) % 2000 + 2000
            orders = {True: (second, first)} | ({} if parts[2] == "." else {False: (first, second)})
            return {order: date(year, *rest) for order, rest in orders.items() if rest[0] <= 12}
        defaults = (datetime(2000, 1, 1), datetime(2004, 3, 2))
        one, other = (parser.parse(text[:100], default=day, ignoretz=True) for day in defaults)
        if one.date() == other.date():  # Nothing was taken from the defaults.
            return dict.fromkeys((True, False), one.date())
    return {}
