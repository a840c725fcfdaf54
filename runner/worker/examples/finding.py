"""Finds the calls that docstrings make of a callable."""

from __future__ import annotations

import ast
import collections
import re
from functools import lru_cache
from itertools import islice
from typing import Iterator, Sequence

from .attempts import Attempts, Failed
from .free_names import imports_for
from .lifting import AnotherCallable, Lifted, lift
from .lines import Line, has_code, lines_of
from .public import Interface, Public
from .syntax import Use, uses_in

# Beside its own docstring and its class's, so many others are searched for a callable, and so many
# places in each.
_MOST_OTHERS, _MOST_PLACES = 6, 8
# For the lines that lead up to one call.
SECONDS = 2.0
_CALLED = re.compile(r"\w+(?=\()|(?<=\.)\w+")


class Finder:
    """`failures` has the first reason why an example of a callable could not be used."""

    def __init__(self, interface: Interface, attempts: Attempts) -> None:
        self.interface, self._attempts = interface, attempts
        self.failures: dict[Public, str] = {}
        self._idle: set[Line] = set()
        self._mentions: dict[str, list[Public]] = collections.defaultdict(list)
        # The callables of each class, or of each module, that have examples.
        self.documented: dict[object, list[Public]] = collections.defaultdict(list)
        self.members: dict[object, list[Public]] = collections.defaultdict(list)
        # By word, the members that an example may call.
        self.namesakes: dict[str, list[Public]] = collections.defaultdict(list)
        for public in interface.publics.values():
            self.members[public.owner].append(public)
            is_shown = public.owner and f".{public.word}" in public.owner.doc
            if public.owner and (is_shown or has_code(public.doc)):
                self.namesakes[public.word].append(public)
            if has_code(doc := public.doc):
                self.documented[public.owner or public.module].append(public)
                for word in set(_CALLED.findall(doc)) if not public.inherited else ():
                    self._mentions[word].append(public)
        self.every_documented = [own for owned in self.documented.values() for own in owned]
        self.example_of = lru_cache(maxsize=None)(self._example_of)
        self.own_call = lru_cache(maxsize=None)(self._own_call)

    def near_calls(self, target: Public) -> Iterator[Lifted]:
        """From its own docstring, and then from its class's.

        Running an example to learn that it is of another class is dear, so its text must name this.
        """
        owner = target.owner
        if not (owner and target.inherited and owner.word not in target.doc):
            yield from self.calls_in(self.example_of(target), target, is_own=True)
        yield from self.calls_in(self.example_of(owner), target) if owner else ()

    def far_calls(self, target: Public) -> Iterator[Lifted]:
        """From other docstrings that have its name, or if it is an operator, from its siblings'."""
        owner = target.owner
        if target.word.startswith("_"):
            others = self.documented[owner]
        else:
            others = sorted(self._mentions[target.word], key=lambda own: _distance(own, target))
        others = [own for own in others if own.doc not in (target.doc, owner and owner.doc)]
        if owner:
            others = [own for own in others if own.owner is owner or owner.word in own.doc]
        for documented in others[:_MOST_OTHERS]:
            yield from self.calls_in(self.example_of(documented), target)

    def _own_call(self, target: Public) -> Lifted | None:
        return next(self.near_calls(target), None)

    def _example_of(self, documented: Public) -> list[Line]:
        lines = lines_of(documented.doc)
        return [*imports_for(lines, documented, self.interface), *lines]

    def calls_in(self, lines: list[Line], target: Public, is_own: bool = False) -> Iterator[Lifted]:
        places = (
            (at, use) for at, line in enumerate(lines) for use in uses_in(line.node)
            if use.word == target.word
            if target.is_property or not isinstance(use.node, ast.Attribute)
        )  # fmt: skip
        for at, use in islice(places, _MOST_PLACES):
            try:
                # A call in a loop or a `with` is made once that has ended, on what it has left.
                yield self.lifted(lines[: at + lines[at].is_compound], lines[at], use, target)
            except Failed as failure:
                if is_own and not failure.is_because(AnotherCallable):
                    self.failures.setdefault(target, str(failure))

    def lifted(self, before: Sequence[Line], line: Line, use: Use, target: Public) -> Lifted:
        key = [target.name, *(own.text for own in before), line.text_of(use.node)]
        with self._attempts.of("\n".join(key), SECONDS):
            return lift(before, line, use, target, self.interface, self._idle)


def _distance(documented: Public, target: Public) -> tuple[bool, ...]:
    return documented.owner is not target.owner, documented.module != target.module
