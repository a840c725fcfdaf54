"""Python alone, for statements and models of a project that has neither PyTorch nor NumPy."""

from __future__ import annotations

import platform
import sys
from typing import Any, Callable, NoReturn

from . import cpu_cache
from .cpu_clock import CpuClock
from .library import Clock, Guard
from .memory import resident_peak, traced_peak
from .messages import CallProfile, LibraryBuild


class PlainAdapter:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.names: dict[str, Any] = {}
        self.clock: Clock = CpuClock(threads)

    def describe(self) -> LibraryBuild:
        return LibraryBuild(platform.python_version(), sys.executable, "", False, "", {})

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("that takes PyTorch or NumPy")

    open_gpu = empty = memory = place = zeros = view = overwrite = assign = _refuse

    def _nothing(self, *_: Any, **__: Any) -> None:
        return None

    threads = seed = export = soil = free = reset = _nothing

    def flush_cache(self) -> None:
        cpu_cache.flush()

    def converted(self, value: Any, precision: str) -> Any:
        return value

    def guards(self, value: Any) -> dict[str, Guard]:
        return {}

    def snapshot(self, value: Any) -> list[Callable[[], object]]:
        return []

    def is_serial(self) -> bool:
        return self._threads == 1

    def allocated_peak(self, call: Callable[[], None]) -> int:
        return traced_peak(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        return resident_peak(call)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        return CallProfile({}, {})
