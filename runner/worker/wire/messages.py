"""What a slot and its workers send each other. `main.py` describes the commands."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence


@dataclass(frozen=True)
class Request:
    """The `command` is CLASS.METHOD."""

    command: str
    positional: Sequence[Any]
    keywords: dict[str, Any]


@dataclass(frozen=True)
class Raised:
    """The answer to a command that raised. After a `fatal` error the worker cannot be trusted."""

    reason: str
    fatal: bool


@dataclass(frozen=True)
class InputLayout:
    """How to lay out one input. Sizes and strides count elements.

    Its values arrive as `count` dense ones. They go into storage of `extent` elements, where they
    form an array of `packed_shape` and `packed_strides`. An input that has an offset, or that is
    one of several in its storage, starts at `offset` in the `storage` of that name.
    """

    name: str
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]
    grad: bool
    packed_shape: Sequence[int]
    packed_strides: Sequence[int]
    count: int
    extent: int
    offset: int = 0
    storage: str | None = None


@dataclass(frozen=True)
class Reading:
    """Seconds per call in one block of calls, by each clock that could tell.

    wall    from start to finish
    cpu     of a CPU case that ran on one thread and never waited
    host    of a GPU case: until the last call returned
    device  of a GPU case: between two events in the stream

    The clocks are those of the block's median slice, and `mean` is the `seconds` of all its slices.
    `lead_in` is that of the calls that went before, to warm the caches. With `left_work`, each call
    returned before its work was done, and was timed until it was.
    """

    wall: float
    cpu: float | None = None
    host: float | None = None
    device: float | None = None
    lead_in: float = 0.0
    mean: float | None = None
    left_work: bool = False

    @classmethod
    def average(cls, readings: Sequence[Reading]) -> Reading:
        clocks = zip(*(vars(reading).values() for reading in readings))
        means: list[Any] = [None if None in times else sum(times) / len(times) for times in clocks]
        return cls(*means)

    @property
    def seconds(self) -> float:
        """Wall time, less any that the core provably spent on other processes."""
        return min(self.wall, self.cpu or self.wall)


@dataclass(frozen=True)
class FirstCall:
    """`remade` numbers the lines of set-up that run again before each call."""

    reading: Reading
    mutates: bool
    code_copied: bool = False
    remade: Sequence[int] = ()


@dataclass(frozen=True)
class FreshCost:
    """The seconds of a call on fresh data, or 0, and whether a repeated call costs far less."""

    seconds: float = 0.0
    is_far_more: bool = False


@dataclass(frozen=True)
class Kept:
    """So many `calls` left so many `bytes` behind, by this `gauge`, and kept these `inputs`.
    `remade` numbers the lines of set-up that ran again before each."""

    calls: int
    bytes: int
    gauge: str
    inputs: Sequence[str]
    remade: Sequence[int]

    @property
    def per_call(self) -> float:
        return self.bytes / self.calls


@dataclass(frozen=True)
class ImportTimes:
    """By module, the seconds of its own code, and the module that imported it."""

    seconds: float
    modules: dict[str, tuple[float, str]]

    def __add__(self, later: ImportTimes) -> ImportTimes:
        return ImportTimes(self.seconds + later.seconds, {**later.modules, **self.modules})


@dataclass(frozen=True)
class Threads:
    """How many a statement keeps busy at once, and whether they often waited for a core.

    Unless it is the size of a `declared` pool, the count may hold a thread that only hands work on.
    """

    count: int
    starved: bool = False
    declared: bool = False


@dataclass(frozen=True)
class OutputHeader:
    """The fields of `Output` in the output check, which describes them."""

    name: str
    kind: str
    shape: Sequence[int] = ()
    dtype: str = ""
    checksum: int | None = None
    text: str = ""
    changed: bool | None = None
    attribute: str = ""
    doubt: str = ""
    drawn: dict[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class CallProfile:
    """What one call did, with how often each operator and kernel ran."""

    operators: dict[str, int]
    kernels: dict[str, int]
    allocated: int = 0
    resident: int = 0
    page_faults: int = 0
    kernel_seconds: dict[str, float] = field(default_factory=dict)
    graph_breaks: dict[str, int] = field(default_factory=dict)
    recompilations: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CodeSamples:
    """By file, the offsets at which the calls were found and how often. Generated code has an
    empty path."""

    counts: dict[str, list[tuple[int, int]]]


@dataclass(frozen=True)
class PythonCode:
    """A function that a call ran. `file` is its `path` from the package's folder on. `built_in` is
    the native function, if any, that took more time than its own lines."""

    name: str
    file: str
    path: str
    line: int
    calls: int
    built_in: str


@dataclass(frozen=True)
class PythonSamples:
    """`seconds` follow their stack, whose frames are a function's number and its line, the
    outermost first. `built_ins` counts calls, and `paths` has every loaded module, by its file."""

    functions: Sequence[PythonCode] = ()
    built_ins: dict[str, int] = field(default_factory=dict)
    seconds: Sequence[tuple[Sequence[tuple[int, int]], float]] = ()
    samples: int = 0
    paths: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ChangedCode:
    """By file, the ranges of lines and of offsets at which a side has code that the other lacks."""

    python: dict[str, list[tuple[int, int]]]
    native: dict[str, list[tuple[int, int]]]

    @property
    def is_empty(self) -> bool:
        return not any([*self.python.values(), *self.native.values()])


@dataclass(frozen=True)
class ScriptRun:
    """The end of what a script printed. `error` names the exception or the signal that ended it."""

    printed: str
    error: str
    outputs: Sequence[OutputHeader]


@dataclass(frozen=True)
class SuitePlace:
    """pytest runs in the `folder`. A side's workers share their `store`. The `lenders` are folders
    that hold runner's own copies of what a harness needs."""

    harness: str
    path: str
    folder: str
    store: str
    lenders: Sequence[str]


@dataclass(frozen=True)
class Listed:
    """One case of the benchmark `name`, or with an `error`, why it has none.

    `label` is what its harness calls it. `runner.analysis.runs.loaders.Benchmark` has the rest.
    """

    name: str
    label: str
    key: str
    values: Sequence[str] = ()
    features: dict[str, Any] = field(default_factory=dict)
    metric: str = "time"
    unit: str = ""
    higher_is_better: bool = False
    timeout: float | None = None
    error: str = ""


@dataclass(frozen=True)
class LibraryBuild:
    version: str
    file: str
    commit: str
    debug: bool
    blas: str
    config: dict[str, str]


@dataclass(frozen=True)
class ImportedPackage:
    """`paths` are the folders and files that its code came from."""

    version: str
    paths: Sequence[str]


@dataclass(frozen=True)
class Imports:
    python: str
    library: LibraryBuild
    packages: dict[str, ImportedPackage]


# Stands among a step's operators for the kernels that `torch.compile` generated.
COMPILED = "compiled code"


@dataclass(frozen=True)
class OperatorTimes:
    """One step of so many `seconds`. By operator: its calls, and their seconds by each clock."""

    seconds: float
    calls: dict[str, int]
    host: dict[str, float]
    device: dict[str, float]


@dataclass(frozen=True)
class StepState:
    """The fields of `runner.analysis.runs.steps.State`, which describes them."""

    threads: int | None
    openmp: Sequence[str]
    defaults: dict[str, str]
    graphs: int
    graph_breaks: dict[str, int]
    recompilations: dict[str, int]
    replaced: Sequence[str]


@dataclass(frozen=True)
class CapturedArray:
    """`name` is that of its parameter. `stored` are its values in row-major order, in base 64."""

    name: str
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]
    bounds: Sequence[float] | None = None
    stored: str | None = None
    is_index: bool = False


@dataclass(frozen=True)
class CapturedCall:
    """It stands for `count` calls of one `signature`. An input is a number in `arrays`."""

    signature: str
    op: str
    function: str
    args: list[Any]
    kwargs: dict[str, Any]
    arrays: Sequence[CapturedArray]
    count: int = 0
    makes: CapturedArray | None = None


@dataclass(frozen=True)
class Capture:
    """`left_out` counts the calls that cannot be data, by operator and reason."""

    calls: Sequence[CapturedCall]
    left_out: dict[str, int]
