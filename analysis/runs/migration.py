"""Brings a record of an earlier release to today's form, so that no live type knows of it."""

from typing import Any


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Fields that were only added need nothing here: they take their defaults."""
    if stored["kind"] == "measurement" and (mismatch := stored.get("mismatch")):
        return stored | {"outputs": {"mismatch": mismatch}}
    return stored
