"""Outputs that are both right though they differ: in tied indices, or in an unspecified order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.analysis.verdicts.output_check.further_calls import FurtherCalls, find
from runner.analysis.verdicts.output_check.outputs import Output

_SHUFFLES = 3


@dataclass(frozen=True)
class Interpretation:
    """A way to read an output: as values or as indices into x, along an axis or flattened."""

    axis: int | None
    indices: bool

    def lanes(self, output: Any, x: Any) -> Any:
        """The values that it stands for, with the axis last. None if it cannot be read so."""
        if self.axis is None:
            if self.indices and output.ndim > 1 and output.size > 1:
                return None
            output, x = output.ravel(), x.ravel()
        elif self.indices and output.ndim == x.ndim - 1:
            output = np.expand_dims(output, self.axis)
        if output.ndim != x.ndim:
            return None
        output, x = (np.moveaxis(array, self.axis or 0, -1) for array in (output, x))
        if not self.indices:
            return output
        if output.shape[:-1] != x.shape[:-1] or not 0 <= output.min() <= output.max() < x.shape[-1]:
            return None
        return np.take_along_axis(x, output.astype(np.intp), -1)

    def repeats_an_index(self, output: Any, x: Any) -> bool:
        lanes = Interpretation(self.axis, False).lanes(output, x)
        return self.indices and lanes is not None and not np.diff(np.sort(lanes)).all()


def rearrangements(
    ref: Any, new: Any, x: Any, axis: int | None
) -> Iterator[tuple[Interpretation, Any, Any]]:
    """Each reading under which the outputs hold the same values in every lane, with the lanes."""
    axes = [*range(x.ndim), None] if axis is None else [axis]
    for indices in (True, False) if ref.dtype.kind in "iu" else (False,):
        for reading in (Interpretation(candidate, indices) for candidate in axes):
            one, other = reading.lanes(ref, x), reading.lanes(new, x)
            if one is None or other is None or not equal(np.sort(one), np.sort(other)):
                continue
            if reading.repeats_an_index(ref, x) or not reading.repeats_an_index(new, x):
                yield reading, one, other


def equal(one: Any, other: Any) -> bool:
    return bool(np.array_equal(one, other, equal_nan=one.dtype.kind in "fc"))


def pivots(lanes: Any) -> Any:
    """The places that partition every lane: a row for ascending order, and one for descending."""
    if lanes.dtype.kind in "fc":
        lanes = np.where(np.isnan(lanes), np.inf, lanes)

    def ascending(values: Any) -> Any:
        above = np.minimum.accumulate(values[:, ::-1], -1)[:, ::-1]
        return (np.maximum.accumulate(values, -1) == above).all(0)

    rows = lanes.reshape(-1, lanes.shape[-1])
    return np.array([ascending(rows), ascending(rows[:, ::-1])[::-1]])


def keeps_pivot(pivot: int, readings: Sequence[Sequence[Any]]) -> bool:
    """Whether new's lanes are partitioned there, under a reading by which ref's are."""
    both = [[pivots(side)[:, pivot : pivot + 1] for side in lanes] for lanes in readings]
    return any((ref & new).any() for ref, new in both) or not any(ref.any() for ref, _ in both)


def may_be_partition(ref: Any, new: Any, x: Any) -> bool:
    """Whether ref's lanes are sorted, and new's are a part of x or are partitioned somewhere."""
    return bool(pivots(ref)[0].all() and (ref.size < x.size or pivots(new)[0].any()))


def is_accident(
    output: Output, reading: Interpretation, ref: Any, new: Any, calls: FurtherCalls
) -> bool:
    """Whether ref's order is an accident of its algorithm, and new keeps what is not.

    Ref is given one set of values in several orders. A sort answers alike each time. A copy or a
    mask follows the order of its input. A selection does neither, and nor does a partition, which
    always puts some place right.
    """
    answers = []
    for x in _shuffles(calls, reading.axis):
        found = find(output, calls.call([x, *calls.inputs[1:]]))
        if not found or (lanes := reading.lanes(found.values, x)) is None:
            return False
        answers.append(lanes)
    first, of_reversed, *_ = answers
    if not all(equal(np.sort(first), np.sort(answer)) for answer in answers):
        return False
    if all(equal(first, answer) for answer in answers):
        return False
    if ref.size < calls.inputs[0].size:
        return not equal(first[..., ::-1], of_reversed)
    return bool(np.all([pivots(lanes) for lanes in (*answers, ref, new)], axis=0).any())


def _shuffles(calls: FurtherCalls, axis: int | None) -> Iterator[Any]:
    """Values like x's but with few ties, then the same reversed, then in random orders."""
    x, rng = calls.inputs[0], calls.rng
    finite = x[np.isfinite(x)].real
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    values = rng.uniform(low, high, x.size if axis is None else x.shape).astype(x.dtype)
    yield values.reshape(x.shape)
    yield np.flip(values, axis).reshape(x.shape)
    for _ in range(_SHUFFLES):
        yield rng.permuted(values, axis=axis).reshape(x.shape)
