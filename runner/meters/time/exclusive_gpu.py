"""Measuring on a GPU in exclusive-process mode, where the sides cannot both be resident."""

import itertools
import random
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from runner.analysis.runs.loaders import Step
from runner.analysis.runs.metrics import Metric, gauged_peaks
from runner.analysis.runs.records import Checked, Failure, GpuReading, Measurement, Timings
from runner.analysis.runs.steps import Trace
from runner.analysis.verdicts.results import LONG_CALL
from runner.answers.check import set_up_names_inputs
from runner.answers.held import Answer, Holder, check_held, need_ref
from runner.machine.gpu_watch import GpuWatch
from runner.meters.peak import first_calls, peaks_of
from runner.meters.time.blocks import Blocks, timings
from runner.meters.time.measure import IN_TURN
from runner.meters.time.policy import BlockShape, Plan, Task
from runner.meters.time.step_traces import trace
from runner.sides.input_bytes import InputBytes, InputCache
from runner.sides.launch import Launch
from runner.sides.pair import CaseFailed, Pair
from runner.sides.worker_process import WorkerError
from runner.worker.main import Worker

_LEAST_SECONDS, _FEWEST_BLOCKS = 0.02, 4


@dataclass(frozen=True)
class _Turn:
    """One side's half of a measurement. Where only outputs are checked, it has no timings."""

    timings: Timings | None
    restored: bool
    answers: Sequence[Answer]
    gpu: tuple[GpuReading, ...] = ()
    trace: Trace | None = None
    peaks: dict[str, float] | None = None


def measure_in_turns(
    tasks: Sequence[Task],
    start: Callable[[str], Pair],
    cache: InputCache,
    watch: GpuWatch,
    plan_for: Callable[[Task], Plan],
    launches: Sequence[Launch],
) -> Iterator[Measurement | Checked | Failure]:
    """One side's process times every task and exits, and then the other's. `start` opens a side."""
    letter, pair = random.choice(IN_TURN), uuid.uuid4().hex[:8]
    early, late = letter.sides
    method = plan_for(tasks[0]).method

    def turns(
        side: str, others: Sequence[_Turn | WorkerError | None]
    ) -> Iterator[_Turn | WorkerError]:
        holder = Holder()
        with closing(_OneSide(side, start)) as own:
            for task, other in zip(tasks, others, strict=True):
                # A set-up that names an input may rightly keep what it read.
                renew = not set_up_names_inputs(task.case, launches)
                taking = _Taking(own.worker(), task, cache.get(task.case), holder, renew)
                model = other if isinstance(other, _Turn) else None
                take = (
                    taking.check
                    if method.check_only
                    else partial(taking.time, plan_for(task), model)
                )
                try:
                    if task.case.metric is Metric.MEMORY:
                        yield taking.weigh()
                        continue
                    turn, readings = watch.around(take)
                    if isinstance(task.case.load, Step) and turn.timings:
                        traced = trace(own.worker(), task, turn.timings.median)
                        turn = replace(turn, trace=traced[side])
                    yield replace(turn, gpu=readings)
                except CaseFailed as failed:
                    own.close()
                    watch.check_present()
                    yield failed.errors[side]

    def record(task: Task, ref: _Turn, new: _Turn) -> Measurement | Checked | Failure:
        try:
            check = check_held(task.case, method, ref.answers, new.answers, again.worker)
        except CaseFailed as failed:
            again.close()
            return failed.record(task.case)
        if not (ref.timings and new.timings):
            return Checked(task.case.id, check)
        return Measurement(
            task.case.id, task.stage, letter * len(ref.timings.wall), ref.timings, new.timings,
            pair, restored=ref.restored or new.restored, gpu=ref.gpu + new.gpu,
            outputs=check if ref.answers else None,
            traces=(ref.trace, new.trace) if ref.trace and new.trace else None,
            gauged=gauged_peaks(ref.peaks, new.peaks) if ref.peaks and new.peaks else None,
        )  # fmt: skip

    firsts = list(turns(early, [None] * len(tasks)))
    differing = []
    with closing(_OneSide("ref", start)) as again:
        for task, first, second in zip(tasks, firsts, turns(late, firsts), strict=True):
            halves = {early: first, late: second}
            ref, new = halves["ref"], halves["new"]
            if not (isinstance(ref, _Turn) and isinstance(new, _Turn)):
                errors = {side: e for side, e in halves.items() if isinstance(e, WorkerError)}
                yield CaseFailed(errors).record(task.case)
            elif need_ref(ref.answers, new.answers):
                differing.append((task, ref, new))  # Until the GPU is free.
            else:
                yield record(task, ref, new)
        yield from itertools.starmap(record, differing)


@dataclass
class _OneSide:
    """A side's process, started when it is needed."""

    side: str
    start: Callable[[str], Pair]
    _worker: Pair | None = None

    def worker(self) -> Pair:
        if not self._worker or self._worker.is_closed:
            self._worker = self.start(self.side)
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


@dataclass(frozen=True)
class _Taking:
    worker: Pair
    task: Task
    inputs: InputBytes
    holder: Holder
    new_values: bool

    def time(self, plan: Plan, other: _Turn | None) -> _Turn:
        """The second side copies the first one's numbers of calls and blocks."""
        worker, task, check = self.worker, self.task, plan.check_outputs
        [side] = worker.workers
        worker.load(task.case, self.inputs, guard=task.restore is not False or check)
        answer = worker.ask(None, Worker.first_call, keep=check)[side]
        answers = [self.holder.first(worker)] if check else []
        first = answer.reading.seconds
        restore = answer.mutates or bool(task.restore) or bool(other and other.restored)
        blocks = Blocks(worker, task.case, restore, plan.cold)
        seconds = blocks.settle([side], {side: first})
        calls = blocks.shapes_for(seconds)[side].calls
        fitting = max(plan.least_seconds, _LEAST_SECONDS) / 2 / (calls * seconds[side])
        rounds = max(1 if seconds[side] >= LONG_CALL else _FEWEST_BLOCKS, int(fitting))
        if other and other.timings:
            calls, rounds = min(other.timings.calls, 4 * calls), len(other.timings.wall)
        readings = [blocks.in_turn([side], {side: BlockShape(calls)})[side] for _ in range(rounds)]
        if check:
            answers.append(self.holder.later(worker, task.case, self.new_values))
            answers += self.holder.both_signs(worker, task.case)
        return _Turn(timings(readings, calls, first), restore, answers)

    def weigh(self) -> _Turn:
        [side] = self.worker.workers
        first, restore = first_calls(self.worker, self.task, self.inputs)
        return _Turn(first[side], restore, [], peaks=peaks_of(self.worker)[side])

    def check(self) -> _Turn:
        worker, case, holder = self.worker, self.task.case, self.holder
        worker.load(case, self.inputs, guard=True)
        worker.ask(None, Worker.first_call, keep=True)
        answers = [holder.first(worker), holder.later(worker, case, self.new_values)]
        return _Turn(None, False, answers + holder.extremes(worker, case, self.inputs))
