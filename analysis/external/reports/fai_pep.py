"""Glow results as FAI-PEP's result JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from runner.analysis.external.readers.entry import Entry, Quantity

# BenchSummary's figures are no further samples.
_SUMMARY = {"median": "p50", "minimum": "p0", "maximum": "p100"}


def render(entries: Sequence[Entry]) -> str:
    by_key: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for entry in entries:
        is_bench = entry.details["kind"] == "bench"
        configuration = " ".join(map(str, entry.params.values())) if is_bench else ""
        for key, record in _records(entry):
            if known := by_key[key].get(configuration):
                known["values"] += record["values"]
            else:
                by_key[key][configuration] = record
    sources = list(dict.fromkeys(entry.source for entry in entries))
    result: dict[str, Any] = {"meta": {"sources": sources}}
    for key, configurations in by_key.items():
        for configuration, record in configurations.items():
            suffix = f" [{configuration}]" if len(configurations) > 1 else ""
            result[key + suffix] = {**record, "metric": record["metric"] + suffix}
    return json.dumps(result, indent=2) + "\n"


def _records(entry: Entry) -> Iterator[tuple[str, dict[str, Any]]]:
    kind, metrics = entry.details["kind"], entry.metrics
    if kind == "bench":
        units = {name.split()[-1]: metric.unit for name, metric in metrics.items()}
        metrics = {name: metrics.get(name, Quantity(unit, [])) for name, unit in units.items()}
    if kind == "record":
        metrics = metrics or {"value": Quantity("", [])}
    for name, metric in metrics.items():
        type_, label = _naming(entry, name)
        read = {"type": type_, "metric": label, "unit": metric.unit, "values": list(metric.values)}
        record = entry.details.get("record", {}) | read
        summaries = {short: entry.value(f"{word} {name}") for word, short in _SUMMARY.items()}
        if given := {short: value for short, value in summaries.items() if value is not None}:
            record["bench_summary"] = given
        yield label if kind == "repro" else f"{type_} {label}", record


def _naming(entry: Entry, metric: str) -> tuple[str, str]:
    """The record's type and metric."""
    name, params = entry.name, entry.params
    match entry.details["kind"]:
        case "bench":
            return "NET" if metric == "runtime" else "SECONDARY", f"{name}:{metric}"
        case "repro":
            return "NET", metric
        case "net_runner":
            backend = params.get("backend", "unknown")
            card = "card" if "card" in params else ""
            percentile = "" if metric == "latency" else metric
            words = [str(backend), "net_runner", card, name, percentile]
            return "NET" if backend == "glow" else "SECONDARY", " ".join(filter(None, words))
        case "error":
            return "NET", f"{name.removesuffix('abs error')} abs error {metric}".strip()
        case "trace":
            return "NET" if name == "inference_e2e" else "SECONDARY", name
        case "record":
            return str(params["type"]), name
    return "SECONDARY", f"{name} {metric}"
