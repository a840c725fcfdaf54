"""Finds CSV tables in a text, however a spreadsheet saved them and whatever is printed around."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType

from runner.analysis.errors import UserError
from runner.analysis.external.readers.line_scanner import breaks_before, line_end
from runner.analysis.text import numbers

# A header of any format has one of these names, in some case, next to a delimiter.
_SIGNS = ("name", "Name", "NAME", "command")
_DELIMITERS = ",;\t"
_LONGEST_LINE = 50_000


@dataclass(frozen=True)
class CsvRow:
    """Its `cells` are by the header's names, in lower case and with `_` for a space."""

    line: int
    cells: dict[str, str]
    mark: str

    def number(self, column: str) -> float | None:
        cell = self.cells.get(column, "")
        value = numbers.number(numbers.plain(cell, self.mark))
        if value is None and re.fullmatch(r"[-+]?\d[\d.,' ]*", cell):
            raise UserError(
                f"line {self.line}: {column} is {cell[:40]!r}, which is no number; write it "
                "plainly, as in 1234.5"
            )
        return value

    def count(self, column: str) -> float | None:
        """Of a whole number, in which any mark sets the thousands apart."""
        cell = self.cells.get(column, "")
        is_grouped = numbers.EITHER.match(cell) and not re.search("[.,]000$", cell)
        return int(re.sub("[.,]", "", cell)) if is_grouped else self.number(column)


@dataclass(frozen=True)
class CsvTable:
    header: list[str]
    rows: list[CsvRow]


def has_header(text: str, modules: Sequence[ModuleType]) -> bool:
    lines = (text[at + 1 : line_end(text, at + 1)] for at in breaks_before(text, _SIGNS))
    return any(_header(line, modules) for line in lines)


def tables_in(text: str, modules: Sequence[ModuleType]) -> Iterator[tuple[ModuleType, CsvTable]]:
    """Each with its reader. A header rules until the next. A row without a name is no result."""
    joined = text.replace("\n\r", " \r")
    # A return alone redraws a progress bar, unless it is the file's only kind of line end.
    drawn = joined.split("\n") if "\n" in joined.strip() else text.split("\n\r")
    lines = [line.rpartition("\r")[2] for line in drawn]
    headers = {at: found for at, line in enumerate(lines) if (found := _header(line, modules))}
    for start, end in pairwise([*headers, len(lines)]):
        module, header, delimiter = headers[start]
        by_line = dict(_cells(lines[start + 1 : end], start + 2, len(header), delimiter))
        figures = [at for at, name in enumerate(header) if name not in module.TEXT_COLUMNS]
        spelled = {cells[at] for cells in by_line.values() for at in figures if at < len(cells)}
        mark = numbers.decimal_mark(sorted(spelled), "," if delimiter == ";" else None)
        rows = (
            CsvRow(line, dict(zip(header, cells, strict=False)), mark)
            for line, cells in by_line.items()
        )
        yield module, CsvTable(header, [row for row in rows if row.cells.get(module.NAME_COLUMN)])


def _header(line: str, modules: Sequence[ModuleType]) -> tuple[ModuleType, list[str], str] | None:
    if len(line) > _LONGEST_LINE or not any(sign in line for sign in _SIGNS):
        return None
    for delimiter in filter(line.__contains__, _DELIMITERS):
        cells = line.split(delimiter)
        names = [cell.strip().strip('"').strip().lower().replace(" ", "_") for cell in cells]
        for module in modules:
            if module.is_header(set(names)):
                return module, names, delimiter
    return None


def _cells(
    lines: Sequence[str], first: int, width: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """A row that is too short is kept, unless it reads as a line that something else printed."""
    filled = {at: line for at, line in enumerate(lines, first) if line.strip(f' "{delimiter}')}
    is_printed = any(delimiter not in line and " " in line.strip() for line in filled.values())
    for at, line in filled.items():
        if line.lstrip('"').startswith(("#", "```")):
            continue
        [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        cells = [cell.strip() for cell in cells]
        is_prose = " " in cells[0] and not line.startswith('"')
        if (is_prose and len(cells) != width) or (is_printed and len(cells) == 1):
            continue
        if any(cells[width:]):
            raise UserError(
                f"line {at}: {len(cells)} cells under {width} headers; a cell that holds "
                f"{delimiter!r} must be quoted"
            )
        yield at, cells
