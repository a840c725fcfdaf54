"""Tuples, lists, deques, sets and dictionaries."""

from __future__ import annotations

import collections
import sys
from contextlib import suppress
from functools import partial
from operator import is_not, itemgetter
from typing import Any, Callable, Collection, Iterable

from .kind import ATOMS, Form, Guard, Part, kind_of
from .objects import Object
from .scalars import Scalar, packed, without_addresses

_DEEPEST = 20
_SEQUENCES = (tuple, list, collections.deque)
_EXACT = ATOMS - {float, complex}
# So many numbers are compared as one array.
_PACKED_FROM = 16


class Drained(list):  # type: ignore[type-arg]
    """The items that an iterator gave."""


class Items(Object):
    def parts(self, value: Any) -> Iterable[Part]:
        if not _are_atoms(value):
            yield from ((f"[{at}]", item) for at, item in enumerate(value))
        yield from super().parts(value)

    def guards(self, value: Any) -> list[Guard]:
        if isinstance(value, tuple):
            return super().guards(value)
        base: Any = list if isinstance(value, list) else collections.deque
        saved = list(value)
        restore = partial(_refill, value, base.clear, base.extend, saved)
        changed = partial(_are_others, value, saved)
        return [Guard(changed, restore, may_hold_results=not saved), *super().guards(value)]

    def form(self, value: Any) -> Form:
        # Subclasses, such as the named tuples of operators, come and go between releases.
        kind = next(cls.__name__ for cls in _SEQUENCES if isinstance(value, cls))
        kind = "iterator" if isinstance(value, Drained) else kind
        if len(value) >= _PACKED_FROM:
            dense, numpy = packed(value, [len(value)]), sys.modules.get("numpy")
            if not dense and numpy and all(isinstance(item, numpy.number) for item in value):
                array = numpy.array(value)
                dense = kind_of(array).form(array).dense
            if dense:
                return Form(kind, dense)
        if text := spelled(value, floats=False):
            return Form(kind, text=text)
        return Form(kind, items=[(f"[{at}]", item) for at, item in enumerate(value)])


class Sets(Object):
    """Their order differs between processes, so their items have no names."""

    def parts(self, value: Any) -> Iterable[Part]:
        if not _are_atoms(value):
            yield from (("{}", item) for item in value)
        yield from super().parts(value)

    def guards(self, value: Any) -> list[Guard]:
        if not isinstance(value, set):
            return super().guards(value)
        saved = set(value)
        restore = partial(_refill, value, set.clear, set.update, saved)
        return [Guard(lambda: saved != value, restore), *super().guards(value)]

    def form(self, value: Any) -> Form:
        return Form(type(value).__name__, text=spelled(value, floats=True))


class Dictionary(Object):
    def parts(self, value: Any) -> Iterable[Part]:
        items = () if _are_atoms(dict.values(value)) else dict.items(value)
        yield from ((_label(key), item) for key, item in items if type(item) not in ATOMS)
        yield from super().parts(value)

    def guards(self, value: Any) -> list[Guard]:
        base: Any = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        saved = dict(base.items(value))

        def changed() -> bool:
            keys, values = base.keys(value), base.values(value)
            return _are_others(keys, saved) or _are_others(values, saved.values())

        restore = partial(_refill, value, base.clear, base.update, saved)
        return [Guard(changed, restore, may_hold_results=not saved), *super().guards(value)]

    def form(self, value: Any) -> Form:
        if text := spelled(value, floats=False):
            return Form("dict", text=text)
        items = sorted(((_label(key), item) for key, item in value.items()), key=itemgetter(0))
        labels, values = [label for label, _ in items], [item for _, item in items]
        if "[?]" in labels:  # Nothing says which item of one side is which of the other.
            return Form("dict", private=items)
        if len(items) >= _PACKED_FROM and all(isinstance(item, float) for item in values):
            items = [(".values()", values)]
        return Form("dict", items=[*items, (".keys()", [label[1:-1] for label in labels])])


def spelled(value: Any, floats: bool, depth: int = _DEEPEST) -> str | None:
    """A spelling of a plain value that is the same in every process, if it has one."""

    def joined(items: Iterable[Any], order: Callable[[Any], Any], brackets: str) -> str | None:
        texts = []
        for item in items:
            texts.append(spelled(item, floats, depth - 1))
            if texts[-1] is None:
                return None
        return ", ".join(order(texts)).join(brackets)

    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic):
        value = value.item()
    if isinstance(value, (float, complex)) and not floats:
        return None
    if isinstance(kind := kind_of(value), Scalar):
        return kind.text(value)
    if depth and isinstance(value, (set, frozenset)):
        return joined(value, sorted, "{}")
    if depth and isinstance(value, dict):
        return joined(value.items(), sorted, "{}")
    if depth and isinstance(kind, Items):
        brackets = "()" if isinstance(value, tuple) else "[]"
        if set(map(type, value)) <= _EXACT:
            with suppress(ValueError):  # An integer has too many digits.
                return without_addresses(", ".join(map(repr, value)).join(brackets))
        return joined(value, list, brackets)
    return None


def _label(key: Any) -> str:
    if type(key) is str or (type(key) is int and key.bit_length() <= 64):
        return f"[{key!r}]"
    return f"[{spelled(key, floats=True) or '?'}]"


def _are_atoms(items: Iterable[Any]) -> bool:
    return set(map(type, items)) <= ATOMS


def _are_others(now: Collection[Any], saved: Collection[Any]) -> bool:
    return len(now) != len(saved) or any(map(is_not, now, saved))


def _refill(container: Any, clear: Any, add_all: Any, saved: Any) -> None:
    """By the methods of the built-in class, since a subclass may do more in its own."""
    clear(container)
    add_all(container, saved)
