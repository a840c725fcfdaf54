"""Runs a standalone script on both sides, and finds where the answers that it leaves differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from runner.analysis.runs.metrics import Metric
from runner.analysis.verdicts.output_check.outputs import Output
from runner.answers.check import read_values
from runner.schedule.pair_pool import PairPool
from runner.sides.pair import SETUP_TIMEOUT, Pair
from runner.sides.worker_process import WorkerProcess
from runner.worker.main import Worker
from runner.worker.wire.messages import ScriptRun

# For the worker to answer, once its fork has been stopped.
_LEEWAY = 10.0
# By dtype, the share by which two right answers commonly differ.
_ROUNDING = {"bfloat16": 0.03, "float16": 4e-3, "float32": 1e-5, "complex64": 1e-5}
_DOUBLE_ROUNDING = 1e-13


@dataclass(frozen=True)
class ScriptTrial:
    """An errand for a slot.

    The sides' values are `compared` under the first name or, if that is None, under the others.
    """

    script: str
    device: str
    threads: int
    compared: tuple[str, ...] = ()
    metric: Metric = Metric.TIME

    def run(self, pool: PairPool) -> "Tried":
        return _tried(pool.to_fork(self.threads, self.metric), self)


@dataclass(frozen=True)
class Difference:
    """`expression` has another value on each side."""

    expression: str
    may_be_rounding: bool = False


@dataclass(frozen=True)
class Tried:
    ref: ScriptRun
    new: ScriptRun
    difference: Difference | None


def _tried(pair: Pair, trial: ScriptTrial) -> Tried:
    """One side after the other. The script gets the side's name as its argument."""

    def run(worker: WorkerProcess) -> tuple[ScriptRun, list[Output]]:
        side = worker.launch.side
        limit = SETUP_TIMEOUT if trial.metric.needs_new_process else pair.timeout
        answer = worker.send(Worker.run_script, trial.script, side, trial.compared, limit)
        ran = answer(limit + _LEEWAY)
        outputs = [Output(**vars(header)) for header in ran.outputs]
        return replace(ran, outputs=()), read_values(worker, outputs)

    (ref, ref_outputs), (new, new_outputs) = pair.each(run).values()
    found = [] if ref.error or new.error else _differences(ref_outputs, new_outputs)
    return Tried(ref, new, min(found, key=attrgetter("may_be_rounding"), default=None))


def _differences(ref: Sequence[Output], new: Sequence[Output]) -> Iterator[Difference]:
    """An output's name is an expression for it."""
    others = {output.name: output for output in new}
    for one in (output for output in ref if output.name in others):
        name, other = one.name, others[one.name]
        if one.kind != other.kind:
            yield Difference(f"type({name})")
        elif list(one.shape) != list(other.shape):
            yield Difference(f"{name}.shape" if one.kind == "array" else f"len({name})")
        elif one.dtype != other.dtype:
            yield Difference(f"{name}.dtype" if one.kind == "array" else f"repr({name})")
        elif one.checksum != other.checksum:
            yield from _largest_difference(one, other) if one.dtype else [Difference(name)]


def _largest_difference(one: Output, other: Output) -> Iterator[Difference]:
    ref, new = np.ravel(one.values), np.ravel(other.values)
    sizes = ((ref != new) & ((ref == ref) | (new == new))).astype(float)
    if not sizes.any():
        return
    if ref.dtype.kind in "fc":
        with np.errstate(all="ignore"):
            scale = np.maximum(abs(ref), np.median(np.nan_to_num(abs(ref))))
            sizes = np.where(sizes, np.nan_to_num(abs(ref - new) / scale, nan=np.inf), 0)
    place = ", ".join(map(str, np.unravel_index(sizes.argmax(), one.values.shape)))
    plain = type(ref[0].item()).__name__  # Printed in full, and alike by every release.
    expression = f"{plain}({one.name}[{place}])" if place else f"{plain}({one.name})"
    yield Difference(expression, bool(sizes.max() <= _ROUNDING.get(one.dtype, _DOUBLE_ROUNDING)))
