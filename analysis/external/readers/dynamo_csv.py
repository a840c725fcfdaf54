"""The CSVs of PyTorch's dynamo benchmarks: those that runs write, and those of expected results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Entry, Status, number
from runner.analysis.external.readers.tables import Row, Table
from runner.analysis.runs.cases import Argument

_DTYPE = re.compile(r"b?float\d+|amp(_\w+)?")
_TELLING = {"accuracy", "speedup", "graph_breaks", "captured_ops", "compilation_latency"}
NAME_COLUMN = "name"
TEXT_COLUMNS = {"dev", "name", "batch_size", "tag", "accuracy"}


def is_header(names: set[str]) -> bool:
    return "name" in names and bool(names & _TELLING or any(map(_DTYPE.fullmatch, names)))


def read_table(table: Table, source: str) -> Iterator[Entry]:
    word_columns = [each for each in table.header if each == "accuracy" or _DTYPE.fullmatch(each)]
    script, settings = dynamo.SCRIPT.search(PurePath(source).name), dynamo.settings_in_name(source)
    if word_columns or "speedup" in table.header:
        settings["test"] = "accuracy" if word_columns else "performance"
    for row in table.rows:
        suite = dynamo.suite_of(row.cells["name"], script[1] if script else None)
        yield from _entries(row, word_columns, suite, settings)


def _entries(
    given_row: Row, word_columns: list[str], suite: str | None, settings: dict[str, Argument]
) -> Iterator[Entry]:
    row, line, batch = given_row.cells, given_row.line, given_row.count("batch_size")
    values = {name: given_row.number(name) for name in row if name not in TEXT_COLUMNS}
    metrics = {key: dynamo.metric(key, value) for key, value in values.items() if value is not None}
    for name in (
        each for each in values if re.fullmatch(r"(?i)[-+]?(inf|infinity|nan)", row[each])
    ):
        metrics[name] = replace(dynamo.metric(name, 0), values=[])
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
            configuration=settings,
        )
