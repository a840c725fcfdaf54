"""What a comparison asks of the source of its cases. docs/extending.md shows how to add one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import NO_LIBRARY
from runner.analysis.runs.cases import DEVICES, Case
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run_folder import RunWriter
from runner.explain.evidence import explain
from runner.explain.hunting_ground import CaseSupply
from runner.hosts.interface import Booking, Hosts, Messages
from runner.machine.devices import WantedDevices
from runner.machine.slots import Demand
from runner.schedule.scheduler import Scheduler
from runner.settings import Resources, Settings
from runner.sources.timetable import USUAL, measure_all

Warn = Callable[[str], None]
# The settings that choose or shape cases. Each is an error beside a source that does not take it.
SHAPING = ("ops", "stmt", "suite", "dtypes", "shapes", "cases", "max_numel")


@dataclass(frozen=True)
class Measuring:
    """A run that holds its first cases, and its slots. `supplies` are for the hunt."""

    writer: RunWriter
    booking: Booking
    scheduler: Scheduler
    supplies: Sequence[CaseSupply]
    deadline: float
    messages: Messages


class Source(ABC):
    """Making one raises every error that needs no environment, so that none follows a long build.

    A comparison then calls the methods from `look_into` on, in the order in which they stand here.
    """

    # Those of `SHAPING` that it reads.
    takes: Collection[str] = ()
    # Those that its cases could be of, the likeliest first. Workers import the one that is chosen.
    libraries: Sequence[str] = (NO_LIBRARY,)
    timetable = USUAL
    # Follows the error of a build that cannot use the GPU.
    gpu_advice = ""
    # The slots that it needs, if it starts its own processes in them in place of workers.
    bare_slots: Demand | None = None
    # Its cases are so many that it pays to find out first which code differs between the sides.
    compares_code = False
    # Few of its cases have several threads, so for those the slots lend each other their cores.
    pools_cores = False

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self.asked, self.resources = settings.cases, resources
        # A hunt would have to compile a hundred more cases.
        defaults = self.defaults() | ({"hunt": False} if settings.method.compile else {})
        self.settings = settings.with_defaults(defaults)
        self.asked = self.settings.cases
        self.budget: float = resources.budget or defaults.get("budget", math.inf)

    def defaults(self) -> dict[str, Any]:
        """Its own values for settings that were not given, and for the `budget`."""
        return {}

    @property
    def library(self) -> str:
        return self.libraries[0]

    @property
    def metrics(self) -> Sequence[Metric]:
        """Of its own cases."""
        return [own for own in self.asked.metrics if own is not Metric.IMPORTS] or [Metric.TIME]

    @property
    def times_imports(self) -> bool:
        """Whether the run also has a case for the library and for each of its subpackages."""
        return Metric.IMPORTS in self.asked.metrics

    def threads(self, device: str) -> Sequence[int]:
        return self.asked.threads if self.asked.threads and device == "cpu" else (1,)

    def runs_on(self) -> Collection[str]:
        return DEVICES if self.library == "torch" else ("cpu",)

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        """Settles the library. Cases that only a side can list are found by `hosts.inspect`."""
        self.libraries = [hosts.shared_library(self.libraries)]

    def devices(self) -> WantedDevices:
        """Those that would be measured if the host had them."""
        asked, possible = self.asked.devices, self.runs_on()
        if missing := set(asked).difference(possible):
            raise UserError(f"none of these {self.library} cases runs on {missing.pop()}")
        return WantedDevices([name for name in DEVICES if name in (asked or possible)], asked)

    @abstractmethod
    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        """Those that a new run begins with. A resumed run has its own."""

    def on_several_threads(self, threads: int) -> list[Case]:
        """Further cases, now that slots are known to be able to pool so many cores."""
        return []

    def supplies(self, devices: Sequence[str]) -> list[CaseSupply]:
        """Where the hunt can get further cases."""
        return []

    def measure(self, measuring: Measuring) -> bool:
        """The stages of the run. False if time ran out."""
        scheduler, writer = measuring.scheduler, measuring.writer
        explained = partial(explain, scheduler, writer)
        in_time = measure_all(
            scheduler, writer, measuring.supplies, measuring.deadline, self.timetable, explained
        )
        explained(math.inf)
        return in_time
