"""What a pair sees of a model's step, beside how long it takes."""

from dataclasses import dataclass, field

from runner.analysis.runs.cases import Case


@dataclass(frozen=True)
class OperatorTime:
    """Its calls in a step, and their seconds in each traced step: on the host, and in kernels."""

    calls: int
    host: tuple[float, ...]
    device: tuple[float, ...] = ()


@dataclass(frozen=True)
class State:
    """A side as it is after its steps.

    openmp    the OpenMP runtimes that are loaded
    defaults  the library's switches, such as that for TF32
    graphs    how many `torch.compile` made. Its breaks and recompilations are counted by reason.
    replaced  the arrays that got ref's values before the first step
    """

    threads: int | None = None
    openmp: tuple[str, ...] = ()
    defaults: dict[str, str] = field(default_factory=dict)
    graphs: int = 0
    graph_breaks: dict[str, int] = field(default_factory=dict)
    recompilations: dict[str, int] = field(default_factory=dict)
    replaced: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workload:
    """A step's calls, by a signature that leaves their values out and so is the same on both sides.

    `left_out` counts those that cannot be cases, by operator and reason.
    """

    calls: dict[str, Case]
    left_out: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    """One side's steps in one pair, after they were timed. The sides take turns, step by step.

    outside    the seconds of each traced step that no operator took
    functions  Python functions' own seconds, in further steps
    workload   only one pair of a run captures it
    problems   what could not be looked into, and why
    """

    operators: dict[str, OperatorTime] = field(default_factory=dict)
    outside: tuple[float, ...] = ()
    functions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    state: State | None = None
    workload: Workload | None = None
    problems: tuple[str, ...] = ()
