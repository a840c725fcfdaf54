"""The CSVs of PyTorch's dynamo benchmarks: those that runs write, and those of expected results."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import PurePath

from analysis.errors import UserError
from analysis.external.readers import dynamo
from analysis.external.readers.entry import Entry, Status, number
from analysis.runs.cases import Argument

_DTYPE = re.compile(r"b?float\d+|amp(_\w+)?")
_TELLING = {"accuracy", "speedup", "graph_breaks", "captured_ops", "compilation_latency"}
_NOT_METRICS = {"dev", "name", "batch_size", "tag", "accuracy"}
_LINES_BEFORE_HEADER = 20


def find_header(text: str) -> tuple[int, str] | None:
    """The header's line, counted from 0, and its delimiter."""
    for index, line in enumerate(text[:50_000].split("\n")[:_LINES_BEFORE_HEADER]):
        for delimiter in ",;\t":
            names = {_column(each) for each in line.split(delimiter)}
            if "name" in names and (names & _TELLING or any(map(_DTYPE.fullmatch, names))):
                return index, delimiter
    return None


def _column(text: str) -> str:
    return text.strip().strip('"').strip().lower().replace(" ", "_")


def read(text: str, source: str) -> Iterator[Entry]:
    if not (found := find_header(text)):
        raise UserError("it has no header with `name` and a column such as `accuracy` or `speedup`")
    skipped, delimiter = found
    table = io.StringIO(text.split("\n", skipped)[-1], newline="")
    rows = csv.reader(table, delimiter=delimiter, skipinitialspace=True)
    header = list(map(_column, next(rows)))
    word_columns = [each for each in header if each == "accuracy" or _DTYPE.fullmatch(each)]
    script = dynamo.SCRIPT.search(PurePath(source).name)
    for cells in rows:
        cells = [each.strip() for each in cells]
        if any(cells) and not cells[0].startswith("#") and list(map(_column, cells)) != header:
            if delimiter != ",":
                cells = [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", each) for each in cells]
            row = dict(zip(header, cells, strict=False))
            suite = dynamo.suite_of(row.get("name", ""), script[1] if script else None)
            yield from _entries(row, word_columns, skipped + rows.line_num, suite)


def _entries(
    row: dict[str, str], word_columns: list[str], line: int, suite: str | None
) -> Iterator[Entry]:
    values = {name: number(cell) for name, cell in row.items() if name not in _NOT_METRICS}
    metrics = {key: dynamo.metric(key, value) for key, value in values.items() if value is not None}
    batch = number(row.get("batch_size", ""))
    given = (("device", row.get("dev")), ("batch_size", batch), ("tag", row.get("tag")))
    params: dict[str, Argument] = {name: value for name, value in given if value}
    # A load failure or a timeout leaves a row of zeros, or a word where the speed-up belongs.
    measured = batch != 0 and values.get("speedup") != 0
    results = {column: row.get(column) or "no result" for column in word_columns}
    if not results and values.get("speedup", 0) is None:
        results[""] = row["speedup"] or "no result"
    elif not results:
        results[""] = "fail_to_run" if not measured else dynamo.MEASURED if metrics else "no result"
    for column, word in results.items():
        word = "fail_to_run" if number(word) == 0 else word
        status = dynamo.status_of(word)
        yield Entry(
            "dynamo",
            row.get("name", ""),
            line,
            status,
            None if status is Status.OK else word,
            {**params, "dtype": column} if _DTYPE.fullmatch(column) else params,
            metrics if measured else {},
            {"suite": suite, "result": word},
        )
