"""Which of a catalogue's operators a run takes, and why it leaves the others out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import LeftOut
from runner.analysis.text.suggestions import did_you_mean
from runner.sources.catalogue.operators import CatalogueOperator
from runner.sources.catalogue.store import Catalogue, matching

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
    unknown = f"unknown {library} operator {pattern!r}"
    if ref.error:
        unknown += f", and ref has no catalogue ({ref.error})"
    listing = "runner ops" if ref.error else "runner ops --all --env ENV"
    hint = _suggestion(pattern, [*others, *ref.names], f"`{listing}` lists them")
    raise UserError(f"{unknown}; {hint}")


def _suggestion(pattern: str, names: Sequence[str], otherwise: str) -> str:
    """Also for a name that lacks its namespace, or has the library's in front."""
    stems = [stem(name) for name in names]
    short = {full.rpartition(".")[2]: full for full in reversed(stems)}
    bare = pattern.removeprefix("torch.").removeprefix("numpy.").removeprefix("np.")
    return did_you_mean(bare.removeprefix("F."), [*names, *stems], otherwise, aliases=short)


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
