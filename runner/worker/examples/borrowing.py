"""Calls for a callable that no example makes, on inputs that worked for its relatives."""

from __future__ import annotations

import difflib
import inspect
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePath
from typing import Iterator, Mapping, NamedTuple, Sequence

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
    tried = set()
    kin = _for_member(target, finder) if target.owner else _for_function(target, finder)
    for lender, lines, code in chain(_for_reader(target, finder), kin):
        if (code, *lines) not in tried:
            tried.add((code, *lines))
            if call := _lifted(target, lines, code, finder):
                yield call, lender.name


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
    for relative in _likest(target, finder.documented[target.module]):
        if (call := finder.own_call(relative)) and (arguments := _fitted(wanted, call.arguments)):
            code = _code(target, target.word, arguments)
            yield _Loan(relative, [*call.lines, _import(target)], code)


def _for_member(target: Public, finder: Finder) -> Iterator[_Loan]:
    """Arguments come from its siblings, from its namesakes in other classes, or are a guess."""
    wanted = _required(target)
    receivers = list(islice(_receivers(target, finder), _RECEIVERS))
    for sibling, call in receivers:
        if all(name in call.arguments for name in wanted):
            arguments = [call.arguments[name] for name in wanted]
            yield _Loan(sibling, call.lines, _code(target, call.receiver, arguments))
    if not receivers:
        return
    sibling, call = receivers[0]
    namesakes = [own for own in finder.every_documented if own.word == target.word and own.owner]
    for relative in _likest(target, namesakes):
        if (lent := finder.own_call(relative)) and lent.stmt.startswith(lent.receiver or "?"):
            lines = [*call.lines, Line(f"receiver = {call.receiver}"), *lent.lines]
            yield _Loan(relative, lines, "receiver" + lent.stmt[len(lent.receiver) :])
    for sibling, call in receivers[:2] if len(wanted) == 1 else ():
        for argument in (call.receiver, *islice(call.arguments.values(), 1), "2", "0"):
            yield _Loan(sibling, call.lines, _code(target, call.receiver, [argument]))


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
    if made := finder.own_call(owner) or next(finder.calls(owner), None):
        yield (
            owner,
            replace(made, lines=[*made.lines, Line(f"{name} = {made.stmt}")], receiver=name),
        )
    elif parameters(owner) is not None and not _required(owner):
        yield owner, Lifted([_import(owner), Line(f"{name} = {owner.word}()")], "", name)


def _import(public: Public) -> Line:
    return Line(f"from {public.module} import {public.word}")


def _likest(target: Public, relatives: Sequence[Public], most: int = _LENDERS) -> list[Public]:
    wanted = _required(target)

    def likeness(relative: Public) -> tuple[float, ...]:
        theirs = _required(relative)
        names = difflib.SequenceMatcher(None, target.name, relative.name).quick_ratio()
        is_alike = type(relative.value) is type(target.value)
        return sum(name in theirs for name in wanted), len(theirs) == len(wanted), is_alike, names

    others = [relative for relative in relatives if relative is not target]
    return sorted(others, key=likeness, reverse=True)[:most]


def _fitted(wanted: Sequence[str], lent: Mapping[str, str]) -> list[str]:
    """By name, and failing that by position. Empty if there are too few."""
    if wanted and all(name in lent for name in wanted):
        return [lent[name] for name in wanted]
    return list(lent.values())[: len(wanted) or None] if len(lent) >= len(wanted) else []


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
