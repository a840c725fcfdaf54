"""PyTorch's operator_benchmark: --output-csv and --output-json. Its times are in microseconds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity
from runner.analysis.external.readers.tables import CsvTable
from runner.analysis.text.numbers import finite

NAME_COLUMN = "case_name"
TEXT_COLUMNS = {"benchmarking_framework", "benchmarking_module_name", "case_name", "tag"}


def is_document(document: Any) -> bool:
    return {"test_name", "latency"} <= set(document[0])


def read_document(document: Any) -> Iterator[Entry]:
    for test in document:
        figures = map(test.get, ("latency", "peak memory", "memory bandwidth"))
        runtime = test.get("runtime") or test.get("mode")
        yield _entry(str(test["test_name"]), test.get("run") == "Backward", 1, runtime, *figures)


def is_header(names: set[str]) -> bool:
    return {"case_name", "execution_time"} <= names


def read_table(table: CsvTable, _source: str) -> Iterator[Entry]:
    for row in table.rows:
        name, backward = row.cells["case_name"], row.cells.get("run_backward", "")
        figures = map(row.number, ("execution_time", "peak_memory_(kb)", "memory_bandwidth_(gb/s)"))
        is_backward = backward.lower() == "true" or name.endswith("_BACKWARD")
        yield _entry(name.removesuffix("_BACKWARD"), is_backward, row.line, None, *figures)


def _entry(name: str, is_backward: bool, line: int, runtime: str | None, *figures: Any) -> Entry:
    """A figure that it lacks is written as 0. On a CPU, its peak memory is the whole process's."""
    latency, memory, bandwidth = (finite([figure or None]) for figure in figures)
    metrics = {"latency": Quantity("us", latency, Better.LOWER)}
    if memory:
        metrics["peak memory"] = Quantity("kB", memory)
    if bandwidth:
        metrics["memory bandwidth"] = Quantity("GB/s", bandwidth)
    entry = partial(Entry, "operator_benchmark", name, line, configuration={"runtime": runtime})
    return entry(params={"run": "backward" if is_backward else "forward"}, metrics=metrics)
