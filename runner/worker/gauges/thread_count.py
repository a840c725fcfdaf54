"""How many threads a statement keeps busy at once, each of which should have a core."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from ..wire.messages import Threads
from .other_threads import can_run, thread_ids, time_of_others

# Other threads have a part in the calls from this share of the CPU time, and so many seconds.
_LEAST_SHARE, _LEAST_SECONDS = 0.05, 0.0002
# Threads are short of cores if they wait for one for this share of the time that they run.
_STARVED = 0.2
_LOOKING, _BETWEEN_LOOKS = 0.03, 0.0005


class ThreadCount:
    """Made before the calls."""

    def __init__(self) -> None:
        self._all, self._others = time.process_time(), time_of_others()
        self._queued = _time_in_queue()

    def count(self, declared: int | None, call: Callable[[], None]) -> Threads:
        """A library that has a pool has `declared` its size. Other threads are counted in calls."""
        used, others = time.process_time() - self._all, time_of_others() - self._others
        if others < max(_LEAST_SECONDS, _LEAST_SHARE * used):
            return Threads(1)
        starved = _time_in_queue() - self._queued > _STARVED * used
        variable = os.environ.get("OMP_NUM_THREADS", "")
        pool = declared or (int(variable) if variable.isdigit() else 1)
        return Threads(pool if pool > 1 else _able_to_run(call), starved, declared=pool > 1)


def _time_in_queue() -> float:
    """The seconds for which this process's threads could have run, but had no core."""
    nanoseconds = 0
    for thread in thread_ids():
        with suppress(OSError):
            nanoseconds += int(Path(f"/proc/self/task/{thread}/schedstat").read_bytes().split()[1])
    return nanoseconds / 1e9


def _able_to_run(call: Callable[[], None]) -> int:
    """The upper quartile of many looks, as threads that share too few cores end one by one.

    Threads that wait for the interpreter's lock cannot run.
    """
    counts, done = [1], threading.Event()

    def look() -> None:
        own = threading.get_native_id()
        while not done.wait(_BETWEEN_LOOKS):
            counts.append(sum(can_run(thread) for thread in thread_ids() if thread != own))

    looker = threading.Thread(target=look)
    looker.start()
    try:
        deadline = time.monotonic() + _LOOKING
        while time.monotonic() < deadline:
            call()
    finally:
        done.set()
        looker.join()
    return max(1, sorted(counts)[3 * len(counts) // 4])
