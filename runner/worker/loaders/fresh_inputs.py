"""Makes a statement's data anew, by running again the lines of set-up that made it.

Lines that import, define, compile or patch are left out. What a process pays once is therefore not
paid again, and nothing is wrapped twice.
"""

from __future__ import annotations

import ast
import math
import time
import types
from functools import lru_cache, partial
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

from ..subjects.subject import Subject
from ..values.kind import ATOMS
from ..wire.messages import FreshCost
from .chance import seeded
from .set_up import Scope
from .statement import names_in

# A call costs far more from this factor on, and so many seconds.
_FAR_MORE, _LEAST_EXCESS = 2.0, 5e-6
_TRIES = 3
# Beside the time that the data takes to make, a cost below this share goes unnoticed.
_NOTICED = 0.001
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_far_more(fresh: float, repeated: float) -> bool:
    return fresh > max(_FAR_MORE * repeated, repeated + _LEAST_EXCESS)


class _Line(NamedTuple):
    """A top-level statement. It `uses` names as it runs, and `mentions` those in its functions too.

    It `alters` the names to whose attributes or items it assigns.
    """

    code: types.CodeType
    binds: set[str]
    alters: set[str]
    uses: set[str]
    mentions: set[str]


class FreshInputs:
    """`lines` numbers those that are run again."""

    def __init__(self, subject: Subject, stmt: str, scope: Scope) -> None:
        self._subject, self._scope = subject, scope
        lines = [line for code in scope.setups for line in _lines_of(code)]
        self.lines = _making(lines, names_in(stmt), scope.variables)
        self._code = [lines[number].code for number in self.lines]
        names = {name for number in self.lines for name in lines[number].binds}
        self._own, self._first, self._first_shared = (
            {name: variables[name] for name in names.intersection(variables)}
            for variables in (scope.own, scope.variables, scope.shared)
        )

    def make(self) -> None:
        variables = self._scope.variables
        self._subject.seed(0)
        variables.update(self._own)
        with seeded():
            for code in self._code:
                exec(code, variables)
        self._scope.shared.update({name: variables[name] for name in self._first_shared})

    def cost(self, timed_call: Callable[[], float], repeated: float) -> FreshCost:
        """Of a call on them, against one on the old data, in a process that is warm.

        Any call is slow just after other code has run, so both kinds follow the making of data.
        """
        on_fresh = on_old = math.inf
        for _ in range(_TRIES):
            began = time.perf_counter()
            self.make()
            unnoticed = _NOTICED * (time.perf_counter() - began)
            on_fresh = min(on_fresh, timed_call())
            if on_fresh < unnoticed or not is_far_more(on_fresh, repeated):
                return FreshCost(on_fresh, False)
            self.make()
            self.put_back()
            on_old = min(on_old, timed_call())
        return FreshCost(on_fresh, is_far_more(on_fresh, on_old))

    def put_back(self) -> None:
        """The data that the set-up made in the first place."""
        self._scope.variables.update(self._first)
        self._scope.shared.update(self._first_shared)


def _making(lines: Sequence[_Line], named: frozenset[str], scope: dict[str, Any]) -> list[int]:
    """The numbers of the lines that touch the data which the names lead to."""
    code = {name for name, value in scope.items() if _is_code(value)}
    bound = {name for line in lines for name in line.binds}
    data = {name for name in bound - code if type(scope.get(name, ())) not in ATOMS}
    data -= {name for line in lines if line.binds & code for name in line.binds}
    reached = set(named)
    while True:
        chosen = [
            number
            for number, line in enumerate(lines)
            if line.uses & data & reached and not line.binds & code and line.alters <= data
        ]
        further = [lines[number].uses for number in chosen]
        further += [line.mentions for line in lines if line.binds & code & reached]
        if reached.issuperset(set().union(*further)):
            return chosen
        reached.update(*further)


def _is_code(value: Any) -> bool:
    """A function that is bound to its data counts as data."""
    is_bound = isinstance(value, (types.MethodType, partial))
    return isinstance(value, types.ModuleType) or (callable(value) and not is_bound)


@lru_cache(maxsize=64)
def _lines_of(setup: str) -> list[_Line]:
    return list(map(_line, ast.parse(setup).body))


def _line(statement: ast.stmt) -> _Line:
    nodes = list(_as_it_runs(statement))
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    # `x += 1` needs an `x` from elsewhere, and a comprehension keeps its variables to itself.
    targets = [
        node.target for node in nodes if isinstance(node, (ast.AugAssign, ast.comprehension))
    ]
    passing = [node for target in targets for node in ast.walk(target)]
    altered = [node for node in stored if isinstance(node, (ast.Attribute, ast.Subscript))]
    binds = _names(node for node in stored if node not in passing)
    binds |= {node.name for node in nodes if isinstance(node, _DEFINITIONS)}
    code = compile(ast.Module([statement], []), "<set-up>", "exec", dont_inherit=True)
    alters = _names(map(_root, altered))
    return _Line(code, binds, alters, _names(nodes), _names(ast.walk(statement)))


def _as_it_runs(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _as_it_runs(child)


def _root(node: ast.AST) -> ast.AST:
    return _root(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else node


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}
