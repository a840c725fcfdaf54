"""Which of a catalogue's operators a run takes, and why it leaves the others out."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import LeftOut
from runner.analysis.text.suggestions import did_you_mean
from runner.hosts.interface import Site
from runner.machine import cores
from runner.sources.catalogue.operators import CatalogueOperator
from runner.sources.catalogue.store import Catalogue, Exporter, matching

REMOVED, ADDED = "new has removed it", "only new has it"
# Each holds a few hundred megabytes.
_MOST_JOBS = 8


@dataclass(frozen=True)
class Catalogues:
    """That of ref, from which cases are drawn, and the names of new's if they were asked for."""

    ref: Catalogue
    new_names: tuple[str, ...] = ()


def catalogues(library: str, patterns: Sequence[str], site: Site) -> Catalogues:
    """With the entries of ref that match any of these names and globs."""
    site.messages.stage("reading the catalogue")
    jobs, say = site.jobs or min(_MOST_JOBS, len(cores.allowed_cores())), site.messages.say
    ref, new = (
        Exporter(library, launch.environment, launch.python, launch.variables(1, None), jobs)
        for launch in site.launches
    )
    first, second = site.launches
    if (first.python, first.own) == (second.python, second.own):
        found = ref.catalogue(patterns, say)
        return Catalogues(found, found.names)
    with ThreadPoolExecutor(1) as pool:
        listed = pool.submit(new.catalogue, (), say)
        return Catalogues(ref.catalogue(patterns, say), listed.result().names)


def check_known(library: str, pattern: str, found: Catalogues, others: Iterable[str]) -> None:
    """Raises unless something can be measured for a pattern that matches none of `others`."""
    ref = found.ref
    entries = [ref.entries[name] for name in matching(list(ref.entries), pattern)]
    if entries and not any(entry.templates for entry in entries):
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
    wanted = (name for pattern in patterns for name in matching(found.new_names, pattern))
    known = set(found.ref.names)
    added = [LeftOut(name, ADDED) for name in dict.fromkeys(wanted) if name not in known]
    return operators, left_out + added
