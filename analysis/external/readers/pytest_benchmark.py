"""pytest-benchmark's result files. The rounds of one test are not independent repeats."""

from collections.abc import Iterator
from typing import Any

from analysis.external.readers.entry import Better, Entry, Metric, Status, finite

_OTHER_STATISTICS = {
    "min": "s",
    "median": "s",
    "mean": "s",
    "max": "s",
    "stddev": "s",
    "ops": "1/s",
    "rounds": "count",
}


def is_document(document: Any) -> bool:
    return "machine_info" in document and isinstance(document["benchmarks"], list)


def read_document(document: Any) -> Iterator[Entry]:
    for benchmark in document["benchmarks"]:
        name, stats = (
            str(benchmark.get("fullname") or benchmark["name"]),
            benchmark.get("stats") or {},
        )
        details = {"group": benchmark.get("group"), "params": benchmark.get("params")}
        if times := finite(stats.get("data") or [stats.get("median", stats.get("mean"))]):
            metrics = {"time": Metric("s", times, Better.LOWER)}
            metrics |= {
                key: Metric(unit, finite([stats[key]]))
                for key, unit in _OTHER_STATISTICS.items()
                if key in stats
            }
            yield Entry("pytest-benchmark", name, 1, metrics=metrics, details=details)
        else:
            yield Entry(
                "pytest-benchmark", name, 1, Status.UNKNOWN, "no statistics", details=details
            )
