"""A case's inputs as bytes for the workers, made once and kept while there is room."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import ITEMSIZE, POSITIVE_DEFINITE, Input
from runner.sides.input_data import make_values, packing
from runner.worker.wire.messages import InputLayout

# Inputs of under so many bytes are soon made again. A sweep has gigabytes of them, and keeps few.
_SMALL, _ROOM_FOR_SMALL = 2**24, 2**27


@dataclass(frozen=True)
class InputBytes:
    layouts: list[InputLayout]
    buffers: list[Any]

    @property
    def size(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers)

    def arrays(self, case: Case) -> list[Any]:
        """Copies of the values in their own shapes, with bfloat16 as float32."""
        return [
            _shaped(x, _unpacked(x, buffer)).copy()
            for x, buffer in zip(case.inputs, self.buffers, strict=True)
        ]

    def holding(self, case: Case, arrays: Sequence[Any]) -> "InputBytes":
        """The same inputs with other values, given as `arrays` gives them.

        Stored integers stay, since another index or offset could crash the call.
        """
        buffers = [
            buffer if x.stored and "int" in x.dtype else _packed(x, values, _unpacked(x, buffer))
            for x, buffer, values in zip(case.inputs, self.buffers, arrays, strict=True)
        ]
        return InputBytes(self.layouts, buffers)


def _packed(x: Input, values: Any, around: Any) -> Any:
    """The bytes of the flat array `around`, with these values in the places of x's elements."""
    flat = around.copy()
    _shaped(x, flat)[...] = values
    if x.dtype == "bfloat16":
        flat = (flat.view(np.uint32) >> 16).astype(np.uint16)
    return flat.view("uint8")


def _unpacked(x: Input, buffer: Any) -> Any:
    if x.dtype == "bfloat16":
        return (buffer.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return buffer.view(x.dtype)


def _shaped(x: Input, flat: Any) -> Any:
    dims, sizes, _ = packing(x.shape, x.strides)
    packed = dict(zip(dims, flat.reshape(sizes).strides, strict=True))
    strides = [
        stride * flat.itemsize if -1 in packed else packed.get(dim, 0)
        for dim, stride in enumerate(x.strides)
    ]
    return np.ndarray(x.shape, flat.dtype, flat, strides=strides)


def input_bytes(case: Case, extreme: str | None = None) -> InputBytes:
    buffers = [_values(case, number, extreme) for number in range(len(case.inputs))]
    layouts = [_layout(x, buffer, case) for x, buffer in zip(case.inputs, buffers, strict=True)]
    return InputBytes(layouts, buffers)


def _values(case: Case, number: int, extreme: str | None) -> Any:
    x = case.inputs[number]
    if not x.stored:
        return make_values(*recipe(case, number, extreme)).reshape(-1).view("uint8")
    count = math.prod(packing(x.shape, x.strides)[1])
    zeros = np.zeros(count, x.dtype.replace("bfloat16", "float32"))
    return _packed(x, x.stored.array(x.numel).reshape(x.shape), zeros)


def recipe(case: Case, number: int, extreme: str | None = None) -> tuple[Any, ...]:
    """The arguments of `make_values` for one input."""
    x = case.inputs[number]
    bounds = None if extreme and x.name in case.outputs.unbounded else x.bounds
    plain = x.shape, x.strides, x.dtype, x.values, x.axis, bounds, (case.seed, number)
    return (*plain, extreme) if extreme else plain


def lacks_negatives(case: Case) -> bool:
    """Whether an input is positive only by default, and not by its dtype, bounds or values."""
    return any(
        x.numel
        and not (x.bounds or x.stored or x.values == POSITIVE_DEFINITE)
        and not x.dtype.startswith(("uint", "bool"))
        for x in case.inputs
    )


def renewed(case: Case) -> Case:
    """With other values of the same patterns, within the same bounds."""
    return replace(case, seed=case.seed + 1, inputs=tuple(map(_narrowed, case.inputs)))


def _narrowed(x: Input) -> Input:
    """Evenly spaced values are the same from any seed, and so would be their sum or their sort."""
    if x.values not in ("few_distinct", "all_distinct"):
        return x
    if "int" in x.dtype:
        return replace(x, bounds=x.bounds or (2, 2**31))
    low, high = x.bounds or (0, 1)
    return replace(x, bounds=(low + (high - low) / 8, high))


def _layout(x: Input, buffer: Any, case: Case) -> InputLayout:
    _, sizes, strides = packing(x.shape, x.strides)
    owner = x.shares or x.name
    together = [view for view in case.inputs if owner in (view.name, view.shares)]
    count = buffer.nbytes // ITEMSIZE[x.dtype]
    extent = max(view.offset + view.span for view in together)
    plain = InputLayout(x.name, x.dtype, x.shape, x.strides, x.grad, sizes, strides, count, extent)
    return replace(plain, offset=x.offset, storage=owner) if x.offset or together[1:] else plain


class InputCache:
    """Every pair scans the open cases, which defeats least-recently-used eviction. So a case
    stays until a whole pass has not asked for it, and what does not fit is made again."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._held = capacity, 0
        self._inputs: dict[str, InputBytes] = {}
        self._used: set[str] = set()

    def get(self, case: Case) -> InputBytes:
        self._used.add(case.id)
        if case.id in self._inputs:
            return self._inputs[case.id]
        inputs = input_bytes(case)
        room = self._capacity if inputs.size >= _SMALL else min(self._capacity, _ROOM_FOR_SMALL)
        if self._held + inputs.size <= room:
            self._inputs[case.id] = inputs
            self._held += inputs.size
        return inputs

    def next_pass(self) -> None:
        for stale in self._inputs.keys() - self._used:
            self._held -= self._inputs.pop(stale).size
        self._used.clear()
