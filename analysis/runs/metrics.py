"""What is compared of a case: its time, its peak memory, or the time of its first call."""

import math
import statistics
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from runner.analysis.text import units

# Smaller differences count as none: in bytes by an allocator's statistics, in bytes of resident
# pages, which the kernel counts in batches, and in seconds of a first call.
BYTES_FLOOR, PAGES_FLOOR, FIRST_CALL_FLOOR = 32_000, 2_000_000, 0.01
# A call that allocates nothing counts as this, so that it has a ratio.
_FEWEST_BYTES = 1000


class Metric(StrEnum):
    """A run adds cases of `fresh-input` by itself, where a repeated call costs far less."""

    TIME = "time"
    MEMORY = "memory"
    FIRST_CALL = "first-call"
    FRESH = "fresh-input"

    @property
    def label(self) -> str:
        """Time goes without saying."""
        return {
            Metric.MEMORY: "peak memory",
            Metric.FIRST_CALL: "first call",
            Metric.FRESH: "time on a fresh input",
        }.get(self, "")

    @property
    def base(self) -> "Metric":
        """Time on a fresh input is taken, profiled and accepted as any time is."""
        return Metric.TIME if self is Metric.FRESH else self

    @property
    def words(self) -> tuple[str, str]:
        return ("more memory", "less memory") if self is Metric.MEMORY else units.SPEED

    def word(self, verdict: str) -> str:
        """What people read for a verdict or a kind of finding."""
        return dict(zip(units.SPEED, self.words, strict=True)).get(verdict, verdict)

    def change(self, ratio: float) -> str:
        return units.change(ratio, self.words)

    def predicate(self, ratio: float | None) -> str:
        """Such as `is 1.30x slower`. Without a ratio, of a loss."""
        verb = "takes" if self is Metric.MEMORY else "is"
        return f"{verb} {self.change(ratio) if ratio else self.words[0]}{self.when}"

    def state(self, verdict: str) -> str:
        """Follows a noun, as in `2 operators with more memory`."""
        return f"{'with ' * (self is Metric.MEMORY)}{self.word(verdict)}{self.when}"

    @property
    def when(self) -> str:
        return {Metric.FIRST_CALL: " on the first call", Metric.FRESH: " on a fresh input"}.get(
            self, ""
        )

    def amount(self, value: float) -> str:
        return units.size(value) if self is Metric.MEMORY else units.seconds(value)

    def naming(self, name: str) -> str:
        return f"{name} ({self.label})" if self.label else name


class Track(NamedTuple):
    """The cases of one track are compared with each other, and share their regions and a trend."""

    op: str
    device: str
    metric: Metric = Metric.TIME


@dataclass(frozen=True)
class Peaks:
    """The most bytes that each of a side's calls held at once, beyond what was there before it.

    allocated  by the statistics of the library's allocator, which are exact
    resident   by the pages of the process, which also hold what native code takes from malloc
    """

    allocated: tuple[int, ...]
    resident: tuple[int, ...]

    def typical(self, by_pages: bool) -> float:
        return max(statistics.median(self.allocated), by_pages * statistics.median(self.resident))

    @property
    def bypasses_allocator(self) -> bool:
        return self.typical(True) > self.typical(False) + PAGES_FLOOR


@dataclass(frozen=True)
class PeakPair:
    """Both sides are read by the same gauge."""

    ref: Peaks
    new: Peaks

    @property
    def by_pages(self) -> bool:
        return self.ref.bypasses_allocator or self.new.bypasses_allocator

    @property
    def amounts(self) -> tuple[float, float]:
        return self.ref.typical(self.by_pages), self.new.typical(self.by_pages)

    @property
    def log_ratio(self) -> float:
        ref, new = self.amounts
        if abs(new - ref) < (PAGES_FLOOR if self.by_pages else BYTES_FLOOR):
            return 0.0
        return log_of_bytes(ref, new)


def log_of_bytes(ref: float, new: float) -> float:
    return math.log(max(new, _FEWEST_BYTES) / max(ref, _FEWEST_BYTES))


@dataclass(frozen=True)
class Start:
    """The seconds that a new process spent before its first call, and on compiling within it.

    `phases` are those of `torch.compile`, and some lie inside others.
    """

    imports: float
    set_up: float
    phases: dict[str, float] = field(default_factory=dict)
