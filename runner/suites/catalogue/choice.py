"""Which of a catalogue's operators a run takes, and why it leaves the others out."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import LeftOut
from runner.suites.catalogue.operators import CatalogueOperator
from runner.suites.catalogue.store import Catalogue, matching

REMOVED, ADDED = "new has removed it", "only new has it"


@dataclass(frozen=True)
class Catalogues:
    """That of ref, from which cases are drawn, and the names of new's if they were asked for."""

    ref: Catalogue
    new_names: tuple[str, ...] = ()


def check_known(library: str, pattern: str, found: Catalogues, others: Iterable[str]) -> None:
    """Raises unless something can be measured for a pattern that matches none of `others`."""
    ref = found.ref
    entries = [ref.entries[each] for each in matching(list(ref.entries), pattern)]
    if entries and not any(each.templates for each in entries):
        raise UserError(f"{entries[0].name} cannot be measured: {entries[0].left_out}")
    if entries:
        return
    if matching(found.new_names, pattern):
        raise UserError(f"only new has {pattern}, so there is nothing to compare it with")
    hint = _suggestion(pattern, [*others, *ref.names])
    listed = "`runner ops --all --env ENV` lists them"
    if ref.error:
        listed = f"`runner ops` lists the built-in ones, and ref has no catalogue ({ref.error})"
    raise UserError(f"unknown {library} operator {pattern!r}; {hint}{listed}")


def _suggestion(pattern: str, names: Sequence[str]) -> str:
    """Also for a name that lacks its namespace, or has the library's in front."""
    full = {stem(each).rpartition(".")[2]: stem(each) for each in reversed(names)}
    full |= {each: each for name in names for each in (name, stem(name))}
    bare = pattern.removeprefix("torch.").removeprefix("numpy.").removeprefix("np.")
    close = difflib.get_close_matches(bare.removeprefix("F."), full, n=1)
    return f"did you mean {full[close[0]]}? " if close else ""


def choose(
    library: str, patterns: Sequence[str], found: Catalogues
) -> tuple[list[CatalogueOperator], list[LeftOut]]:
    """An operator that new removed is measured only if it was asked for by its name."""
    operators, left_out = [], []
    stems = set(map(stem, found.new_names))
    for name, entry in found.ref.entries.items():
        if stems and stem(name) not in stems and name not in patterns:
            left_out.append(LeftOut(name, REMOVED))
        elif entry.templates:
            operators.append(CatalogueOperator.of(library, entry))
        else:
            left_out.append(LeftOut(name, entry.left_out))
    return operators, left_out + [LeftOut(each, ADDED) for each in _added(patterns, found)]


def _added(patterns: Sequence[str], found: Catalogues) -> Iterator[str]:
    known = set(found.ref.names)
    names = (name for each in patterns for name in matching(found.new_names, each))
    return (each for each in dict.fromkeys(names) if each not in known)
