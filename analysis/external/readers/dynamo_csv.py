"""The CSVs of PyTorch's dynamo benchmarks: those that runs write, and those of expected results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.external.readers.tables import CsvRow, CsvTable
from runner.analysis.runs.cases import Argument
from runner.analysis.text.numbers import number

_DTYPE = re.compile(r"b?float\d+|amp(_\w+)?")
_NOT_FINITE = re.compile(r"(?i)[-+]?(inf|infinity|nan)")
_TELLING = {"accuracy", "speedup", "graph_breaks", "captured_ops", "compilation_latency"}
NAME_COLUMN = "name"
TEXT_COLUMNS = {"dev", "name", "batch_size", "tag", "accuracy"}


def is_header(names: set[str]) -> bool:
    return "name" in names and bool(names & _TELLING or any(map(_DTYPE.fullmatch, names)))


def read_table(table: CsvTable, source: str) -> Iterator[Entry]:
    word_columns = [name for name in table.header if name == "accuracy" or _DTYPE.fullmatch(name)]
    script, settings = dynamo.SCRIPT.search(PurePath(source).name), dynamo.settings_in_name(source)
    if word_columns or "speedup" in table.header:
        settings["test"] = "accuracy" if word_columns else "performance"
    for row in table.rows:
        suite = dynamo.suite_of(row.cells["name"], script[1] if script else None)
        yield from _entries(row, word_columns, suite, settings)


def _entries(
    row: CsvRow, word_columns: list[str], suite: str | None, settings: dict[str, Argument]
) -> Iterator[Entry]:
    cells, batch = row.cells, row.count("batch_size")
    values = {name: row.number(name) for name in cells if name not in TEXT_COLUMNS}
    metrics = {key: dynamo.metric(key, value) for key, value in values.items() if value is not None}
    for name in values:
        if _NOT_FINITE.fullmatch(cells[name]):
            metrics[name] = replace(dynamo.metric(name, 0), values=[])
    given = {"device": cells.get("dev"), "batch_size": batch, "tag": cells.get("tag")}
    params: dict[str, Argument] = {name: value for name, value in given.items() if value}
    # A load failure or a timeout leaves a row of zeros, or a word where the speed-up belongs.
    measured = batch != 0 and values.get("speedup") != 0
    if word_columns:
        words = {column: cells.get(column) for column in word_columns}
    elif values.get("speedup", 0) is None:
        words = {"speedup": cells["speedup"]}
    else:
        words = {"": "fail_to_run" if not measured else dynamo.MEASURED if metrics else None}
    entry = partial(Entry, "dynamo", cells["name"], row.line, configuration=settings)
    for column, written in words.items():
        word = "fail_to_run" if number(written or "") == 0 else written or "no result"
        status, details = dynamo.status_of(word), {"suite": suite, "result": word}
        reason = None if status is Status.OK else word
        key = {**params, "dtype": column} if _DTYPE.fullmatch(column) else params
        yield entry(status, reason, key, metrics if measured else {}, details)
