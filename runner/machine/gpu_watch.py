"""Watches a slot's GPU around each measurement."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.records import GpuReading
from runner.machine import nvml
from runner.machine.gpus import Gpu

T = TypeVar("T")
_ATTEMPTS = 3
# After this many measurements in a row that no attempt got clean, repeating is no use.
_HOPELESS = 3


class GpuWatch:
    """Raises `nvml.GpuLost` when the device drops out. With no GPU it does nothing."""

    def __init__(self, gpu: Gpu | None) -> None:
        self._gpu = gpu
        self._own_processes = 0
        self._disturbed_in_a_row = 0

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Around workers opening the device: the processes that appear meanwhile are ours."""
        before = self._processes()
        try:
            yield
        except CannotMeasure:
            self.check_present()
            raise
        most = 1 if self._gpu and self._gpu.exclusive else 2
        self._own_processes = min(most, max(0, (self._processes() or 0) - (before or 0)))

    def around(self, action: Callable[[], T]) -> tuple[T, tuple[GpuReading, ...]]:
        """The action's result with the readings before and after it, repeated if disturbed."""
        if not self._gpu:
            return action(), ()
        for _ in range(1 if self._disturbed_in_a_row >= _HOPELESS else _ATTEMPTS):
            before, result, after = self._read(self._gpu), action(), self._read(self._gpu)
            if self._is_usual(before) and self._is_usual(after):
                self._disturbed_in_a_row = 0
                break
        else:
            self._disturbed_in_a_row += 1
        return result, (before, after)

    def check_present(self) -> None:
        """A failure on a device that has dropped out is not the case's fault."""
        if self._gpu:
            self._read(self._gpu)

    def _is_usual(self, reading: GpuReading) -> bool:
        """Many cards reach their power cap under any load, and no repeat removes a desktop."""
        residents = self._gpu.graphics if self._gpu else 0
        is_slowed = set(reading.slowdowns or ()) - {nvml.POWER_CAP}
        return not is_slowed and (reading.foreign_processes or 0) <= residents

    def _processes(self) -> int | None:
        found = nvml.processes(nvml.handle(self._gpu.uuid)) if self._gpu else None
        return found.total if found else None

    def _read(self, gpu: Gpu) -> GpuReading:
        # A driver that lists not even our workers would not list anyone else.
        processes = self._processes()
        foreign = max(0, processes - self._own_processes) if processes else None
        return nvml.reading(nvml.handle(gpu.card_uuid), foreign)
