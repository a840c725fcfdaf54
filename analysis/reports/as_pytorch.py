"""Records for PyTorch's benchmark database, in version 3 of its schema.

The schema has no unit, so each metric's name carries one, and `extra_info` takes only strings.
"""

import json
import math
from collections.abc import Iterator
from typing import Any

from runner.analysis.findings.summary import Summary
from runner.analysis.runs.case_export import database_inputs
from runner.analysis.runs.metrics import Metric
from runner.analysis.verdicts.results import Result

# A metric's name, its unit, and how many of those a second or a byte is, where the database has
# known it by others than its own.
_NAMES = {
    Metric.TIME: ("latency", "us", 1e6),
    Metric.FRESH: ("latency on a fresh input", "us", 1e6),
    Metric.MEMORY: ("peak memory", "MB", 1e-6),
    Metric.FIRST_CALL: ("first call latency", "s", 1),
}


def render(summary: Summary) -> str:
    records = [record for result in summary.results for record in _records(summary, result)]
    return json.dumps(records) + "\n"


def _records(summary: Summary, result: Result) -> Iterator[dict[str, Any]]:
    if not result.ratio:
        return
    case, manifest, measurements = result.case, summary.manifest, result.measurements
    builds = {
        f"{name}_{key}": getattr(side.build, key)
        for name, side in (("ref", manifest.ref), ("new", manifest.new))
        for key in ("version", "commit")
    }
    host, ruling = manifest.host, summary.gate.ruling
    arch = host.gpus[0] if case.device == "cuda" and host.gpus else host.cpu
    mode, inputs = database_inputs(case)
    common = {
        "benchmark": {
            "name": "runner",
            "mode": mode,
            "dtype": case.features.get("dtype", ""),
            "extra_info": {"device": case.device, "arch": arch, "gate": ruling, **builds},
        },
        "model": {
            "name": f"{case.op} {case.summary} [{case.id}]",
            "type": "micro-benchmark",
            "origins": [manifest.new.build.library],
            "extra_info": _strings({"op": case.op, "stmt": case.stmt, **case.params()}),
        },
        "inputs": inputs,
    }
    judged = {"verdict": result.verdict.value, "low": result.ratio.low, "high": result.ratio.high}
    what, unit, scale = _NAMES.get(case.metric, (case.metric.label, case.metric.unit, 1))
    for name, values in (
        (f"{what} ({unit})", [scale * taken.amounts[1] for taken in measurements]),
        (f"reference {what} ({unit})", [scale * taken.amounts[0] for taken in measurements]),
        (f"{what} ratio", [math.exp(taken.sample[0]) for taken in measurements]),
    ):
        metric = {"name": name, "benchmark_values": values, "extra_info": _strings(judged)}
        yield {**common, "metric": metric}


def _strings(values: dict[str, Any]) -> dict[str, str]:
    others = {key: json.dumps(value) for key, value in values.items() if not isinstance(value, str)}
    return values | others
