"""What the adapters share that use only the CPU, and allocate where `tracemalloc` sees it."""

from __future__ import annotations

from typing import Any, Callable

from . import cpu_cache
from .cpu_clock import CpuClock
from .library import Clock
from .memory import resident_peak, traced_peak
from .messages import CallProfile


class CpuAdapter:
    def __init__(self, threads: int, names: dict[str, Any]) -> None:
        self._threads = threads
        self.names = names
        self.clock: Clock = CpuClock(threads)

    def flush_cache(self) -> None:
        cpu_cache.flush()

    def is_serial(self) -> bool:
        return self._threads == 1

    def allocated_peak(self, call: Callable[[], None]) -> int:
        return traced_peak(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        return resident_peak(call)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        return CallProfile({}, {})
