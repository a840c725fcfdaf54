"""What a slot does with a batch: keeps a pair, replaces it, and measures each task."""

import platform
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.runs.records import Failure, Measurement
from analysis.verdicts.open_cases import Task
from runner.machine.gpu_watch import GpuWatch
from runner.machine.slots import Slot
from runner.timing.exclusive_gpu import measure_in_turns
from runner.timing.first_calls import FirstCalls
from runner.timing.input_bytes import InputCache
from runner.timing.launch import Launch
from runner.timing.measure import Effort, measure
from runner.timing.pair import CaseFailed, Pair

# Seconds of timing per measurement. When few cases are open, each gets a share of what the pair
# took to start, since a sharper measurement is then cheaper than another pair. A close call on the
# CPU gets the second, larger share and limit.
_LEAST_EFFORT = 0.02
_SHARES_OF_START_UP = ((0.3, 0.2), (0.8, 0.8))


@dataclass(frozen=True)
class SlotConfig:
    """What all the slots of a run have in common."""

    launches: tuple[Launch, ...]
    timeout: float
    flush_l2: bool = False
    check_outputs: bool = True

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
        self._first_calls = FirstCalls()
        self._pass_id = -1
        self._start_up = 0.0

    def measure(self, batch: Batch) -> Iterator[Measurement | Failure]:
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
                self._effort(batch),
            )
        else:
            records = (self._measure(task, batch) for task in batch.tasks)
        for record in records:
            if isinstance(record, Measurement):
                yield replace(record, host=platform.node(), slot=self._slot.name)
            else:
                self._config.check_builds()  # A crash may be a rebuild's doing, not the case's.
                yield record

    def _measure(self, task: Task, batch: Batch) -> Measurement | Failure:
        if self._pair is None or self._pair.threads != task.case.threads:
            self._retire_pair()
            self._pair = self._open(self._config.launches, task.case.threads)
        pair, first = self._pair, self._first_calls
        effort = replace(
            self._effort(batch, task.close),
            time_first_call=first.can_be_timed(task),
            share_first_call=first.can_be_shared(task),
        )
        try:
            inputs = self._inputs.get(task.case)
            measurement, readings = self._watch.around(lambda: measure(pair, task, inputs, effort))
        except MemoryError:
            return Failure(task.case.id, "both", "out of memory: the inputs do not fit")
        except CaseFailed as failed:
            failure = failed.record(task.case)
            if not failure.refused:
                self._retire_pair()
            self._watch.check_present()
            return failure
        self._first_calls.note(task, measurement)
        return replace(measurement, gpu=readings)

    def _effort(self, batch: Batch, close: bool = False) -> Effort:
        share, most = _SHARES_OF_START_UP[close and not self._slot.gpu]
        seconds = min(most, max(_LEAST_EFFORT, share * self._start_up / batch.share))
        flush = self._config.flush_l2 and bool(self._slot.gpu)
        return Effort(seconds, flush, self._config.check_outputs)

    def _open(self, launches: Sequence[Launch], threads: int) -> Pair:
        started = time.monotonic()
        pair = self._fresh(launches, threads)
        with self._watch.opening():
            pair.open()
        self._config.check_builds()
        self._start_up = time.monotonic() - started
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
        pairs = [Pair(launches, self._slot, threads, self._config.timeout) for _ in range(count)]
        for pair in pairs:
            pair.await_imports()
        self._spare += pairs[1:]
        return pairs[0]

    def _retire_pair(self) -> None:
        if self._pair:
            self._pair.close()
        self._pair, self._first_calls = None, FirstCalls()
