import itertools
import random

import psutil
import pytest

from runner.envs import limits
from runner.machine import claim, cores
from runner.machine.cores import Core
from runner.machine.gpus import Gpu, Inventory
from runner.machine.host import Activity, noise_sources, processor
from runner.machine.locks import Locks
from runner.machine.slots import Demand, divide

PLENTY = 10**12


def machine(count):
    return [Core(0, cpu, cpu) for cpu in range(count)]


def cards(count, near=lambda index: ()):
    return [Gpu(n, f"GPU-{n}", near_cpus=frozenset(near(n))) for n in range(count)]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_siblings_of_a_core_stay_idle(tmp_path):
    siblings = {0: "0,2", 1: "1,3", 2: "0,2", 3: "1,3"}
    write(
        tmp_path,
        {f"sys/devices/system/cpu/cpu{n}/topology/core_cpus_list": s for n, s in siblings.items()},
    )
    assert [core.cpu for core in cores.cores_of(range(4), tmp_path)] == [0, 1]
    assert cores.cores_of([3], tmp_path) == [Core(0, id=1, cpu=3)]


def test_gpus_get_near_cores_that_no_cpu_slot_uses():
    gpus = cards(4, lambda n: range(16, 32) if n < 2 else range(16))
    slots, warnings = divide(Demand(500, 500), machine(32), gpus, None, PLENTY)
    assert not warnings
    assert all(set(slot.cpus) <= slot.gpu.near_cpus for slot in slots if slot.gpu)
    used = [cpu for slot in slots for cpu in slot.cpus]
    assert len(used) == len(set(used)) == 31


def test_slots_share_cores_only_with_a_warning():
    rng = random.Random(0)
    for _ in range(300):
        count = rng.randint(1, 24)
        gpus = cards(rng.randint(0, 8))
        demand = Demand(
            rng.choice([0, 1, 500]) if gpus else 9, len(gpus), rng.randint(1, min(count, 4))
        )
        slots, warnings = divide(demand, machine(count), gpus, None, PLENTY)
        assert any(not slot.gpu for slot in slots) == bool(demand.cpu_cases)
        assert all(len(set(slot.cpus)) == len(slot.cpus) >= demand.threads for slot in slots)
        shared = any(set(a.cpus) & set(b.cpus) for a, b in itertools.combinations(slots, 2))
        assert shared == any("share" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("count", "quota", "expected"),
    [(1, None, 1), (2, None, 2), (64, 2.5, 2), (64, 0.5, 1), (8, None, 7)],
)
def test_the_number_of_cpu_slots_follows_the_cores_and_the_quota(count, quota, expected):
    assert len(divide(Demand(500, 0), machine(count), [], quota, PLENTY)[0]) == expected


def test_slots_stay_within_memory():
    slots, [warning] = divide(Demand(500, 0, memory=6 * 10**9), machine(16), [], None, 24 * 10**9)
    assert len(slots) == 3
    assert sum(6 * 10**9 + slot.cache for slot in slots) <= 24 * 10**9
    assert "largest case" in warning


def test_a_parent_groups_limits_count(tmp_path):
    write(tmp_path, {"proc/self/cgroup": "0::/jobs/mine\n"})
    limits_of = {"jobs/cpu.max": "150000 100000", "jobs/mine/cpu.max": "max 100000"}
    write(
        tmp_path / "sys/fs/cgroup",
        limits_of | {"jobs/memory.max": "5000", "jobs/memory.current": "2000"},
    )
    assert (limits.cpu_quota(tmp_path), limits.free_memory(tmp_path)) == (1.5, 3000)


def test_a_version_1_quota_counts(tmp_path):
    write(tmp_path, {"proc/self/cgroup": "3:cpu,cpuacct:/\n"})
    write(
        tmp_path / "sys/fs/cgroup/cpu,cpuacct",
        {"cpu.cfs_quota_us": "200000", "cpu.cfs_period_us": "100000"},
    )
    assert limits.cpu_quota(tmp_path) == 2


def test_two_claims_never_share_a_core():
    with Locks() as mine, Locks() as theirs:
        first = claim.try_claim(Demand(9, 0, cpu_workers=1), Inventory(), False, mine)
        second = claim.try_claim(Demand(500, 0), Inventory(), False, theirs)
    assert first.slots[0].cpus[0] not in [cpu for slot in second.slots for cpu in slot.cpus]


def test_where_pinning_does_not_exist_the_run_says_so(monkeypatch):
    monkeypatch.delattr(psutil.Process, "cpu_affinity", raising=False)
    with Locks() as locks:
        taken = claim.try_claim(Demand(9, 0), Inventory(), False, locks)
    cores.pin(psutil.Process().pid, taken.slots[0].cpus)
    assert "unpinned" in taken.warnings[-1]


def test_each_source_of_noise_is_named(tmp_path):
    settings = {
        "cpu0/cpufreq/scaling_governor": "powersave",
        "intel_pstate/no_turbo": "0",
        "smt/active": "1",
    }
    write(tmp_path / "sys/devices/system/cpu", settings)
    noisy = noise_sources(Activity(0, 0, 0, load=1e4), Activity(100, 3, 7, 0), tmp_path)
    assert len(noisy) == 6
    assert all("adds noise" in line for line in noisy)
    quiet = noise_sources(Activity(0, 0, 0, 0), Activity(100, 0, 0, 0), tmp_path / "nothing")
    assert "governor: unknown" in quiet
    assert not any("adds noise" in line for line in quiet)


def test_a_slot_stays_within_one_numa_node():
    two_nodes = [Core(cpu // 5, cpu, cpu) for cpu in range(10)]
    slots, warnings = divide(Demand(500, 0, threads=3), two_nodes, [], None, PLENTY)
    assert ([slot.cpus for slot in slots], warnings) == ([(0, 1, 2), (5, 6, 7)], [])
    [slot], _ = divide(Demand(0, 9), two_nodes, cards(1), None, PLENTY)
    assert slot.cpus == (0, 1, 2, 3, 4)
    assert "NUMA" in divide(Demand(9, 0, threads=6), two_nodes, [], None, PLENTY)[1][0]


def test_efficiency_cores_are_used_only_where_the_others_are_too_few(tmp_path):
    write(tmp_path, {"sys/devices/cpu_atom/cpus": "2-7", "sys/devices/system/cpu/cpu7/node1/a": ""})
    found = cores.cores_of(range(8), tmp_path)
    assert [core.node for core in found] == [0] * 7 + [1]
    assert [core.cpu for core in cores.of_one_kind(found, 1)] == [0, 1]
    assert [core.cpu for core in cores.of_one_kind(found, 4)] == [2, 3, 4, 5, 6, 7]


def test_arm_designs_are_told_apart(tmp_path):
    block = "processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n"
    write(tmp_path, {"proc/cpuinfo": f"{block.format(0, '0xd05')}\n{block.format(1, '0xd0b')}"})
    for cpu, (design, capacity) in enumerate((("0x412fd050", "400"), ("0x414fd0b0", "1024"))):
        facts = {"regs/identification/midr_el1": design, "cpu_capacity": capacity}
        write(tmp_path / f"sys/devices/system/cpu/cpu{cpu}", facts)
    assert [core.cpu for core in cores.of_one_kind(cores.cores_of([0, 1], tmp_path), 1)] == [1]
    assert [processor(cpu, tmp_path)[-5:] for cpu in (0, 1)] == ["0xd05", "0xd0b"]


@pytest.mark.all_cores
def test_a_slurm_job_keeps_to_its_share_where_nothing_makes_it(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    with Locks() as locks:
        assert len(claim.try_claim(Demand(500, 0), Inventory(), False, locks).slots) == 1
