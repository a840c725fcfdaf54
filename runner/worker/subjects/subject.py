"""Python alone as the subject. A library overrides what it does otherwise."""

from __future__ import annotations

import importlib
import platform
import random
import sys
from typing import Any, Callable, Protocol, Sequence

from ..gauges import cpu_cache, memory
from ..gauges.cpu_clock import Clock, CpuClock
from ..wire.messages import CallProfile, LibraryBuild

# Each as FILE.CLASS. The file is imported only for a run that needs it.
_SUBJECTS = {
    "python": "subject.Subject",
    "numpy": "numpy.NumpySubject",
    "torch": "torch.TorchSubject",
}


def subject_named(name: str) -> Callable[[int], Subject]:
    """Any other name is that of a package."""
    if name not in _SUBJECTS:
        from .package import package_subject

        return package_subject(name)
    file, cls = _SUBJECTS[name].split(".")
    found: type[Subject] = getattr(importlib.import_module(f".{file}", __package__), cls)
    return found


def seed_common_generators(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:  # Recent releases import `numpy.random` only when it is asked for.
        sys.modules["numpy"].random.seed(seed)


class Arrays(Protocol):
    """Lays out the inputs that runner draws. Strides count elements."""

    def empty(self, dtype: str, count: int, on_device: bool = False) -> Any: ...

    def memory(self, flat: Any) -> memoryview: ...

    def moved(self, flat: Any) -> Any:
        """To the device."""

    def view(self, flat: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any: ...

    def write(self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]) -> None:
        """Put the values at these strides from the array's first element."""


class Subject:
    """`names` are what statements can use without importing it."""

    def __init__(self, threads: int) -> None:
        self.names: dict[str, Any] = {}
        self.clock: Clock = CpuClock(threads)

    @property
    def arrays(self) -> Arrays:
        raise RuntimeError("drawn inputs take PyTorch or NumPy")

    def describe(self) -> LibraryBuild:
        return LibraryBuild(platform.python_version(), sys.executable, "", False, "", {})

    def threads(self) -> int | None:
        """The size of its pool, if it has one."""
        return None

    def seed(self, seed: int) -> None:
        seed_common_generators(seed)

    def reset(self) -> None:
        """Forget compiled code and random state, and take back the memory of the last case."""
        self.seed(0)

    def open_gpu(self) -> str:
        """Use the one visible GPU from now on, and give its UUID if that is known."""
        raise RuntimeError("a GPU takes PyTorch")

    def flush_cache(self) -> None:
        cpu_cache.flush()

    def filled_block(self, size: int, byte: int) -> object:
        """From an allocator that would hand it out again, once it is freed."""
        return None

    def allocated_peak(self, call: Callable[[], None]) -> int:
        """The most bytes that the call holds at once, by the statistics of the allocator."""
        return memory.traced_peak(call)

    def resident_peak(self, call: Callable[[], None]) -> int:
        """The same by the pages of the process, or 0 if its arrays lie elsewhere."""
        return memory.resident_peak(call)

    def bytes_on_device(self) -> int:
        return 0

    def profile(self, call: Callable[[], None]) -> CallProfile:
        """As much of it as only the library knows."""
        return CallProfile({}, {})
