"""Says from where some modules are imported, apart from `sys.path`."""

from __future__ import annotations

from importlib.machinery import ModuleSpec, PathFinder
from typing import Callable, NamedTuple


class ModuleFinder(NamedTuple):
    """For `sys.meta_path`: it looks in the `folders` for the top-level modules that it `serves`."""

    folders: list[str]
    serves: Callable[[str], bool]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_served = path is None and self.serves(name)
        return PathFinder.find_spec(name, self.folders) if is_served else None
