"""Tuples, lists, deques, sets and dictionaries."""

from __future__ import annotations

import collections
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import is_not, itemgetter
from typing import Any, Callable, Collection, Iterable

from .growth import DISTINCT, LONGER, REPEATED, VALUE, WIDER, Growth, Rank, Way, call
from .kind import ATOMS, Form, Guard, Part, kind_of
from .objects import Object
from .scalars import Scalar, packed, without_addresses

_DEEPEST = 20
_SEQUENCES = (tuple, list, collections.deque)
_EXACT = ATOMS - {float, complex}
# So many numbers are compared as one array.
_PACKED_FROM = 16
_ITEMS = ("items",)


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

    def growth(self, value: Any) -> Growth | None:
        """A short tuple is a shape, a range or the like."""
        if type(value) not in (list, tuple) or len(value) < (4 if type(value) is tuple else 1):
            return None
        ways = {LONGER: call(more_items), DISTINCT: call(distinct_items, _step(value))}
        each = f"{type(value).__name__}({{}} for item in {VALUE})"
        growth = _of_items(list(value), ways, each)
        return _as_array(value, growth) or growth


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

    def growth(self, value: Any) -> Growth | None:
        if type(value) is not set or not value:
            return None
        distinct = call(distinct_items, _step(value)).replace(VALUE, f"sorted({VALUE}, key=repr)")
        ways = {LONGER: Way(f"set({distinct})", _ITEMS)}
        return Growth(Rank.ITEMS, {"items": len(value)}, ways, names=globals())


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

    def growth(self, value: Any) -> Growth | None:
        if type(value) is not dict or not value:
            return None
        each = f"{{key: {{}} for key, item in {VALUE}.items()}}"
        return _of_items(list(value.values()), {LONGER: call(more_keys, _step(value))}, each)


def _of_items(items: list[Any], ways: dict[str, str], each: str) -> Growth:
    """If they are all alike, the items can grow too. `each` has a place for the code of one."""
    sizes, grown = {"items": len(items)}, {label: Way(code, _ITEMS) for label, code in ways.items()}
    rank = Rank.ARRAY if all(type(item) in (int, float) for item in items) else Rank.ITEMS
    is_alike = len(set(map(type, items))) == 1 and type(items[0]) not in ATOMS - {str}
    inner = kind_of(items[0]).growth(items[0]) if is_alike else None
    if not (inner and LONGER in inner.ways):
        return Growth(rank, sizes, grown, names=globals())
    code, [axis] = inner.ways[LONGER]
    sizes["item length"] = inner.sizes[axis]
    grown[WIDER] = Way(each.replace("{}", code.replace(VALUE, "item")), ("item length",))
    return Growth(max(rank, inner.rank), sizes, grown, names={**inner.names, **globals()})


def _as_array(items: Any, plain: Growth) -> Growth | None:
    """Examples write numbers as lists where programs have arrays. The list is one more way."""
    if plain.rank is not Rank.ARRAY or not (numpy := sys.modules.get("numpy")):
        return None
    with suppress(ValueError):  # Its rows differ in length.
        array = numpy.array(items)
        growth = kind_of(array).growth(array)
        if growth and array.dtype.kind in "if" and not hasattr(items[0], "shape"):
            made, first = f"np.array({VALUE})", growth.ways[LONGER].axes
            ways = {
                label: Way(code.replace(VALUE, made), axes)
                for label, (code, axes) in growth.ways.items()
            }
            ways["longer list"] = ways[REPEATED] = Way(plain.ways[LONGER].code, first)
            return replace(growth, ways=ways, names={**plain.names, **growth.names})
    return None


def _step(items: Iterable[Any]) -> int:
    """By how much numbers must rise to be new."""
    flat = [own for item in items for own in (item if type(item) in (list, tuple) else [item])]
    numbers = [int(number) for number in flat if type(number) in (int, float) and abs(number) < 1e9]
    return max(numbers, default=0) - min(numbers, default=0) + 1


def more_items(items: Any, size: int) -> Any:
    return (items * (size // len(items) + 1))[:size]


def distinct_items(items: Any, size: int, step: int) -> Any:
    """Each repetition has numbers and words of its own."""
    return type(items)(moved(items[at % len(items)], at // len(items), step) for at in range(size))


def moved(item: Any, turn: int, step: int) -> Any:
    if type(item) in (list, tuple):
        return type(item)(moved(part, turn, step) for part in item)
    if type(item) in (int, float):
        return item + turn * step
    return f"{item}{turn}" if turn and type(item) is str else item


def more_keys(mapping: Any, size: int, step: int) -> Any:
    values = list(mapping.values())
    keys = distinct_items(list(mapping), size, step)
    return {key: values[at % len(values)] for at, key in enumerate(keys)}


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
