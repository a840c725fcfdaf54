"""Any object, by its attributes."""

from __future__ import annotations

import inspect
import re
import sys
import types
from collections import abc
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Iterable

from .kind import Form, Guard, Part, ValueKind, class_of

CACHE = re.compile(r"cache|memo(?!ry)", re.IGNORECASE)
# What locks, files, connections, threads and iterators have.
_OF_RESOURCES = ("acquire", "close", "flush", "is_alive", "__next__")
_ABSENT = object()


class Object(ValueKind):
    def parts(self, value: Any) -> Iterable[Part]:
        return [(f".{name}", part) for name, part in attributes(value).items()]

    def is_tied(self, value: Any) -> bool:
        if class_of(value).__module__ in ("__main__", "builtins"):
            return False
        return callable(value) or any(map(_is_resource, map(class_of, attributes(value).values())))

    def guards(self, value: Any) -> list[Guard]:
        if not _has_attributes(class_of(value)):
            return []
        saved = attributes(value)
        restore, matters = partial(_restore, value, saved), partial(_matters, value, saved)
        return [Guard(lambda: bool(_changed_names(value, saved)), restore, matters)]

    def form(self, value: Any) -> Form:
        cls = class_of(value)
        if isinstance(value, abc.Iterator):  # Its answer has not been worked out yet.
            return Form(cls.__name__)
        if contents := _contents(value):
            return Form(cls.__name__, items=contents)
        state = {
            f".{name}": part
            for name, part in sorted(attributes(value).items())
            if not (_is_cache(cls, name) or inspect.isroutine(part))
        }
        return Form(
            cls.__name__,
            attributes=[part for part in state.items() if not part[0].startswith("._")],
            private=[part for part in state.items() if part[0].startswith("._")],
        )


def _contents(value: Any) -> list[Part]:
    """By the protocol through which its users read it, if it has one."""
    if isinstance(value, abc.Mapping):
        return [(".items()", dict(value))]
    if isinstance(value, (abc.Sequence, abc.ValuesView, abc.ItemsView)):
        return [("[:]", list(value))]
    if isinstance(value, abc.Set):
        return [("[:]", set(value))]
    if isinstance(value, BaseException):
        return [(".args", value.args)]
    if hasattr(class_of(value), "__array__") and "numpy" in sys.modules:
        return [("[...]", sys.modules["numpy"].asarray(value))]
    return []


def attributes(value: Any) -> dict[str, Any]:
    """What it stores. No property or `__getattr__` is run."""
    if not _has_attributes(class_of(value)):
        return {}
    found = dict(_dictionary(value))
    for name, slot in _slots(class_of(value)).items():
        with suppress(AttributeError):
            found[name] = slot.__get__(value)
    return found


def _dictionary(value: Any) -> dict[str, Any]:
    with suppress(AttributeError, TypeError):
        found = object.__getattribute__(value, "__dict__")
        if isinstance(found, dict):
            return found
    return {}


@lru_cache(maxsize=1024)
def _has_attributes(cls: Any) -> bool:
    return bool(cls.__dictoffset__ or _slots(cls))


@lru_cache(maxsize=1024)
def _slots(cls: Any) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


@lru_cache(maxsize=1024)
def _is_resource(cls: Any) -> bool:
    return any(callable(getattr(cls, method, None)) for method in _OF_RESOURCES)


@lru_cache(maxsize=4096)
def _is_cache(cls: Any, name: str) -> bool:
    """By its name, or as what a cached property has stored."""
    descriptor = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    is_lazy = hasattr(descriptor, "__get__") and not hasattr(descriptor, "__set__")
    return is_lazy or bool(CACHE.search(name))


def _changed_names(value: Any, saved: dict[str, Any]) -> list[str]:
    now = attributes(value)
    return [key for key in {*now, *saved} if now.get(key, _ABSENT) is not saved.get(key, _ABSENT)]


def _matters(value: Any, saved: dict[str, Any]) -> bool:
    """A cache does not, nor a private attribute that is made on first use."""
    return not all(
        _is_cache(class_of(value), name) or (name[0] == "_" and saved.get(name) is None)
        for name in _changed_names(value, saved)
    )


def _restore(value: Any, saved: dict[str, Any]) -> None:
    slots, dictionary = _slots(class_of(value)), _dictionary(value)
    for name in _changed_names(value, saved):
        if name in slots and name in saved:
            slots[name].__set__(value, saved[name])
        elif name in slots:
            slots[name].__delete__(value)
        elif name in saved:
            dictionary[name] = saved[name]
        else:
            del dictionary[name]
