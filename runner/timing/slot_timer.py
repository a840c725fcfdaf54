"""What a slot does with a batch: keeps a pair, replaces it, and measures each task."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from analysis.runs.records import Checked, Failure, Measurement
from runner.machine.gpu_watch import GpuWatch
from runner.machine.slots import Slot
from runner.settings import Method
from runner.timing.exclusive_gpu import measure_in_turns
from runner.timing.input_bytes import InputCache
from runner.timing.launch import Launch
from runner.timing.measure import measure
from runner.timing.outputs import check_only
from runner.timing.pair import CaseFailed, Pair
from runner.timing.policy import Plan, Planner, Task


@dataclass(frozen=True)
class SlotConfig:
    """What all the slots of a run have in common."""

    launches: tuple[Launch, ...]
    method: Method

    def logging_to(self, logs: Path) -> Self:
        return replace(self, launches=tuple(replace(each, logs=logs) for each in self.launches))

    def check_builds(self) -> None:
        for launch in self.launches:
            launch.check_unchanged()


@dataclass(frozen=True)
class Batch:
    """Tasks with one thread count. A slot starts a fresh pair when `pass_id` changes.

    `share` is about how many tasks the slot can expect in this pass.
    """

    pass_id: int
    share: int
    tasks: tuple[Task, ...]


class SlotTimer:
    def __init__(self, slot: Slot, setup: SlotConfig) -> None:
        self._slot, self._config = slot, setup
        self._inputs = InputCache(slot.cache)
        self._watch = GpuWatch(slot.gpu)
        self._pair: Pair | None = None
        self._spare: list[Pair] = []
        self._planner = Planner()
        self._pass_id = -1
        self._start_up = 0.0

    def measure(self, batch: Batch) -> Iterator[Measurement | Checked | Failure]:
        threads = batch.tasks[0].case.threads
        if batch.pass_id != self._pass_id:
            self._pass_id = batch.pass_id
            self._inputs.next_pass()
            self._retire_pair()
        if self._slot.gpu and self._slot.gpu.exclusive:
            records = measure_in_turns(
                batch.tasks,
                lambda side: self._open(
                    [each for each in self._config.launches if each.side == side], threads
                ),
                self._inputs,
                self._watch,
                partial(self._plan, batch=batch),
                self._config.method,
            )
        else:
            records = (self._measure(task, batch) for task in batch.tasks)
        for record in records:
            if isinstance(record, Measurement):
                yield replace(record, host=platform.node(), slot=self._slot.name)
            else:
                self._config.check_builds()  # A crash may be a rebuild's doing, not the case's.
                yield record

    def _measure(self, task: Task, batch: Batch) -> Measurement | Checked | Failure:
        if self._pair is None or self._pair.threads != task.case.threads:
            self._retire_pair()
            self._pair = self._open(self._config.launches, task.case.threads)
        pair, plan, method = self._pair, self._plan(task, batch), self._config.method
        try:
            inputs = self._inputs.get(task.case)
            if method.check_only:
                return check_only(pair, task.case, inputs, method)
            measurement, readings = self._watch.around(
                lambda: measure(pair, task, inputs, plan, method)
            )
        except MemoryError:
            return Failure(task.case.id, "both", "out of memory: the inputs do not fit")
        except CaseFailed as failed:
            failure = failed.record(task.case)
            if not failure.refused:
                self._retire_pair()
            self._watch.check_present()
            return failure
        self._planner.note(task, measurement)
        return replace(measurement, gpu=readings)

    def _plan(self, task: Task, batch: Batch) -> Plan:
        return self._planner.plan(task, self._config.method, self._start_up / batch.share)

    def _open(self, launches: Sequence[Launch], threads: int) -> Pair:
        started = Pair.now()
        pair = self._fresh(launches, threads)
        with self._watch.opening():
            pair.open()
        self._config.check_builds()
        self._start_up = Pair.now() - started
        return pair

    def _fresh(self, launches: Sequence[Launch], threads: int) -> Pair:
        """A GPU slot has cores to spare, and imports for several pairs at a time on them.

        Waiting pairs are idle and have not touched the device.
        """
        wanted = (threads, [each.side for each in launches])
        for pair in self._spare:
            if (pair.threads, list(pair.workers)) == wanted:
                self._spare.remove(pair)
                return pair
        count = max(1, len(self._slot.cpus) // 2) if self._slot.gpu else 1
        pairs = [
            Pair(launches, self._slot, threads, self._config.method.timeout) for _ in range(count)
        ]
        for pair in pairs:
            pair.await_imports()
        self._spare += pairs[1:]
        return pairs[0]

    def _retire_pair(self) -> None:
        if self._pair:
            self._pair.close()
        self._pair, self._planner = None, Planner()
