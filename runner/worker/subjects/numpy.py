"""NumPy as the library under test."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..wire.messages import LibraryBuild
from .subject import Subject

# NumPy aligns to 16 bytes. Left to chance, an input's place in a cache line would decide the race.
_ALIGNMENT = 64


class NumpyArrays:
    def empty(self, dtype: str, count: int, on_device: bool = False) -> Any:
        size = count * np.dtype(dtype).itemsize
        raw = np.empty(size + _ALIGNMENT, np.uint8)
        start = -raw.ctypes.data % _ALIGNMENT
        return raw[start : start + size].view(dtype)

    def memory(self, flat: Any) -> memoryview:
        return memoryview(flat.view(np.uint8))

    def moved(self, flat: Any) -> Any:
        return flat

    def view(self, flat: Any, shape: Sequence[int], strides: Sequence[int], grad: bool) -> Any:
        in_bytes = [stride * flat.itemsize for stride in strides]
        return np.ndarray(shape, flat.dtype, flat, strides=in_bytes)

    def write(self, array: Any, flat: Any, shape: Sequence[int], strides: Sequence[int]) -> None:
        in_bytes = [stride * flat.itemsize for stride in strides]
        np.lib.stride_tricks.as_strided(array, shape, in_bytes)[...] = flat.reshape(shape)


class NumpySubject(Subject):
    arrays = NumpyArrays()

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.names = {"np": np, "numpy": np}

    def filled_block(self, size: int, byte: int) -> object:
        return np.full(size, byte, np.uint8)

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
            blas=next((family for family in families if family in name.lower()), ""),
            config={
                "BLAS version": blas.get("version", ""),
                "compiler": f"{compiler.get('name', '')} {compiler.get('version', '')}".strip(),
                "SIMD": " ".join(built.get("SIMD Extensions", {}).get("found", [])),
            },
        )
