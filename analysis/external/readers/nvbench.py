"""NVBench's JSON, from version 1.0 of its format. A state is one setting of a benchmark's axes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import finite, number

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
    cards = {device["id"]: device["name"] for device in document["devices"] or ()}
    for benchmark in document["benchmarks"]:
        name = str(benchmark["name"])
        for state in benchmark["states"] or ():
            axes = _named(state["axis_values"] or ())
            where = {"device": state.get("device"), "gpu": cards.get(state.get("device"))}
            entry = partial(Entry, "nvbench", name, 1, params=axes, configuration=where)
            if state.get("is_skipped"):  # As a state is that throws.
                yield entry(Status.UNKNOWN, f"skipped: {state.get('skip_reason', '')}")
            else:
                yield entry(metrics=dict(_metrics(state["summaries"] or ())))


def _metrics(summaries: Any) -> Iterator[tuple[str, Quantity]]:
    for summary in summaries:
        if summary["tag"] in _METRICS:
            name, unit, better = _METRICS[summary["tag"]]
            value = number(_named(summary["data"]).get("value", ""))
            yield name, Quantity(unit, finite([value]), better)


def _named(fields: Any) -> dict[str, Any]:
    """Numbers are written as strings."""
    return {field["name"]: str(field["value"]) for field in fields}
