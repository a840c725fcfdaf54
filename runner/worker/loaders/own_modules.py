"""Lets code import the user's own modules from the folder in which runner was started."""

from __future__ import annotations

from importlib.machinery import ModuleSpec, PathFinder
from typing import Sequence


class OwnModules:
    """The last of `sys.meta_path`, so that a checkout never hides what a side has installed.

    Nor does it supply the `withheld` modules of the project, which a revision may lack.
    """

    def __init__(self, folder: str, withheld: Sequence[str]) -> None:
        self._folder, self._withheld = folder, withheld

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None or name in self._withheld:
            return None
        return PathFinder.find_spec(name, [self._folder])
