"""How far a right answer in floating point may lie from ref's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from runner.analysis.runs.cases import OutputRule
from runner.analysis.verdicts.output_check.further_calls import ROUNDING, FurtherCalls
from runner.analysis.verdicts.output_check.outputs import Output

# Vector maths libraries promise four units in the last place, which is eight roundings.
_FLOOR = 8
# Another algorithm's error, as a multiple of the largest that was seen of ref's.
_MARGIN = 8
# The most that is allowed for a sum being long. float32 loses this on two million equal terms.
_LONGEST_SUM = 0.02
# The median over the first percentile. Values that only cross zero stay far below it.
_WIDE_RANGE = 1000


@dataclass(frozen=True)
class Tolerance:
    """`share` is of each value's size. `own` is a further distance, for all or for each value."""

    share: float
    own: Any = 0.0

    def with_margin(self) -> "Tolerance":
        return Tolerance(_MARGIN * self.share, _MARGIN * self.own)


class Rounding:
    """One float output of ref. A value's size counts as no less than that of a typical one."""

    def __init__(self, output: Output, calls: FurtherCalls, arrange: Callable[[Any], Any]) -> None:
        self._output, self._calls, self._arrange = output, calls, arrange
        self._values = self._wide(output.values)
        own = ROUNDING.get(output.dtype, ROUNDING["float64"])
        self._unit = max(own, calls.input_rounding)
        self._sum_unit = min(self._unit, ROUNDING["float32"])  # Halves are summed in float32.
        self._magnitudes = np.nan_to_num(np.abs(self._values), nan=0, posinf=0)
        smallest = float(np.finfo(output.values.dtype).tiny)
        self._typical = max(self._typical_magnitude(), smallest)
        self._sizes = np.maximum(self._magnitudes, self._typical)
        # Kernels may flush subnormal numbers to zero, but those of float16 are in everyday use.
        self.floor = Tolerance(_FLOOR * self._unit, 0 if output.dtype == "float16" else smallest)

    def _typical_magnitude(self) -> float:
        """The median, unless the values span so wide a range that it would hide the small ones."""
        nonzero = self._magnitudes[self._magnitudes > 0]
        low, median = map(float, np.quantile(nonzero, (0.01, 0.5))) if nonzero.size else (0, 0)
        if median <= _WIDE_RANGE * low:
            return median
        return min(median, max(_WIDE_RANGE * low, self._largest_input or median))

    def beyond(self, tolerance: Tolerance, values: Any) -> Any:
        """Which of these values lie further from ref's."""
        allowed = np.maximum(tolerance.share * self._sizes, tolerance.own)
        return self._distance(self._values, self._wide(values)) > allowed

    def given(self, rule: OutputRule) -> Tolerance:
        """With both numbers given, this is the rule of `numpy.isclose`."""
        if rule.atol is None:
            return Tolerance(rule.rtol or 0)
        return Tolerance(0, rule.atol + (rule.rtol or 0) * self._magnitudes)

    def share_of(self, rule: OutputRule) -> float:
        return (rule.rtol or 0) + (rule.atol or 0) / self._typical

    def is_noise(self, repeats: Sequence[Any]) -> bool:
        """Whether ref's calls differ as atomic sums do: by little, and in no steady direction."""
        if any(self.beyond(Tolerance(math.sqrt(self._unit)), repeat).any() for repeat in repeats):
            return False
        scaled = [self._wide(repeat) / self._sizes for repeat in repeats]
        steps = np.nan_to_num(np.diff(scaled, axis=0))
        return not np.sum(steps[1:] * steps[:-1].conj()).real > 0

    def widening(self, repeats: Sequence[Any]) -> Iterator[Tolerance]:
        """Ever wider tolerances, each from dearer evidence."""
        tolerance = self.floor
        for estimate in self._estimates(repeats):
            share = max(tolerance.share, estimate.share)
            tolerance = Tolerance(share, np.maximum(tolerance.own, estimate.own))
            yield tolerance

    def _estimates(self, repeats: Sequence[Any]) -> Iterator[Tolerance]:
        yield self._spread([(self._output.values, repeat) for repeat in repeats]).with_margin()
        yield self._from_precision()
        # A nudge of a half-precision input is far coarser than the arithmetic that follows it.
        pairs = self._calls.nudged(self._output)
        nudged = self._spread(pairs, self._sum_unit / self._unit)
        yield nudged.with_margin()
        terms = self._terms()
        yield Tolerance(max(self._of_sum(terms), nudged.share * math.sqrt(terms)))
        yield Tolerance(0, self._of_whole(terms, pairs))
        # What is left of a cancellation errs by roundings of the terms. That may be all of a zero
        # that a nudge moves, and of an output that is zero throughout.
        yield Tolerance(0, np.where(self._values == 0, self._moved(pairs), 0))
        if not self._magnitudes.any():
            root = math.sqrt(self._sum_unit)
            yield Tolerance(root, root * self._largest_input)
        # Elsewhere, only as far as ref shows that some of its values move.
        seen = np.max(nudged.own, initial=0, where=np.isfinite(nudged.own))
        yield Tolerance(0, _MARGIN * min(seen, self._sum_unit * self._largest_input))
        # An output that is unsteady, and no larger than a long sum's error, is that error.
        error = self._of_sum(terms) * self._largest_input
        if nudged.share > math.sqrt(self._sum_unit) and self._magnitudes.max() <= error:
            yield Tolerance(1, error)

    def _of_whole(self, terms: float, nudged: Sequence[tuple[Any, Any]]) -> Any:
        """Where each value mixes many inputs, as in a Fourier transform, the small values err by
        roundings of the largest. Those of a softmax do not, and a nudge hardly moves them.

        A zero may err as a sum of the largest does: what cancels exactly in one formula leaves a
        rest in another.
        """
        if terms < 2:
            return 0
        whole = shown = self._sum_unit * float(self._magnitudes.max())
        if self._calls.input_rounding:
            moved = self._moved(nudged)[self._magnitudes <= np.median(self._magnitudes)]
            most = np.max(moved, initial=0, where=np.isfinite(moved)) * self._sum_unit / self._unit
            shown = min(whole, most * math.sqrt(terms))
        return _MARGIN * np.where(self._values == 0, whole * math.sqrt(terms), shown)

    def _from_precision(self) -> Tolerance:
        calls, values = self._calls, self._output.values
        if not (other := calls.in_other_precision(self._output)):
            return Tolerance(0)
        if calls.can_widen:
            error = self._spread([(values, other.values)])
        else:
            # Errors scale with the rounding. What overflows float32 says nothing of float64.
            usable = np.where(np.isfinite(other.values) & np.isfinite(values), other.values, values)
            error = self._spread([(values, usable)], ROUNDING["float64"] / ROUNDING["float32"])
        # An error of some percent is a bias, and new need not be allowed several times as much.
        return Tolerance(
            min(_MARGIN * error.share, 2 * error.share + 0.01),
            np.minimum(_MARGIN * error.own, 2 * error.own + 0.01 * self._sizes),
        )

    def _spread(self, pairs: Sequence[tuple[Any, Any]], scale: float = 1) -> Tolerance:
        """A jump, as of `floor` at a whole number, excuses that value and no other."""
        moved = self._moved(pairs)
        jump = 4 * math.sqrt(self._unit) * max(self._sizes.max(), self._largest_input)
        smooth = scale * np.where(scale * moved < jump, moved, 0)
        # Where some values are largely noise, none counts as smaller than the noise.
        has_noise = (smooth > math.sqrt(self._unit) * self._sizes).any()
        sizes = np.maximum(self._sizes, smooth.max()) if has_noise else self._sizes
        share = float((smooth / sizes).max())
        return Tolerance(share, np.maximum(scale * moved, share * sizes))

    def _moved(self, pairs: Sequence[tuple[Any, Any]]) -> Any:
        moved = np.zeros(self._values.shape)
        for one, other in pairs:
            moved = np.maximum(moved, self._distance(self._wide(one), self._wide(other)))
        return moved

    @cached_property
    def _largest_input(self) -> float:
        floats = (np.abs(array) for array in self._calls.inputs if array.dtype.kind in "fc")
        largest = (float(sizes.max(initial=0, where=np.isfinite(sizes))) for sizes in floats)
        return max(largest, default=0)

    def _terms(self) -> float:
        """About how many input values go into each value of the output."""
        given = max((array.numel for array in self._calls.case.inputs), default=0)
        reached = max(1, self._calls.reached_by_one_input(self._output))
        return max(1, min(given, given * reached / self._values.size))

    def _of_sum(self, terms: float) -> float:
        """The errors of a running sum cancel if its terms are random, and else may add up."""
        roundings = terms / 2
        if all(array.values == "random" for array in self._calls.case.inputs):
            roundings = min(roundings, _MARGIN * math.sqrt(terms))
        return min(_LONGEST_SUM, roundings * self._sum_unit)

    def _wide(self, values: Any) -> Any:
        return np.ravel(self._arrange(values)).astype(np.promote_types(values.dtype, np.float64))

    @staticmethod
    def _distance(one: Any, other: Any) -> Any:
        """Infinite between a number, an infinity and a NaN."""
        same = (one == other) | (np.isnan(one) & np.isnan(other))
        return np.where(same, 0, np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf))
