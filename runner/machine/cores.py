"""Physical cores, and pinning to them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from runner.machine.limits import ROOT, read


@dataclass(frozen=True, order=True)
class Core:
    """`id` is the same for every process; `cpu` is the one thread of it that gets work."""

    package: int
    id: int
    cpu: int


def can_pin() -> bool:
    return hasattr(psutil.Process, "cpu_affinity")


def allowed_cores() -> list[Core]:
    if not can_pin():
        return [Core(0, each, each) for each in range(psutil.cpu_count(logical=False) or 1)]
    return cores_of(psutil.Process().cpu_affinity())


def cores_of(cpus: Iterable[int], root: Path = ROOT) -> list[Core]:
    """Sorted by socket, so that a slot of several cores tends to stay on one."""
    cores: dict[int, Core] = {}
    for cpu in sorted(cpus):
        topology = root / f"sys/devices/system/cpu/cpu{cpu}/topology"
        siblings = read(topology / "core_cpus_list") or read(topology / "thread_siblings_list")
        first = min(map(int, re.findall(r"\d+", siblings)), default=cpu)
        cores.setdefault(first, Core(int(read(topology / "physical_package_id") or 0), first, cpu))
    return sorted(cores.values())


def pin(pid: int, cpus: Sequence[int]) -> None:
    """Affinity belongs to a thread, so each of the process's threads is set."""
    if can_pin():
        with suppress(psutil.NoSuchProcess):
            for thread in psutil.Process(pid).threads():
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(thread.id).cpu_affinity(list(cpus))
