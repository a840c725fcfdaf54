"""Finds CSV tables in a text, however a spreadsheet saved them and whatever is printed around."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

from runner.analysis.errors import UserError
from runner.analysis.external.readers.entry import number
from runner.analysis.text import numbers

# A header of any format has one of these names, in some case, next to a delimiter.
SIGNS = ("name", "Name", "NAME", "command")
_DELIMITERS = ",;\t"
_LONGEST_LINE = 50_000


@dataclass(frozen=True)
class Row:
    """Its `cells` are by the header's names, in lower case and with `_` for a space."""

    line: int
    cells: dict[str, str]
    mark: str

    def number(self, column: str) -> float | None:
        cell = self.cells.get(column, "")
        value = number(numbers.plain(cell, self.mark))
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
class Table:
    module: ModuleType
    header: list[str]
    rows: list[Row]


def has_header(text: str, modules: Sequence[ModuleType]) -> bool:
    return any(_header(line, modules) for line in _lines_with_signs(text))


def _lines_with_signs(text: str) -> Iterator[str]:
    for sign in SIGNS:
        at = text.find(sign)
        while at >= 0:
            start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) % (len(text) + 1)
            yield text[start:end]
            at = text.find(sign, end)


def tables_in(text: str, modules: Sequence[ModuleType]) -> Iterator[Table]:
    """Each header rules until the next. A row without a name is no result."""
    joined = text.replace("\n\r", " \r")
    # A return alone redraws a progress bar, unless it is the file's only kind of line end.
    lines = joined.split("\n") if "\n" in joined.strip() else text.split("\n\r")
    headers = [(at, found) for at, line in enumerate(lines) if (found := _header(line, modules))]
    for (at, (module, header, delimiter)), end in zip(
        headers, [*(at for at, _ in headers[1:]), len(lines)], strict=False
    ):
        rows = list(_rows(lines, range(at + 1, end), len(header), delimiter))
        figures = [n for n, name in enumerate(header) if name not in module.TEXT_COLUMNS]
        cells = {row[n] for _, row in rows for n in figures if n < len(row)}
        mark = numbers.decimal_mark(sorted(cells), "," if delimiter == ";" else None)
        named = [Row(line, dict(zip(header, row, strict=False)), mark) for line, row in rows]
        yield Table(module, header, [e for e in named if e.cells.get(module.NAME_COLUMN)])


def _header(line: str, modules: Sequence[ModuleType]) -> tuple[ModuleType, list[str], str] | None:
    if len(line) > _LONGEST_LINE or not any(each in line for each in SIGNS):
        return None
    for delimiter in filter(line.__contains__, _DELIMITERS):
        cells = line.rpartition("\r")[2].split(delimiter)
        names = [each.strip().strip('"').strip().lower().replace(" ", "_") for each in cells]
        if module := next((each for each in modules if each.is_header(set(names))), None):
            return module, names, delimiter
    return None


def _rows(
    lines: Sequence[str], places: range, width: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """A row that is too short is kept, unless it reads as a line that something else printed."""
    texts = [(at + 1, lines[at].rpartition("\r")[2]) for at in places]
    texts = [(at, each) for at, each in texts if each.strip(f' "{delimiter}')]
    is_printed = any(delimiter not in each and " " in each.strip() for _, each in texts)
    for at, text in (each for each in texts if not each[1].lstrip('"').startswith(("#", "```"))):
        [cells] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
        cells = [each.strip() for each in cells]
        is_prose = " " in cells[0] and not text.startswith('"')
        if (is_prose and len(cells) != width) or (is_printed and len(cells) == 1):
            continue
        if any(cells[width:]):
            raise UserError(
                f"line {at}: {len(cells)} cells under {width} headers; a cell that holds "
                f"{delimiter!r} must be quoted"
            )
        yield at, cells
