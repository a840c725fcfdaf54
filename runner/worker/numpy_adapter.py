"""NumPy as the library under test."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

import numpy as np

from .cpu_adapter import CpuAdapter
from .library import Guard
from .messages import LibraryBuild

# NumPy aligns to 16 bytes. Left to chance, an input's place in a cache line would decide the race.
_ALIGNMENT = 64


class NumpyAdapter(CpuAdapter):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, {"np": np, "numpy": np})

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

    def zeros(self, dtype: str, extent: int) -> Any:
        storage = self.empty(dtype, extent)
        storage[...] = 0
        return storage

    def view(self, storage: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any:
        in_bytes = [stride * storage.itemsize for stride in strides]
        return np.ndarray(shape, storage.dtype, storage, strides=in_bytes)

    def overwrite(
        self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]
    ) -> None:
        in_bytes = [stride * flat.itemsize for stride in strides]
        np.lib.stride_tricks.as_strided(array, shape, in_bytes)[...] = flat.reshape(shape)

    def assign(self, target: Any, array: Any) -> None:
        if _is_writable(target) and target.shape == array.shape:
            np.copyto(target, array, "unsafe")

    def converted(self, value: Any, precision: str) -> Any:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "fc":
            return value
        return value.astype(np.result_type(precision, "c8" if value.dtype.kind == "c" else "f2"))

    def guards(self, value: Any) -> dict[str, Guard]:
        return {"": _ArrayGuard(value)} if _is_writable(value) else {}

    def snapshot(self, value: Any) -> list[Callable[[], object]]:
        return snapshot_numpy(value)

    def soil(self, size: int, byte: int, blocks: int) -> None:
        [np.full(size, byte, np.uint8) for _ in range(blocks)]

    def seed(self, seed: int) -> None:
        np.random.seed(seed)

    def export(self, value: Any) -> tuple[list[int], str, memoryview] | None:
        return export_array(value)

    def free(self) -> None:
        pass

    def reset(self) -> None:
        self.seed(0)


def export_array(value: Any) -> tuple[list[int], str, memoryview] | None:
    if not isinstance(value, (np.ndarray, np.generic)) or value.dtype.kind not in "biufc":
        return None
    flat = np.ascontiguousarray(value, value.dtype.name).reshape(-1)
    return list(value.shape), value.dtype.name, flat.view(np.uint8).data


def snapshot_numpy(value: Any) -> list[Callable[[], object]]:
    if isinstance(value, np.random.RandomState):
        return [partial(value.set_state, value.get_state())]
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return [partial(setattr, bits, "state", bits.state)]
    return [_ArrayGuard(value).undo] if _is_writable(value) else []


def _is_writable(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable


class _ArrayGuard:
    def __init__(self, array: Any) -> None:
        self._array = array.view()
        self._pristine = array.copy(order="K")

    def changed(self) -> bool:
        """By the bits, since a NaN does not equal itself."""
        now, before = self._array, self._pristine
        if now.dtype.kind in "biuf" and now.itemsize <= 8:
            return not np.array_equal(now.view(f"u{now.itemsize}"), before.view(f"u{now.itemsize}"))
        return bool(now.tobytes() != before.tobytes())

    def undo(self) -> None:
        """Without writing to what is unchanged, which may be a mapped file."""
        if self.changed():
            self.restore()

    def restore(self) -> None:
        self._array[...] = self._pristine

    def current(self) -> Any:
        return self._array
