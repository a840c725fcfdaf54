"""What a run appends to `measurements.pkl` as it goes."""

import math
import re
import statistics
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Package
from runner.analysis.runs.metrics import Gauged, Metric, Unit
from runner.analysis.runs.profiles import Diagnosis
from runner.analysis.runs.regions import Regions
from runner.analysis.runs.steps import Trace

# The standard error assumed for one timing of each side in turn, which shows no spread of its own.
LONE_ROUND_ERROR = 0.02


def sample_of(ref: Sequence[float], new: Sequence[float], shared: bool) -> tuple[float, float]:
    """The median of the rounds' log ratios, and its standard error."""
    centre, error = median_with_error(
        [math.log(after / before) for before, after in zip(ref, new, strict=True)]
    )
    return centre, LONE_ROUND_ERROR if len(ref) == 1 and not shared else error


def median_with_error(rounds: Sequence[float]) -> tuple[float, float]:
    centre = statistics.median(rounds)
    # For normal errors, 1.48 turns this into a deviation, and 1.25 is the cost of a median.
    deviation = statistics.median([abs(value - centre) for value in rounds])
    return centre, 1.48 * 1.25 * deviation / math.sqrt(len(rounds))


class Stage(StrEnum):
    """Fixed before measuring. Only `confirm` measurements count as evidence of a change."""

    SCREEN = "screen"
    CONFIRM = "confirm"


class Order(StrEnum):
    """How the two blocks of one round ran."""

    REF_FIRST = "r"
    NEW_FIRST = "n"
    SHARED = "s"  # Both at once, on one core.

    @property
    def sides(self) -> tuple[str, str]:
        return ("new", "ref") if self is Order.NEW_FIRST else ("ref", "new")


IN_TURN = (Order.REF_FIRST, Order.NEW_FIRST)


@dataclass(frozen=True, slots=True)
class Timings:
    """One side's blocks in order, as seconds per call by each clock.

    `cpu` is 0 for a block in which the CPU clock misses something: the worker waited, or several
    threads ran. `first` is the untimed first call, if there was one.
    """

    calls: int
    wall: Sequence[float]
    cpu: Sequence[float] = ()
    host: Sequence[float] = ()
    device: Sequence[float] = ()
    first: float | None = None

    @property
    def seconds(self) -> Sequence[float]:
        """Wall time, less any time that the core provably spent on other processes."""
        if not self.cpu:
            return self.wall
        return [min(wall, cpu or wall) for wall, cpu in zip(self.wall, self.cpu, strict=True)]

    @property
    def never_waited(self) -> bool:
        return bool(self.cpu) and all(self.cpu)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __post_init__(self) -> None:
        if not self.wall or not 0 < min(self.wall) <= max(self.wall) < math.inf:
            raise ValueError("timings must be positive")
        # Timings are most of a run, and take a quarter of the memory when packed.
        for clock in ("wall", "cpu", "host", "device"):
            blocks = getattr(self, clock)
            object.__setattr__(self, clock, array("d", blocks) if blocks else ())


@dataclass(frozen=True)
class GpuReading:
    """A field is None where the driver gave no answer."""

    clock_mhz: int | None = None
    celsius: int | None = None
    slowdowns: tuple[str, ...] | None = None
    foreign_processes: int | None = None

    @property
    def disturbances(self) -> tuple[str, ...]:
        return (*(self.slowdowns or ()), *(["foreign use"] if self.foreign_processes else []))

    @property
    def unknown(self) -> bool:
        return self.slowdowns is None or self.foreign_processes is None


@dataclass(frozen=True)
class OutputCheck:
    """How the sides' outputs compared.

    mismatch   how they differed
    values     the input values that showed it, if not the case's own: "new", or an extreme kind
    tolerance  within which they agreed, as a share of their size; None if none were compared
    reordered  they agreed only but for tied indices, or for an order that is unspecified
    unchecked  why some outputs, or all, were not compared
    notes      what else a reader should know, such as work that a call left running
    """

    mismatch: str | None = None
    values: str | None = None
    tolerance: float | None = None
    reordered: bool = False
    unchecked: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def compared(self) -> bool:
        return bool(self.mismatch) or self.tolerance is not None

    def joined(self, later: "OutputCheck") -> "OutputCheck":
        """The first mismatch, and the weaker of each claim."""
        wrong = self if self.mismatch else later
        tolerances = [check.tolerance for check in (self, later) if check.tolerance is not None]
        return OutputCheck(
            wrong.mismatch,
            wrong.values,
            max(tolerances, default=None),
            self.reordered or later.reordered,
            self.unchecked or later.unchecked,
            tuple(dict.fromkeys(self.notes + later.notes)),
        )


@dataclass(frozen=True)
class Checked:
    """A case whose outputs were compared, and which was not timed."""

    case: str
    outputs: OutputCheck


@dataclass(frozen=True)
class Measurement:
    """One pair's timings of one case.

    `order` has the letter of each round's `Order`.
    `outputs` is None if this pair did not compare them.
    """

    case: str
    stage: Stage
    order: str
    ref: Timings
    new: Timings
    pair: str = ""
    host: str = ""
    slot: str = ""
    restored: bool = False
    sharing_distorts: bool = False
    # The sides took turns closely, for as long as the ratio was unclear, so its error is known.
    adaptive: bool = False
    # Some calls cost far more than most, so the blocks are long ones that hold both kinds.
    uneven: bool = False
    # Whether both workers ran their own copy of the library's code. None if that was not tried.
    code_copied: bool | None = None
    gpu: tuple[GpuReading, ...] = ()
    outputs: OutputCheck | None = None
    # Of a model's step: ref's and new's.
    traces: tuple[Trace, Trace] | None = None
    # Of any metric but the time of repeated calls. The timings are then those of a first call.
    gauged: Gauged | None = None
    # On either side, a call costs far more on a fresh input. The run then has a case for that too.
    costs_more_fresh: bool = False
    # In a sweep, a few calls left more memory behind on new. The run then has a case for that too.
    keeps_memory: bool = False
    # Of a case on fresh inputs: which top-level statements of the set-up made them, on each side.
    remade: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    # A side's calls returned before their work was done, and were timed until it was.
    left_work: bool = False
    # The side, if any, that ran more threads than the other, and than the host had free cores for.
    crowded: str = ""
    # It is of a few calls, as a sweep's first is. Only the first call's outputs were compared.
    glance: bool = False
    # Of a glance: its call ran no code that differs between the sides.
    same_code: bool = False

    @property
    def shared(self) -> bool:
        return Order.SHARED in self.order

    @cached_property
    def sample(self) -> tuple[float, float]:
        """The log of new / ref, and its standard error as the rounds alone suggest."""
        if self.gauged:
            return self.gauged.log_ratio, LONE_ROUND_ERROR
        return sample_of(self.ref.seconds, self.new.seconds, self.shared)

    @property
    def amounts(self) -> tuple[float, float]:
        """What a call took on ref and on new, in its metric's unit."""
        return self.gauged.amounts if self.gauged else (self.ref.median, self.new.median)

    def __post_init__(self) -> None:
        if len(self.ref.wall) != len(self.new.wall):
            raise ValueError("the sides must have the same number of blocks")


@dataclass(frozen=True)
class Failure:
    """`side` is ref, new or both. `refused` means that both raised an ordinary exception, and
    `fatal` that a worker crashed, hung or ran out of memory. An `internal` one is runner's own."""

    case: str
    side: str
    reason: str
    refused: bool = False
    fatal: bool = False
    internal: bool = False


@dataclass(frozen=True)
class Reproducer:
    """A standalone script for a case. `name` is its file's, without a folder.

    amounts  of its `metric`, as it printed them on ref and on new; None if it printed none
    short    it makes its inputs as a person would, and not byte for byte as they were measured
    shows    whether it showed the finding when it was run on both sides; None if it was not run
    refutes  no form of it showed its case's slowdown, which is therefore in doubt
    """

    case: str
    name: str
    script: str
    amounts: tuple[float, float] | None = None
    short: bool = False
    shows: bool | None = None
    metric: Metric = Metric.TIME
    refutes: bool = False

    def amounts_in(self, unit: Unit) -> tuple[float, float] | None:
        return self.amounts if self.metric.unit is unit else None

    @property
    def command(self) -> str:
        """Of a benchmark, whose script is one command that compares both sides."""
        return self.script.strip().rpartition("\n")[2] if self.name.endswith(".sh") else ""

    @property
    def path(self) -> str:
        return f"repro/{self.name}"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]+\.(py|sh)", self.name):
            raise ValueError(f"{self.name!r} cannot name a reproducer")


@dataclass(frozen=True)
class LeftOut:
    op: str
    reason: str


@dataclass(frozen=True)
class Coverage:
    """How many `operators` a sweep's catalogue has, and which of them got no case."""

    operators: int
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class Imported:
    """What a command imported on each side, which shows only once it has run."""

    ref: dict[str, Package]
    new: dict[str, Package]


@dataclass(frozen=True)
class SlotsChanged:
    """The run was resumed in other slots than the manifest lists."""

    slots: tuple[str, ...]


@dataclass(frozen=True)
class Note:
    """Something that every report should say, such as what was not covered."""

    text: str


@dataclass(frozen=True)
class Stopped:
    """An error or a signal ended the run early."""

    reason: str


@dataclass(frozen=True)
class End:
    """The run reached its end, or its budget's. `noise` is what disturbed the host meanwhile."""

    seconds: float
    out_of_time: bool = False
    noise: tuple[str, ...] = ()


Record = (
    Case
    | Measurement
    | Checked
    | Failure
    | Regions
    | Diagnosis
    | Reproducer
    | Coverage
    | Imported
    | SlotsChanged
    | Note
    | Stopped
    | End
)
KINDS: dict[str, type[Record]] = {
    "case": Case,
    "measurement": Measurement,
    "checked": Checked,
    "failure": Failure,
    "regions": Regions,
    "diagnosis": Diagnosis,
    "reproducer": Reproducer,
    "coverage": Coverage,
    "imported": Imported,
    "slots": SlotsChanged,
    "note": Note,
    "stopped": Stopped,
    "end": End,
}
