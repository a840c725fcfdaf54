"""NVBench's JSON, from version 1.0 of its format. A state is one setting of a benchmark's axes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Metric, Status, finite, number

# By the tag of a summary. The CPU's time around a cold launch only adds the launch to the GPU's.
_METRICS = {
    "nv/cold/time/gpu/mean": ("gpu_time", "s", Better.LOWER),
    "nv/batch/time/gpu/mean": ("batch_gpu_time", "s", Better.LOWER),
    "nv/cpu_only/time/cpu/mean": ("cpu_only_time", "s", Better.LOWER),
    "nv/cold/time/cpu/mean": ("cpu_time", "s", None),
    "nv/cold/time/gpu/stdev/relative": ("gpu_noise", "share", None),
    "nv/cold/bw/item_rate": ("items_per_second", "items/s", None),
    "nv/cold/bw/global/bytes_per_second": ("bytes_per_second", "B/s", None),
}


def is_document(document: Any) -> bool:
    return "devices" in document and "states" in document["benchmarks"][0]


def read_document(document: Any) -> Iterator[Entry]:
    cards = {each["id"]: each["name"] for each in document["devices"] or ()}
    for benchmark in document["benchmarks"]:
        for state in benchmark["states"] or ():
            axes: dict[str, Any] = {e["name"]: str(e["value"]) for e in state["axis_values"] or ()}
            where = {"device": state.get("device"), "gpu": cards.get(state.get("device"))}
            entry = partial(
                Entry, "nvbench", str(benchmark["name"]), 1, params=axes, configuration=where
            )
            if state.get("is_skipped"):  # As a state is that throws.
                yield entry(Status.UNKNOWN, f"skipped: {state.get('skip_reason', '')}")
            else:
                yield entry(metrics=dict(_metrics(state["summaries"] or ())))


def _metrics(summaries: Any) -> Iterator[tuple[str, Metric]]:
    """Numbers are written as strings."""
    for summary in summaries:
        if summary["tag"] in _METRICS:
            name, unit, better = _METRICS[summary["tag"]]
            values = (number(str(e["value"])) for e in summary["data"] if e["name"] == "value")
            yield name, Metric(unit, finite(values), better)
