"""NumPy as the library under test."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from . import cpu_cache
from .cpu_clock import CpuClock
from .library import Clock, Guard
from .messages import CallProfile, LibraryBuild

# NumPy aligns to 16 bytes. Left to chance, an input's place in a cache line would decide the race.
_ALIGNMENT = 64


class NumpyAdapter:
    def __init__(self, threads: int) -> None:
        self.names = {"np": np, "numpy": np}
        self.clock: Clock = CpuClock(threads)

    def describe(self) -> LibraryBuild:
        built = getattr(np.__config__, "CONFIG", {})
        blas = built.get("Build Dependencies", {}).get("blas", {})
        compiler = built.get("Compilers", {}).get("c", {})
        name = blas.get("name") or str(getattr(np.__config__, "blas_opt_info", ""))
        families = ("mkl", "openblas", "accelerate", "blis", "blas")
        return LibraryBuild(
            version=np.__version__,
            file=np.__file__,
            commit=getattr(np.version, "git_revision", ""),
            debug="-O0" in compiler.get("args", ""),
            blas=next((each for each in families if each in name.lower()), ""),
            config={
                "BLAS version": blas.get("version", ""),
                "compiler": f"{compiler.get('name', '')} {compiler.get('version', '')}".strip(),
                "SIMD": " ".join(built.get("SIMD Extensions", {}).get("found", [])),
            },
        )

    def threads(self) -> int | None:
        return None

    def open_gpu(self) -> str:
        raise RuntimeError("NumPy runs on the CPU alone")

    def flush_cache(self) -> None:
        cpu_cache.flush()

    def empty(self, dtype: str, count: int) -> Any:
        size = count * np.dtype(dtype).itemsize
        raw = np.empty(size + _ALIGNMENT, np.uint8)
        start = -raw.ctypes.data % _ALIGNMENT
        return raw[start : start + size].view(dtype)

    def memory(self, flat: Any) -> memoryview:
        return memoryview(flat.view(np.uint8))

    def place(self, flat: Any, shape: Sequence[int], strides: Sequence[int], extent: int) -> Any:
        if extent == flat.size:
            return flat
        storage = self.empty(flat.dtype.name, extent)
        self.view(storage, shape, strides, False)[...] = flat.reshape(shape)
        return storage

    def view(self, storage: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any:
        in_bytes = [stride * storage.itemsize for stride in strides]
        return np.ndarray(shape, storage.dtype, storage, strides=in_bytes)

    def guards(self, value: Any) -> list[Guard]:
        writable = isinstance(value, np.ndarray) and value.flags.writeable
        return [_ArrayGuard(value)] if writable else []

    def export(self, value: Any) -> tuple[list[int], str, memoryview] | None:
        if not isinstance(value, (np.ndarray, np.generic)) or value.dtype.kind not in "biufc":
            return None
        flat = np.ascontiguousarray(value, value.dtype.name).reshape(-1)
        return list(value.shape), value.dtype.name, self.memory(flat)

    def profile(self, call: Callable[[], None]) -> CallProfile:
        return CallProfile({}, {})

    def free(self, reuse: bool) -> None:
        pass

    def reset(self) -> None:
        np.random.seed(0)


class _ArrayGuard:
    def __init__(self, array: Any) -> None:
        self._array = array.view()
        self._pristine = array.copy(order="K")

    def changed(self) -> bool:
        return not np.array_equal(self._array, self._pristine)

    def restore(self) -> None:
        self._array[...] = self._pristine

    def current(self) -> Any:
        return self._array
