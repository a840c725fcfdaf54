"""Calls whose outputs are compared with the other side's."""

from __future__ import annotations

import ctypes
import re
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, Callable, Iterator, Sequence

from ..subjects.subject import Subject
from ..values.export import Exported, checksum_of, export
from ..values.guards import Guards
from ..values.kind import kind_of
from ..wire.messages import OutputHeader, Reading
from .left_work import LeftWork
from .set_up import Scope
from .statement import fed_back, function_of

# Set-up with these words may read the clock or the process, which differ between the sides.
_UNSEEDABLE = re.compile(
    r"\b(?:time|perf_counter|monotonic|utcnow|now|today|uuid|secrets|tempfile|getpid|seed\(\))"
)
_M_PERTURB = -6
# NumPy and glibc each keep seven freed blocks of a small size.
_CACHED_BLOCKS, _SMALL_BLOCK = 8, 2048


class CheckedCalls:
    """`forward_pass` is the set-up that made the graph which the statement differentiates."""

    def __init__(
        self, subject: Subject, stmt: str, scope: Scope, forward_pass: str, left_work: LeftWork
    ) -> None:
        self._subject, self._scope = subject, scope
        self._stmt, self._forward_pass, self._left_work = stmt, forward_pass, left_work
        self._result: Any = None
        self._watched: list[tuple[str, bool, Any]] = []
        self._has_value = False
        self._drawn: dict[str, int | None] | None = None
        self._exported: list[Exported] = []

    def guards(self) -> Guards:
        """Of the inputs, and of all that the statement's other names lead to."""
        scope = self._scope
        named = scope.named_in(self._stmt)
        guards = Guards.of({**dict(zip(scope.inputs, scope.arrays())), **named}.items())
        for name in sorted(fed_back(self._stmt).intersection(named).difference(scope.inputs)):
            guards.add_variable(scope.variables, name)
        return guards

    def call(self, guards: Guards, seed: int, new_graph: bool = False) -> Reading:
        """One timed call, whose outputs are kept. Both sides use the same seeds."""
        variables, arrays = self._scope.variables, self._scope.arrays()
        if self._drawn is None:
            is_unseeded = any(map(_UNSEEDABLE.search, self._scope.setups))
            named = self._scope.named_in(self._stmt) if is_unseeded else {}
            self._drawn = {name: checksum_of(value) for name, value in named.items()}
        self._subject.seed(seed)
        if new_graph and self._forward_pass:
            # The set-up's graph holds results of other values, another precision and another seed.
            # It stays in the scope, to be timed.
            variables = dict(variables)
            exec(compile(self._forward_pass, "<set-up>", "exec"), variables)
        function = function_of(self._stmt, self._scope.inputs, variables)
        self._result, reading = self._left_work.time(lambda: function(*arrays), keep=True)
        self._has_value |= self._result is not None
        self._watched = list(guards.outputs()) if self._result is None else []
        return reading

    def outputs(self) -> list[OutputHeader]:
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

    def call_and_undo(
        self, seed: int, refill: Callable[[], None], precision: str | None, scribble: bool
    ) -> list[OutputHeader]:
        """A further call, after which the values are as they were.

        With `scribble`, memory that the call leaves unwritten holds other bytes than it did before.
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
            with self._scribbled(sizes, 1 + seed % 254) if scribble else ExitStack():
                self.call(guards, seed, new_graph=True)
            returned = self.outputs()
            # An output may be a view of an input.
            self._exported = [(header, memoryview(bytes(data))) for header, data in self._exported]
        return returned

    @contextmanager
    def _converted(self, precision: str) -> Iterator[None]:
        scopes = self._scope.variables, self._scope.shared
        saved = list(map(dict, scopes))
        originals = {id(value): value for scope in saved for value in scope.values()}
        copies = {at: kind_of(value).converted(value, precision) for at, value in originals.items()}
        for scope in scopes:
            scope.update({name: copies[id(value)] for name, value in scope.items()})
        try:
            yield
        finally:
            for scope, before in zip(scopes, saved):
                scope.update(before)

    @contextmanager
    def _scribbled(self, sizes: Sequence[int], byte: int) -> Iterator[None]:
        """Allocators that keep freed blocks are handed filled ones, and glibc fills the rest."""
        for size in set(sizes):
            blocks = _CACHED_BLOCKS if size < _SMALL_BLOCK else 2
            [self._subject.filled_block(size, byte) for _ in range(blocks)]
        _perturb(byte)
        try:
            yield
        finally:
            _perturb(0)


def _perturb(byte: int) -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_PERTURB, byte)
