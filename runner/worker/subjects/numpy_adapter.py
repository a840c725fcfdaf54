"""NumPy as the library under test."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..wire.messages import LibraryBuild
from .cpu_adapter import CpuAdapter

# NumPy aligns to 16 bytes. Left to chance, an input's place in a cache line would decide the race.
_ALIGNMENT = 64


class NumpyAdapter(CpuAdapter):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, {"np": np, "numpy": np}, NumpyArrays())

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


class NumpyArrays:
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

    def soil(self, size: int, byte: int, blocks: int) -> None:
        [np.full(size, byte, np.uint8) for _ in range(blocks)]
