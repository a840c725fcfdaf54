"""Lifts one call out of an example, so that all else that it needs is set-up."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import re
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Iterator, Sequence

from ..loaders.chance import seeded
from ..values.growth import Growth, Rank
from ..values.guards import Guards
from ..values.kind import kind_of
from .lines import Line, needed
from .public import Interface, Public
from .syntax import Use, operands


class AnotherCallable(Exception):
    """The code has the word, but calls something else by it."""


@dataclass(frozen=True, eq=False)
class Site:
    """An expression in a line of set-up whose value can grow. A `direct` one is the call's own."""

    line: Line
    node: Any
    growth: Growth
    direct: bool


@dataclass
class Lifted:
    """`receiver` and `arguments` are code, the latter by the names of their parameters.

    `origins` are the sites of what its data is worked out from, which may be valid only if it is.
    """

    lines: list[Line]
    stmt: str
    receiver: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    origins: list[Site] = field(default_factory=list)

    @property
    def setup(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def rank(self) -> int:
        return max((site.growth.rank for site in self.sites), default=-1)


def lift(
    before: Sequence[Line],
    line: Line,
    use: Use,
    target: Public,
    interface: Interface,
    idle: set[Line],
) -> Lifted:
    """Runs the set-up, and raises what that raises. It adds to the `idle` lines."""
    with seeded():
        lifting = _Lifting(interface, target, line, use)
        lifting.run(before, idle)
        found = lifting.lifted(with_constants=False)
        return found if found.rank > Rank.TEXT else lifting.lifted(with_constants=True)


class _Lifting:
    def __init__(self, interface: Interface, target: Public, line: Line, use: Use) -> None:
        self._interface, self._target, self._line, self._use = interface, target, line, use
        self._scope: dict[str, Any] = {"__name__": "__main__"}
        # The lines of set-up in order, each with the variables as they were before it.
        self._before: dict[Line, dict[str, Any]] = {}
        self._hoisted: dict[Any, str] = {}
        self._searched: set[Any] = set()
        self._values: dict[Any, Any] = {}

    def run(self, before: Sequence[Line], idle: set[Line]) -> None:
        whole = Line(self._code(self._use.node))
        names, package = whole.uses | whole.files, self._interface.package.partition(".")[0]
        lines = needed(before, names, package, idle)
        sure = set(needed(before, names, package, set(before)))
        for line in lines:
            if line in sure:
                self._execute(line)
            elif not self._has_effect(line):
                idle.add(line)
        kept = needed(before, names, package, idle)
        self._before = {line: self._before[line] for line in kept if line in self._before}

    def _execute(self, line: Line) -> None:
        variables = dict(self._scope)
        exec(compile(line.text, "<example>", "exec"), self._scope)
        self._before[line] = variables

    def _has_effect(self, line: Line) -> bool:
        """Most lines only show a value. One that shows none is there for its effect."""
        guards = Guards.of((name, self._scope.get(name)) for name in line.uses)
        try:
            if isinstance(line.node, ast.Expr) and not line.text.startswith("print"):
                self._before[line] = dict(self._scope)
                if self._value(line.node.value, self._scope) is None:
                    return True
            else:
                self._execute(line)
        except Exception:
            return False
        return bool(guards.narrowed())

    def lifted(self, with_constants: bool) -> Lifted:
        use, receiver, self._searched = self._use, self._receiver(), set()
        given = [node for node in self._given() if node is not receiver]
        is_subscript = isinstance(use.node, (ast.Subscript, ast.Assign))
        unnamed = iter([*positional(self._target), *["key" if is_subscript else "x"] * len(given)])
        keywords = {own.value: own.arg for own in getattr(use.node, "keywords", ())}
        names = [keywords.get(node) or next(unnamed) for node in given]
        for node, name in zip(given, names):
            is_data = with_constants and _may_be_data(node, is_keyword=node in keywords)
            is_option = receiver and node in keywords and _lists_words(node)
            if is_data or not (is_option or self._is_plain(node)):
                self._hoist(node, name)
        stmt = _in_one_line(self._code(use.node, self._hoisted))
        lines = [*self._submodules(stmt), *self._before]
        code = {
            node: self._hoisted.get(node) or self._code(node) for node in [receiver, *given] if node
        }
        direct = dict.fromkeys(name for name in code.values() if name in self._scope)
        sites = [site for name in direct for site in self._sites(Line(f"{name} = {name}"))]
        for writer in (line for line in self._before if line.files & self._line.files):
            sites += self._within(writer, writer.node)
        derived = [site.node.id for site in sites if site.direct and site.growth.rank > Rank.TEXT]
        origins = [
            site for name in derived for site in self._makers(name, list(self._before), True)
        ]
        arguments: dict[str, str] = {}
        for name, node in zip(names, given):
            arguments[f"{name}{len(arguments)}" if name in arguments else name] = code[node]
        return Lifted(lines, stmt, code.get(receiver, ""), arguments, sites, origins)

    def _receiver(self) -> Any:
        """The node whose value has the member, unless that is a public object itself."""
        target, use, interface = self._target, self._use, self._interface
        if not target.owner:
            if not use.callee or self._value(use.callee) is not target.value:
                raise AnotherCallable
            return None
        node = use.receiver
        if target.accessor:
            node = node.value if getattr(node, "attr", "") == target.accessor else None
        if node is None:
            raise AnotherCallable
        value = self._value(node)
        if interface.owner_of(value) is not target.owner:
            raise AnotherCallable
        if value is target.owner.value:
            if target.is_property or use.word.startswith("_"):
                raise AnotherCallable
            return None
        if target.is_property and isinstance(use.node, (ast.Subscript, ast.Assign)):
            held = self._value(use.callee)
            if isinstance(held, tuple) or kind_of(held).growth(held):  # As in `df.shape[0]`.
                raise AnotherCallable
        if not isinstance(node, ast.Name):
            maker = getattr(getattr(node, "func", None), "attr", "")
            self._hoist(node, (maker or type(value).__name__).lower().strip("_"))
        return node

    def _given(self) -> list[Any]:
        """The operands, without the one that leads to the callable."""
        use = self._use
        return operands(use.node)[bool(use.callee) or isinstance(use.node, ast.Attribute) :]

    def _is_plain(self, node: Any) -> bool:
        """Whether it costs nothing to speak of, and is no data that could grow."""
        if isinstance(node, ast.Attribute):
            return isinstance(self._value(node.value), (ModuleType, type))
        if isinstance(node, (ast.Tuple, ast.UnaryOp)):
            parts = operands(node)
            return len(parts) < 4 and all(
                isinstance(own, (ast.Constant, ast.UnaryOp)) for own in parts
            )
        return isinstance(node, (ast.Name, ast.Constant, ast.Lambda, ast.GeneratorExp))

    def _hoist(self, node: Any, name: str) -> None:
        if node not in self._hoisted:
            while name in self._scope or hasattr(builtins, name) or keyword.iskeyword(name):
                name += "_"
            line = Line(f"{name} = {self._code(node)}")
            self._before[line], self._hoisted[node] = dict(self._scope), name
            self._scope[name] = self._value(node)

    def _sites(self, line: Line, node: Any = None) -> Iterator[Site]:
        """What cannot grow itself, as a fitted model, grows with the data that it was made from."""
        is_direct, node = node is None, node or line.node.value  # type: ignore[attr-defined]
        if node in self._searched:
            return
        self._searched.add(node)
        try:
            value = self._value(node, self._before.get(line))
            growth = kind_of(value).growth(value)
        except Exception:
            return
        if growth:
            yield from [Site(line, node, growth, is_direct)] if is_direct or growth.rank else ()
        elif isinstance(node, ast.Name) and not isinstance(value, (ModuleType, type)):
            lines = list(self._before)
            yield from self._makers(node.id, lines[: lines.index(line)] if line in lines else lines)
        else:
            yield from self._within(line, node)

    def _makers(self, name: str, lines: list[Line], only_calls: bool = False) -> Iterator[Site]:
        """The sites in the lines that made a name's value, or changed it."""
        for line in reversed(lines):
            for node in operands(line.node)[-1:] if name in line.binds | line.touches else ():
                if isinstance(node, ast.Call) or not only_calls:
                    yield from self._within(line, node)
            if name in line.binds:
                return

    def _within(self, line: Line, node: Any) -> Iterator[Site]:
        for operand in operands(node) if not isinstance(node, ast.Name) else [node]:
            yield from self._sites(line, operand)

    def _submodules(self, stmt: str) -> list[Line]:
        """Imports of those that are reached as attributes, which here are all imported already."""
        found = set()
        for line in [*self._before, Line(stmt)]:
            for node in ast.walk(line.node):
                if isinstance(node, ast.Attribute) and re.fullmatch(r"[\w.]+", line.text_of(node)):
                    with suppress(Exception):
                        found.add(self._interface.late_import(self._value(node)))
        return [Line(f"import {name}") for name in sorted(filter(None, found))]

    def _code(self, node: Any, replaced: dict[Any, str] | None = None) -> str:
        text = self._line.text_of(node, replaced)
        with suppress(SyntaxError):
            ast.parse(text)
            return text
        return f"({text})"

    def _value(self, node: Any, scope: dict[str, Any] | None = None) -> Any:
        """Each is worked out once, as it may fit a model."""
        if node not in self._values:
            code = compile(ast.Expression(node), "<example>", "eval")
            self._values[node] = eval(code, scope or self._scope)
        return self._values[node]


def positional(target: Public) -> list[str]:
    """The names of the parameters that can be given by position."""
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    return [own.name for own in parameters(target) or () if own.kind in kinds]


def parameters(target: Public) -> list[inspect.Parameter] | None:
    """Without `self`. None if it does not tell, as much compiled code does not."""
    try:
        found = list(inspect.signature(target.value).parameters.values())
    except (TypeError, ValueError):
        return None
    return found[1:] if target.owner and found and found[0].name == "self" else found


def _lists_words(node: Any) -> bool:
    parts = node.elts if isinstance(node, ast.List) else ()
    return bool(parts) and all(isinstance(getattr(own, "value", None), str) for own in parts)


def _may_be_data(node: Any, is_keyword: bool) -> bool:
    kinds = (int,) if is_keyword else (int, float, str, bytes)
    if isinstance(node, ast.Constant) and Line(repr(str(node.value))).files:
        return False
    return isinstance(node, ast.Constant) and type(node.value) in kinds


def _in_one_line(code: str) -> str:
    joined = re.sub(r"(?<=[(\[{]) | (?=[)\]}.])|, (?=\))", "", re.sub(r"\s*\n\s*", " ", code))
    with suppress(SyntaxError):
        if "\n" in code and ast.dump(ast.parse(joined)) == ast.dump(ast.parse(code)):
            return joined
    return code
