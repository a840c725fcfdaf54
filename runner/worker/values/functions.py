"""Functions and methods, which lead to the values that they work on."""

from __future__ import annotations

import types
from functools import partial
from typing import Any, Iterable, Iterator

from .kind import Guard, Part, ValueKind


class Function(ValueKind):
    is_data = False

    def parts(self, value: Any) -> Iterable[Part]:
        if isinstance(value, types.CellType):
            return [("", _held_by(value))]
        if isinstance(value, partial):
            return [(".func", value.func), (".args", value.args), (".keywords", value.keywords)]
        if not isinstance(value, types.FunctionType):
            return [(".self", value.__self__)]
        used = {} if self.is_tied(value) else value.__globals__
        named = [
            *zip(value.__code__.co_freevars, value.__closure__ or ()),
            *((name, used[name]) for name in _names_in(value.__code__) if name in used),
            ("defaults", value.__defaults__),
            *(value.__kwdefaults__ or {}).items(),
            *vars(value).items(),
        ]
        return [(f".{name}", part) for name, part in named]

    def is_tied(self, value: Any) -> bool:
        if not isinstance(value, types.FunctionType):
            return False
        return bool(value.__globals__.get("__name__") != "__main__")

    def guards(self, value: Any) -> list[Guard]:
        """What a function assigns to is its own, such as a count of its calls."""
        if not isinstance(value, types.CellType):
            return []
        saved = _held_by(value)
        restore = partial(setattr, value, "cell_contents", saved)
        return [Guard(lambda: _held_by(value) is not saved, restore, matters=lambda: False)]


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _held_by(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
