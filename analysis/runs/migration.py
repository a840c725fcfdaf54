"""Brings a record of an earlier release to today's form, so that no live type knows of it."""

from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.runs.codec import from_plain
from runner.analysis.runs.metrics import Metric, first_call_values, gauged_peaks, peak_values
from runner.analysis.runs.records import Timings


def migrated_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """`flush_l2` made the cache cold on GPUs alone, and an accept entry went for every metric."""
    settings = dict(stored)
    if entries := settings.get("accepted"):
        measured = settings.get("metrics") or ["time"]
        settings["accepted"] = [
            entry | {"metric": metric}
            for entry in entries
            for metric in ([entry["metric"]] if entry.get("metric") else measured)
        ]
    if settings.pop("flush_l2", False) and settings.get("cache") != "cold":
        settings["cache"] = "cold-cuda"
    return settings


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Fields that were only added need nothing here: they take their defaults."""
    if (metric := stored.get("metric", Metric.TIME)) not in set(Metric):
        raise UserError(f"the run has the metric {metric!r}; upgrade runner to read it")
    if stored["kind"] == "measurement" and "adaptive" not in stored:
        return stored | _measurement_fields(stored)
    if stored["kind"] == "reproducer" and "amounts" not in stored:
        metric = Metric.MEMORY if stored.get("peaks") else Metric.TIME
        return stored | {"amounts": stored.get("peaks") or stored.get("seconds"), "metric": metric}
    if stored["kind"] == "case" and "load" not in stored:
        return stored | {"load": _loader_of(stored)}
    return stored


def _loader_of(case: dict[str, Any]) -> dict[str, Any]:
    if model := case.get("model"):
        return {"kind": "replay" if case.get("call") else "step", "model": model}
    has_arrays = case["inputs"] or case.get("makes")
    is_printed = not has_arrays and set(case.get("args", ())) == {"metric", "unit"}
    return {"kind": "printed" if is_printed else "statement"}


def _measurement_fields(stored: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"adaptive": bool(stored.get("loads"))}
    if mismatch := stored.get("mismatch"):
        fields["outputs"] = {"mismatch": mismatch}
    if peaks := stored.get("peaks"):
        fields["gauged"] = gauged_peaks(peak_values(**peaks["ref"]), peak_values(**peaks["new"]))
    if starts := stored.get("starts"):
        values = {
            side: first_call_values(from_plain(Timings, stored[side]).median, **start)
            for side, start in zip(("ref", "new"), starts, strict=True)
        }
        fields["gauged"] = Metric.FIRST_CALL.gauged(values)
    return fields
