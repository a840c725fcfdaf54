"""hyperfine's exports. Each time is that of a process, and so an independent repeat."""

from collections.abc import Iterator
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Metric, Status, finite
from runner.analysis.external.readers.tables import Table

NAME_COLUMN = "command"
TEXT_COLUMNS = {"command"}


def is_document(document: Any) -> bool:
    return {"command", "mean"} <= set(document["results"][0])


def read_document(document: Any) -> Iterator[Entry]:
    for result in document["results"]:
        name = str(result["command"])
        params: dict[str, Any] = {k: str(v) for k, v in result.get("parameters", {}).items()}
        # A failing command is timed too, under --ignore-failure. A signal leaves no code.
        if bad := [each for each in result.get("exit_codes", []) if each != 0]:
            reason = "a signal ended it" if bad[0] is None else f"it exited with {bad[0]}"
            yield Entry("hyperfine", name, 1, Status.FAILED, reason, params)
            continue
        times = finite(result.get("times") or [])
        values = times or finite([result.get("median", result["mean"])])
        metrics = {"time": Metric("s", values, Better.LOWER, times or None)}
        if memory := finite(result.get("memory_usage_byte") or []):
            metrics["memory"] = Metric("B", memory, None, memory)
        yield Entry("hyperfine", name, 1, params=params, metrics=metrics)


def is_header(names: set[str]) -> bool:
    return {"command", "mean", "median", "user", "system"} <= names


def read_table(table: Table, _source: str) -> Iterator[Entry]:
    for row in table.rows:
        given = {k: v for k, v in row.cells.items() if k.startswith("parameter_")}
        params: dict[str, Any] = {k.removeprefix("parameter_"): v for k, v in given.items()}
        metrics = {"time": Metric("s", finite([row.number("median")]), Better.LOWER)}
        yield Entry("hyperfine", row.cells["command"], row.line, params=params, metrics=metrics)
