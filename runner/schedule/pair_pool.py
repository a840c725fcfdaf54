"""A slot's pairs: the one at work, and those that have only imported."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from runner.analysis.runs.manifest import Side
from runner.analysis.runs.metrics import Metric
from runner.machine.gpu_watch import GpuWatch
from runner.machine.slots import Slot
from runner.settings import Method
from runner.sides.changed_code import changed_code
from runner.sides.input_bytes import InputCache
from runner.sides.launch import Launch
from runner.sides.pair import SIDES, Pair, WorkerDied
from runner.worker.main import Worker
from runner.worker.wire.messages import ChangedCode

# Seconds to start a pair.
_SLOW_START = 1.0


@dataclass(frozen=True)
class SlotConfig:
    """What all the slots of a run have in common. As an order, it replaces a slot's last one.

    `most_cores` are those that the host could give to one slot. `changed` is the code that only
    new has, if that is all that differs.
    """

    launches: tuple[Launch, ...]
    method: Method
    most_cores: int = 1
    changed: ChangedCode | None = None

    def logging_to(self, logs: Path) -> Self:
        return replace(self, launches=tuple(replace(launch, logs=logs) for launch in self.launches))

    def check_builds(self) -> None:
        for launch in self.launches:
            launch.check_unchanged()


class PairPool:
    """If it `is_exclusive`, the slot's GPU takes only one side's process at a time."""

    def __init__(self, slot: Slot, config: SlotConfig) -> None:
        self.slot, self.config = slot, config
        self.is_exclusive = bool(slot.gpu and slot.gpu.exclusive)
        self.inputs, self.watch = InputCache(slot.cache), GpuWatch(slot.gpu)
        self.at_work: Pair | None = None
        # What it has measured. Memory leaves a pair unfit for timing, and timing stirs its heap.
        self._metric: Metric | None = None
        self._spare: list[Pair] = []
        self._changed: list[ChangedCode | None] = []

    def adopt(self, config: SlotConfig) -> None:
        self.config = config
        if self.at_work:
            self.at_work.adopt(config.launches)

    def changed_code(self, ref: Side, new: Side) -> ChangedCode | None:
        """Only a sweep works it out beforehand, as that may take seconds."""
        if not self._changed:
            self._changed = [self.config.changed or changed_code(ref, new)]
        return self._changed[0]

    def pair(
        self, threads: int, metric: Metric | None = None, sides: Sequence[str] = SIDES
    ) -> Pair:
        """The one at work, or if that is unfit, another in its place."""
        pair, metric = self.at_work, metric.base if metric else self._metric
        if not (pair and pair.is_of(threads, sides) and self._metric in (None, metric)):
            self.retire()
            pair = self.at_work = self._open(threads, sides)
        self._metric = metric
        return pair

    @contextmanager
    def new_process(self, threads: int, side: str) -> Iterator[Pair]:
        """With empty caches, and the slot's GPU to itself."""
        if self.slot.gpu:
            self.retire()
        [launch], began = self._launches([side]), Pair.now()
        with tempfile.TemporaryDirectory(
            dir=launch.scratch.parent, ignore_cleanup_errors=True
        ) as empty:
            launch = launch.with_caches_in(Path(empty))
            with Pair([launch], self.slot, threads, self.config.method.timeout) as pair:
                pair.open()
                pair.start_up = Pair.now() - began
                yield pair

    def to_fork(self, threads: int, metric: Metric) -> Pair:
        """One that has only imported is the closest to a new process, and stays fit to be opened.

        Where importing is slow, the pair that has been timing will do if it is safe to fork.
        """
        pair = self.at_work
        is_fit = metric.times_repeated_calls and self._metric in (None, Metric.TIME)
        is_fit &= not (pair and pair.was_profiled)
        if is_fit and pair and pair.is_of(threads, SIDES) and _is_worth_forking(pair):
            return pair
        self.retire()
        pair = self._waiting(threads, SIDES)[0]
        pair.await_imports()
        pair.pin()
        return pair

    def retire(self, with_spares: bool = False) -> None:
        if self.at_work:
            self.at_work.close()
        self.at_work = self._metric = None
        while with_spares and self._spare:
            self._spare.pop().close()

    def _open(self, threads: int, sides: Sequence[str]) -> Pair:
        """A worker that dies while it starts gets a second chance."""
        began = Pair.now()
        try:
            pair = self._ready(threads, sides)
        except WorkerDied:
            pair = self._ready(threads, sides)
        self.config.check_builds()
        pair.start_up = Pair.now() - began
        return pair

    def _ready(self, threads: int, sides: Sequence[str]) -> Pair:
        pairs = self._waiting(threads, sides)
        try:
            for pair in pairs:
                pair.await_imports()
            pair = pairs[0]
            with self.watch.opening():
                pair.open()
        except WorkerDied:
            pair.close()
            raise
        finally:
            self._spare.remove(pair)
        return pair

    def _waiting(self, threads: int, sides: Sequence[str]) -> list[Pair]:
        """A GPU slot has cores to spare, and imports for several pairs at a time on them.

        Waiting pairs are idle and have not touched the device.
        """
        pairs = [pair for pair in self._spare if pair.is_of(threads, sides)]
        if not pairs:
            count = max(1, len(self.slot.cpus) // 2) if self.slot.gpu else 1
            launches, timeout = self._launches(sides), self.config.method.timeout
            pairs = [Pair(launches, self.slot, threads, timeout) for _ in range(count)]
            self._spare += pairs
        return pairs

    def _launches(self, sides: Sequence[str]) -> list[Launch]:
        return [launch for launch in self.config.launches if launch.side in sides]


def _is_worth_forking(pair: Pair) -> bool:
    saves_time = pair.start_up > _SLOW_START and not pair.slot.gpu
    return saves_time and all(pair.ask(None, Worker.can_fork).values())
