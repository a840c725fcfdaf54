"""Google Benchmark's result files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from analysis.external.readers.entry import SECONDS, Better, Entry, Metric, Status, finite

_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_BOOKKEEPING = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}


def is_document(document: Any) -> bool:
    return "context" in document and isinstance(document["benchmarks"], list)


def read_document(document: Any) -> Iterator[Entry]:
    rows = document["benchmarks"]
    names = {str(each["name"]) for each in rows}
    repetitions: dict[str, list[Any]] = defaultdict(list)
    aggregates: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in rows:
        name = str(row["name"])
        # Old versions mark an aggregate by its name alone.
        suffixed = _AGGREGATE.fullmatch(name) if "run_type" not in row else None
        if row.get("aggregate_name"):
            aggregates[str(row.get("run_name", name))][row["aggregate_name"]] = row
        elif suffixed and (suffixed[1] in names or f"{suffixed[1]}_stddev" in names):
            aggregates[suffixed[1]][suffixed[2]] = row
        else:
            repetitions[name].append(row)
    for name, found in aggregates.items():  # As --benchmark_report_aggregates_only leaves them.
        if name not in repetitions and (row := found.get("median") or found.get("mean")):
            repetitions[name] = [row]
    return (_entry(name, own) for name, own in repetitions.items())


def _entry(name: str, rows: list[Any]) -> Entry:
    entry = partial(Entry, "google-benchmark", name, 1)
    for row in rows:
        if row.get("error_occurred"):
            return entry(Status.FAILED, str(row.get("error_message", "error")))
        if row.get("skipped"):
            return entry(Status.UNKNOWN, f"skipped: {row.get('skip_message', '')}")
    unit, metrics = rows[0].get("time_unit", "ns"), {}
    for key in [each for each in rows[0] if each not in _BOOKKEEPING]:
        values = finite(each.get(key) for each in rows)
        if values and key in ("real_time", "cpu_time"):
            values = [
                v * (SECONDS[row.get("time_unit", "ns")] / SECONDS[unit])
                for row in rows
                for v in finite([row.get(key)])
            ]
            # With manual timing, the CPU time is not what the benchmark is about.
            judged = key == "real_time" or not re.search("/(manual|real)_time", name)
            metrics[key] = Metric(unit, values, Better.LOWER if judged else None, values)
        elif values:
            better = Better.HIGHER if key in _RATES else None
            metrics[key] = Metric(_RATES.get(key, "counter"), values, better, values)
    return entry(metrics=metrics)
