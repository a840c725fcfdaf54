"""What is compared of a case, and all that sets one metric apart from another."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from runner.analysis.text import units

# The kernel counts resident pages in batches, so a difference of fewer bytes counts as none.
_PAGES_FLOOR = 2_000_000
# Of a peak: by the statistics of the library's allocator, which are exact, and by the pages of the
# process, which also hold what native code takes from malloc.
ALLOCATED, RESIDENT = "allocated", "resident"
# Goes before the name of a phase of `torch.compile`, among the values of a first call.
PHASE = "phase "
# Among the values of an import: before a module that both sides load, and before one that only
# this side loads, which its importer follows.
MODULE, LOADS = "module ", "loads "
# Among those of retained memory: how many calls the last run had, and marks for calls on fresh
# inputs, the gauge, each input that is never released, and the line that allocates.
CALLS, FRESH, BY, INPUT, AT = "calls", "fresh", "by ", "input ", "at "
# A number that rises from 0 counts as rising by this factor.
_FROM_NOTHING = 1000


class Unit(StrEnum):
    SECONDS = "seconds"
    BYTES = "bytes"
    COUNT = "count"
    # Of any size and sign.
    NUMBER = "number"

    @property
    def least(self) -> float:
        """A call that takes nothing counts as this, so that it has a ratio."""
        return {Unit.SECONDS: 1e-9, Unit.BYTES: 1000, Unit.COUNT: 0.5}.get(self, 0)

    def text(self, amount: float) -> str:
        if self is Unit.NUMBER:
            return f"{amount:,.6g}"
        if self is Unit.COUNT:
            return units.count(round(amount))
        return units.size(amount) if self is Unit.BYTES else units.seconds(amount)

    def log_ratio(self, ref: float, new: float) -> float:
        if self is not Unit.NUMBER:
            return math.log(max(new, self.least) / max(ref, self.least))
        smaller, larger = sorted(map(abs, (ref, new)))
        base = max(smaller, larger / _FROM_NOTHING)
        return math.copysign(math.log1p(abs(new - ref) / base), new - ref) if base else 0.0


class Variation(Enum):
    """An EXACT amount is so nearly the same in each process that it needs no statistics."""

    NOISY = auto()
    EXACT = auto()


class Process(Enum):
    """A KEPT process measures case after case of one metric. A NEW one has empty caches, measures
    one case once, and is so dear that a run has few such cases and hunts for no more. A meter that
    starts its OWN processes can do so from any pair."""

    KEPT = auto()
    NEW = auto()
    OWN = auto()


class Metric(StrEnum):
    """A row holds the name that users give, and then the attributes below. A difference of less
    than the `floor` counts as none. The meter is the module of `runner.meters` with the row's name.
    """

    label: str
    unit: Unit
    floor: float
    variation: Variation
    process: Process

    TIME = "time", "", Unit.SECONDS, 0  # Time goes without saying.
    MEMORY = "memory", "peak memory", Unit.BYTES, 32_000, Variation.EXACT
    FIRST_CALL = "first-call", "first call", Unit.SECONDS, 0.01, Variation.NOISY, Process.NEW
    RETAINED = "retained", "retained memory", Unit.BYTES, 16, Variation.EXACT
    IMPORTS = "import", "time to import", Unit.SECONDS, 0.002, Variation.NOISY, Process.OWN
    # A run adds such cases by itself, where a repeated call costs far less.
    FRESH = "fresh-input", "time on a fresh input", Unit.SECONDS, 0
    # Those of asv's `timeraw_`, `peakmem_`, `mem_` and `track_`, which give their own figures.
    RAW_TIME = "raw-time", "time in a new process", Unit.SECONDS, 0
    PROCESS_PEAK = "process-peak", "process memory", Unit.BYTES, 2e6, Variation.EXACT, Process.NEW
    OBJECT_SIZE = "object-size", "object size", Unit.BYTES, 0, Variation.EXACT
    TRACKED = "tracked", "tracked figure", Unit.NUMBER, 0

    def __new__(
        cls,
        name: str,
        label: str = "",
        unit: Unit = Unit.SECONDS,
        floor: float = 0,
        variation: Variation = Variation.NOISY,
        process: Process = Process.KEPT,
    ) -> Self:
        metric = str.__new__(cls, name)
        metric._value_, metric.label, metric.unit = name, label, unit
        metric.floor, metric.variation, metric.process = floor, variation, process
        return metric

    @property
    def base(self) -> "Metric":
        """Time on a fresh input is taken, profiled and accepted as any time is."""
        return Metric.TIME if self is Metric.FRESH else self

    @property
    def is_given(self) -> bool:
        """By a benchmark itself, which then has no other metric."""
        return self in (Metric.RAW_TIME, Metric.PROCESS_PEAK, Metric.OBJECT_SIZE, Metric.TRACKED)

    @property
    def times_repeated_calls(self) -> bool:
        return self.base is Metric.TIME

    @property
    def shows_in_profile(self) -> bool:
        """Whether a look at one more call can tell why it has changed."""
        return self.process is Process.KEPT and self.has_factor and not self.is_given

    @property
    def is_in_seconds(self) -> bool:
        return self.unit is Unit.SECONDS

    @property
    def is_exact(self) -> bool:
        return self.variation is Variation.EXACT

    @property
    def needs_new_process(self) -> bool:
        return self.process is Process.NEW

    @property
    def has_factor(self) -> bool:
        """Whether a ratio says anything. A leak grows from nothing."""
        return self is not Metric.RETAINED

    @property
    def words(self) -> tuple[str, str]:
        """For a loss, and for a gain."""
        if not self.has_factor:
            return "leaking", "leaking less"
        return {
            Unit.SECONDS: units.SPEED,
            Unit.BYTES: ("more memory", "less memory"),
            Unit.COUNT: (f"more {self.label}", f"fewer {self.label}"),
            Unit.NUMBER: ("worse", "better"),
        }[self.unit]

    @property
    def when(self) -> str:
        """Tells apart the metrics that have the same words."""
        if self.label.startswith("time "):
            return self.label.removeprefix("time")
        return f" on the {self.label}" if self.is_in_seconds and self.label else ""

    def word(self, verdict: str) -> str:
        """What people read for a verdict or a kind of finding."""
        return dict(zip(units.SPEED, self.words, strict=True)).get(verdict, verdict)

    def change(self, ratio: float) -> str:
        if self.has_factor:
            return units.change(ratio, self.words)
        return "no change" if ratio == 1 else self.words[ratio < 1]

    def predicate(self, ratio: float | None) -> str:
        """Such as `is 1.30x slower`. Without a ratio, of a loss."""
        verb = "is" if self._is_a_quality else "takes"
        return f"{verb} {self.change(ratio) if ratio else self.words[0]}{self.when}"

    def state(self, verdict: str) -> str:
        """Follows a noun, as in `2 operators with more memory`."""
        word = self.word(verdict)
        return f"{word}{self.when}" if self._is_a_quality else f"with {word}"

    @property
    def _is_a_quality(self) -> bool:
        return self.unit in (Unit.SECONDS, Unit.NUMBER) or not self.has_factor

    def amount(self, value: float) -> str:
        return self.unit.text(value)

    def naming(self, name: str) -> str:
        return f"{name} ({self.label})" if self.label else name

    def gauged(self, values: Mapping[str, dict[str, float]]) -> "Gauged":
        """From each side's values, of which the one under this metric's name is compared."""
        return Gauged(values["ref"], values["new"], self.value, self.unit, self.floor)


# Those that a user can ask for.
CHOICES = tuple(metric.value for metric in Metric if metric.base is metric and not metric.is_given)


class Track(NamedTuple):
    """The cases of one track are compared with each other, and share their regions and a trend."""

    op: str
    device: str
    metric: Metric = Metric.TIME


@dataclass(frozen=True)
class Gauged:
    """Each side's values by name. Only the one that is `compared` has a ratio."""

    ref: dict[str, float]
    new: dict[str, float]
    compared: str
    unit: Unit
    floor: float
    higher_is_better: bool = False

    @property
    def amounts(self) -> tuple[float, float]:
        return self.ref[self.compared], self.new[self.compared]

    @property
    def log_ratio(self) -> float:
        ref, new = self.amounts[:: -1 if self.higher_is_better else 1]
        return 0.0 if abs(new - ref) < self.floor else self.unit.log_ratio(ref, new)


def peak_values(allocated: Sequence[float], resident: Sequence[float]) -> dict[str, float]:
    """From the most bytes that each call held at once, beyond what was there before it."""
    typical = statistics.median(allocated)
    return {ALLOCATED: typical, RESIDENT: max(typical, statistics.median(resident))}


def gauged_peaks(ref: dict[str, float], new: dict[str, float]) -> Gauged:
    """Both sides are read by one gauge: by pages, if either takes memory past its allocator."""
    if any(side[RESIDENT] > side[ALLOCATED] + _PAGES_FLOOR for side in (ref, new)):
        return Gauged(ref, new, RESIDENT, Unit.BYTES, _PAGES_FLOOR)
    return Gauged(ref, new, ALLOCATED, Unit.BYTES, Metric.MEMORY.floor)


def first_call_values(
    seconds: float, imports: float, set_up: float, phases: Mapping[str, float]
) -> dict[str, float]:
    """With the seconds before the call, and in each phase within it. Some phases hold others."""
    within = {PHASE + name: spent for name, spent in phases.items()}
    return {Metric.FIRST_CALL.value: seconds, "imports": imports, "set_up": set_up, **within}
