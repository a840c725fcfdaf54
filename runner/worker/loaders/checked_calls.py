"""Calls whose outputs are compared with the other side's."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, Callable, Iterator, Sequence

from ..subjects.library import Library
from ..values.export import Exported, export
from ..values.guards import Guards
from ..values.kind import kind_of
from ..wire.messages import OutputHeader, Reading
from .chance import seed_other_generators
from .left_work import LeftWork
from .set_up import guards_for, left_to_chance
from .statement import returning

_M_PERTURB = -6
# NumPy and glibc each keep seven freed blocks of a small size.
_CACHED_BLOCKS, _SMALL_BLOCK = 8, 2048


class CheckedCalls:
    """`scopes` are the statement's own, then any in which its set-up's functions look names up.

    `forward_pass` is the piece of set-up that made the graph which the statement differentiates.
    """

    def __init__(
        self,
        library: Library,
        stmt: str,
        scopes: Sequence[dict[str, Any]],
        inputs: Sequence[str],
        forward_pass: str,
        left_work: LeftWork,
    ) -> None:
        self._library, self._scopes, self._inputs = library, scopes, inputs
        self._stmt, self._forward_pass, self._left_work = stmt, forward_pass, left_work
        self._function = returning(stmt, inputs, scopes[0])
        self._arrays = [scopes[0][name] for name in inputs]
        self._result: Any = None
        self._watched: list[tuple[str, bool, Any]] = []
        self._has_value = False
        self._drawn: dict[str, int | None] | None = None
        self._exported: list[Exported] = []

    def guards(self) -> Guards:
        return guards_for(self._stmt, self._scopes[0], dict(zip(self._inputs, self._arrays)))

    def call(self, guards: Guards, seed: int, afresh: bool = False) -> Reading:
        """One timed call, whose outputs are kept. Both sides use the same seeds."""
        if self._drawn is None:
            self._drawn = left_to_chance(self._stmt, self._scopes[0])
        self._library.seed(seed)
        seed_other_generators(seed)
        function = self._with_new_graph() if afresh and self._forward_pass else self._function
        self._result, reading = self._left_work.time(lambda: function(*self._arrays), keep=True)
        self._has_value |= self._result is not None
        self._watched = list(guards.outputs()) if self._result is None else []
        return reading

    def returned(self) -> list[OutputHeader]:
        """The value of the last call. If it had none, the values that it could have changed."""
        result, watched, self._result, self._watched = self._result, self._watched, None, []
        if result is not None:
            self._exported = export("output", result)
        else:
            self._exported = [
                (replace(header, changed=changed), data)
                for name, changed, value in watched
                for header, data in export(name, value)
            ]
        return [replace(header, drawn=self._drawn or {}) for header, _ in self._exported]

    def data(self) -> list[memoryview]:
        return [data for _, data in self._exported]

    def aside(
        self, seed: int, refill: Callable[[], None], precision: str | None, soil: bool
    ) -> list[OutputHeader]:
        """A further call, after which the values are as they were.

        With `soil`, memory that the call leaves unwritten holds other bytes than it did before.
        """
        sizes = [data.nbytes for data in self.data()]
        self._exported = []
        with ExitStack() as undo:
            before = self.guards()
            undo.callback(lambda: before.narrowed().restore())
            refill()
            if precision:
                undo.enter_context(self._converted(precision))
            guards = Guards() if self._has_value else self.guards()
            with self._soiled(sizes, 1 + seed % 254) if soil else ExitStack():
                self.call(guards, seed, afresh=True)
            returned = self.returned()
            # An output may be a view of an input.
            self._exported = [(h, memoryview(bytes(data))) for h, data in self._exported]
        return returned

    def _with_new_graph(self) -> Callable[..., Any]:
        """The statement, after a forward pass on the arrays as they are now.

        The set-up's graph holds results of other values, another precision and another seed. It
        stays in its scope, to be timed.
        """
        scope = {**self._scopes[0], **dict(zip(self._inputs, self._arrays))}
        exec(compile(self._forward_pass, "<set-up>", "exec"), scope)
        return returning(self._stmt, self._inputs, scope)

    @contextmanager
    def _converted(self, precision: str) -> Iterator[None]:
        arrays, saved = self._arrays, [dict(scope) for scope in self._scopes]
        originals = {id(v): v for values in (arrays, *map(dict.values, saved)) for v in values}
        try:
            copies = {key: kind_of(v).converted(v, precision) for key, v in originals.items()}
            self._arrays = [copies[id(array)] for array in arrays]
            for scope in self._scopes:
                scope.update({name: copies[id(value)] for name, value in scope.items()})
            yield
        finally:
            self._arrays = arrays
            for scope, before in zip(self._scopes, saved):
                scope.update(before)

    @contextmanager
    def _soiled(self, sizes: Sequence[int], byte: int) -> Iterator[None]:
        """Allocators that keep freed blocks are handed soiled ones, and glibc soils the rest."""
        for size in set(sizes):
            self._library.arrays.soil(size, byte, _CACHED_BLOCKS if size < _SMALL_BLOCK else 2)
        _perturb(byte)
        try:
            yield
        finally:
            _perturb(0)


def _perturb(byte: int) -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_PERTURB, byte)
