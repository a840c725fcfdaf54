"""A case's inputs as bytes for the workers, made once and kept while there is room."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.runs.cases import ITEMSIZE, Case, Input
from runner.suites.input_data import make_values, packing
from runner.worker.messages import InputLayout


@dataclass(frozen=True)
class InputBytes:
    layouts: list[InputLayout]
    buffers: list[Any]

    @property
    def size(self) -> int:
        return sum(each.nbytes for each in self.buffers)

    def first_input(self, case: Case) -> Any:
        """Its values in their own shape, with bfloat16 as float32."""
        x = case.x
        if x.dtype == "bfloat16":
            flat = (self.buffers[0].view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            flat = self.buffers[0].view(x.dtype)
        dims, sizes, _ = packing(x.shape, x.strides)
        packed = dict(zip(dims, flat.reshape(sizes).strides, strict=True))
        strides = [
            s * flat.itemsize if -1 in packed else packed.get(d, 0) for d, s in enumerate(x.strides)
        ]
        return np.ndarray(x.shape, flat.dtype, flat, strides=strides)


def input_bytes(case: Case) -> InputBytes:
    buffers = [
        make_values(i.shape, i.strides, i.dtype, i.values, i.axis, i.bounds, (case.seed, number))
        .reshape(-1)
        .view("uint8")
        for number, i in enumerate(case.inputs)
    ]
    return InputBytes([_layout(*each) for each in zip(case.inputs, buffers, strict=True)], buffers)


def _layout(x: Input, buffer: Any) -> InputLayout:
    _, sizes, strides = packing(x.shape, x.strides)
    count, extent = (each // ITEMSIZE[x.dtype] for each in (buffer.nbytes, x.allocated))
    return InputLayout(x.name, x.dtype, x.shape, x.strides, x.grad, sizes, strides, count, extent)


class InputCache:
    """Every pair scans the open cases, which defeats least-recently-used eviction. So a case
    stays until a whole pass has not asked for it, and what does not fit is made again."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._inputs: dict[str, InputBytes] = {}
        self._used: set[str] = set()

    def get(self, case: Case) -> InputBytes:
        self._used.add(case.id)
        if case.id in self._inputs:
            return self._inputs[case.id]
        inputs = input_bytes(case)
        if inputs.size <= self._room:
            self._inputs[case.id] = inputs
            self._room -= inputs.size
        return inputs

    def next_pass(self) -> None:
        for stale in self._inputs.keys() - self._used:
            self._room += self._inputs.pop(stale).size
        self._used.clear()
