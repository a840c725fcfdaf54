"""Physical cores, and pinning to them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from runner.envs.limits import ROOT, read


@dataclass(frozen=True, order=True)
class Core:
    """`id` is the same for every process; `cpu` is the one thread of it that gets work.

    `node` is its NUMA node. Cores of one `kind` are alike, and the higher kind is the faster.
    """

    node: int
    id: int
    cpu: int
    kind: tuple[int, str] = (0, "")


def can_pin() -> bool:
    return hasattr(psutil.Process, "cpu_affinity")


def allowed_cores() -> list[Core]:
    if not can_pin():
        return [Core(0, cpu, cpu) for cpu in range(psutil.cpu_count(logical=False) or 1)]
    return cores_of(psutil.Process().cpu_affinity())


def cores_of(cpus: Iterable[int], root: Path = ROOT) -> list[Core]:
    """Sorted by NUMA node."""
    cores: dict[int, Core] = {}
    efficient = _listed(read(root / "sys/devices/cpu_atom/cpus"))
    for cpu in sorted(cpus):
        own = root / f"sys/devices/system/cpu/cpu{cpu}"
        topology = own / "topology"
        siblings = read(topology / "core_cpus_list") or read(topology / "thread_siblings_list")
        first = min(_listed(siblings), default=cpu)
        nodes = [int(link.name.removeprefix("node")) for link in own.glob("node[0-9]*")]
        node = nodes[0] if nodes else int(read(topology / "physical_package_id") or 0)
        # Intel lists its efficiency cores. On Arm, each design has an id and a capacity.
        design = read(own / "regs/identification/midr_el1")
        rank = int(read(own / "cpu_capacity") or 0) if design else -1 if cpu in efficient else 0
        cores.setdefault(first, Core(node, first, cpu, (rank, design)))
    return sorted(cores.values())


def of_one_kind(cores: Sequence[Core], least: int) -> list[Core]:
    """The fastest kind that has so many, or else the commonest. A ratio holds for one kind."""
    counts = Counter(core.kind for core in cores)
    kind = max(counts, key=lambda kind: (min(counts[kind], least), kind))
    return [core for core in cores if core.kind == kind]


def slurm_share() -> int | None:
    """The cores of a Slurm job, where Slurm leaves it to the job to keep to them."""
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    if not (given.isdigit() and can_pin()):
        return None
    cpus = psutil.Process().cpu_affinity()
    return max(1, int(given) * len(cores_of(cpus)) // len(cpus))


def _listed(text: str) -> set[int]:
    """Such as `0-3,8`."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def pin(pid: int, cpus: Sequence[int]) -> None:
    """Affinity belongs to a thread, so each of the process's threads is set."""
    if can_pin():
        with suppress(psutil.NoSuchProcess):
            for thread in psutil.Process(pid).threads():
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(thread.id).cpu_affinity(list(cpus))
