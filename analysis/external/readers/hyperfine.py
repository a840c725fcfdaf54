"""hyperfine's exports. Each time is that of a process, and so an independent repeat."""

from collections.abc import Iterator
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.external.readers.tables import CsvTable
from runner.analysis.text.numbers import finite

NAME_COLUMN = "command"
TEXT_COLUMNS = {"command"}


def is_document(document: Any) -> bool:
    return {"command", "mean"} <= set(document["results"][0])


def read_document(document: Any) -> Iterator[Entry]:
    for result in document["results"]:
        name = str(result["command"])
        parameters = result.get("parameters", {})
        params: dict[str, Any] = {key: str(value) for key, value in parameters.items()}
        # A failing command is timed too, under --ignore-failure. A signal leaves no code.
        if bad := [code for code in result.get("exit_codes", []) if code != 0]:
            reason = "a signal ended it" if bad[0] is None else f"it exited with {bad[0]}"
            yield Entry("hyperfine", name, 1, Status.FAILED, reason, params)
            continue
        times = finite(result.get("times") or [])
        values = times or finite([result.get("median", result["mean"])])
        metrics = {"time": Quantity("s", values, Better.LOWER, times or None)}
        if memory := finite(result.get("memory_usage_byte") or []):
            metrics["memory"] = Quantity("B", memory, None, memory)
        yield Entry("hyperfine", name, 1, params=params, metrics=metrics)


def is_header(names: set[str]) -> bool:
    return {"command", "mean", "median", "user", "system"} <= names


def read_table(table: CsvTable, _source: str) -> Iterator[Entry]:
    for row in table.rows:
        columns = [column for column in row.cells if column.startswith("parameter_")]
        params: dict[str, Any] = {key.removeprefix("parameter_"): row.cells[key] for key in columns}
        metrics = {"time": Quantity("s", finite([row.number("median")]), Better.LOWER)}
        yield Entry("hyperfine", row.cells["command"], row.line, params=params, metrics=metrics)
