"""The worker's commands for a suite.

A test hands over its call in the middle of its body, and pytest keeps control for a whole session.
So `open_suite` and `OpenSuite.load` give their answer from within, and serve further commands
there. `OpenSuite.finish` lets `load` return, and whatever that raises is its answer.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

from ..loaders.module_finder import ModuleFinder
from ..wire.messages import Listed, SuitePlace
from .harness import Harness, Timed
from .imports import SuiteFinder
from .loaded_benchmark import LoadedBenchmark

if TYPE_CHECKING:
    from ..main import Worker

# These are runner's own copies. It relies on this release of the first, which suites also import.
ALWAYS_LENT = ("asv_runner",)
LENT_IF_ABSENT = (
    "pympler",
    "pytest",
    "_pytest",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    "py",
)


def open_suite(worker: Worker, place: SuitePlace, withheld: Sequence[str]) -> None:
    def serve(harness: Harness) -> None:
        worker.suite = OpenSuite(worker, harness)
        worker.serve_within(harness.files())

    sys.dont_write_bytecode = True  # It would be left in the user's checkout.
    sys.meta_path.insert(0, ModuleFinder(list(place.lenders), ALWAYS_LENT.__contains__))
    sys.meta_path.append(ModuleFinder(list(place.lenders), LENT_IF_ABSENT.__contains__))
    finder = SuiteFinder(Path(place.path), withheld)
    finder.lead()
    if place.harness == "asv":
        from .asv import AsvSuite

        serve(AsvSuite(Path(place.path), Path(place.store)))
    else:
        from .pytest_session import run_session

        os.chdir(place.folder)
        run_session(Path(place.path), finder, serve)


class OpenSuite:
    def __init__(self, worker: Worker, harness: Harness) -> None:
        self._worker, self._harness = worker, harness

    def listed(self, file: str) -> list[Listed]:
        return self._harness.listed(file)

    def load(self, file: str, key: str, values: Sequence[str], guard: bool, fresh: bool) -> None:
        worker = self._worker

        def measure(timed: Timed) -> bool:
            worker.case = LoadedBenchmark(worker.subject, timed, guard, fresh)
            try:
                return bool(*worker.serve_within(None, until="OpenSuite.finish").positional)
            finally:
                del worker.case

        self._harness.run(file, key, values, measure)

    def finish(self, check: bool) -> None:
        """With `check`, a test goes on to its assertions. It may have ended already."""
