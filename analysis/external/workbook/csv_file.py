"""A CSV as people save it, to a frame of text under the usual column names."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from runner.analysis.errors import UserError
from runner.analysis.external.workbook.columns import canonical
from runner.analysis.external.workbook.ledger import Ledger

LINE = "_line"
_LINES_BEFORE_HEADER = 20
_ROWS_AT_ONCE = 1000
_MOST_COLUMNS = 50_000


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: list[str]


def find_header(text: str, telling: Sequence[str]) -> Header | None:
    """The first line with one of the `telling` columns. Titles may stand above it."""
    csv.field_size_limit(2**30)
    lines = itertools.islice(io.StringIO(text), _LINES_BEFORE_HEADER)
    for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if 1 < len(cells) <= _MOST_COLUMNS and set(telling) & set(names := canonical(cells)):
            return Header(number, delimiter, names)
    return None


def read_cells(text: str, header: Header, source: str, ledger: Ledger) -> pl.DataFrame:
    """With each row's line in LINE. Blank cells are null."""
    frames = [
        _frame(names, batch, source)
        for names, rows in itertools.groupby(_rows(text, header, source, ledger), lambda r: r[0])
        for batch in _batches(row for _, row in rows)
    ]
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _rows(
    text: str, header: Header, source: str, ledger: Ledger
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
            if "model_name" in cells or "METRIC" in cells:
                names = canonical([each.lstrip("\ufeff") for each in cells])
                continue
            if any(each.strip() for each in cells[len(names) :]):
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


def _batches(rows: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    return iter(lambda: list(itertools.islice(rows, _ROWS_AT_ONCE)), [])


def _frame(names: list[str], rows: list[list[str]], source: str) -> pl.DataFrame:
    columns: dict[str, list[str | None]] = {}
    seen: Counter[str] = Counter()
    for name, cells in zip([LINE, *names], zip(*rows, strict=True), strict=True):
        values = [each.strip() or None for each in cells]
        if any(values) and values != columns.get(name):
            seen[name] += 1
            if seen[name] > 1 and name:
                raise UserError(f"{source} has two columns named {name}, which differ")
            columns[_literal(name) or f"unnamed {seen[name]}"] = values
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _literal(name: str) -> str:
    """polars would take these for patterns."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name
