"""Python alone, for statements and models of a project that has neither PyTorch nor NumPy."""

from __future__ import annotations

import platform
import sys
from typing import Any, NoReturn

from ..wire.messages import LibraryBuild
from .cpu_adapter import CpuAdapter


class PlainAdapter(CpuAdapter):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, {}, _NoArrays())

    def describe(self) -> LibraryBuild:
        return LibraryBuild(platform.python_version(), sys.executable, "", False, "", {})


class _NoArrays:
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("that takes PyTorch or NumPy")

    empty = memory = place = zeros = view = overwrite = _refuse

    def soil(self, size: int, byte: int, blocks: int) -> None:
        pass
