"""Runs set-up code, and keeps what one call or case does to its objects from reaching the next."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

from ..subjects.subject import Subject
from ..values.guards import Guards
from .chance import seeded
from .statement import names_in


@dataclass
class Scope:
    """A case's `variables`, and how they were made.

    own      its inputs and arguments, as its set-up got them
    inputs   the names of the inputs
    shared   the variables of the set-up that ran once, in which its functions look names up
    used_up  the names that have led a case of that set-up to an iterator with nothing left
    """

    variables: dict[str, Any]
    setups: Sequence[str] = ()
    own: dict[str, Any] = field(default_factory=dict)
    inputs: Sequence[str] = ()
    shared: dict[str, Any] = field(default_factory=dict)
    used_up: set[str] = field(default_factory=set)

    def arrays(self) -> list[Any]:
        """The set-up may put other values under the inputs' names."""
        return [self.variables[name] for name in self.inputs]

    def named_in(self, stmt: str) -> dict[str, Any]:
        names = sorted(names_in(stmt).intersection(self.variables))
        return {name: self.variables[name] for name in names}


class SetUps:
    """Leading set-up that names no input or argument runs once, since it may compile an extension
    or wrap a function. What it made is put back as it was before each further case."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._done: dict[tuple[str, ...], tuple[Scope, Guards]] = {}

    def scope(
        self,
        setups: Sequence[str],
        inputs: dict[str, Any],
        args: dict[str, Any],
        device: str,
        unshared: int = 0,
    ) -> Scope:
        """So many of the last set-ups are `unshared`, which no other case will have."""
        own, once = {**args, **inputs}, 0
        while once < len(setups) - unshared and not names_in(setups[once]) & set(own):
            once += 1
        key = tuple(setups[:once])
        if key in self._done:
            self._done[key][1].start_over()
        else:
            shared = first_variables(self._subject, device)
            execute(key, shared)
            self._done[key] = Scope(shared), Guards.of([("", shared)])
            self._subject.reset()
        done = self._done[key][0]
        variables = {**done.variables, **own}
        if setups[once:]:
            execute(setups[once:], variables, stream="case")
        return Scope(variables, setups, own, list(inputs), done.variables, done.used_up)


def first_variables(subject: Subject, device: str) -> dict[str, Any]:
    return {"__name__": "__main__", "device": device, **subject.names}


def execute(
    setups: Sequence[str], variables: dict[str, Any], stream: str = "", seed: int = 0
) -> None:
    with seeded(stream, seed):
        for code in setups:
            exec(compile(code, "<set-up>", "exec"), variables)
