"""Tables and paragraphs for terminals, Markdown and CSV. Users' text stays text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from tabulate import tabulate

WIDTH = 100
_GAP = 2
_BELOW = " " * 8
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NUMERIC = re.compile(r"[-+]?[\d.,]+ ?[A-Za-z%]{0,2}( slower| faster)?( \(.*\))?")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, references, emoji and links after it has removed backslashes. It leaves
# them alone only in code.
_ACTIVE_WORDS = re.compile(r"(?<!\S)(\S*(?:@\w|#\d|:[\w+-]+:|://|www\.|\bGH-\d)\S*)")


def printable(text: str) -> str:
    """With control characters, which a terminal would obey and XML forbids, spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def paragraph(text: str, first: str = "", rest: str | None = None) -> str:
    indent = " " * len(first) if rest is None else rest
    return textwrap.fill(
        one_line(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def text_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The last column wraps. If it is left too little room, it goes below its row instead."""
    lines = [[one_line(cell) for cell in row] for row in (headers, *rows)]
    *columns, last = zip(*lines, strict=True)
    room = WIDTH - sum(max(map(len, column)) + _GAP for column in columns)
    if room >= max(map(len, " ".join(last).split()), default=1):
        wrapped = partial(textwrap.fill, width=room, break_on_hyphens=False)
        return _tabulated([[*row[:-1], wrapped(row[-1])] for row in lines])
    shown = _tabulated([row[:-1] for row in lines]).splitlines()
    parts = []
    for line, below in zip(shown, last, strict=True):
        parts += [*textwrap.wrap(line, WIDTH, subsequent_indent=_BELOW), paragraph(below, _BELOW)]
    return "\n".join(filter(None, parts))


def _tabulated(lines: list[list[str]]) -> str:
    table = tabulate(lines, tablefmt="plain", disable_numparse=True, colalign=_alignment(lines))
    return "\n".join(line.rstrip() for line in table.splitlines())


def _alignment(lines: list[list[str]]) -> list[str]:
    return [
        "right" if all(_NUMERIC.fullmatch(cell) for cell in column[1:] if cell) else "left"
        for column in zip(*lines, strict=True)
    ]


def markdown_text(text: str) -> str:
    """Renders as typed: no markup, link, emoji or mention that would notify someone."""
    parts = _ACTIVE_WORDS.split(one_line(text))
    return "".join(
        markdown_code(part) if index % 2 else _MARKUP.sub(r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )


def markdown_code(text: str) -> str:
    text = one_line(text)
    ticks, space = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def markdown_block(code: str, language: str) -> str:
    ticks = _ticks(code, 3)
    return f"{ticks}{language}\n{printable(code).rstrip()}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [list(row) for row in (headers, *rows)]
    rule = ["--:" if side == "right" else "---" for side in _alignment(lines)]
    # A bar ends a cell even within code, where nothing else is escaped.
    cells = [[re.sub(r"(?<!\\)\|", r"\\|", markdown_text(cell)) for cell in row] for row in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))


def csv_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    delimiter: str = ",",
    line_end: str = "\n",
) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator=line_end).writerows(
        [_csv_cell(cell) for cell in row] for row in (headers, *rows)
    )
    return buffer.getvalue()


def csv_records(rows: Sequence[Mapping[str, object]]) -> str:
    """A column for each key that any row has."""
    headers = list(dict.fromkeys(key for row in rows for key in row))
    return csv_table(headers, ([row.get(key) for key in headers] for row in rows))


def _csv_cell(value: object) -> object:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    is_formula = re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"-[\d.]*", text)
    return f"'{text}" if is_formula else text
