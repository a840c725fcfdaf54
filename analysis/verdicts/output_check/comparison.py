"""The comparison itself. It asks ref for more evidence only while a difference is unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.analysis.runs.cases import Case, OutputRule
from runner.analysis.runs.records import OutputCheck
from runner.analysis.verdicts.output_check import order
from runner.analysis.verdicts.output_check.further_calls import FurtherCalls, Reference
from runner.analysis.verdicts.output_check.outputs import (
    Output,
    have_other_inputs,
    identical,
    layout_difference,
    paired,
    title,
)
from runner.analysis.verdicts.output_check.promises import Promise, promise_of
from runner.analysis.verdicts.output_check.rounding import Rounding

_IDENTICAL = OutputCheck(tolerance=0.0)
_REORDERED = OutputCheck(tolerance=0.0, reordered=True)
_UNREPEATABLE = OutputCheck(
    unchecked="ref's own output changes from call to call (random, uninitialised or stateful)"
)
# Agreement within a larger share than this shows nothing.
_LOOSEST = 0.25
# The share of integers, such as an argmax of products, that rounding can be taken to decide.
_MOST_FLIPS = 0.01


def compare(
    case: Case, rule: OutputRule, ref: Sequence[Output], new: Sequence[Output], again: Reference
) -> OutputCheck:
    """Outputs with equal checksums need no values, and cost no further call."""
    if have_other_inputs(ref, new) and not identical(ref, new):
        return OutputCheck(unchecked="the set-up gives the sides other values, as from the time")
    ref, new = paired(ref, new)
    calls = FurtherCalls(case, again)
    if difference := layout_difference(ref, new):
        erratic = not all(all(calls.repeats(output)) for output in ref)
        return _UNREPEATABLE if erratic else OutputCheck(difference)
    check = OutputCheck()
    for one, other in zip(ref, new, strict=True):
        if not check.mismatch:
            check = check.joined(_Difference(title(one, ref), one, other, rule, calls).judge())
    if check.compared or check.unchecked:
        return check
    return OutputCheck(unchecked="the statement has no value and changes nothing")


@dataclass(frozen=True)
class _Difference:
    name: str
    ref: Output
    new: Output
    rule: OutputRule
    calls: FurtherCalls

    def judge(self) -> OutputCheck:
        ref, new = self.ref, self.new
        if ref.doubt and (ref.checksum is None or ref.checksum != new.checksum):
            return OutputCheck(unchecked=ref.doubt)
        if ref.checksum is None or new.checksum is None:
            if ref.shape:  # A container, whose items follow.
                return OutputCheck()
            return OutputCheck(unchecked=f"a value of type {ref.kind} cannot be compared")
        if self.rule.unspecified == "values":
            return OutputCheck(unchecked="the operator declares its values unspecified")
        if ref.checksum == new.checksum:
            return _IDENTICAL
        if not ref.dtype:
            said = f"{self.name} differs: {ref.text} on ref, {new.text} on new"
            if ref.text == new.text:  # Only their beginnings are kept.
                said = f"{self.name} differs further on; both sides' begin with {ref.text}"
            return OutputCheck(said) if self._repeats_exactly() else _UNREPEATABLE
        if ref.values is None or new.values is None:
            return OutputCheck(unchecked="the outputs differ, and are too large to hold")
        if order.equal(ref.values, new.values):  # But for the sign of a zero or of a NaN.
            return _IDENTICAL
        with np.errstate(all="ignore"):
            return self._floats() if ref.values.dtype.kind in "fc" else self._integers()

    def _floats(self) -> OutputCheck:
        rounding = Rounding(self.ref, self.calls, self._arranged)
        given = self.rule.rtol is not None or self.rule.atol is not None
        tolerance = rounding.given(self.rule) if given else rounding.floor
        if self.rule.unspecified and (found := self._as_rearranged()):
            return found
        wrong = rounding.beyond(tolerance, self.new.values)
        if wrong.any():
            repeats = self.calls.repeats(self.ref)
            values = [repeat.values for repeat in repeats if repeat]
            if len(values) < len(repeats) or not rounding.is_noise(values):
                return _UNREPEATABLE
            if found := self._as_rearranged():
                return found
            wider = iter(()) if given else rounding.widening(values)
            while wrong.any() and (further := next(wider, None)):
                tolerance, wrong = further, rounding.beyond(further, self.new.values)
        share = rounding.share_of(self.rule) if given else tolerance.share
        if wrong.any():
            remark = f" (the tolerance is {share:.1g} of their size)" if share < _LOOSEST else ""
            return self._mismatch(wrong, remark)
        if share > _LOOSEST and not given:
            return OutputCheck(unchecked="ref's output is mostly rounding error")
        return OutputCheck(tolerance=share)

    def _integers(self) -> OutputCheck:
        rearranged = self._as_rearranged()
        if rearranged and not rearranged.mismatch:
            return rearranged
        if not self._repeats_exactly():
            return _UNREPEATABLE
        if rearranged:
            return rearranged
        ref, new = (np.ravel(self._arranged(output.values)) for output in (self.ref, self.new))
        wrong = ref != new
        if self.rule.atol and ref.dtype.kind != "b":
            wrong = np.maximum(ref, new).astype(float) - np.minimum(ref, new) > self.rule.atol
            if not wrong.any():
                return OutputCheck(tolerance=self.rule.atol / max(1.0, np.median(np.abs(ref))))
        if not wrong.any():
            return _REORDERED
        if self.calls.can_widen and (wide := self.calls.in_other_precision(self.ref)):
            flips = np.count_nonzero(wide.values != self.ref.values)
            if wrong.sum() <= 4 * flips and flips <= _MOST_FLIPS * ref.size:
                return OutputCheck(unchecked="rounding decides a few of ref's integers")
        return self._mismatch(wrong)

    def _as_rearranged(self) -> OutputCheck | None:
        """The verdict if new holds the very values of ref, or indices of equal ones."""
        promise = promise_of(self.calls.case.stmt)
        is_binding = promise is Promise.STABLE and not self.rule.unspecified
        if is_binding or not self.calls.case.inputs:
            return None
        x, axis = self.calls.inputs[0], self.calls.case.inputs[0].axis
        if self.rule.unspecified and axis is None and self.ref.values.ndim == x.ndim > 0:
            axis = x.ndim - 1
        found = list(order.rearrangements(self.ref.values, self.new.values, x, axis))
        if any(order.equal(ref, new) for _, ref, new in found):
            return _REORDERED
        if not found:
            return None
        if self.rule.unspecified:
            pivot = self.rule.pivot
            if pivot is None or order.keeps_pivot(pivot, [lanes for _, *lanes in found]):
                return _REORDERED
            return OutputCheck(f"{self.name} is not partitioned at {pivot} on new")
        if promise is Promise.UNSORTED or any(
            order.is_accident(self.ref, *lanes, self.calls) for lanes in found
        ):
            return _REORDERED
        if promise is Promise.PARTITIONED and any(
            order.may_be_partition(ref, new, x) for _, ref, new in found
        ):
            return OutputCheck(unchecked="ref sorts fully, and so shows no place to partition at")
        moved = np.ravel(self.ref.values != self.new.values)
        return self._mismatch(moved, " (the same values in another order)", arrange=False)

    def _arranged(self, values: Any) -> Any:
        if not (self.rule.unspecified and values.ndim):
            return values
        x = self.calls.case.x
        axis = x.axis if x and x.ndim == values.ndim else None
        return np.sort(values, -1 if axis is None else axis)

    def _repeats_exactly(self) -> bool:
        repeats = self.calls.repeats(self.ref)
        return all(repeat and repeat.checksum == self.ref.checksum for repeat in repeats)

    def _mismatch(self, wrong: Any, remark: str = "", arrange: bool = True) -> OutputCheck:
        ref, new = (
            np.ravel(self._arranged(output.values) if arrange else output.values)[wrong.argmax()]
            for output in (self.ref, self.new)
        )
        return OutputCheck(
            f"{wrong.sum():,} of {wrong.size:,} values of {self.name} differ, "
            f"such as {ref!s} on ref and {new!s} on new{remark}"
        )
