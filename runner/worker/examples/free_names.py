"""Imports for the names that an example takes for granted, as its doctests are given them."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, Iterator, Sequence

from .lines import Line
from .public import Interface, Public

_CUSTOMARY = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "xr": "xarray"}


def imports_for(lines: Sequence[Line], documented: Public, interface: Interface) -> list[Line]:
    bound = set(vars(builtins))
    found: dict[str, str] = {}
    for line in lines:
        for name in sorted(line.uses - bound - found.keys()):
            found[name] = next(_guesses(name, line, documented, interface), "")
        bound |= line.binds
    return [Line(text) for text in found.values() if text]


def _guesses(name: str, line: Line, documented: Public, interface: Interface) -> Iterator[str]:
    """The likeliest first."""
    homes = [getattr((documented.owner or documented).value, "__module__", None), documented.module]
    for home in [*filter(None, homes), interface.package]:
        if (value := getattr(sys.modules.get(home), "__dict__", {}).get(name)) is not None:
            public = interface.public_of(value)
            yield _import(value, name, public.module if public and public.word == name else home)
    if name in _CUSTOMARY:
        yield f"import {_CUSTOMARY[name]} as {name}"
    attributes = [node for node in ast.walk(line.node) if isinstance(node, ast.Attribute)]
    wanted = [node.attr for node in attributes if getattr(node.value, "id", "") == name]
    with suppress(ValueError):
        if wanted and importlib.util.find_spec(name):
            yield f"import {name}"
    for home in (interface.package, documented.module):
        if wanted and all(hasattr(sys.modules[home], attribute) for attribute in wanted):
            yield f"import {home} as {name}"
    for public in interface.publics.values():
        if public.word == name and not public.owner:
            yield f"from {public.module} import {name}"


def _import(value: Any, name: str, home: str) -> str:
    if not isinstance(value, ModuleType):
        return f"from {home} import {name}"
    return f"import {value.__name__}" + ("" if value.__name__ == name else f" as {name}")
