"""This host's part in a comparison: its copies of the two sides, and its slots."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.calls import LIBRARIES, NO_LIBRARY
from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Side
from runner.analysis.text import units
from runner.envs.build import requirements
from runner.envs.limits import cpu_quota
from runner.envs.tools.janitor import scratch_folder
from runner.hosts.interface import Booking, Messages, Site, T, Work
from runner.machine import cores
from runner.machine.claim import claim, release_all_but
from runner.machine.devices import Devices, WantedDevices, choose_devices
from runner.machine.host import Activity, describe_host, noise_sources
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot
from runner.schedule.orders import Describe, PairStarted, Renew
from runner.schedule.pair_pool import SlotConfig
from runner.schedule.slot_process import SlotProcess, stop_all
from runner.settings import Resources, Settings
from runner.sides import preparing
from runner.sides.changed_code import changed_code
from runner.sides.launch import Launch
from runner.sides.probe import GpuUnusable, installed_libraries, probe, with_each_setup
from runner.sides.same_code import check_not_same_code


@dataclass(frozen=True)
class LocalReservation:
    booking: Booking
    processes: list[SlotProcess]
    config: SlotConfig
    activity: Activity

    def start(self, logs: Path) -> list[SlotProcess]:
        for process in self.processes:
            with suppress(OSError):  # The scheduler notices a dead slot.
                process.connection.send(self.config.logging_to(logs))
        return self.processes

    def check_builds(self) -> None:
        self.config.check_builds()

    def noise(self) -> list[str]:
        return noise_sources(self.activity, Activity.now())


class LocalHost:
    """In a cluster, `prefix` sets its slots' names apart, and `sharers` divide one machine.

    Workers do not inherit the `withheld` variables.
    """

    def __init__(
        self,
        settings: Settings,
        resources: Resources,
        messages: Messages,
        stack: ExitStack,
        prefix: str = "",
        sharers: int = 1,
        withheld: Sequence[str] = (),
    ) -> None:
        self._method, self._resources, self._messages = settings.method, resources, messages
        self._stack, self._prefix, self._sharers = stack, prefix, sharers
        messages.stage("preparing the environments")
        specs = preparing.environment_specs(settings.sides)
        self._environments = requirements.resolve(specs, messages.say, settings.sides.require)
        for spec in specs:
            if settings.sides.require and not requirements.is_built(spec):
                messages.warn(f"--require installs nothing into {spec}, which is yours")
        self._activity = Activity.now()
        scratch = stack.enter_context(scratch_folder())
        launches = preparing.launches_for(settings.sides, self._environments, scratch, withheld)
        self._launches = [replace(own, compiles=settings.method.compile) for own in launches]
        self._locks = stack.enter_context(Locks())

    def shared_library(self, candidates: Sequence[str]) -> str:
        return preparing.choose_library(candidates, self._launches)

    def inspect(self, look: Callable[[Site], T]) -> T:
        return look(
            Site(self._launches, self._environments, self._resources.cpu_workers, self._messages)
        )

    def usable_devices(self, wanted: WantedDevices) -> list[str]:
        return self._devices(wanted).names

    def _devices(self, wanted: WantedDevices) -> Devices:
        gpus, workers = self._resources.num_gpus, self._resources.cpu_workers
        return choose_devices(wanted, gpus, workers, self._messages.warn)

    def _claim(self, demand: Demand, devices: Devices, patience: float) -> list[Slot]:
        deadline, say = time.monotonic() + patience, self._messages.say
        self._messages.stage("taking slots")
        claimed = claim(demand, devices.inventory, devices.needs_gpu, self._locks, deadline, say)
        for warning in claimed.warnings:
            self._messages.warn(warning)
        if demand.gpu_cases and not any(slot.gpu for slot in claimed.slots):
            self._messages.warn("the GPU part did not run: no GPU was idle")
        return claimed.slots

    def reserve(self, work: Work) -> LocalReservation:
        devices = self._devices(work.devices)
        if work.bare_slots:
            return self._bare(self._claim(work.bare_slots, devices, work.patience))
        cases = [case for case in work.cases if case.device in devices.names]
        sheltered = any(case.load.is_found for case in cases)
        launches = tuple(
            replace(launch, library=work.library, least_cores=work.least_cores, sheltered=sheltered)
            for launch in self._launches
        )
        if suite := next((case.benchmark.suite for case in cases if case.benchmark), None):
            launches = tuple(launch.for_suite(suite) for launch in launches)
        slots = self._claim(self._demand(cases, devices, launches), devices, work.patience)
        slots = [replace(slot, name=self._prefix + slot.name) for slot in slots]
        self._messages.stage("importing")
        found = None
        try:
            found = _probed_on_gpus(launches, slots, cases)
        except GpuUnusable as error:
            advice = f". {work.gpu_advice}" if work.gpu_advice else ""
            if devices.needs_gpu:
                raise CannotMeasure(f"{error}{advice}") from None
            self._messages.warn(f"the GPU part did not run: {error}{advice}")
            slots = [slot for slot in slots if not slot.gpu]
            release_all_but(slots, self._locks)
        processes = [SlotProcess(slot, SlotConfig(launches, self._method)) for slot in slots]
        self._stack.callback(stop_all, processes)
        for process in processes:
            own = (case.threads for case in cases if case.device == process.slot.device)
            process.connection.send(Renew(min(own, default=1)))
        found = found or self._described(
            processes[0], [case for case in cases if case.device == "cpu"]
        )
        check_not_same_code(launches, [side.build.packages for side in found])
        if devices.lacks_gpu and all(side.build.config.get("CUDA") != "none" for side in found):
            self._messages.warn(f"the GPU part did not run: found {devices.inventory}")
        ref, new = map(preparing.built_as, found, self._environments)
        changed = changed_code(ref, new) if work.compares_code else None
        watching = tuple(map(preparing.watching, launches, found))
        config = SlotConfig(watching, self._method, _most_cores(), changed)
        booking = Booking(slots, ref, new, describe_host(slots))
        return LocalReservation(booking, processes, config, self._activity)

    def _bare(self, slots: list[Slot]) -> LocalReservation:
        """A side is described by its torch or NumPy if it has one, though neither may be used."""
        launches = tuple(
            replace(launch, library=[*installed_libraries(launch, LIBRARIES), NO_LIBRARY][0])
            for launch in self._launches
        )
        ref, new = map(preparing.built_as, probe(launches, Slot("probe", ())), self._environments)
        booking = Booking(slots, ref, new, describe_host(slots))
        return LocalReservation(booking, [], SlotConfig(launches, self._method), self._activity)

    def _described(self, process: SlotProcess, cases: Sequence[Case]) -> list[Side]:
        """By a slot's first pair, which saves importing for this alone."""
        with suppress(OSError):  # If its pair did not start, the slot has left the reason.
            process.connection.send(Describe(with_each_setup(cases)))
        try:
            while isinstance(answer := process.connection.recv(), PairStarted):
                self._messages.stage("set-up")
        except (EOFError, OSError):
            raise CannotMeasure(f"the process of slot {process.slot} died") from None
        if isinstance(answer, UserError):
            raise answer
        return list(answer)

    def _cores_for(self, threads: int, launches: Sequence[Launch]) -> int:
        """A side may run more threads than the cases ask for."""
        wanted = max(launch.cores(threads) for launch in launches)
        if wanted > (most := max(threads, len(cores.of_one_kind(cores.allowed_cores(), wanted)))):
            self._messages.warn(
                f"a side is told to run {wanted} threads, but gets only "
                f"{units.plural(most, 'core')}, all that this process may use"
            )
        return min(wanted, most)

    def _demand(
        self, cases: Sequence[Case], devices: Devices, launches: Sequence[Launch]
    ) -> Demand:
        demand = Demand.of(cases, self._resources.cpu_workers, self._resources.num_gpus)
        demand = replace(demand, threads=self._cores_for(demand.threads, launches))
        if self._sharers == 1:
            return demand
        slots = len(cores.allowed_cores()) // demand.threads // self._sharers
        gpus = len(devices.inventory.gpus) // self._sharers
        return replace(
            demand,
            cpu_workers=demand.cpu_workers or max(1, slots),
            num_gpus=demand.num_gpus or max(1, gpus),
        )


def _most_cores() -> int:
    """That one slot could have, and keep busy."""
    allowed = cores.allowed_cores()
    limits = len(cores.of_one_kind(allowed, len(allowed))), cores.slurm_share(), cpu_quota()
    return max(1, int(min(filter(None, limits))))


def _probed_on_gpus(
    launches: Sequence[Launch], slots: Sequence[Slot], cases: Sequence[Case]
) -> list[Side] | None:
    """The sides, once they have shown that they can use each model of GPU, if there is any."""
    models = {slot.gpu.name: slot for slot in slots if slot.gpu}
    found = [probe(launches, slot, cases) for slot in models.values()]
    return found[0] if found else None
