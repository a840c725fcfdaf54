"""Calls for a callable that no example makes, on inputs that worked for its relatives."""

from __future__ import annotations

import ast
import difflib
import inspect
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import PurePath
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..values.kind import can_grow
from .attempts import Failed
from .finding import Finder
from .lifting import Lifted, parameters
from .lines import Line, statements
from .public import Public
from .syntax import OPERATORS, uses_in

# So many relatives are asked for a receiver, and so many for arguments.
_RECEIVERS, _LENDERS = 4, 4
_VARIADIC = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


class _Loan(NamedTuple):
    """After the `lines`, the `code` may be a valid call."""

    lender: Public
    lines: Sequence[Line]
    code: str


def borrowed(target: Public, finder: Finder) -> Iterator[tuple[Lifted, str]]:
    """Each with the name of the relative that lent its inputs."""
    if target.owner and (plain := _unwrapped(target.owner, finder)):
        yield from ((call, target.owner.name) for call in finder.calls_in(plain, target))
    tried = set()
    kin = _for_member(target, finder) if target.owner else _for_function(target, finder)
    for lender, lines, code in chain(_for_reader(target, finder), kin):
        if (code, *lines) not in tried:
            tried.add((code, *lines))
            if call := _lifted(target, lines, code, finder):
                yield call, lender.name


def _unwrapped(owner: Public, finder: Finder) -> list[Line]:
    """If a class's example wraps its instance, as in a pipeline, the same without that."""
    lines = finder.example_of(owner)
    for at, line in enumerate(lines):
        if isinstance(line.node, ast.Assign):
            for use in uses_in(line.node):
                if use.word == owner.word and use.callee and use.node is not line.node.value:
                    plain = line.text_of(line.node, {line.node.value: line.text_of(use.node)})
                    return [*lines[:at], *statements(plain), *lines[at + 1 :]]
    return []


def bare(target: Public, call: Lifted, finder: Finder) -> Lifted | None:
    """A call with only the arguments that it must have, if it has others. Options often narrow
    it to a part of its input, which then hides how it takes the rest."""
    wanted = _required(target)
    is_function = not target.owner and wanted
    if (
        (call.receiver or is_function)
        and {*wanted} < call.arguments.keys()
        and not target.is_property
    ):
        head = call.receiver or call.stmt.partition("(")[0]
        code = _code(target, head, [call.arguments[name] for name in wanted])
        return _lifted(target, call.lines, code, finder)
    return None


def _lifted(target: Public, lines: Sequence[Line], code: str, finder: Finder) -> Lifted | None:
    for line in statements(code):
        for use in islice((use for use in uses_in(line.node) if use.word == target.word), 1):
            with suppress(Failed):
                return finder.lifted(lines, line, use, target)
    return None


def _for_reader(target: Public, finder: Finder) -> Iterator[_Loan]:
    """Its example reads a file that is not there. Another example may write one of that type."""
    named = (file for line in finder.example_of(target) for file in line.files)
    if target.owner or not (suffixes := {PurePath(file).suffix for file in named}):
        return
    writers = [own for own in finder.every_documented if any(end in own.doc for end in suffixes)]
    for writer in _likest(target, writers):
        for at, line in enumerate(lines := finder.example_of(writer)):
            for file in sorted(file for file in line.files if PurePath(file).suffix in suffixes):
                yield _Loan(writer, [*lines[: at + 1], _import(target)], f"{target.word}({file!r})")


def _for_function(target: Public, finder: Finder) -> Iterator[_Loan]:
    """From those of its module whose parameters are most like its own."""
    if not (wanted := _required(target)) and parameters(target) is not None:
        return
    options = _own_options(target, finder)
    for relative in _likest(target, finder.documented[target.module]):
        if (call := finder.own_call(relative)) and (arguments := _fitted(wanted, call.arguments)):
            code = _code(target, target.word, [*arguments, *options])
            yield _Loan(relative, [*call.lines, _import(target)], code)


def _own_options(target: Public, finder: Finder) -> list[str]:
    """The constant keywords of an example that lacks only its data, such as a download."""
    for line in finder.example_of(target):
        for use in (use for use in uses_in(line.node) if use.word == target.word and use.callee):
            given = [own for own in getattr(use.node, "keywords", ()) if own.arg]
            constants = [own for own in given if isinstance(own.value, ast.Constant)]
            return [f"{own.arg}={line.text_of(own.value)}" for own in constants]
    return []


def _for_member(target: Public, finder: Finder) -> Iterator[_Loan]:
    """Arguments come from its siblings, from its namesakes in other classes, or are a guess.

    One that is inherited is worth the time only if it takes data.
    """
    wanted = _required(target)
    if target.inherited and not (wanted or (target.owner and can_grow(target.owner.value))):
        return
    receivers = list(islice(_receivers(target, finder), _RECEIVERS))
    for sibling, call in receivers:
        if all(name in call.arguments for name in wanted):
            code = _code(target, call.receiver, [call.arguments[name] for name in wanted])
            yield _Loan(sibling, call.lines, code)
            if sibling.owner:  # It may need what its sibling does, as a model needs fitting.
                yield _Loan(sibling, [*call.lines, Line(call.stmt)], code)
    bases = _bases(target)
    namesakes = [own for own in finder.namesakes[target.word] if bases & _bases(own)]
    for relative in _likest(target, namesakes):
        if (lent := finder.own_call(relative)) and lent.stmt.startswith(lent.receiver or "?"):
            for _, call in receivers[:1]:
                lines = [*call.lines, Line(f"receiver = {call.receiver}"), *lent.lines]
                yield _Loan(relative, lines, "receiver" + lent.stmt[len(lent.receiver) :])
            yield _Loan(relative, _with_class_of(target, relative, lent.lines), lent.stmt)
    for sibling, call in receivers[:2] if len(wanted) == 1 else ():
        for argument in (call.receiver, *islice(call.arguments.values(), 1), "2", "0"):
            yield _Loan(sibling, call.lines, _code(target, call.receiver, [argument]))


def _with_class_of(target: Public, relative: Public, lines: Sequence[Line]) -> list[Line]:
    """The relative's example, with the target's class in the place of its own."""
    assert target.owner and relative.owner
    theirs, ours = re.compile(rf"\b(\w+\.)*{relative.owner.word}\b(?=\()"), target.owner.word
    changed = (line if line.is_import else Line(theirs.sub(ours, line.text)) for line in lines)
    return [_import(target.owner), *changed]


def _receivers(target: Public, finder: Finder) -> Iterator[tuple[Public, Lifted]]:
    """Those on which its siblings are called, and then those that its class makes."""
    owner = target.owner
    assert owner
    called = [own for own in finder.members[owner] if f".{own.word}" in owner.doc]
    siblings = dict.fromkeys([*called, *finder.documented[owner]])
    siblings = {own: None for own in siblings if own.accessor == target.accessor}
    for sibling in _likest(target, list(siblings), 3 * _LENDERS):
        call = finder.own_call(sibling)
        if call and (call.receiver or not isinstance(owner.value, type)):
            head = call.stmt.partition(f".{sibling.word}")[0]
            yield sibling, replace(call, receiver=call.receiver or head)
    name = owner.word.lower() + "_"
    made = finder.own_call(owner)
    if not made and parameters(owner) is not None and not _required(owner):
        made = Lifted([_import(owner)], f"{owner.word}()")
    if made := made or next(finder.far_calls(owner), None):
        lines = [*made.lines, Line(f"{name} = {made.stmt}")]
        yield owner, replace(made, lines=lines, receiver=name)


def _import(public: Public) -> Line:
    return Line(f"from {public.module} import {public.word}")


def _likest(target: Public, relatives: Sequence[Public], most: int = _LENDERS) -> list[Public]:
    wanted = _required(target)

    def likeness(relative: Public) -> tuple[float, ...]:
        theirs = _required(relative)
        names = difflib.SequenceMatcher(None, target.name, relative.name).quick_ratio()
        is_alike = type(relative.value) is type(target.value)
        bases = len(_bases(target) & _bases(relative))
        shared = sum(name in theirs for name in wanted)
        return shared, len(theirs) == len(wanted), is_alike, bases, names

    others = [relative for relative in relatives if relative is not target]
    return sorted(others, key=likeness, reverse=True)[:most]


def _bases(member: Public) -> set[type]:
    """Those of its class, as far as they are of its package."""
    bases, package = getattr(member.owner and member.owner.value, "__mro__", ()), member.module
    return {base for base in bases if base.__module__.split(".")[0] == package.split(".")[0]}


def _fitted(wanted: Sequence[str], lent: Mapping[str, str]) -> list[str]:
    """By name, and failing that by position. Empty if there are too few."""
    if wanted and all(name in lent for name in wanted):
        return [lent[name] for name in wanted]
    return list(lent.values())[: len(wanted) or None] if len(lent) >= len(wanted) else []


@lru_cache(maxsize=None)
def _required(target: Public) -> list[str]:
    """A universal function has no signature, but says how many inputs it takes."""
    if isinstance(count := getattr(target.value, "nin", None), int):
        return [f"x{at}" for at in range(count)]
    if target.word in OPERATORS:
        return ["key", "value"][: OPERATORS[target.word].count("{") - 1]
    found = [] if target.is_property else parameters(target) or []
    return [own.name for own in found if own.default is own.empty and own.kind not in _VARIADIC]


def _code(target: Public, head: str, arguments: Sequence[str]) -> str:
    if target.word in OPERATORS:
        return OPERATORS[target.word].format(head, *arguments)
    if target.owner:
        head = ".".join(filter(None, (head, target.accessor, target.word)))
    return head if target.is_property else f"{head}({', '.join(arguments)})"
