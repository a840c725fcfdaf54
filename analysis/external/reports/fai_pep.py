"""Glow results as FAI-PEP's result JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from analysis.external.readers.entry import Entry, Metric

# BenchSummary's figures are no further samples.
_SUMMARY = {"median": "p50", "minimum": "p0", "maximum": "p100"}


def render(entries: Sequence[Entry]) -> str:
    by_key: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for entry in entries:
        configuration = (
            " ".join(str(each) for each in entry.params.values())
            if entry.details["kind"] == "bench"
            else ""
        )
        for key, record in _records(entry):
            if known := by_key[key].get(configuration):
                known["values"] += record["values"]
            else:
                by_key[key][configuration] = record
    result: dict[str, Any] = {
        "meta": {"sources": list(dict.fromkeys(each.source for each in entries))}
    }
    for key, configurations in by_key.items():
        for configuration, record in configurations.items():
            suffix = f" [{configuration}]" if len(configurations) > 1 else ""
            result[key + suffix] = {**record, "metric": record["metric"] + suffix}
    return json.dumps(result, indent=2) + "\n"


def _records(entry: Entry) -> Iterator[tuple[str, dict[str, Any]]]:
    kind, metrics = entry.details["kind"], entry.metrics
    if kind == "bench":
        metrics = {
            last: metrics.get(last, Metric(m.unit, []))
            for name, m in metrics.items()
            if (last := name.split()[-1])
        }
    if kind == "record":
        metrics = metrics or {"value": Metric("", [])}
    for name, metric in metrics.items():
        type_, label = _naming(entry, name)
        record = {
            **entry.details.get("record", {}),
            "type": type_,
            "metric": label,
            "unit": metric.unit,
            "values": list(metric.values),
        }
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
            words = [
                str(backend),
                "net_runner",
                "card" * ("card" in params),
                name,
                metric * (metric != "latency"),
            ]
            return "NET" if backend == "glow" else "SECONDARY", " ".join(filter(None, words))
        case "error":
            return "NET", f"{name.removesuffix('abs error')} abs error {metric}".strip()
        case "trace":
            return "NET" if name == "inference_e2e" else "SECONDARY", name
        case "record":
            return str(params["type"]), name
    return "SECONDARY", f"{name} {metric}"
