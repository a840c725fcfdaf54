"""What every reader gives."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from runner.analysis.runs.cases import Argument
from runner.analysis.text.units import SECONDS

Key = tuple[str, str, str]


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


@dataclass(frozen=True)
class Quantity:
    """What an entry has of one metric. Only a metric with a direction is compared.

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
    metrics: dict[str, Quantity] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    configuration: dict[str, Argument] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.producer, self.name, repr(sorted(self.params.items()))

    @property
    def stem(self) -> str:
        """The name as its harness has it. asv's reader appends a benchmark's parameters."""
        return self.name.partition("(")[0] if self.producer == "asv" else self.name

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
