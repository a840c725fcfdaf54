"""Divides cores, GPUs and memory into slots. Pure, so that any host can be tested on any other."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.cases import Case
from runner.analysis.runs.grouping import grouped
from runner.analysis.text import units
from runner.machine.cores import Core
from runner.machine.gpus import Gpu

# A GPU slot times on two cores, and uses the others to import for the next pairs.
_MOST_GPU_CORES = 8
# Below this many cases per slot, another slot's start-up costs more than it saves.
_LEAST_CASES = 4
_PAIR_MEMORY = 10**9
_USABLE_MEMORY = 0.85
# What a process takes of a GPU before its first tensor.
_CUDA_CONTEXT = 6 * 10**8
# Each holds a model twice, and how large that is shows only once it is built.
_SLOTS_FOR_STEP = 2
# More threads show little more of a million elements, and leave fewer teams.
_LARGEST_TEAM = 4


@dataclass(frozen=True)
class Slot:
    """`memory` is its share of the host's in bytes, of which `cache` may hold inputs.

    The `borrowed` CPUs are other slots', which rest while it measures on several threads.
    """

    name: str
    cpus: tuple[int, ...]
    gpu: Gpu | None = None
    memory: int = 0
    cache: int = 0
    borrowed: tuple[int, ...] = ()

    @property
    def team(self) -> tuple[int, ...]:
        return self.cpus + self.borrowed

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"

    def timing_cpus(self, threads: int) -> tuple[int, ...]:
        """On a GPU, the driver and autograd have threads of their own."""
        return self.team[: max(threads, 2 if self.gpu else 1)]

    def __str__(self) -> str:
        cpus = f"CPU{'s' if len(self.cpus) > 1 else ''} {','.join(map(str, self.cpus))}"
        return f"{self.name}: {cpus}" + (f" and {self.gpu.label}" if self.gpu else "")


@dataclass(frozen=True)
class Demand:
    """`memory` is what a slot needs for the largest case, and `gpu_inputs` are the bytes of the
    largest inputs on a GPU. None asks for as many as are free."""

    cpu_cases: int
    gpu_cases: int
    threads: int = 1
    memory: int = _PAIR_MEMORY
    cpu_workers: int | None = None
    num_gpus: int | None = None
    gpu_inputs: int = 0

    @classmethod
    def of(cls, cases: Sequence[Case], cpu_workers: int | None, num_gpus: int | None) -> "Demand":
        on_cpu = sum(case.device == "cpu" for case in cases)
        threads = max((case.threads for case in cases), default=1)
        memory = _PAIR_MEMORY + max(map(_memory, cases), default=0)
        on_gpu = len(cases) - on_cpu
        if any(case.load.is_spread for case in cases):
            on_cpu *= _SLOTS_FOR_STEP * _LEAST_CASES
            num_gpus = num_gpus or _SLOTS_FOR_STEP
        sizes = (sum(x.allocated for x in case.inputs) for case in cases if case.device != "cpu")
        return cls(on_cpu, on_gpu, threads, memory, cpu_workers, num_gpus, max(sizes, default=0))


def _memory(case: Case) -> int:
    """Both sides' inputs, and room for a copy and for outputs with 64-bit indices."""
    if case.device != "cpu":
        return 16 * case.elements
    return 2 * (sum(x.allocated for x in case.inputs) + 24 * case.elements)


def check_fit(demand: Demand, gpus: Sequence[Gpu]) -> None:
    for gpu in gpus:
        if gpu.memory is not None and _CUDA_CONTEXT + demand.gpu_inputs > gpu.memory:
            raise CannotMeasure(
                f"the largest inputs take {units.size(demand.gpu_inputs)}, and do not fit in the "
                f"{units.size(gpu.memory)} that {gpu.label} has free; --max-numel limits them"
            )


def divide(
    demand: Demand, cores: Sequence[Core], gpus: Sequence[Gpu], quota: float | None, memory: int
) -> tuple[list[Slot], list[str]]:
    """Slots from what is free, and a warning for each compromise."""
    warnings = []
    usable = len(cores) if quota is None else min(len(cores), max(demand.threads, int(quota)))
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
    both = 2 * (_CUDA_CONTEXT + 3 * demand.gpu_inputs)  # With a copy, and an output.
    if small := next((gpu for gpu in gpus if gpu.memory is not None and gpu.memory < both), None):
        warnings.append(
            f"both sides together may need {units.size(both)}, and {small.label} has "
            f"{units.size(small.memory or 0)} free; they take turns on any case that does not fit"
        )
    if workers * demand.threads > spare:
        free = units.plural(usable, "free core")
        warnings.append(f"{workers + len(gpus)} slots share {free}, which adds noise")

    share = memory // max(1, workers + len(gpus))
    cache = max(0, min(share - demand.memory, share // 2))
    near = _near_cpus(gpus, cores, each_gpu, demand.threads)
    slots = [Slot(f"gpu{n}", near[n], gpu, share, cache) for n, gpu in enumerate(gpus)]
    taken = set(itertools.chain(*near))
    rest = [core for core in cores if core.cpu not in taken]
    shared = [core for core in cores if core.cpu in taken] if len(rest) < demand.threads else []
    groups = _groups(rest + shared, demand.threads)
    if not demand.cpu_workers:
        workers = min(workers, max(1, len(_within_nodes(rest, demand.threads))))
    for number, group in zip(range(workers), itertools.cycle(groups)):
        slots.append(Slot(f"cpu{number}", group, None, share, cache))
    nodes = {core.cpu: core.node for core in cores}
    if any(len({nodes[cpu] for cpu in slot.timing_cpus(demand.threads)}) > 1 for slot in slots):
        warnings.append("a slot spans several NUMA nodes, which adds noise")
    return _in_teams(slots, nodes), warnings


def _in_teams(slots: Sequence[Slot], nodes: Mapping[int, int]) -> list[Slot]:
    """The first of each few CPU slots of one node can borrow the cores of the others."""
    single = dict.fromkeys(own.cpus[0] for own in slots if len(own.cpus) == 1 and not own.gpu)
    by_node = grouped(single, nodes.__getitem__).values()
    size = min(_LARGEST_TEAM, max(map(len, by_node), default=1))
    lent = {team[:1]: team[1:] for cpus in by_node for team in _chunks(cpus, size)}
    return [own if own.gpu else replace(own, borrowed=lent.pop(own.cpus, ())) for own in slots]


def _within_nodes(cores: Sequence[Core], size: int) -> list[tuple[int, ...]]:
    """As many groups of CPUs as fit, each within one NUMA node."""
    nodes = dict.fromkeys(core.node for core in cores)
    by_node = ([core.cpu for core in cores if core.node == node] for node in nodes)
    return [group for cpus in by_node for group in _chunks(cpus, size)]


def _groups(cores: Sequence[Core], size: int) -> list[tuple[int, ...]]:
    """Those within a node, and then those of the cores that are left over."""
    within = _within_nodes(cores, size)
    used = set(itertools.chain(*within))
    return within + _chunks([core.cpu for core in cores if core.cpu not in used], size)


def _chunks(cpus: Sequence[int], size: int) -> list[tuple[int, ...]]:
    return list(zip(*[iter(cpus)] * size, strict=False))


def _near_cpus(
    gpus: Sequence[Gpu], cores: Sequence[Core], count: int, least: int
) -> list[tuple[int, ...]]:
    """Dealt one at a time, so that each GPU gets its nearest before any gets a far one. Beyond the
    `least`, a slot takes fewer cores sooner than those of a second node."""
    uses = dict.fromkeys(cores, 0)
    dealt: list[list[Core]] = [[] for _ in gpus]

    def rank(gpu: Gpu, own: list[Core], core: Core) -> tuple[int, bool, bool, Core]:
        is_apart = bool(own) and core.node != own[0].node
        return uses[core], is_apart, core.cpu not in gpu.near_cpus, core

    for _ in range(count):
        for gpu, own in zip(gpus, dealt, strict=True):
            _, is_apart, _, core = min(rank(gpu, own, core) for core in cores if core not in own)
            if len(own) < least or not is_apart:
                uses[core] += 1
                own.append(core)
    return [tuple(core.cpu for core in own) for own in dealt]
