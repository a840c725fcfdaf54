"""Checks that the sides give the same answer, from the outputs of their first call."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from analysis.runs.cases import Case
from analysis.runs.records import Checked, OutputCheck
from analysis.verdicts.output_check import Output, is_random, layout_difference, value_difference
from runner.settings import Method
from runner.timing.input_bytes import InputBytes
from runner.timing.pair import Pair
from runner.timing.worker_process import WorkerProcess
from runner.worker.main import Worker

Outputs = Mapping[str, Sequence[Output]]


def read_outputs(pair: Pair, again: bool = False) -> Outputs:
    """Without their values. With `again`, those of a further call."""
    return {
        side: [Output(tuple(each.shape), each.dtype, each.checksum) for each in described]
        for side, described in pair.ask(None, Worker.outputs, again).items()
    }


def with_values(pair: Pair, outputs: Outputs) -> Outputs:
    def fetch(worker: WorkerProcess) -> list[Output]:
        own = outputs[worker.launch.side]
        arrays = [
            np.empty(math.prod(each.shape), each.dtype.replace("bfloat16", "float32"))
            for each in own
        ]
        worker.send(Worker.fetch)(pair.timeout)
        for array in arrays:
            worker.read_into(array.view("uint8").data)
        return [
            replace(each, values=array.reshape(each.shape))
            for each, array in zip(own, arrays, strict=True)
        ]

    return pair.each(fetch)


def check_first(pair: Pair, case: Case, inputs: InputBytes, method: Method) -> OutputCheck:
    """Equal checksums settle most cases, and no values move."""
    outputs = read_outputs(pair)
    if outputs["ref"] != outputs["new"]:
        outputs = with_values(pair, outputs)
    return OutputCheck(
        mismatch(case, inputs, outputs, lambda: with_values(pair, read_outputs(pair, again=True)))
    )


def check_after(
    pair: Pair, case: Case, inputs: InputBytes, method: Method, first: OutputCheck
) -> OutputCheck:
    """The last thing that is done with a loaded case. The answer includes `first`."""
    return first


def check_only(pair: Pair, case: Case, inputs: InputBytes, method: Method) -> Checked:
    pair.load(case, inputs, guard=True)
    pair.ask(None, Worker.first_call, keep=True)
    first = check_first(pair, case, inputs, method)
    return Checked(case.id, check_after(pair, case, inputs, method, first))


def mismatch(
    case: Case, inputs: InputBytes, outputs: Outputs, repeated: Callable[[], Outputs]
) -> str | None:
    """How the outputs differ. One that differs as much from its own repetition is random."""
    compare = partial(_difference, case, cache(partial(inputs.first_input, case)))
    found = compare(outputs["ref"], outputs["new"])
    if found and is_random(case.stmt):
        return layout_difference(outputs["ref"], outputs["new"])
    # Only ref is asked: a new kernel that has become erratic is wrong.
    return None if found and compare(outputs["ref"], repeated()["ref"]) else found


def _difference(
    case: Case, x: Callable[[], Any], one: Sequence[Output], other: Sequence[Output]
) -> str | None:
    return layout_difference(one, other) or value_difference(case, one, other, x)
