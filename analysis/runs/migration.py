"""Brings a record of an earlier release to today's form, so that no live type knows of it."""

from typing import Any


def migrated_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """`flush_l2` made the cache cold on GPUs alone."""
    settings = dict(stored)
    if settings.pop("flush_l2", False) and settings.get("cache") != "cold":
        settings["cache"] = "cold-cuda"
    return settings


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Fields that were only added need nothing here: they take their defaults."""
    if stored["kind"] == "measurement" and (mismatch := stored.get("mismatch")):
        return stored | {"outputs": {"mismatch": mismatch}}
    if stored["kind"] == "case" and "load" not in stored:
        return stored | {"load": _loader_of(stored)}
    return stored


def _loader_of(case: dict[str, Any]) -> dict[str, Any]:
    if model := case.get("model"):
        return {"kind": "replay" if case.get("call") else "step", "model": model}
    has_arrays = case["inputs"] or case.get("makes")
    is_printed = not has_arrays and set(case.get("args", ())) == {"metric", "unit"}
    return {"kind": "printed" if is_printed else "statement"}
