"""Writes sheets as an Excel file, within Excel's limits. Text is only ever written as text."""

import itertools
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import polars as pl
import xlsxwriter

from runner.analysis.external.workbook.styles import ALARM, Style, style_of
from runner.analysis.text.files import replacing

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, LONGEST_NAME = 1_048_576, 16_384, 32_767, 31
_SAMPLE = 200
_HEADER = {"bold": True, "bg_color": "#DDE5F0", "bottom": 1, "text_wrap": True, "valign": "top"}
_CLEAR_OF_THE_FILTER = {"align": "right", "indent": 2}


@dataclass(frozen=True)
class Chart:
    """Lines of some `columns` of a sheet against its first, which has `points` dates."""

    title: str
    sheet: str
    columns: dict[str, int]
    points: int


@dataclass(frozen=True)
class Sheet:
    """The first `frozen` columns name a row. A header's first line chooses its column's style,
    unless the row has a `unit`. `rows` is read once."""

    name: str
    headers: Sequence[str]
    rows: Iterable[Sequence[object]]
    frozen: int = 1
    charts: Sequence[Chart] = ()
    differences: bool = False

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, frozen: int = 1) -> Self:
        return cls(name, frame.columns, frame.iter_rows(), frozen)


def write_workbook(path: Path, sheets: Iterable[Sheet], warn: Callable[[str], None]) -> None:
    with replacing(path) as draft, tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(draft, options)
        writer = _BookWriter(book)
        for sheet in sheets:
            writer.add(sheet)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    if writer.cut:
        warn(f"{path}: {writer.cut} texts were cut to Excel's {LONGEST_TEXT:,} characters")


def _width(value: object) -> int:
    is_number = isinstance(value, int | float)
    return max(10, len(f"{value:,.0f}") + 2) if is_number else len(str(value)) + 2


def _styles(sheet: Sheet) -> Callable[[Sequence[object]], list[Style]]:
    """Gives the styles of a row's cells."""

    def by_unit(row: Sequence[object]) -> list[Style]:
        style = style_of(f"[{row[sheet.headers.index('unit')]}]", sheet.differences)
        return [Style() if header == "#order" else style for header in sheet.headers]

    by_column = [style_of(header.partition("\n")[0], sheet.differences) for header in sheet.headers]
    return by_unit if {"unit", "METRIC"} <= set(sheet.headers) else lambda _: by_column


class _BookWriter:
    def __init__(self, book: Any) -> None:
        self._book, self.cut = book, 0
        self._names: dict[str, str] = {}
        self._plain = book.add_format({"align": "left", "indent": 1})
        self._format = cache(self._new_format)
        self._text_header = book.add_format(_HEADER | {"indent": 1})
        self._number_header = book.add_format(_HEADER | _CLEAR_OF_THE_FILTER)

    def add(self, sheet: Sheet) -> None:
        """What does not fit goes on in sheets named `NAME (2)` and so on."""
        rows, names = iter(sheet.rows), range(sheet.frozen)
        rest, room = range(sheet.frozen, len(sheet.headers)), MOST_COLUMNS - sheet.frozen
        blocks = [[*names, *rest[at : at + room]] for at in range(0, len(rest) or 1, room)]
        styles = _styles(sheet)
        sample = list(itertools.islice(rows, min(_SAMPLE, MOST_ROWS - 1)))
        while True:
            pages = [self._page(sheet, block, sample) for block in blocks]
            count = 0
            fitting = itertools.islice(itertools.chain(sample, rows), MOST_ROWS - 1)
            for count, row in enumerate(fitting, start=1):
                for page, block in zip(pages, blocks, strict=True):
                    self._write(page, count, row, block, styles(row))
            for page, block in zip(pages, blocks, strict=True):
                if block:
                    page.autofilter(0, 0, count, len(block) - 1)
            for index, chart in enumerate(sheet.charts):
                offsets = {"x_offset": index % 2 * 650, "y_offset": index // 2 * 330}
                pages[0].insert_chart(count + 2 if count else 0, 0, self._chart(chart), offsets)
            if not (sample := list(itertools.islice(rows, 1))):
                return

    def _page(self, sheet: Sheet, block: list[int], sample: list[Sequence[object]]) -> Any:
        page = self._book.add_worksheet(self._unused(sheet.name))
        self._names.setdefault(sheet.name, page.name)
        if not block:
            return page
        page.freeze_panes(1, min(sheet.frozen, 3))
        page.set_row(0, 15 * max(sheet.headers[column].count("\n") + 1 for column in block) + 3)
        for at, column in enumerate(block):
            header = sheet.headers[column]
            cells = [row[column] for row in sample if row[column] is not None]
            width = max([*map(_width, cells), *(len(line) + 3 for line in header.split("\n"))])
            page.set_column(at, at, min(width, 70) + 1)
            numeric = any(isinstance(cell, int | float) for cell in cells)
            shown = self._number_header if numeric else self._text_header
            page.write_string(0, at, self._text(header), shown)
        return page

    def _write(
        self, page: Any, at: int, row: Sequence[object], block: list[int], styles: list[Style]
    ) -> None:
        for place, column in enumerate(block):
            value = row[column]
            if value is None:
                continue
            style = styles[column]
            if isinstance(value, str):
                alarming = value in style.alarming_words
                shown = self._format("General", True) if alarming else self._plain
                page.write_string(at, place, self._text(value), shown)
            elif isinstance(value, int | float):
                alarming = not style.low <= value <= style.high
                shown = self._format(style.number_format(value), alarming)
                if math.isfinite(value):
                    page.write_number(at, place, float(value), shown)
                elif not math.isnan(value):
                    page.write_string(at, place, str(value), shown)
            else:
                page.write_datetime(at, place, value, self._format("yyyy-mm-dd", False))

    def _text(self, text: str) -> str:
        if len(text) > LONGEST_TEXT // 2 and len(text.encode("utf-16-le")) >= 2 * LONGEST_TEXT:
            self.cut += 1
            kept = text.encode("utf-16-le")[: 2 * (LONGEST_TEXT - 3)]
            return kept.decode("utf-16-le", "ignore") + "..."
        # XlsxWriter would take this for rich text's own XML.
        return f"{text} " if text.endswith("</r>") else text

    def _new_format(self, number_format: str, alarm: bool) -> Any:
        return self._book.add_format({"num_format": number_format, **(ALARM if alarm else {})})

    def _unused(self, wanted: str) -> str:
        taken = {"history", *(page.name.lower() for page in self._book.worksheets())}
        stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", wanted) or "_"
        endings = itertools.chain([""], (f" ({number})" for number in itertools.count(2)))
        names = (stem[: LONGEST_NAME - len(ending)] + ending for ending in endings)
        return next(name for name in names if name.lower() not in taken)

    def _chart(self, chart: Chart) -> Any:
        drawn, sheet = self._book.add_chart({"type": "line"}), self._names[chart.sheet]
        for label, column in chart.columns.items():
            if column < MOST_COLUMNS:
                drawn.add_series({
                    "name": label,
                    "categories": [sheet, 1, 0, chart.points, 0],
                    "values": [sheet, 1, column, chart.points, column],
                    "marker": {"type": "circle", "size": 5},
                })  # fmt: skip
        # With no `!`, a title cannot be taken for a reference to a cell.
        drawn.set_title({"name": chart.title.replace("!", " ")[:250], "name_font": {"size": 11}})
        drawn.set_x_axis({"date_axis": True, "num_format": "yyyy-mm-dd"})
        drawn.set_legend({"position": "bottom"})
        drawn.show_blanks_as("span")
        drawn.set_size({"width": 640, "height": 320})
        return drawn
