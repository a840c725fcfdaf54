"""Many plain containers inside one, as in a graph. They are guarded together, for speed."""

from __future__ import annotations

import collections
import gc
from typing import Any, Iterable

from .kind import ATOMS, Guard, Part, ValueKind, kind_of

_MUTABLE = {list, set, dict, collections.defaultdict}
_PLAIN = {*_MUTABLE, tuple, frozenset}
_FEWEST_ITEMS = 100


class Nests:
    """Finds each container once."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def kind_of(self, value: Any) -> ValueKind:
        if type(value) not in _PLAIN or len(value) < _FEWEST_ITEMS:
            return kind_of(value)
        if type(next(iter(value.values() if isinstance(value, dict) else value))) not in _PLAIN:
            return kind_of(value)
        containers, others, level = [], [], [value]
        while unseen := {id(inner): inner for inner in level if id(inner) not in self._seen}:
            self._seen.update(unseen)
            containers += [inner for inner in unseen.values() if type(inner) in _MUTABLE]
            held = [part for part in gc.get_referents(*unseen.values()) if type(part) not in ATOMS]
            level = [part for part in held if type(part) in _PLAIN]
            others += [part for part in held if type(part) not in _PLAIN]
        return _Nest(containers, others)


class _Nest(ValueKind):
    def __init__(self, containers: list[Any], others: list[Any]) -> None:
        self._containers, self._others = containers, others

    def parts(self, value: Any) -> Iterable[Part]:
        return ((f"{{{number}}}", part) for number, part in enumerate(self._others))

    def guards(self, value: Any) -> list[Guard]:
        containers, copies = self._containers, [inner.copy() for inner in self._containers]

        def restore() -> None:
            for container, saved in zip(containers, copies):
                if _differs(container, saved):
                    container.clear()
                    (container.extend if isinstance(container, list) else container.update)(saved)

        return [Guard(lambda: any(map(_differs, containers, copies)), restore)]


def _differs(container: Any, saved: Any) -> bool:
    """Items that are still the same objects are not looked into."""
    try:
        return bool(container != saved)
    except Exception:  # Another item, such as an array, has taken the place of one.
        return True
