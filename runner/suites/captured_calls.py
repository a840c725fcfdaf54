"""From the calls that a worker captured in a model's step to cases."""

import base64
import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from runner.analysis.runs.calls import RESERVED_NAMES, Call, is_name
from runner.analysis.runs.cases import ITEMSIZE, RESERVED_ARGUMENTS, Case
from runner.analysis.runs.inputs import Input, Stored
from runner.analysis.runs.steps import Workload
from runner.suites.space import row_major
from runner.worker.catalogue.templates import rewritten
from runner.worker.messages import Capture, CapturedArray, CapturedCall

_TAKEN = RESERVED_NAMES | RESERVED_ARGUMENTS | {"x", "self", "input", "F"}


def workload_of(capture: Capture, step: Case) -> Workload:
    calls, left_out = {}, Counter(capture.left_out)
    for each in capture.calls:
        try:
            calls[each.signature] = _case(each, step)
        except ValueError as error:
            left_out[f"{each.op}, as {error}"] += each.count
    return Workload(calls, dict(left_out))


def _case(call: CapturedCall, step: Case) -> Case:
    """Reports describe a case by its first input, so that is the largest."""
    order = sorted(range(len(call.arrays)), key=lambda n: -math.prod(call.arrays[n].shape))
    names: dict[int, str] = {}
    for number in order:
        names[number] = _unused(call.arrays[number].name, set(names.values())) if names else "x"

    def named(leaf: Any) -> Any:
        is_input = isinstance(leaf, dict) and "input" in leaf
        return {"input": names[leaf["input"]]} if is_input else leaf

    keywords = {name: rewritten(each, named) for name, each in call.kwargs.items()}
    inputs = tuple(_input(call.arrays[number], names[number]) for number in order)
    case = Case(call.op, "", inputs, device=step.device, threads=step.threads, weight=call.count)
    if (made := call.makes) and made.dtype in ITEMSIZE:
        shape = tuple(made.shape)
        case = replace(case, makes=Input("", made.dtype, shape, row_major(shape)))
    return case.calling(Call(call.function, tuple(rewritten(call.args, named)), keywords))


def _unused(name: str, used: set[str]) -> str:
    name = name if is_name(name) and name not in _TAKEN else "y"
    numbered = (f"{name}{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in used)


def _input(array: CapturedArray, name: str) -> Input:
    bounds = tuple(array.bounds) if array.bounds else None
    x = Input(name, array.dtype, tuple(array.shape), tuple(array.strides), bounds=bounds)
    if array.stored is None:
        return x
    return replace(
        x, stored=Stored.of(np.frombuffer(base64.b64decode(array.stored), x.dtype), x.dtype)
    )
