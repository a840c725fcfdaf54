"""The library of a run, and the operators that it takes from that library's catalogue."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from runner.analysis.errors import UserError
from runner.envs.build import requirements
from runner.envs.tools.janitor import scratch_folder
from runner.hosts.interface import Hosts, Site
from runner.machine import cores
from runner.settings import Settings
from runner.sides import preparing
from runner.sides.launch import Launch
from runner.sources.catalogue.choice import Catalogues
from runner.sources.catalogue.store import Exporter
from runner.sources.selection import Selection, select

# Each holds a few hundred megabytes.
_MOST_JOBS = 8
Say = Callable[[str], None]


def completed(selection: Selection, hosts: Hosts, warn: Say) -> Selection:
    """The selection in the sides' library. A library with built-in operators of all the names
    that were asked for comes before one that needs its catalogue for them."""
    try:
        library = hosts.shared_library(selection.libraries)
    except UserError:
        if not selection.other_libraries:
            raise
        library = hosts.shared_library(selection.libraries + selection.other_libraries)
    selection = selection.of_library(library)
    if not selection.patterns:
        return selection
    return selection.with_catalogue(hosts.inspect(partial(_at, library, selection.patterns)), warn)


def _at(library: str, patterns: Sequence[str], site: Site) -> Catalogues:
    site.messages.stage("reading the catalogue")
    return of_sides(site.launches, library, patterns, site.jobs, site.messages.say)


def of_sides(
    launches: Sequence[Launch], library: str, patterns: Sequence[str], jobs: int | None, say: Say
) -> Catalogues:
    jobs = jobs or min(_MOST_JOBS, len(cores.allowed_cores()))
    ref, new = (
        Exporter(library, each.environment, each.python, each.variables(1, None), jobs)
        for each in launches
    )
    if (launches[0].python, launches[0].own) == (launches[1].python, launches[1].own):
        found = ref.catalogue(patterns, say)
        return Catalogues(found, found.names)
    with ThreadPoolExecutor(1) as pool:
        listed = pool.submit(new.catalogue, (), say)
        return Catalogues(ref.catalogue(patterns, say), listed.result().names)


def of_environment(spec: str, settings: Settings, say: Say, warn: Say) -> Selection:
    """What a sweep of one environment against itself would take."""
    settings = settings.updated(ref=spec, new=spec, all=True)
    selection = select(settings)
    environments = requirements.resolve([spec, spec], say)
    with scratch_folder() as scratch:
        launches = preparing.launches_for(settings.sides, environments, scratch)
        library = preparing.choose_library(selection.libraries, launches[:1])
        selection = selection.of_library(library)
        found = of_sides(launches, library, selection.patterns, None, say)
    return selection.with_catalogue(found, warn)
