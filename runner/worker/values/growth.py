"""How a kind of value says that it can grow.

It says so in code, which becomes a part of a case's set-up and of its reproducer. The code may call
functions of the kind's file, whose text is then copied along. Those must be short and plain, and
must give the same values in every release.
"""

from __future__ import annotations

import inspect
import re
import types
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, Mapping, NamedTuple

# In code, these stand for the value and for the size that it is to have.
VALUE, SIZE = "__value__", "__size__"

# The ways that several kinds share, so that inputs of different kinds can grow together. Values
# are REPEATED only where no other way gives a valid input.
LONGER, DISTINCT, REPEATED = "longer", "distinct values", "repeated values"
WIDER, SQUARE = "wider", "square"


class Rank(IntEnum):
    """How surely a value is the data of a call, and not one of its options."""

    NUMBER = 0
    TEXT = 1
    ITEMS = 2
    ARRAY = 3
    TABLE = 4


class Way(NamedTuple):
    """`axes` are the features that come to have the size."""

    code: str
    axes: tuple[str, ...]


@dataclass(frozen=True)
class Growth:
    """
    sizes    its features as it is
    changes  by label, code that makes another sort of input of it once it has grown
    names    where the names in its code are looked up
    """

    rank: Rank
    sizes: dict[str, int]
    ways: dict[str, Way]
    changes: dict[str, str] = field(default_factory=dict)
    names: Mapping[str, Any] = field(default_factory=dict)


def call(function: types.FunctionType | Any, *more: object) -> str:
    return f"{function.__name__}({', '.join([VALUE, SIZE, *map(repr, more)])})"


def definitions(code: str, names: Mapping[str, Any]) -> list[str]:
    """The imports and functions that the code needs, each after those that it needs itself."""
    found: list[str] = []
    for name in re.findall(r"(?<![\w.])(\w+)[.()]", code):
        value = names.get(name)
        if isinstance(value, types.ModuleType):
            alias = "" if name == value.__name__ else f" as {name}"
            found.append(f"import {value.__name__}{alias}")
        elif isinstance(value, types.FunctionType):
            found += _with_needs(value)
    return found


@lru_cache(maxsize=None)
def _with_needs(function: types.FunctionType) -> list[str]:
    """Without annotations, which would need imports of their own."""
    name, body = function.__name__, inspect.getsource(function).partition(":\n")[2].rstrip()
    others = {key: value for key, value in function.__globals__.items() if key != name}
    parameters = ", ".join(inspect.signature(function).parameters)
    return [*definitions(body, others), f"def {name}({parameters}):\n{body}"]
