"""Measuring on a GPU in exclusive-process mode, where the sides cannot both be resident."""

import math
import random
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.runs.records import Checked, Failure, GpuReading, Measurement, Timings
from analysis.verdicts.results import LONG_CALL
from runner.machine.gpu_watch import GpuWatch
from runner.settings import Method
from runner.timing.blocks import Blocks, timings
from runner.timing.input_bytes import InputCache
from runner.timing.measure import IN_TURN
from runner.timing.outputs import Outputs, mismatch, read_outputs, with_values
from runner.timing.pair import CaseFailed, Pair
from runner.timing.policy import BlockShape, Plan, Task
from runner.timing.worker_process import WorkerError
from runner.worker.main import Worker

_MOST_HELD = 250_000
_LEAST_SECONDS, _FEWEST_BLOCKS = 0.02, 4


@dataclass(frozen=True)
class _Turn:
    """One side's half of a measurement."""

    timings: Timings
    restored: bool
    outputs: Outputs
    repeated: Outputs
    gpu: tuple[GpuReading, ...] = ()


def measure_in_turns(
    tasks: Sequence[Task],
    start: Callable[[str], Pair],
    cache: InputCache,
    watch: GpuWatch,
    plan_for: Callable[[Task], Plan],
    method: Method,
) -> Iterator[Measurement | Checked | Failure]:
    """One side's process times every task and exits, and then the other's. `start` opens a side."""
    letter, pair = random.choice(IN_TURN), uuid.uuid4().hex[:8]
    early, late = letter.sides

    def turns(
        side: str, others: Sequence[_Turn | WorkerError | None]
    ) -> Iterator[_Turn | WorkerError]:
        worker = None
        try:
            for task, other in zip(tasks, others, strict=True):
                worker = worker or start(side)
                try:
                    yield _watched_turn(worker, task, cache, watch, plan_for(task), other)
                except CaseFailed as failed:
                    worker.close()
                    worker = None
                    watch.check_present()
                    yield failed.errors[side]
        finally:
            if worker:
                worker.close()

    firsts = list(turns(early, [None] * len(tasks)))
    for task, first, second in zip(tasks, firsts, turns(late, firsts), strict=True):
        halves = {early: first, late: second}
        ref, new = halves["ref"], halves["new"]
        if isinstance(ref, _Turn) and isinstance(new, _Turn):
            order = letter * len(ref.timings.wall)
            yield Measurement(
                task.case.id, task.stage, order, ref.timings, new.timings, pair,
                restored=ref.restored or new.restored, gpu=ref.gpu + new.gpu,
                mismatch=_mismatch(task, cache, ref, new),
            )  # fmt: skip
        else:
            errors = {side: each for side, each in halves.items() if isinstance(each, WorkerError)}
            yield CaseFailed(errors).record(task.case)


def _mismatch(task: Task, cache: InputCache, ref: _Turn, new: _Turn) -> str | None:
    outputs = {**ref.outputs, **new.outputs}
    return mismatch(task.case, cache.get(task.case), outputs, lambda: ref.repeated)


def _watched_turn(
    worker: Pair,
    task: Task,
    cache: InputCache,
    watch: GpuWatch,
    plan: Plan,
    other: _Turn | WorkerError | None,
) -> _Turn:
    model = other if isinstance(other, _Turn) else None
    turn, readings = watch.around(lambda: _take_turn(worker, task, cache, plan, model))
    return replace(turn, gpu=readings)


def _take_turn(
    worker: Pair, task: Task, cache: InputCache, plan: Plan, other: _Turn | None
) -> _Turn:
    """The second side copies the first one's numbers of calls and blocks."""
    [side] = worker.workers
    worker.load(task.case, cache.get(task.case), guard=task.restore is not False)
    check = plan.check_outputs
    answer = worker.ask(None, Worker.first_call, keep=check)[side]
    outputs, repeated = (_held(worker, again) if check else {side: []} for again in (False, True))
    first = answer.reading.seconds
    restore = answer.mutates or bool(task.restore) or bool(other and other.restored)
    blocks = Blocks(worker, task.case, restore, plan.cold)
    seconds = blocks.settle([side], {side: first})
    calls = blocks.shapes_for(seconds)[side].calls
    fitting = max(plan.least_seconds, _LEAST_SECONDS) / 2 / (calls * seconds[side])
    rounds = max(1 if seconds[side] >= LONG_CALL else _FEWEST_BLOCKS, int(fitting))
    if other:
        calls, rounds = min(other.timings.calls, 4 * calls), len(other.timings.wall)
    readings = [blocks.in_turn([side], {side: BlockShape(calls)})[side] for _ in range(rounds)]
    return _Turn(timings(readings, calls, first), restore, outputs, repeated)


def _held(worker: Pair, again: bool) -> Outputs:
    """Outputs wait here for the other side's, so of large ones only the layout is compared."""
    outputs = read_outputs(worker, again)
    elements = sum(math.prod(each.shape) for own in outputs.values() for each in own)
    return with_values(worker, outputs) if elements <= _MOST_HELD else outputs
