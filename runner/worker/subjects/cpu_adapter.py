"""What the adapters share that use only the CPU, and allocate where `tracemalloc` sees it."""

from __future__ import annotations

from typing import Any, Callable

from ..gauges import cpu_cache
from ..gauges.cpu_clock import CpuClock
from ..gauges.memory import resident_peak, traced_peak
from ..loaders.chance import seed_other_generators
from ..wire.messages import CallProfile
from .library import Arrays, Clock


class CpuAdapter:
    def __init__(self, threads: int, names: dict[str, Any], arrays: Arrays) -> None:
        self.names, self.arrays = names, arrays
        self.clock: Clock = CpuClock(threads)

    def threads(self) -> int | None:
        return None

    def seed(self, seed: int) -> None:
        seed_other_generators(seed)

    def reset(self) -> None:
        self.seed(0)

    def open_gpu(self) -> str:
        raise RuntimeError("a GPU takes PyTorch")

    def free(self) -> None:
        pass

    def flush_cache(self) -> None:
        cpu_cache.flush()

    def allocated_peak(self, call: Callable[[], None]) -> int:
        return traced_peak(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        return resident_peak(call)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        return CallProfile({}, {})
