"""Runs set-up code, and keeps what one case does to its objects from reaching the next."""

from __future__ import annotations

import collections
import random
import sys
import types
from functools import partial
from typing import Any, Callable, Iterable, Sequence

from .library import Library
from .statement import names_in

_MAIN = "__main__"
_PLAIN = (bool, int, float, complex, str, bytes, type(None))
# How far arrays are looked for in objects of imported classes.
_FOREIGN_DEPTH = 3


class SetUps:
    """Leading set-up that names no input or argument runs once, since it may compile an extension
    or wrap a function. What it made is put back as it was before each further case."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._done: dict[tuple[str, ...], tuple[dict[str, Any], _Snapshot]] = {}

    def scopes(
        self, setups: Sequence[str], own: dict[str, Any], device: str
    ) -> list[dict[str, Any]]:
        """The case's scope, and that of the set-up which ran once."""
        seed_other_generators(0)
        once = 0
        while once < len(setups) and not names_in(setups[once]) & set(own):
            once += 1
        key = tuple(setups[:once])
        if key in self._done:
            shared, snapshot = self._done[key]
            snapshot.restore()
        else:
            shared = {"__name__": _MAIN, "device": device, **self._library.names}
            execute(key, shared)
            self._done[key] = shared, _Snapshot(self._library, shared)
            self._library.reset()
        seed_other_generators(0)
        scope = {**shared, **own}
        execute(setups[once:], scope)
        return [scope, shared]


def seed_other_generators(seed: int) -> None:
    """Those that code may draw from beside the library's own, so that both sides draw alike."""
    random.seed(seed)
    if "numpy" in sys.modules:  # Recent releases import `numpy.random` only when it is asked for.
        sys.modules["numpy"].random.seed(seed)


def execute(setups: Sequence[str], scope: dict[str, Any]) -> None:
    for code in setups:
        exec(compile(code, "<set-up>", "exec"), scope)


class _Snapshot:
    """Of the arrays, generators and containers that a scope leads to.

    An object of an imported class may be tied to threads, files or compiled code. Its arrays and
    generators are put back, and its attributes are left alone.
    """

    def __init__(self, library: Library, scope: dict[str, Any]) -> None:
        self._library = library
        self._undo: list[Callable[[], object]] = []
        seen = {id(scope.get("__builtins__")): None, id(sys.modules): None}
        # The set-up's own objects go first, so that none is first met inside a foreign one.
        queue: collections.deque[tuple[Any, int]] = collections.deque([(scope, 0)])
        while queue:
            value, depth = queue.popleft()
            if type(value) in _PLAIN or id(value) in seen or depth > _FOREIGN_DEPTH:
                continue
            seen[id(value)] = value
            self._remember(value, own=not depth)
            foreign = not (isinstance(value, (dict, list, tuple, set)) or _is_own(value))
            if depth or foreign:
                queue.extend((each, depth + foreign) for each in _contents(value))
            else:
                queue.extendleft((each, 0) for each in _contents(value))

    def restore(self) -> None:
        for each in self._undo:
            each()

    def _remember(self, value: Any, own: bool) -> None:
        self._undo += self._library.snapshot(value)
        numpy = sys.modules.get("numpy")
        if numpy and "numpy" not in self._library.names:
            from .numpy_adapter import snapshot_numpy

            self._undo += snapshot_numpy(value)
        if type(value) is random.Random:
            self._undo.append(partial(value.setstate, value.getstate()))
        elif own and isinstance(value, (dict, set)):
            self._undo += [value.clear, partial(value.update, _plain_copy(value))]
        elif own and isinstance(value, (list, bytearray, collections.deque)):
            self._undo.append(partial(_refill, value, value.copy()))
        elif own and isinstance(value, types.CellType) and _contents(value):
            self._undo.append(partial(setattr, value, "cell_contents", value.cell_contents))


def _plain_copy(value: Any) -> Any:
    return dict(value) if isinstance(value, dict) else set(value)


def _refill(sequence: Any, items: Any) -> None:
    if len(sequence) == len(items) and isinstance(sequence, bytearray):
        sequence[:] = items  # An array may be a view of it, which forbids resizing.
    else:
        sequence.clear()
        sequence.extend(items)


def _is_own(value: Any) -> bool:
    if isinstance(value, (types.SimpleNamespace, types.CellType, types.MethodType, partial)):
        return True
    owner = value if isinstance(value, types.FunctionType) else type(value)
    return getattr(owner, "__module__", None) == _MAIN or isinstance(value, collections.deque)


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, (list, tuple, set, collections.deque)):
        return list(value)
    if isinstance(value, (types.ModuleType, type)):
        return ()
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    try:
        return [value.cell_contents if isinstance(value, types.CellType) else vars(value)]
    except (TypeError, ValueError):
        return ()
