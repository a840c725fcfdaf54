"""Times calls that run on the CPU."""

from __future__ import annotations

import os
import resource
import time
from contextlib import nullcontext
from typing import Callable, ContextManager

from ..wire.messages import Reading
from .thread_places import held_apart


class Clock:
    def time(self, run: Callable[[int], None], calls: int) -> Reading:
        """Seconds per call of `run(calls)`."""
        raise NotImplementedError

    def time_prepared(self, prepare: Callable[[], None], run: Callable[[int], None]) -> Reading:
        """Of one call that must follow `prepare`."""
        prepare()
        return self.time(run, 1)

    def leading_in(self) -> ContextManager[None]:
        """Holds for the untimed calls with which a block begins."""
        return nullcontext()

    def refine(self, reading: Reading, run: Callable[[int], None], calls: int) -> Reading:
        """The same reading, made more telling by further calls if they can."""
        return reading


class CpuClock(Clock):
    """Reads wall time, and CPU time wherever that tells the whole story.

    If one thread never gave up the core of its own accord, wall time beyond its CPU time went to
    other processes. Sandboxes that count CPU time in ticks get wall time alone.
    """

    def __init__(self, threads: int) -> None:
        self._has_cpu_time = threads == 1 and _cpu_clock_is_fine()
        self._has_pool = threads > 1 and hasattr(os, "sched_getaffinity")

    def leading_in(self) -> ContextManager[None]:
        return held_apart() if self._has_pool else nullcontext()

    def time(self, run: Callable[[int], None], calls: int) -> Reading:
        waits = _waits()
        cpu = time.process_time()
        start = time.perf_counter()
        run(calls)
        wall = time.perf_counter() - start
        cpu = time.process_time() - cpu
        whole = self._has_cpu_time and _waits() == waits
        return Reading(wall / calls, cpu / calls if whole else None)


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def _cpu_clock_is_fine() -> bool:
    return len({time.process_time() for _ in range(200)}) > 20
