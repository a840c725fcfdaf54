"""Takes slots on this host, so that no other run has them."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from runner.analysis.errors import CannotMeasure
from runner.analysis.text import units
from runner.envs import limits
from runner.machine import cores
from runner.machine.gpus import Gpu, Inventory, why_busy
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot, check_fit, divide

_TAKEN = "taken by another run"


@dataclass(frozen=True)
class Allotment:
    """With no slots, `warnings` say what the run is waiting for."""

    slots: list[Slot]
    warnings: list[str]


def claim(
    demand: Demand,
    inventory: Inventory,
    needs_gpu: bool,
    locks: Locks,
    deadline: float,
    say: Callable[[str], None],
) -> Allotment:
    """Waits until something is free. Without `needs_gpu`, it does not wait for strangers' jobs."""
    is_told = False
    while not (attempt := try_claim(demand, inventory, needs_gpu, locks)).slots:
        reasons = "; ".join(attempt.warnings)
        if time.monotonic() > deadline:
            raise CannotMeasure(f"nothing was free in time: {reasons}")
        if not is_told:
            say(f"waiting: {reasons}")
            is_told = True
        time.sleep(0.5)
    return attempt


def try_claim(demand: Demand, inventory: Inventory, needs_gpu: bool, locks: Locks) -> Allotment:
    allowed = cores.of_one_kind(cores.allowed_cores(), demand.threads)
    most = min(len(allowed), cores.slurm_share() or len(allowed))
    if demand.threads > most:
        raise CannotMeasure(
            f"{demand.threads} threads need as many physical cores, and this process may use "
            f"{most}; lower --threads"
        )
    slots: list[Slot] = []
    locks.take("choosing", wait=True)  # Two runs that start together must not split what is free.
    try:
        free = [core for core in allowed if locks.take(f"core-{core.id}")][:most]
        gpus, skipped = _free_gpus(demand, inventory, locks) if demand.gpu_cases else ([], {})
        warnings = [f"{gpu.label} is {reason}" for gpu, reason in skipped.items()]
        if len(free) < demand.threads:
            return Allotment([], [f"{units.plural(len(allowed) - len(free), 'core')} {_TAKEN}"])
        if demand.gpu_cases and not gpus:
            if needs_gpu or _TAKEN in skipped.values():
                return Allotment([], warnings)
            demand = replace(demand, gpu_cases=0)
        check_fit(demand, gpus)
        slots, compromises = divide(demand, free, gpus, limits.cpu_quota(), limits.free_memory())
        warnings = [f"{warning}, so it was skipped" for warning in warnings] + compromises
        for gpu in gpus:
            if gpu.graphics:
                noun = "processes" if gpu.graphics > 1 else "process"
                warnings.append(
                    f"{gpu.label} also has {gpu.graphics} graphics {noun}, which adds noise"
                )
        if others := len(cores.allowed_cores()) - len(allowed):
            warnings.append(f"{units.plural(others, 'core')} of another kind stayed unused")
        if not cores.can_pin():
            warnings.append("this system cannot pin processes to cores, so they ran unpinned")
        return Allotment(slots, warnings)
    finally:
        release_all_but(slots, locks)


def release_all_but(slots: list[Slot], locks: Locks) -> None:
    cpus = {cpu for slot in slots for cpu in slot.cpus}
    used = {f"core-{core.id}" for core in cores.allowed_cores() if core.cpu in cpus}
    locks.keep_only(used | {slot.gpu.uuid for slot in slots if slot.gpu})


def _free_gpus(
    demand: Demand, inventory: Inventory, locks: Locks
) -> tuple[list[Gpu], dict[Gpu, str]]:
    """All of one model, since a ratio holds for one kind of hardware: that with the most free."""
    models: dict[str, list[Gpu]] = defaultdict(list)
    skipped = {}
    for gpu in sorted(inventory.gpus, key=lambda gpu: bool(gpu.graphics)):
        free = models[gpu.name]
        if any(len(alike) == demand.num_gpus for alike in models.values()):
            break
        if gpu.fault:
            skipped[gpu] = f"unusable: {gpu.fault}"
        elif reason := why_busy(gpu) if locks.take(gpu.uuid) else _TAKEN:
            skipped[gpu] = reason
        else:
            free.append(gpu)
    chosen = max(models.values(), key=len, default=[])
    if not demand.num_gpus and not all(gpu.graphics for gpu in chosen):
        skipped |= {gpu: "driving a display" for gpu in chosen if gpu.graphics}
    for gpu in (gpu for free in models.values() if free is not chosen for gpu in free):
        skipped[gpu] = f"another model than {chosen[0].name}"
    return [gpu for gpu in chosen if gpu not in skipped], skipped
