"""This host's part in a comparison: its copies of the two sides, and its slots."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import CannotMeasure
from analysis.runs.cases import Case
from analysis.runs.manifest import Side
from analysis.runs.records import Diagnosis
from envs.build import requirements
from runner.compare import sides
from runner.compare.display import Messages
from runner.compare.hosts import Booking, Work
from runner.compare.probe import GpuUnusable, probe
from runner.explain.diagnosis import diagnose
from runner.machine import cores
from runner.machine.claim import claim, release_all_but
from runner.machine.devices import CURRENT_BUILDS, Devices, WantedDevices, choose_devices
from runner.machine.host import Activity, describe_host, noise_sources
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot
from runner.schedule.slot_process import SlotProcess
from runner.settings import Resources, Settings
from runner.timing.launch import Launch
from runner.timing.slot_timer import SlotConfig


@dataclass(frozen=True)
class LocalReservation:
    booking: Booking
    config: SlotConfig
    activity: Activity

    def start(self, logs: Path) -> list[SlotProcess]:
        return [SlotProcess(each, self.config.logging_to(logs)) for each in self.booking.slots]

    def check_builds(self) -> None:
        self.config.check_builds()

    def diagnose(self, cases: Sequence[Case], logs: Path, seconds: float) -> list[Diagnosis]:
        config = self.config.logging_to(logs)
        return diagnose(cases, self.booking.slots, config, time.monotonic() + seconds)

    def noise(self) -> list[str]:
        return noise_sources(self.activity, Activity.now())


class LocalHost:
    """In a cluster, `prefix` sets its slots' names apart, and `sharers` divide one machine."""

    def __init__(
        self,
        settings: Settings,
        resources: Resources,
        messages: Messages,
        stack: ExitStack,
        prefix: str = "",
        sharers: int = 1,
    ) -> None:
        self._method, self._resources, self._messages = settings.method, resources, messages
        self._prefix, self._sharers = prefix, sharers
        specs = sides.environment_specs(settings.sides)
        self.environments = requirements.resolve(specs, messages.say)
        self._activity = Activity.now()
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-")))
        self.launches = sides.launches_for(settings.sides, self.environments, scratch)
        self._locks = stack.enter_context(Locks())

    def shared_library(self, candidates: Sequence[str]) -> str:
        return sides.choose_library(candidates, self.launches)

    def usable_devices(self, wanted: WantedDevices) -> list[str]:
        return self.devices(wanted).names

    def devices(self, wanted: WantedDevices) -> Devices:
        r = self._resources
        return choose_devices(wanted, r.num_gpus, r.cpu_workers, self._messages.warn)

    def claim(self, demand: Demand, devices: Devices, patience: float) -> list[Slot]:
        deadline, say = time.monotonic() + patience, self._messages.say
        claimed = claim(demand, devices.inventory, devices.needs_gpu, self._locks, deadline, say)
        for warning in claimed.warnings:
            self._messages.warn(warning)
        if demand.gpu_cases and not any(slot.gpu for slot in claimed.slots):
            self._messages.warn("the GPU part did not run: no GPU was idle")
        return claimed.slots

    def reserve(self, work: Work) -> LocalReservation:
        devices = self.devices(work.devices)
        cases = [each for each in work.cases if each.device in devices.names]
        launches = [replace(each, library=work.library) for each in self.launches]
        slots = self.claim(self._demand(cases, devices), devices, work.patience)
        try:
            found = _probed(launches, slots, cases)
        except GpuUnusable as error:
            advice = f". {CURRENT_BUILDS.format(op=work.recipe_op)}" if work.recipe_op else ""
            if devices.needs_gpu:
                raise CannotMeasure(f"{error}{advice}") from None
            self._messages.warn(f"the GPU part did not run: {error}{advice}")
            slots = [slot for slot in slots if not slot.gpu]
            release_all_but(slots, self._locks)
            found = _probed(launches, slots, [each for each in cases if each.device == "cpu"])
        ref, new = (
            replace(side, provenance=environment.provenance)
            for side, environment in zip(found, self.environments, strict=True)
        )
        slots = [replace(each, name=self._prefix + each.name) for each in slots]
        config = SlotConfig(tuple(map(sides.watching, launches, found)), self._method)
        booking = Booking(slots, ref, new, describe_host(slots))
        return LocalReservation(booking, config, self._activity)

    def _demand(self, cases: Sequence[Case], devices: Devices) -> Demand:
        demand = Demand.of(cases, self._resources.cpu_workers, self._resources.num_gpus)
        if self._sharers == 1:
            return demand
        slots = len(cores.allowed_cores()) // demand.threads // self._sharers
        gpus = len(devices.inventory.gpus) // self._sharers
        return replace(
            demand,
            cpu_workers=demand.cpu_workers or max(1, slots),
            num_gpus=demand.num_gpus or max(1, gpus),
        )


def _probed(launches: Sequence[Launch], slots: Sequence[Slot], cases: Sequence[Case]) -> list[Side]:
    """The sides, once they have shown that they can use each model of GPU."""
    models = {slot.gpu.name: slot for slot in slots if slot.gpu}
    first, *_ = [probe(launches, slot, cases) for slot in models.values() or slots[:1]]
    return first
