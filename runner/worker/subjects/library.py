"""What the worker needs from a library under test. Each has one adapter."""

from __future__ import annotations

from typing import Any, Callable, Protocol, Sequence

from ..wire.messages import CallProfile, LibraryBuild, Reading


class Clock(Protocol):
    def time(self, prepare: Callable[[], None], run: Callable[[int], None], calls: int) -> Reading:
        """Seconds per call of `run(calls)` by each clock. `prepare` is not timed."""

    def refine(
        self, reading: Reading, prepare: Callable[[], None], run: Callable[[int], None], calls: int
    ) -> Reading:
        """The same reading, made more telling by further calls if they can."""


class Subject(Protocol):
    """The library itself. `names` are what statements can use without importing it."""

    names: dict[str, Any]

    def describe(self) -> LibraryBuild: ...

    def threads(self) -> int | None: ...

    def seed(self, seed: int) -> None: ...

    def reset(self) -> None:
        """Forget compiled code and random state."""


class Device(Protocol):
    """Where calls run, and how they are gauged there."""

    clock: Clock

    def open_gpu(self) -> str:
        """Use the one visible GPU from now on, and give its UUID if that is known."""

    def flush_cache(self) -> None: ...

    def allocated_peak(self, call: Callable[[], None]) -> int:
        """The most bytes that the call holds at once, by the statistics of the allocator."""

    def resident_peak(self, call: Callable[[], None]) -> int:
        """The same by the pages of the process, or 0 if its arrays lie elsewhere."""

    def profile(self, call: Callable[[], None]) -> CallProfile:
        """As much of it as only the library knows."""

    def free(self) -> None:
        """Take back the memory of the last case."""


class Arrays(Protocol):
    """Lays out the inputs that runner draws. Strides count elements."""

    def empty(self, dtype: str, count: int) -> Any:
        """A flat array in host memory."""

    def memory(self, flat: Any) -> memoryview: ...

    def place(self, flat: Any, shape: Sequence[int], strides: Sequence[int], extent: int) -> Any:
        """Flat storage of `extent` elements on the device, holding the values at these strides."""

    def zeros(self, dtype: str, extent: int) -> Any:
        """Flat storage on the device."""

    def view(
        self, storage: Any, shape: Sequence[int], strides: Sequence[int], grad: bool
    ) -> Any: ...

    def overwrite(
        self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]
    ) -> None:
        """Put other values where `place` put those of this input."""

    def soil(self, size: int, byte: int, blocks: int) -> None:
        """Allocate so many blocks on the device, fill them with a byte, and free them."""


class Library(Subject, Device, Protocol):
    """An adapter, made with the thread count. What is done with values is in `values/`."""

    arrays: Arrays
