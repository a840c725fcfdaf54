"""How much of each library its catalogue reaches, counted by running the cases of a sweep."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from benchmarks.harness import NEXT_NUMPY, NEXT_TORCH, NUMPY, TORCH, Figure, Workspace, say, share
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.operator_names import stem
from runner.answers.check import OutputChecker
from runner.cli.terminal import Terminal
from runner.envs.build import requirements
from runner.hosts.interface import Site
from runner.machine.slots import Slot
from runner.settings import Resources, Settings
from runner.sides import preparing
from runner.sides.input_bytes import input_bytes
from runner.sides.launch import Launch
from runner.sides.pair import CaseFailed, Pair
from runner.sources.catalogue.choice import catalogues
from runner.sources.sweep import Sweep
from runner.worker.main import Worker

_LARGE, _SLOW_SECONDS = 10_000, 0.05


@dataclass(frozen=True)
class Tried:
    """`seconds` are those of ref's first call."""

    case: Case
    seconds: float = math.nan
    failure: str | None = None
    mismatch: str | None = None


def torch_catalogue(work: Workspace) -> Iterator[Figure]:
    results = list(sweep(work, Settings.of(ref=TORCH, new=NEXT_TORCH, library="torch")))
    ran = [each.case for each in results if not each.failure]
    large = len({each.op for each in ran if _largest(each) >= _LARGE})
    backward = len({each.op for each in ran if each.mode is Mode.BACKWARD})
    yield Figure("PyTorch: entries that run", str(len({each.op for each in ran})))
    yield Figure("PyTorch: entries with 10,000 elements or more", str(large), "600", large >= 600)
    yield Figure("PyTorch: entries with a backward case", str(backward), "400", backward >= 400)
    yield from _faults("PyTorch", results)


def numpy_catalogue(work: Workspace) -> Iterator[Figure]:
    results = list(sweep(work, Settings.of(ref=NUMPY, new=NEXT_NUMPY, library="numpy")))
    ran = {each.case.op for each in results if not each.failure}
    names = len(set(map(stem, ran)))
    yield Figure("NumPy: entries that run", str(len(ran)))
    yield Figure("NumPy: names, without the methods of ufuncs", str(names), "250", names >= 250)
    yield from _faults("NumPy", results)


def _largest(case: Case) -> int:
    return max((x.numel for x in (case.x, *case.inputs) if x), default=1)


def _faults(library: str, results: Sequence[Tried]) -> Iterator[Figure]:
    for each in results:
        if fault := each.failure or each.mismatch:
            say(f"{each.case.op}: {each.case.text} on {each.case.summary}: {fault}")
    counts = {
        "cases that fail": sum(bool(each.failure) for each in results),
        "cases whose outputs differ": sum(bool(each.mismatch) for each in results),
        "first calls of over 50 ms": sum(each.seconds > _SLOW_SECONDS for each in results),
    }
    return (Figure(f"{library}: {what}", share(n, len(results))) for what, n in counts.items())


def sweep(work: Workspace, settings: Settings) -> Iterator[Tried]:
    """Each case is called and its outputs are checked, and nothing is timed."""
    settings = settings.updated(all=True, seed=work.seed)
    library, scratch = settings.cases.library or "", work.new_folder("sweep")
    environments = requirements.resolve(preparing.environment_specs(settings.sides), say)
    launches = preparing.launches_for(settings.sides, environments, scratch)
    launches = [replace(each, library=library) for each in launches]
    source, started = Sweep(settings, Resources()), time.monotonic()
    source.add_catalogue(
        catalogues(library, source.patterns, Site(launches, environments, None, Terminal())), say
    )
    say(f"reading the catalogue took {time.monotonic() - started:.0f} s")
    waiting = iter(source.cases(["cpu"], say))
    while (yield from _until_a_crash(launches, waiting, settings)):
        pass


def _until_a_crash(
    launches: Sequence[Launch], cases: Iterator[Case], settings: Settings
) -> Generator[Tried, None, bool]:
    with Pair(launches, Slot("sweep", ()), 1, settings.method.timeout) as pair:
        pair.await_imports()
        for case in cases:
            inputs = input_bytes(case)
            try:
                pair.load(case, inputs, guard=True)
                first = pair.ask(None, Worker.first_call, True)["ref"]
                checker = OutputChecker(pair, case, inputs, settings.method)
                check = checker.after_timing(checker.of_first_call())
            except CaseFailed as failed:
                failure = failed.record(case)
                yield Tried(case, failure=f"{failure.side}: {failure.reason}")
                if failure.fatal:
                    return True
            else:
                yield Tried(case, first.reading.wall, mismatch=check.mismatch)
    return False
