"""The public callables of a package: functions, classes, methods, properties and operators."""

from __future__ import annotations

import builtins
import collections
import enum
import importlib
import inspect
import pkgutil
import re
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Callable, ContextManager, Iterator

from .syntax import OPERATORS

# Modules that are no part of a library's interface, and that may do anything when imported.
PRIVATE = re.compile(r"_.*|tests?|test_.*|conftest|setup|externals?|vendor(ed)?|benchmarks?")


@dataclass(eq=False)
class Public:
    """
    name       without the package's
    module     the name of one that offers it, or its owner
    owner      the class, or the public object, whose member it is
    accessor   the attribute of the owner through which it is reached, as `str` in `s.str.upper`
    inherited  another public class has the very same member
    """

    name: str
    module: str
    value: Any
    owner: Public | None = None
    accessor: str = ""
    inherited: bool = False

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def doc(self) -> str:
        with suppress(Exception):
            doc = self.value.__doc__ or inspect.getdoc(self.value)
            return doc if isinstance(doc, str) else ""
        return ""

    @property
    def is_property(self) -> bool:
        return bool(self.owner) and not callable(self.value)


class Interface:
    """`publics` has each callable under its shortest name, and `aliases` all their other names.

    Each module is imported within `guarded`, which raises an Exception if that goes wrong.
    """

    def __init__(self, package: ModuleType, guarded: Callable[[], ContextManager[None]]) -> None:
        self.package, self._guarded = package.__name__, guarded
        self.publics: dict[str, Public] = {}
        self.aliases: list[str] = []
        self._at_first = set(sys.modules)
        self._by_id: dict[int, Public] = {}
        paths = [path for module in self._modules(package) for path in self._add_all(*module)]
        members: dict[Public, list[Public]] = {}
        taken: set[int] = set()
        for owner in filter(_has_members, list(self.publics.values())):
            members[owner] = list(self._members(owner, owner.value, taken))
            self.publics.update((member.name, member) for member in members[owner])
        for path, public in paths:
            own = (public, *members.get(public, ())) if path != public.name else ()
            self.aliases += [path + each.name[len(public.name) :] for each in own]

    def public_of(self, value: Any) -> Public | None:
        return self._by_id.get(id(value))

    def late_import(self, value: Any) -> str:
        """The name of a module that importing the package alone does not bring in, if it is one."""
        name = value.__name__ if isinstance(value, ModuleType) else ""
        return name if name.startswith(f"{self.package}.") and name not in self._at_first else ""

    def owner_of(self, receiver: Any) -> Public | None:
        """The receiver if it is public itself, and otherwise its nearest public class."""
        return next(filter(None, map(self.public_of, (receiver, *type(receiver).__mro__))), None)

    def _modules(self, package: ModuleType) -> Iterator[tuple[str, ModuleType, bool]]:
        """The nearest first, with its path and whether its parent declares that it is public."""
        waiting, seen = collections.deque([("", package, True)]), {package.__name__}
        while waiting:
            path, module, is_declared = waiting.popleft()
            yield path, module, is_declared
            listed = getattr(module, "__all__", None)
            children = dict(self._children(module))
            lists_modules = not children.keys().isdisjoint(listed or ())
            for name, child in children.items():
                is_offered = listed is None or name in listed or hasattr(child, "__all__")
                is_hidden = lists_modules and not is_offered and hasattr(child, "__path__")
                if child.__name__ not in seen and not is_hidden:
                    seen.add(child.__name__)
                    waiting.append((f"{path}{name}.", child, is_declared and is_offered))

    def _children(self, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
        prefix = f"{module.__name__}."
        found = {
            name: child.__name__
            for name, child in vars(module).items()
            if isinstance(child, ModuleType) and child.__name__.startswith(prefix)
        }
        for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
            found.setdefault(child.name, prefix + child.name)
        for name in sorted(found):
            if not PRIVATE.fullmatch(name) and (imported := self._imported(found[name])):
                yield name, imported

    def _imported(self, name: str) -> ModuleType | None:
        with suppress(Exception), self._guarded():
            return importlib.import_module(name)
        return None

    def _add_all(
        self, path: str, module: ModuleType, is_declared: bool
    ) -> Iterator[tuple[str, Public]]:
        listed = getattr(module, "__all__", None)
        for name in sorted(dir(module) if listed is None else filter(_is_text, listed)):
            value = None if name.startswith("_") else _attribute(module, name)
            if not (_is_callable(value) and self._is_own(value, is_listed=listed is not None)):
                continue
            home = str(getattr(value, "__module__", ""))
            private = f"{module.__name__.rpartition('.')[0]}._".lstrip(".")
            gathers = hasattr(module, "__path__") or home.startswith(private)
            if listed is None and home != module.__name__ and not gathers:
                continue  # It has imported that for its own use.
            public = self.public_of(value) or Public(path + name, module.__name__, value)
            if is_declared or ">>>" in public.doc or self.public_of(value):
                self._by_id[id(value)] = self.publics[public.name] = public
                yield path + name, public

    def _is_own(self, value: Any, is_listed: bool = False) -> bool:
        """Compiled functions and classes may not say where they belong."""
        home = getattr(value, "__module__", None)
        if not isinstance(home, str) or home == "builtins":
            return is_listed and getattr(builtins, _name(value), None) is not value
        return home.partition(".")[0].lstrip("_") == self.package.partition(".")[0].lstrip("_")

    def _members(
        self, owner: Public, holder: Any, taken: set[int], accessor: str = ""
    ) -> Iterator[Public]:
        cls = holder if isinstance(holder, type) else type(holder)
        for name in dir(cls):
            home = next((base for base in cls.__mro__ if name in vars(base)), None)
            if not home or (name.startswith("_") and (accessor or name not in OPERATORS)):
                continue
            if not (home is owner.value or self._is_own(home)):
                continue
            stored, value = vars(home)[name], _attribute(cls, name)
            if not hasattr(type(stored), "__get__") or inspect.ismemberdescriptor(stored):
                continue
            if isinstance(value, type) and self._is_own(value) and not accessor:
                yield from self._members(owner, value, taken, name)
                continue
            is_taken = id(stored) in taken or (home is not cls and bool(self.public_of(home)))
            taken.add(id(stored))
            path = ".".join(filter(None, (owner.name, accessor, name)))
            value = stored if value is None else value
            yield Public(path, owner.module, value, owner, accessor, is_taken)


def _attribute(holder: Any, name: str) -> Any:
    """None for one that is deprecated, or that cannot be had."""
    with warnings.catch_warnings(), suppress(Exception):
        warnings.simplefilter("error", DeprecationWarning)
        return getattr(holder, name)
    return None


def _is_text(name: Any) -> bool:
    return isinstance(name, str)


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", ""))


def _is_callable(value: Any) -> bool:
    if isinstance(value, type):
        return not issubclass(value, (BaseException, enum.Enum))
    return callable(value) and type(value).__module__ != "typing"


def _has_members(public: Public) -> bool:
    """An object with a name of its own is a function, however it is made."""
    return isinstance(public.value, type) or not _name(public.value)
