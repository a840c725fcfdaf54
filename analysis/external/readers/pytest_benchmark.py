"""pytest-benchmark's result files. The rounds of one test are not independent repeats."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import finite

_TIMES = ("min", "median", "mean", "max", "stddev")
_UNITS = dict.fromkeys(_TIMES, "s") | {"ops": "1/s", "rounds": "count"}


def is_document(document: Any) -> bool:
    return "machine_info" in document and isinstance(document["benchmarks"], list)


def read_document(document: Any) -> Iterator[Entry]:
    host = document["machine_info"] or {}
    python = f"{host.get('python_implementation', '')} {host.get('python_version', '')}".strip()
    machine = str(host.get("node") or "")
    settings: dict[str, Any] = {"machine": machine or None, "python": python or None}
    for benchmark in document["benchmarks"]:
        name = str(benchmark.get("fullname") or benchmark["name"])
        stats = benchmark.get("stats") or {}
        details = {"group": benchmark.get("group"), "params": benchmark.get("params")}
        entry = partial(Entry, "pytest-benchmark", name, 1, details=details, configuration=settings)
        if times := finite(stats.get("data") or [stats.get("median", stats.get("mean"))]):
            given = [key for key in _UNITS if key in stats]
            rest = {key: Quantity(_UNITS[key], finite([stats[key]])) for key in given}
            yield entry(metrics={"time": Quantity("s", times, Better.LOWER), **rest})
        else:
            yield entry(Status.UNKNOWN, "no statistics")
