"""One host's part in a comparison: its copies of the two sides, and its slots."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from analysis.errors import CannotMeasure
from analysis.runs.cases import Case
from analysis.runs.manifest import Host, Settings, Side
from analysis.runs.records import Diagnosis
from runner.compare import sides
from runner.compare.options import Options
from runner.compare.probe import GpuUnusable, probe
from runner.explain import diagnosis
from runner.machine import cores
from runner.machine.claim import claim, release_all_but
from runner.machine.devices import CURRENT_BUILDS, choose_devices
from runner.machine.host import Activity, describe_host, noise_sources
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot
from runner.schedule.slot_process import SlotLink, SlotProcess
from runner.timing.slot_timer import SlotConfig

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Reservation:
    """Slots that both sides can use, and the sides as they showed themselves there."""

    slots: list[Slot]
    ref: Side
    new: Side
    host: Host


class Hosts(Protocol):
    """Where a comparison measures, as steps in their order. Times are seconds from now."""

    def prepare(self) -> None: ...

    def choose_library(self, candidates: Sequence[str]) -> str: ...

    def choose_devices(self, possible: Sequence[str], asked: Sequence[str]) -> list[str]: ...

    def take(self, cases: Sequence[Case], recipe_op: str | None, seconds: float) -> Reservation: ...

    def start(self, logs: Path) -> Sequence[SlotLink]: ...

    def check_builds(self) -> None: ...

    def diagnose(self, cases: Sequence[Case], seconds: float) -> list[Diagnosis]: ...

    def noise(self) -> list[str]: ...


@dataclass
class LocalHost:
    """In a cluster, `prefix` sets its slots' names apart, and `sharers` divide one machine."""

    settings: Settings
    options: Options
    say: Tell
    note: Tell
    stack: ExitStack
    prefix: str = ""
    sharers: int = 1

    def prepare(self) -> None:
        self._environments = sides.resolve_environments(self.settings, self.say)
        self._activity = Activity.now()
        scratch = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-")))
        self._launches = sides.launches_for(self.settings, self._environments, scratch)

    def choose_library(self, candidates: Sequence[str]) -> str:
        library = sides.choose_library(candidates, self._launches)
        self._launches = [replace(each, library=library) for each in self._launches]
        return library

    def choose_devices(self, possible: Sequence[str], asked: Sequence[str]) -> list[str]:
        options = self.options
        self._devices = choose_devices(
            possible, asked, options.num_gpus, options.cpu_workers, self.note
        )
        return self._devices.names

    def take(self, cases: Sequence[Case], recipe_op: str | None, seconds: float) -> Reservation:
        cases = [each for each in cases if each.device in self._devices.names]
        self._slots, found = self._take_slots(cases, recipe_op, time.monotonic() + seconds)
        self._launches = list(map(sides.watching, self._launches, found))
        ref, new = (
            replace(side, setup=launch.setups[-1], provenance=environment.provenance)
            for side, launch, environment in zip(
                found, self._launches, self._environments, strict=True
            )
        )
        self._slots = [replace(each, name=self.prefix + each.name) for each in self._slots]
        return Reservation(self._slots, ref, new, describe_host(self._slots))

    def start(self, logs: Path) -> list[SlotProcess]:
        launches = tuple(replace(each, logs=logs) for each in self._launches)
        s = self.settings
        self._setup = SlotConfig(launches, self.options.timeout, s.flush_l2, s.check_outputs)
        return [SlotProcess(each, self._setup) for each in self._slots]

    def check_builds(self) -> None:
        self._setup.check_builds()

    def diagnose(self, cases: Sequence[Case], seconds: float) -> list[Diagnosis]:
        return diagnosis.diagnose(cases, self._slots, self._setup, time.monotonic() + seconds)

    def noise(self) -> list[str]:
        return noise_sources(self._activity, Activity.now())

    def _demand(self, cases: Sequence[Case]) -> Demand:
        demand = Demand.of(cases, self.options.cpu_workers, self.options.num_gpus)
        if self.sharers == 1:
            return demand
        slots = len(cores.allowed_cores()) // demand.threads // self.sharers
        gpus = len(self._devices.inventory.gpus) // self.sharers
        return replace(
            demand,
            cpu_workers=demand.cpu_workers or max(1, slots),
            num_gpus=demand.num_gpus or max(1, gpus),
        )

    def _take_slots(
        self, cases: Sequence[Case], recipe_op: str | None, deadline: float
    ) -> tuple[list[Slot], list[Side]]:
        locks, devices, demand = (
            self.stack.enter_context(Locks()),
            self._devices,
            self._demand(cases),
        )
        taken = claim(demand, devices.inventory, devices.needs_gpu, locks, deadline, self.say)
        for warning in taken.warnings:
            self.note(warning)
        slots = taken.slots
        models = {slot.gpu.name: slot for slot in slots if slot.gpu}
        if demand.gpu_cases and not models:
            self.note("the GPU part did not run: no GPU was idle")
        try:
            probed = [probe(self._launches, slot, cases) for slot in models.values() or slots[:1]]
            return slots, probed[0]
        except GpuUnusable as error:
            advice = f". {CURRENT_BUILDS.format(op=recipe_op)}" if recipe_op else ""
            if devices.needs_gpu:
                raise CannotMeasure(f"{error}{advice}") from None
            self.note(f"the GPU part did not run: {error}{advice}")
        slots = [slot for slot in slots if not slot.gpu]
        release_all_but(slots, locks)
        return slots, probe(self._launches, slots[0], [e for e in cases if e.device == "cpu"])
