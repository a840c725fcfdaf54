"""Takes the suite from the user's checkout, and all else from the side.

A harness puts the checkout on `sys.path`, where its copy of the project would hide each side's. And
a suite may lie inside the package, of which each side has its own copy, or none.
"""

from __future__ import annotations

import importlib.util
import re
import sys
from importlib.machinery import ModuleSpec
from itertools import takewhile
from pathlib import Path
from typing import Sequence

_OF_SUITES = re.compile(r"tests?|test_.*|.*_tests?|conftest|bench.*|.*_bench(marks?)?|asv.*")


class SuiteFinder:
    """For the front of `sys.meta_path`. The side must supply the `withheld` modules itself.

    `packages` are the checkout's copies of what the side has installed, if the suite may lie there.
    `files` are known to be the suite's, whatever their names.
    """

    def __init__(self, suite: Path, withheld: Sequence[str]) -> None:
        self._suite, self._withheld, self._sides_path = suite, withheld, list(sys.path)
        self.files: set[Path] = set()
        self.packages = {
            folder.name: folder
            for folder in _packages_around(suite)
            if not _OF_SUITES.fullmatch(folder.name) and importlib.util.find_spec(folder.name)
        }

    def lead(self) -> None:
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        top, *below = name.split(".")
        if not below:
            return None if _OF_SUITES.fullmatch(name) else self._installed(name)
        if top not in self.packages:
            return None
        place = self.packages[top].joinpath(*below)
        is_helper = any(map(_OF_SUITES.fullmatch, below)) or self._leads_to_a_file(place)
        if self._is_suites(place, self.packages[top]) or (
            is_helper and not self._found(name, path)
        ):
            return self._found(name, [str(place.parent)])
        return None

    def _installed(self, name: str) -> ModuleSpec | None:
        now, sys.path = sys.path, self._sides_path
        try:
            spec = self._found(name, None)
        finally:
            sys.path = now
        if not spec and name in self._withheld:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec if spec and spec.origin else None

    def _is_suites(self, place: Path, package: Path) -> bool:
        if place.name == "conftest" or place.with_suffix(".py") in self.files:
            return True
        return any(
            _OF_SUITES.fullmatch(folder.name) and folder.is_dir() and self._is_on_the_way(folder)
            for folder in takewhile(package.__ne__, (place, *place.parents))
        )

    def _is_on_the_way(self, folder: Path) -> bool:
        return folder in (self._suite, *self._suite.parents) or self._suite in folder.parents

    def _leads_to_a_file(self, place: Path) -> bool:
        return any(place in file.parents for file in self.files)

    def _found(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        others = (own for own in sys.meta_path if own is not self and hasattr(own, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path, None) for finder in others)), None)


def _packages_around(suite: Path) -> list[Path]:
    """The outermost that holds it, or else those that it holds."""
    above = [folder for folder in (suite, *suite.parents) if _is_package(folder)]
    outermost = [folder for folder in above if not _is_package(folder.parent)]
    return outermost or list(filter(_is_package, [*suite.glob("*"), *suite.glob("src/*")]))


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()
