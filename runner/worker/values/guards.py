"""Notices what a call has changed, and puts it back."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Mapping

from ..gauges.memory import not_collecting
from .kind import Guard, Part
from .nests import Nests
from .walk import Found, walk

# How far arrays and generators are looked for in objects that are otherwise left alone.
_MOST_TIES = 3


@dataclass
class Whole:
    """The guards of one value and its parts. `caches` are put back only along with the others."""

    current: Callable[[], Any]
    guards: list[Guard] = field(default_factory=list)
    caches: list[Guard] = field(default_factory=list)

    def is_changed(self) -> bool:
        return any(guard.changed() and guard.matters() for guard in self.guards)

    def changed_guards(self) -> list[Guard]:
        return [guard for guard in (*self.guards, *self.caches) if guard.changed()]


class Guards:
    """Of values as they were when it was made, by name."""

    def __init__(self, wholes: Mapping[str, Whole] | None = None) -> None:
        self._wholes = dict(wholes or {})

    @classmethod
    def of(cls, roots: Iterable[Part]) -> Guards:
        wholes: dict[str, Whole] = {}
        with not_collecting():  # It makes many objects and no garbage.
            for found in walk(roots, _MOST_TIES, kind_of=Nests().kind_of):
                _add_guards(found, wholes)
        return cls({name: whole for name, whole in wholes.items() if whole.guards or whole.caches})

    def add_variable(self, variables: dict[str, Any], name: str) -> None:
        """A guard of the name itself, which may come to stand for another value."""
        saved, current = variables[name], partial(variables.get, name)
        whole = self._wholes.setdefault(name, Whole(current))
        whole.current = current
        restore = partial(variables.__setitem__, name, saved)
        whole.guards.append(Guard(lambda: current() is not saved, restore))

    def __bool__(self) -> bool:
        return bool(self._wholes)

    def narrowed(self) -> Guards:
        """Those that it takes to undo the last call. None, if the next would be like it anyway."""
        return Guards(
            {
                name: replace(whole, guards=whole.changed_guards(), caches=[])
                for name, whole in self._wholes.items()
                if whole.is_changed()
            }
        )

    def restore(self) -> None:
        """Without a look at what has changed, so for guards that were narrowed."""
        for whole in self._wholes.values():
            for guard in whole.guards:
                guard.restore()

    def start_over(self) -> None:
        """Put back caches and generators too, but write to nothing unchanged: it may be a file."""
        for whole in self._wholes.values():
            for guard in whole.changed_guards():
                guard.restore()

    def may_hold_results(self) -> bool:
        """Whether all that they guard may be results which a call has kept for the next."""
        wholes = self._wholes.values()
        return all(guard.may_hold_results for whole in wholes for guard in whole.guards)

    def outputs(self) -> Iterator[tuple[str, bool, Any]]:
        """Each value's name, whether it has changed, and the value."""
        for name, whole in self._wholes.items():
            yield name, whole.is_changed(), whole.current()


def _add_guards(found: Found, wholes: dict[str, Whole]) -> None:
    if found.whole not in wholes:
        wholes[found.whole] = Whole(lambda: found.value)
    if found.ties and not found.kind.is_self_contained:
        return
    for guard in found.kind.guards(found.value):
        whole = wholes[found.whole]
        if guard.apart:
            label, current = guard.apart
            whole = wholes.setdefault(found.name + label, Whole(current))
        (whole.caches if found.in_cache else whole.guards).append(guard)
