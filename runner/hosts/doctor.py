"""What a run on this host would get, without taking it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.analysis.errors import Exit, UserError
from runner.analysis.runs.calls import LIBRARIES
from runner.analysis.runs.cases import DEVICES
from runner.analysis.runs.manifest import Host
from runner.envs.activation import activated
from runner.envs.build import requirements
from runner.envs.build.whole_build import Say
from runner.envs.tools.janitor import scratch_folder
from runner.machine import nvml
from runner.machine.claim import try_claim
from runner.machine.devices import WantedDevices, choose_devices
from runner.machine.gpus import Gpu, discover, why_busy
from runner.machine.host import Activity, describe_host, noise_sources
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot
from runner.sides.launch import Launch
from runner.sides.probe import installed_libraries, probe

_MANY_CASES = 10_000


@dataclass(frozen=True)
class Checkup:
    host: Host
    warnings: list[str]
    gpus: list[str]
    noise: list[str]
    environments: list[str]
    status: Exit


def examine(
    specs: Sequence[str], num_gpus: int | None, cpu_workers: int | None, threads: int, say: Say
) -> Checkup:
    before = Activity.now()
    time.sleep(0.3)
    noise = noise_sources(before, Activity.now())
    inventory = discover()
    states = [f"{gpu.label}: {_state(gpu)}" for gpu in inventory.gpus] or [str(inventory)]
    devices = choose_devices(WantedDevices(DEVICES), num_gpus, cpu_workers, lambda _: None).names
    cpu_cases, gpu_cases = (_MANY_CASES if device in devices else 0 for device in DEVICES)
    demand = Demand(cpu_cases, gpu_cases, threads, cpu_workers=cpu_workers, num_gpus=num_gpus)
    lines, status = [], Exit.OK
    with Locks() as locks:
        claim = try_claim(demand, inventory, False, locks)
        for spec in specs:
            try:
                lines += _check_environment(spec, claim.slots, say)
            except UserError as error:
                lines.append(f"{spec}: {error}")
                status = max(status, error.status)
    return Checkup(describe_host(claim.slots), claim.warnings, states, noise, lines, status)


def _state(gpu: Gpu) -> str:
    if gpu.fault:
        return gpu.fault
    try:
        processes = nvml.processes(nvml.handle(gpu.uuid))
        reading = nvml.reading(nvml.handle(gpu.card_uuid), None)
    except nvml.GpuLost as error:
        return f"lost ({error})"
    slowdowns = "unknown" if reading.slowdowns is None else ", ".join(reading.slowdowns) or "none"
    facts = [
        why_busy(gpu) or ("use unknown" if processes is None else "idle"),
        f"{reading.clock_mhz} MHz" if reading.clock_mhz is not None else "clock unknown",
        f"{reading.celsius} C" if reading.celsius is not None else "temperature unknown",
        f"slowdown: {slowdowns}",
    ]
    if gpu.graphics:
        facts.append(f"graphics processes: {gpu.graphics}")
    if gpu.exclusive:
        facts.append("exclusive-process mode")
    return ", ".join(facts)


def _check_environment(spec: str, slots: Sequence[Slot], say: Say) -> list[str]:
    [environment] = requirements.resolve([spec], say)
    with scratch_folder() as folder:
        variables = activated(environment)
        launch = Launch("environment", spec, environment.python, variables, folder, folder)
        if not (libraries := installed_libraries(launch, LIBRARIES)):
            raise UserError("it has neither torch nor numpy")
        launch = replace(launch, library=libraries[0])
        [side] = probe([launch], Slot("probe", ()))
        build = side.build
        lines = [
            f"{spec}: {build.library} {build.version} on Python {build.python}, from {build.file}"
        ]
        for slot in slots:
            if slot.gpu and build.library == "torch":
                probe([launch], slot)
                lines.append(f"{spec}: can use {slot.gpu.label}")
    return lines
