"""A CSV as people save it, to a frame of text under the usual column names."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.workbook.columns import canonical
from runner.analysis.external.workbook.ledger import Ledger

LINE = "_line"
_TELLING = {"model_name", "METRIC"}
_LINES_BEFORE_HEADER = 20
_ROWS_AT_ONCE = 1000
_MOST_COLUMNS = 50_000


@dataclass(frozen=True)
class CsvHeader:
    line: int
    delimiter: str
    names: list[str]


def find_header(text: str) -> CsvHeader | None:
    """The first line with a column that tells of results. Titles may stand above it."""
    csv.field_size_limit(2**30)
    lines = itertools.islice(io.StringIO(text), _LINES_BEFORE_HEADER)
    for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if 1 < len(cells) <= _MOST_COLUMNS and _TELLING.intersection(names := canonical(cells)):
            return CsvHeader(number, delimiter, names)
    return None


def read_cells(text: str, header: CsvHeader, source: str, ledger: Ledger) -> pl.DataFrame:
    """With each row's line in LINE. Blank cells are null."""
    frames = []
    for names, rows in itertools.groupby(_rows(text, header, source, ledger), itemgetter(0)):
        while batch := [cells for _, cells in itertools.islice(rows, _ROWS_AT_ONCE)]:
            frames.append(_frame(names, batch, source))
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _rows(
    text: str, header: CsvHeader, source: str, ledger: Ledger
) -> Iterator[tuple[list[str], list[str]]]:
    """Each with its header, which changes where files were joined by `cat`."""
    lines = itertools.islice(io.StringIO(text), header.line + 1, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    names, line, last_line = header.names, header.line + 2, text.count("\n") + 1
    try:
        for cells in reader:
            start, line = line, header.line + reader.line_num + 2
            if not any(cells):
                continue
            if _TELLING.intersection(cells):
                names = canonical([cell.lstrip("\ufeff") for cell in cells])
                continue
            if any(cell.strip() for cell in cells[len(names) :]):
                raise UserError(
                    f"{source}, line {start}: {len(cells)} cells under {len(names)} headers; a "
                    f"cell that holds {header.delimiter!r} must be quoted"
                )
            ledger.rows += 1
            if len(cells) < len(names) and line > last_line:
                ledger.dropped[f"the last of {source} is cut off"] += 1
            else:
                yield names, [str(start), *cells[: len(names)], *[""] * (len(names) - len(cells))]
    except csv.Error as error:
        raise UserError(f"{source}, line {line}: it is cut off or misquoted ({error})") from None


def _frame(names: list[str], rows: list[list[str]], source: str) -> pl.DataFrame:
    columns: dict[str, list[str | None]] = {}
    seen: Counter[str] = Counter()
    for name, cells in zip([LINE, *names], zip(*rows, strict=True), strict=True):
        values = [cell.strip() or None for cell in cells]
        if any(values) and values != columns.get(name):
            seen[name] += 1
            if seen[name] > 1 and name:
                raise UserError(f"{source} has two columns named {name}, which differ")
            columns[_literal(name) or f"unnamed {seen[name]}"] = values
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _literal(name: str) -> str:
    """polars would take these for patterns."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name
