"""Which of a catalogue's operators a run takes, and why it leaves the others out."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import LeftOut
from runner.analysis.text.suggestions import did_you_mean
from runner.hosts.interface import Site
from runner.machine import cores
from runner.sides.preparing import named_package
from runner.sources.catalogue.examples import ExampleOperator
from runner.sources.catalogue.operators import CatalogueOperator
from runner.sources.catalogue.store import Catalogue, Exporter, matching
from runner.sources.fuzzed.api import Operator

REMOVED, ADDED = "new has removed it", "only new has it"
# Each holds a few hundred megabytes.
_MOST_JOBS = 8


@dataclass(frozen=True)
class Catalogues:
    """That of ref, from which cases are drawn, and the names of new's if they were asked for."""

    ref: Catalogue
    new_names: tuple[str, ...] = ()
    new_aliases: tuple[str, ...] = ()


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
        return Catalogues(
            ref.catalogue(patterns, say), listed.result().names, listed.result().aliases
        )


def library_named_by(site: Site) -> str | None:
    return named_package(site.environments)


def check_known(library: str, pattern: str, found: Catalogues, others: Iterable[str]) -> None:
    """Raises unless something can be measured for a pattern that matches none of `others`."""
    ref = found.ref
    entries = [ref.entries[name] for name in matching(list(ref.entries), pattern)]
    if entries and all(entry.left_out for entry in entries):
        raise UserError(f"{entries[0].name} cannot be measured: {entries[0].left_out}")
    if entries:
        return
    if matching(found.new_names, pattern):
        raise UserError(f"only new has {pattern}, so there is nothing to compare it with")
    unknown = f"unknown {library} operator {pattern!r}"
    if ref.error:
        unknown += f", and ref has no catalogue ({ref.error})"
    listing = "runner ops" if ref.error else "runner ops --all --env ENV"
    hint = _suggestion(library, pattern, [*others, *ref.names], f"`{listing}` lists them")
    raise UserError(f"{unknown}; {hint}")


def _suggestion(library: str, pattern: str, names: Sequence[str], otherwise: str) -> str:
    """Also for a name that lacks its namespace, or has the library's in front."""
    stems = [stem(name) for name in names]
    short = {full.rpartition(".")[2]: full for full in reversed(stems)}
    short = {full.rpartition(".")[2]: full for full in reversed(names)} | short
    bare = pattern.removeprefix(f"{library}.").removeprefix("np.")
    return did_you_mean(bare.removeprefix("F."), [*names, *stems], otherwise, aliases=short)


def choose(
    library: str, patterns: Sequence[str], found: Catalogues
) -> tuple[list[Operator], list[LeftOut]]:
    """An operator that new removed is measured only if it was asked for by its name."""
    operators, left_out = list[Operator](), []
    family = stem if library in LIBRARIES else str
    on_new = set(map(family, found.new_names + found.new_aliases))
    for name, entry in found.ref.entries.items():
        if on_new and family(name) not in on_new and name not in patterns:
            left_out.append(LeftOut(name, REMOVED))
        elif entry.left_out:
            left_out.append(LeftOut(name, entry.left_out))
        else:
            kind = ExampleOperator if entry.examples else CatalogueOperator
            operators.append(kind.of(library, entry))
    wanted = (name for pattern in patterns for name in matching(found.new_names, pattern))
    known = {*found.ref.names, *found.ref.aliases}
    added = [LeftOut(name, ADDED) for name in dict.fromkeys(wanted) if name not in known]
    return operators, left_out + added
