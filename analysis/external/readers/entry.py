"""What every reader gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from runner.analysis.runs.cases import Argument
from runner.analysis.text.units import SECONDS

# Possessive, so that a long run of digits is never scanned twice.
NUMBER = r"[-+]?+(?:\d{1,30}+\.?+\d{0,30}+|\.\d{1,30}+)(?:[eE][-+]?+\d{1,2}+)?+"
GROUPED = rf"\d{{1,3}}(?:,\d{{3}}){{1,9}}+(?!\d)(?:\.\d{{1,30}}+)?+|{NUMBER}"
Key = tuple[str, str, str]


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


@dataclass(frozen=True)
class Metric:
    """Only a metric with a direction is compared.

    `repeats` has one value per repetition that the harness made independently. It is None where
    the values only add up to one result, as the rounds of one loop do.
    """

    unit: str
    values: list[float]
    better: Better | None = None
    repeats: list[float] | None = None


@dataclass(frozen=True)
class Entry:
    """One benchmark's result. `name` and `params` identify it; `details` only describe it.

    `configuration` has the settings that it ran under, which identify it where they vary.
    """

    producer: str
    name: str
    line: int
    status: Status = Status.OK
    reason: str | None = None
    params: dict[str, Argument] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    configuration: dict[str, Argument] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.producer, self.name, repr(sorted(self.params.items()))

    @property
    def label(self) -> str:
        params = (f"{key}={value}" for key, value in self.params.items() if value not in (None, ""))
        return " ".join([self.name or "(no name)", *params])

    def value(self, metric: str) -> float | None:
        found = self.metrics.get(metric)
        return found.values[0] if found and found.values else None


def conversion(unit: str, to: str) -> float | None:
    """The factor from one unit to another. Only times have one between different units."""
    if unit == to:
        return 1
    return SECONDS[unit] / SECONDS[to] if {unit, to} <= SECONDS.keys() else None


def finite(values: Iterable[Any]) -> list[float]:
    return [each for each in values if type(each) in (int, float) and abs(each) < 1e300]


def number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if text.strip().isdigit() and value < 1e18:
        return int(value)
    return value if finite([value]) else None
