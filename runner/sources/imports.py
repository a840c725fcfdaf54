"""The cases of `--metric import`: the subject, and each of its public subpackages."""

import subprocess
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric
from runner.analysis.text.suggestions import did_you_mean
from runner.hosts.interface import Hosts, Site
from runner.sides.launch import Launch
from runner.sources.catalogue.choice import library_named_by
from runner.sources.source import Source, Warn
from runner.worker.examples.public import PRIVATE

_SUBPACKAGES = """
import importlib.util as util, pkgutil, sys
sys.path[:] = filter(None, [*sys.path, sys.argv[2]])
places = util.find_spec(sys.argv[1]).submodule_search_locations or []
print("", *(own.name for own in pkgutil.iter_modules(places) if own.ispkg), sep="\\n- ")
"""


class Imports(Source):
    """Of a run that measures nothing else."""

    takes = ("ops", "all")
    times_imports = False

    def runs_on(self) -> Sequence[str]:
        return ["cpu"]

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        named = self.asked.library or hosts.inspect(library_named_by)
        self.libraries = [named] if named else LIBRARIES
        try:
            super().look_into(hosts, warn)
        except UserError as error:
            raise type(error)(f"{error}; name the package to import with --library") from None
        self._cases = import_cases(self.library, hosts)
        names = [case.op for case in self._cases]
        for pattern in self.asked.ops:
            if not any(fnmatchcase(name, pattern) for name in names):
                hint = did_you_mean(pattern, names, f"the sides share {', '.join(names[:5])}")
                raise UserError(f"{pattern!r} is no public subpackage of both sides; {hint}")

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        patterns = self.asked.ops or ["*"]
        return [case for case in self._cases if any(map(partial(fnmatchcase, case.op), patterns))]


def import_cases(library: str, hosts: Hosts) -> list[Case]:
    if library == NO_LIBRARY:
        raise UserError("--metric import needs a package; name it with --library")
    names = [library, *hosts.inspect(partial(_shared_subpackages, library))]
    return [Case(name, f"import {name}", (), metric=Metric.IMPORTS) for name in names]


def _shared_subpackages(package: str, site: Site) -> list[str]:
    ref, new = (_subpackages(package, launch) for launch in site.launches)
    public = (name for name in ref & new if name.isidentifier() and not PRIVATE.fullmatch(name))
    return [f"{package}.{name}" for name in sorted(public)]


def _subpackages(package: str, launch: Launch) -> set[str]:
    """A side that cannot list them cannot import the package either, which its case will show."""
    command = [str(launch.python), "-c", _SUBPACKAGES, package, launch.folder]
    done = subprocess.run(command, env=launch.variables(1, None), capture_output=True, text=True)
    return {line[2:] for line in done.stdout.splitlines() if line.startswith("- ")}
