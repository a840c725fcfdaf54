"""From the calls that a worker captured in a model's step to cases."""

import base64
import itertools
import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from runner.analysis.runs.calls import RESERVED_NAMES, Call, is_name
from runner.analysis.runs.cases import RESERVED_ARGUMENTS, Case
from runner.analysis.runs.inputs import ITEMSIZE, Input, Stored, row_major
from runner.analysis.runs.steps import Workload
from runner.worker.catalogue.templates import rewritten
from runner.worker.wire.messages import Capture, CapturedArray, CapturedCall

_TAKEN = RESERVED_NAMES | RESERVED_ARGUMENTS | {"x", "self", "input", "F"}
# Parameters that say how data is divided. A call is valid only with the values that it had.
_STRUCTURE = re.compile(
    r"offsets?|offset2bag|bag_size|repeats|.*lengths?|batch_sizes|cum?_seq.*|.*pivots|sorter"
    r"|tensor_indices_or_sections"
)


def workload_of(capture: Capture, step: Case) -> Workload:
    calls, left_out = {}, Counter(capture.left_out)
    for call in capture.calls:
        try:
            calls[call.signature] = _case(call, step)
        except ValueError as error:
            left_out[f"{call.op}, as {error}"] += call.count
    return Workload(calls, dict(left_out))


def _case(call: CapturedCall, step: Case) -> Case:
    """Reports describe a case by its first input, so that is the largest."""
    order = sorted(range(len(call.arrays)), key=lambda at: -math.prod(call.arrays[at].shape))
    names: dict[int, str] = {}
    for number in order:
        names[number] = _unused(call.arrays[number].name, set(names.values())) if names else "x"

    def named(leaf: Any) -> Any:
        is_input = isinstance(leaf, dict) and "input" in leaf
        return {"input": names[leaf["input"]]} if is_input else leaf

    keywords = {name: rewritten(value, named) for name, value in call.kwargs.items()}
    keep = bool(step.model and step.model.keep_indices)
    inputs = tuple(_input(call.arrays[number], names[number], keep) for number in order)
    case = Case(call.op, "", inputs, device=step.device, threads=step.threads, weight=call.count)
    if (made := call.makes) and made.dtype in ITEMSIZE:
        shape = tuple(made.shape)
        case = replace(case, makes=Input("", made.dtype, shape, row_major(shape)))
    return case.calling(Call(call.function, tuple(rewritten(call.args, named)), keywords))


def _unused(name: str, used: set[str]) -> str:
    name = name if is_name(name) and name not in _TAKEN else "y"
    numbered = (f"{name}{number}" for number in itertools.count(2))
    return next(free for free in itertools.chain([name], numbered) if free not in used)


def _input(array: CapturedArray, name: str, keep_indices: bool) -> Input:
    """Integers may be token ids or labels, so unless they are to be kept, others stand in."""
    bounds = tuple(array.bounds) if array.bounds else None
    x = Input(name, array.dtype, tuple(array.shape), tuple(array.strides), bounds=bounds)
    is_exact = keep_indices or _STRUCTURE.fullmatch(array.name)
    if array.stored is None:
        if is_exact or not (bounds and "int" in x.dtype):
            return x
        return replace(x, bounds=_rough_bounds(int(bounds[0]), int(bounds[1]) - 1, array.is_index))
    values = np.frombuffer(base64.b64decode(array.stored), x.dtype)
    if is_exact:
        return replace(x, stored=Stored.of(values, x.dtype))
    if x.dtype == "bool":  # What a mask selects must keep its size.
        shuffled = np.random.default_rng(0).permutation(np.sort(values))
        return replace(x, stored=Stored.of(shuffled, x.dtype))
    return replace(x, bounds=_rough_bounds(int(values.min()), int(values.max()), is_index=True))


def _rough_bounds(least: int, most: int, is_index: bool) -> tuple[int, int]:
    """Powers of two, no further from zero than the values, which keeps new ones valid.

    A negative index is left out, as it may be a label to ignore. A divisor stays above zero.
    """
    high = 1 << max(0, (max(most, 0) + 1).bit_length() - 1)
    if least >= 0 or is_index:
        return int(least > 0), high
    return -(1 << (least.bit_length() - 1)), high if most >= 0 else 0
