"""Which benchmarks each side can import. A file that fails, crashes or hangs costs only itself."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.loaders import Suite
from runner.envs import fingerprint
from runner.envs.tools.commands import last_lines
from runner.hosts.interface import Site
from runner.machine.slots import Slot
from runner.sides.launch import Launch
from runner.sides.pair import SETUP_TIMEOUT, Pair
from runner.sides.preparing import named_package
from runner.sides.worker_process import WorkerError, WorkerProcess, log_tail
from runner.worker.main import Worker
from runner.worker.suites.open_suite import OpenSuite
from runner.worker.wire.messages import ImportedPackage, Listed

_OF_HARNESSES = re.compile(r"_.*|asv.*|pytest.*|pluggy|iniconfig|packaging|pygments|pympler|py")


@dataclass
class Listing:
    """Of one side, by file: the `cases`, or else the `errors` that kept it from being imported."""

    cases: dict[str, list[Listed]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    packages: dict[str, ImportedPackage] = field(default_factory=dict)


@dataclass(frozen=True)
class Listings:
    """`subjects` are the packages that may be the one under test, the likeliest first."""

    ref: Listing
    new: Listing
    subjects: Sequence[str]


def listings(suite: Suite, timeout: float, site: Site) -> Listings:
    site.messages.stage("listing the benchmarks")
    launches = [replace(own.for_suite(suite), library=NO_LIBRARY) for own in site.launches]
    withheld = tuple(name for launch in launches for name in launch.modules)
    with ThreadPoolExecutor(2) as pool:
        ref, new = pool.map(
            lambda launch: _listing(replace(launch, modules=withheld), suite, timeout), launches
        )
    named = named_package(site.environments)
    return Listings(ref, new, [named] if named else _subjects(ref.packages, new.packages))


def _listing(launch: Launch, suite: Suite, timeout: float) -> Listing:
    found = Listing()
    while True:
        with Pair([launch], Slot("probe", ()), 1, timeout) as pair:
            pair.await_imports()
            [worker] = pair.workers.values()
            files = [file for file in _opened(worker, suite) if file not in found.cases]
            for file in files:
                try:
                    found.cases[file] = worker.send(OpenSuite.listed, file)(timeout)
                except WorkerError as error:
                    found.cases[file], found.errors[file] = [], str(error)
                    if error.fatal:
                        break
            else:
                found.packages = worker.send(Worker.describe)(SETUP_TIMEOUT).packages
                return found


def _opened(worker: WorkerProcess, suite: Suite) -> list[str]:
    launch = worker.launch
    try:
        setups = list(filter(None, launch.setups))
        return worker.send(Worker.open_suite, launch.place_of(suite), setups, "cpu")(SETUP_TIMEOUT)
    except WorkerError as error:
        # What pytest printed says why. The traceback after it is only the worker's.
        printed = log_tail(worker.log).rsplit("Traceback (most recent", 1)[0]
        raise CannotMeasure(
            f"{launch.side} ({launch.environment}) cannot open {suite.path}: {error}\n"
            f"{last_lines(printed)}".rstrip()
        ) from None


def _subjects(ref: dict[str, ImportedPackage], new: dict[str, ImportedPackage]) -> list[str]:
    """Of all that the suite imports: what differs, then what is not installed, then the arrays'."""
    names = [name for name in ref if name in new and not _OF_HARNESSES.fullmatch(name)]
    apart = [name for name in names if ref[name].paths != new[name].paths]
    changed = [name for name in apart if ref[name].version != new[name].version] or [
        name
        for name in apart
        if fingerprint.digest(ref[name].paths) != fingerprint.digest(new[name].paths)
    ]
    changed.sort(key=LIBRARIES.__contains__)
    editable = [name for name in names if "site-packages" not in Path(ref[name].paths[0]).parts]
    return [*changed, *editable, *(name for name in LIBRARIES if name in names), NO_LIBRARY]
