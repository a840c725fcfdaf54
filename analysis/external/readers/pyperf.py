"""pyperf's result files. Each run is a process, and so an independent repeat."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import finite

_SETTINGS = {"hostname": "machine", "python_version": "python"}


def is_document(document: Any) -> bool:
    return "runs" in document["benchmarks"][0]


def read_document(document: Any) -> Iterator[Entry]:
    for benchmark in document["benchmarks"]:
        metadata = document.get("metadata", {}) | benchmark.get("metadata", {})
        name, unit = str(metadata.get("name", "")), str(metadata.get("unit", "second"))
        # Calibration runs have no values. Before format 1.0 they were called samples.
        runs = [finite(run.get("values") or run.get("samples") or []) for run in benchmark["runs"]]
        given = [key for key in _SETTINGS if key in metadata]
        settings: dict[str, Any] = {_SETTINGS[key]: str(metadata[key]) for key in given}
        entry = partial(Entry, "pyperf", name, 1, configuration=settings)
        if values := [value for run in runs for value in run]:
            medians = [statistics.median(run) for run in runs if run]
            metric = Quantity(unit, values, Better.LOWER, medians)
            yield entry(metrics={"time" if unit == "second" else "size": metric})
        else:
            yield entry(Status.UNKNOWN, "only calibration runs")
