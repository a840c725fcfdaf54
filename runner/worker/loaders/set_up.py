"""Runs set-up code, and keeps what one call or case does to its objects from reaching the next."""

from __future__ import annotations

import ast
from typing import Any, Mapping, Sequence

from ..subjects.library import Subject
from ..values.export import checksum_of
from ..values.guards import Guards
from ..values.kind import Guard
from .chance import UNSEEDABLE, seeded
from .statement import names_in

# Under this name a case's scope holds its set-up's code.
_CODE = "__set_up__"


class SetUps:
    """Leading set-up that names no input or argument runs once, since it may compile an extension
    or wrap a function. What it made is put back as it was before each further case."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._done: dict[tuple[str, ...], tuple[dict[str, Any], Guards]] = {}

    def scopes(
        self, setups: Sequence[str], own: dict[str, Any], device: str
    ) -> list[dict[str, Any]]:
        """The case's scope, and that of the set-up which ran once."""
        once = 0
        while once < len(setups) and not names_in(setups[once]) & set(own):
            once += 1
        key = tuple(setups[:once])
        if key in self._done:
            shared, guards = self._done[key]
            guards.start_over()
        else:
            shared = {"__name__": "__main__", "device": device, **self._subject.names}
            execute(key, shared)
            self._done[key] = shared, Guards.of([("", shared)])
            self._subject.reset()
        scope = {**shared, **own, _CODE: tuple(setups)}
        execute(setups[once:], scope, stream="case")
        return [scope, shared]


def execute(setups: Sequence[str], scope: dict[str, Any], stream: str = "") -> None:
    with seeded(stream):
        for code in setups:
            exec(compile(code, "<set-up>", "exec"), scope)


def guards_for(stmt: str, scope: dict[str, Any], inputs: Mapping[str, Any]) -> Guards:
    """Of the inputs, and of all that the statement's other names lead to."""
    names = (names_in(stmt) & set(scope)) - set(inputs)
    guards = Guards.of([*inputs.items(), *((name, scope[name]) for name in sorted(names))])
    for name in sorted(names & _fed_back(stmt)):
        guards.add(name, _NameGuard(scope, name))
    return guards


def left_to_chance(stmt: str, scope: dict[str, Any]) -> dict[str, int | None]:
    """Checksums of what the statement names, if the set-up may have made it from the time."""
    if not any(map(UNSEEDABLE.search, scope.get(_CODE, ()))):
        return {}
    return {name: checksum_of(scope[name]) for name in sorted(names_in(stmt) & set(scope))}


def _fed_back(stmt: str) -> set[str]:
    """The names that it both reads and assigns to, as in `w = sorted(w)`."""
    nodes = list(ast.walk(ast.parse(stmt)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    read |= {getattr(node.target, "id", "") for node in nodes if isinstance(node, ast.AugAssign)}
    return {name.id for name in names if isinstance(name.ctx, ast.Store)} & read


class _NameGuard(Guard):
    def __init__(self, scope: dict[str, Any], name: str) -> None:
        self._scope, self._name, self._saved = scope, name, scope[name]

    def changed(self) -> bool:
        return self.current() is not self._saved

    def restore(self) -> None:
        self._scope[self._name] = self._saved

    def current(self) -> Any:
        return self._scope.get(self._name)
