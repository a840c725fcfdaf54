"""Python alone, for statements and models of a project that has neither PyTorch nor NumPy."""

from __future__ import annotations

import platform
import sys
from typing import Any, Callable, NoReturn

from .cpu_adapter import CpuAdapter
from .library import Guard
from .messages import LibraryBuild


class PlainAdapter(CpuAdapter):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, {})

    def describe(self) -> LibraryBuild:
        return LibraryBuild(platform.python_version(), sys.executable, "", False, "", {})

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("that takes PyTorch or NumPy")

    open_gpu = empty = memory = place = zeros = view = overwrite = assign = _refuse

    def _nothing(self, *_: Any, **__: Any) -> None:
        return None

    threads = seed = export = soil = free = reset = _nothing

    def converted(self, value: Any, precision: str) -> Any:
        return value

    def guards(self, value: Any) -> dict[str, Guard]:
        return {}

    def snapshot(self, value: Any) -> list[Callable[[], object]]:
        return []
