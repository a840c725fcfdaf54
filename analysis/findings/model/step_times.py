"""The time that each piece of a step adds, from the traces of all the pairs."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from runner.analysis.runs.records import median_with_error
from runner.analysis.runs.steps import State, Trace
from runner.analysis.verdicts.posterior import Series, estimate
from runner.analysis.verdicts.results import Result

# If kernels fill this share of a step on either side, the step waits for them, and not for Python.
_GPU_BOUND = 0.5

# By name, the seconds in each traced step.
Pieces = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Added:
    """Seconds per step, new less ref, with a 95% interval. `before` is the time on ref."""

    seconds: float
    low: float
    high: float
    before: float = 0.0

    @property
    def least(self) -> float:
        """The size that it surely has, in either direction."""
        return max(0, self.low, -self.high)


def sure_changes(pieces: Mapping[str, Added]) -> dict[str, Added]:
    """Those that surely changed, the largest change first."""
    sure = (name for name, added in pieces.items() if added.least)
    return {name: pieces[name] for name in sorted(sure, key=lambda n: -abs(pieces[n].seconds))}


class StepTimes:
    def __init__(self, step: Result) -> None:
        self.traces = [taken.traces for taken in step.measurements if taken.traces]
        self._longer = max(step.ref_seconds or 0, step.new_seconds or 0)

    @cached_property
    def states(self) -> tuple[State, State] | None:
        both = ((ref.state, new.state) for ref, new in self.traces if ref.state and new.state)
        return next(both, None)

    @cached_property
    def calls(self) -> dict[str, tuple[int, int]]:
        """By operator, how often a step calls it on ref and on new."""
        traced = [pair for pair in self.traces if pair[0].outside]

        def usual(name: str, side: int) -> int:
            found = (pair[side].operators.get(name) for pair in traced)
            return statistics.median_high(operator.calls if operator else 0 for operator in found)

        names = dict.fromkeys(name for pair in traced for trace in pair for name in trace.operators)
        return {name: (usual(name, 0), usual(name, 1)) for name in names}

    @cached_property
    def in_kernels(self) -> bool:
        """Whether an operator's time is that of its GPU kernels, and not that of launching them."""
        return any(
            sum(statistics.median(operator.device or [0]) for operator in trace.operators.values())
            >= _GPU_BOUND * self._longer
            for pair in self.traces
            for trace in pair
        )

    @cached_property
    def operators(self) -> dict[str, Added]:
        clock = "device" if self.in_kernels else "host"
        return self._added(
            lambda trace: {name: getattr(t, clock) for name, t in trace.operators.items()}
        )

    @cached_property
    def outside(self) -> Added | None:
        return self._added(lambda trace: {"": trace.outside} if trace.outside else {}).get("")

    @cached_property
    def functions(self) -> dict[str, Added]:
        return self._added(lambda trace: trace.functions)

    def _added(self, pieces_of: Callable[[Trace], Pieces]) -> dict[str, Added]:
        """Each pair gives one sample of a piece: the median over its steps, as a share of a step.
        From there on, the statistics are those of any case."""
        pairs = [(pieces_of(ref), pieces_of(new)) for ref, new in self.traces]
        pairs = [pair for pair in pairs if any(pair)]
        names = list(dict.fromkeys(name for pair in pairs for side in pair for name in side))
        series = [Series([self._sample(n, *pair) for pair in pairs], len(pairs)) for n in names]
        return {
            name: Added(
                self._longer * found.centre,
                self._longer * found.low,
                self._longer * found.high,
                statistics.median(statistics.median(ref.get(name) or [0]) for ref, _ in pairs),
            )
            for name, found in zip(names, estimate(series, 0), strict=True)
        }

    def _sample(self, name: str, ref: Pieces, new: Pieces) -> tuple[float, float]:
        before, after = ref.get(name) or (), new.get(name) or ()
        steps = zip(before or [0.0] * len(after), after or [0.0] * len(before), strict=False)
        return median_with_error([(late - early) / self._longer for early, late in steps] or [0])
