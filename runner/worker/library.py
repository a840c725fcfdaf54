"""What the worker needs from a library under test. Each has one adapter."""

from __future__ import annotations

from typing import Any, Callable, Protocol, Sequence

from .messages import CallProfile, LibraryBuild, Reading


class Guard(Protocol):
    """Remembers some state that a statement could change."""

    def changed(self) -> bool: ...

    def restore(self) -> None: ...

    def current(self) -> Any:
        """The state as it is now, which is an output of a statement that changes it."""


class Clock(Protocol):
    def time(self, prepare: Callable[[], None], run: Callable[[int], None], calls: int) -> Reading:
        """Seconds per call of `run(calls)` by each clock. `prepare` is not timed."""

    def refine(
        self, reading: Reading, prepare: Callable[[], None], run: Callable[[int], None], calls: int
    ) -> Reading:
        """The same reading, made more telling by further calls if they can."""


class Library(Protocol):
    """Made with the thread count. Strides count elements."""

    names: dict[str, Any]
    clock: Clock

    def describe(self) -> LibraryBuild: ...

    def threads(self) -> int | None: ...

    def open_gpu(self) -> str:
        """Use the one visible GPU from now on, and give its UUID if that is known."""

    def flush_cache(self) -> None: ...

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

    def assign(self, target: Any, array: Any) -> None:
        """Copy the values, if `target` is an array that can take them."""

    def converted(self, value: Any, precision: str) -> Any:
        """A copy of an array or a model with its floats in this dtype. Anything else as it is."""

    def guards(self, value: Any) -> dict[str, Guard]:
        """By what follows the value's name, such as ".grad"."""

    def snapshot(self, value: Any) -> list[Callable[[], object]]:
        """What puts one of the library's objects back as it is now."""

    def soil(self, size: int, byte: int, blocks: int) -> None:
        """Allocate so many blocks on the device, fill them with a byte, and free them."""

    def seed(self, seed: int) -> None: ...

    def is_serial(self) -> bool:
        """Whether the library does its work on the calling thread alone."""

    def export(self, value: Any) -> tuple[list[int], str, memoryview] | None:
        """An array's shape, dtype and row-major bytes, with bfloat16 as float32."""

    def allocated_peak(self, call: Callable[[], None]) -> int:
        """The most bytes that the call holds at once, by the statistics of the allocator."""

    def resident_peak(self, call: Callable[[], None]) -> int:
        """The same by the pages of the process, or 0 if its arrays lie elsewhere."""

    def profile(self, call: Callable[[], None]) -> CallProfile:
        """As much of it as only the library knows."""

    def free(self) -> None:
        """Take back the memory of the last case."""

    def reset(self) -> None:
        """Forget compiled code and random state."""


def load(name: str, threads: int) -> Library:
    if name == "torch":
        from .torch_adapter import TorchAdapter

        return TorchAdapter(threads)
    if name == "numpy":
        from .numpy_adapter import NumpyAdapter

        return NumpyAdapter(threads)
    from .plain_adapter import PlainAdapter

    return PlainAdapter(threads)
