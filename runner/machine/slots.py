"""Divides cores, GPUs and memory into slots. Pure, so that any host can be tested on any other."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.runs.cases import Case
from analysis.text import units
from runner.machine.cores import Core
from runner.machine.gpus import Gpu

# A GPU slot times on two cores, and uses the others to import for the next pairs.
_MOST_GPU_CORES = 8
# Below this many cases per slot, another slot's start-up costs more than it saves.
_LEAST_CASES = 4
_PAIR_MEMORY = 10**9
_USABLE_MEMORY = 0.85
# Each holds a model twice, and how large that is shows only once it is built.
_SLOTS_FOR_STEP = 2


@dataclass(frozen=True)
class Slot:
    """`memory` is its share of the host's in bytes, of which `cache` may hold inputs."""

    name: str
    cpus: tuple[int, ...]
    gpu: Gpu | None = None
    memory: int = 0
    cache: int = 0

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"

    def timing_cpus(self, threads: int) -> tuple[int, ...]:
        """On a GPU, the driver and autograd have threads of their own."""
        return self.cpus[: max(threads, 2 if self.gpu else 1)]

    def __str__(self) -> str:
        cpus = f"CPU{'s' if len(self.cpus) > 1 else ''} {','.join(map(str, self.cpus))}"
        return f"{self.name}: {cpus}" + (f" and {self.gpu.label}" if self.gpu else "")


@dataclass(frozen=True)
class Demand:
    """`memory` is what a slot needs for the largest case. None asks for as many as are free."""

    cpu_cases: int
    gpu_cases: int
    threads: int = 1
    memory: int = _PAIR_MEMORY
    cpu_workers: int | None = None
    num_gpus: int | None = None

    @classmethod
    def of(cls, cases: Sequence[Case], cpu_workers: int | None, num_gpus: int | None) -> "Demand":
        on_cpu = sum(case.device == "cpu" for case in cases)
        threads = max((case.threads for case in cases), default=1)
        memory = _PAIR_MEMORY + max(map(_memory, cases), default=0)
        on_gpu = len(cases) - on_cpu
        if any(case.is_step for case in cases):
            on_cpu *= _SLOTS_FOR_STEP * _LEAST_CASES
            num_gpus = num_gpus or _SLOTS_FOR_STEP
        return cls(on_cpu, on_gpu, threads, memory, cpu_workers, num_gpus)


def _memory(case: Case) -> int:
    """Both sides' inputs, and room for a copy and for outputs with 64-bit indices."""
    if case.device != "cpu":
        return 16 * case.elements
    return 2 * (sum(each.allocated for each in case.inputs) + 24 * case.elements)


def divide(
    demand: Demand, cores: Sequence[Core], gpus: Sequence[Gpu], quota: float | None, memory: int
) -> tuple[list[Slot], list[str]]:
    """Slots from what is free, and a warning for each compromise."""
    warnings = []
    cpus = [core.cpu for core in cores]
    usable = len(cpus) if quota is None else min(len(cpus), max(demand.threads, int(quota)))
    if quota is not None and quota < demand.threads:
        warnings.append(
            f"the CPU quota of {quota:g} cores will stall measurements, which adds noise"
        )
    for_gpus = usable // 2 if demand.cpu_cases else usable
    each_gpu = max(demand.threads, min(_MOST_GPU_CORES, for_gpus // max(1, len(gpus))))
    spare = usable - each_gpu * len(gpus)

    workers = 0
    if demand.cpu_cases:
        # On a larger machine, one core is left to the scheduler and the system.
        fitting = (spare - (spare > 4)) // demand.threads
        workers = demand.cpu_workers or max(
            1, min(fitting, math.ceil(demand.cpu_cases / _LEAST_CASES))
        )
    memory = int(_USABLE_MEMORY * memory)
    affordable = max(1, memory // demand.memory - len(gpus))
    if workers > affordable:
        warnings.append(
            f"{units.plural(affordable, 'CPU slot')} instead of {workers}: the largest case needs "
            f"{units.size(demand.memory)}, and {units.size(memory)} is free"
        )
        workers = affordable
    if demand.memory > memory:
        warnings.append(
            f"the largest case may not fit in {units.size(memory)}; --max-numel limits it"
        )
    if workers * demand.threads > spare:
        free = units.plural(usable, "free core")
        warnings.append(f"{workers + len(gpus)} slots share {free}, which adds noise")

    share = memory // max(1, workers + len(gpus))
    cache = max(0, min(share - demand.memory, share // 2))
    near = _near_cpus(gpus, cpus, each_gpu)
    slots = [Slot(f"gpu{n}", near[n], gpu, share, cache) for n, gpu in enumerate(gpus)]
    taken = set(itertools.chain(*near))
    rest = [cpu for cpu in cpus if cpu not in taken]
    pool = itertools.cycle(rest if len(rest) >= demand.threads else rest + sorted(taken))
    for number in range(workers):
        slots.append(
            Slot(f"cpu{number}", tuple(itertools.islice(pool, demand.threads)), None, share, cache)
        )
    return slots, warnings


def _near_cpus(gpus: Sequence[Gpu], cpus: Sequence[int], count: int) -> list[tuple[int, ...]]:
    """Dealt one at a time, so that each GPU gets its nearest before any gets a far one."""
    uses = dict.fromkeys(cpus, 0)
    dealt: list[list[int]] = [[] for _ in gpus]
    for _ in range(count):
        for gpu, own in zip(gpus, dealt, strict=True):
            _, _, cpu = min((uses[c], c not in gpu.near_cpus, c) for c in cpus if c not in own)
            uses[cpu] += 1
            own.append(cpu)
    return [tuple(own) for own in dealt]
