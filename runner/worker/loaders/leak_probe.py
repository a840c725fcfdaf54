"""Calls a case many times, and reads how much memory stays."""

from __future__ import annotations

import copy
import gc
import sys
import weakref
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Callable, Iterator

from ..gauges import retention
from ..subjects.subject import Subject
from ..wire.messages import Kept
from .fresh_inputs import FreshInputs
from .set_up import Scope

if TYPE_CHECKING:
    from .loaded_case import LoadedCase

_CALLS_FOR_PLACE = 8


class LeakProbe:
    """Calls on `fresh` inputs show what stays of each input, and caches that never stop filling.

    Other calls find all as the last one left it, and so also show what gathers in their objects.
    """

    def __init__(self, case: LoadedCase, subject: Subject, stmt: str, scope: Scope) -> None:
        self._case, self._subject, self._stmt, self._scope = case, subject, stmt, scope
        self._fresh = FreshInputs(subject, stmt, scope)

    def kept(self, calls: int, fresh: bool, exact: bool) -> Kept:
        """What making the inputs leaves behind does not count."""
        held: list[str] = []

        def work() -> None:
            if fresh and exact:
                held.extend(self._never_released(calls))
            else:
                self._repeat(calls, fresh)

        on_device = self._subject.bytes_on_device
        grown = retention.growth(work, on_device, exact)
        if fresh and max(grown.values()) > 0:
            making = retention.growth(lambda: self._repeat(calls, True, False), on_device, exact)
            grown = {gauge: grown[gauge] - max(0, making[gauge]) for gauge in grown}
        # Both count what Python takes from malloc, and only Python's gauge can say where.
        gauge = max(grown, key=lambda own: grown[own] * (1.5 if own == retention.PYTHON else 1))
        return Kept(calls, max(0, grown[gauge]), gauge, held, self._fresh.lines if fresh else ())

    def place(self, fresh: bool) -> str:
        return retention.place_of_growth(lambda: self._repeat(_CALLS_FOR_PLACE, fresh))

    def _repeat(self, times: int, fresh: bool, calls: bool = True) -> None:
        for _ in range(times):
            if not fresh:
                self._case.call()
                continue
            with self._renewed():
                if calls:
                    self._case.call()

    def _never_released(self, calls: int) -> list[str]:
        """The first call's inputs that are held more at the end than unused ones are."""
        with self._renewed():
            unused = self._watched()
        with self._renewed():
            first = self._watched()
            self._case.call()
        self._repeat(calls - 1, True)
        gc.collect()
        return [name for name in first if first[name]() > unused[name]()]

    def _watched(self) -> dict[str, Callable[[], int]]:
        return {name: _holders(own) for name, own in self._scope.named_in(self._stmt).items()}

    @contextmanager
    def _renewed(self) -> Iterator[None]:
        scope = self._scope
        self._case.restore()
        originals = {name: scope.variables[name] for name in scope.inputs}
        scope.variables.update(copy.deepcopy({name: scope.own[name] for name in scope.inputs}))
        try:
            if self._fresh.lines:
                self._fresh.make()
            self._case.take_inputs()
            yield
        finally:
            self._fresh.put_back()
            scope.variables.update(originals)
            self._case.take_inputs()


def _holders(value: Any) -> Callable[[], int]:
    """A count of references would include those of the value's own parts."""
    try:
        reference = weakref.ref(value)
    except TypeError:
        return lambda: sys.getrefcount(value)
    return lambda: reference() is not None
