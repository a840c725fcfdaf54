"""This machine: what it is, and what on it adds noise. Settings are only ever read."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from runner.analysis.runs.manifest import Host
from runner.envs.limits import ROOT, counters, cpu_quota, groups, read
from runner.envs.tools import commands
from runner.machine.cores import cores_of
from runner.machine.slots import Slot


def describe_host(slots: Sequence[Slot]) -> Host:
    return Host(
        name=platform.node(),
        system=f"{platform.system()} {platform.release()}",
        cpu=processor(next((slot.cpus[0] for slot in slots if slot.cpus), 0)),
        gpus=tuple(slot.gpu.name for slot in slots if slot.gpu),
        slots=tuple(map(str, slots)),
    )


def processor(cpu: int, root: Path = ROOT) -> str:
    """The model of one CPU. Arm's have numbers, and no name."""
    blocks = read(root / "proc/cpuinfo").split("\n\n")
    own = next(filter(re.compile(rf"processor\s*: {cpu}\n").match, blocks), blocks[0])
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", own, re.MULTILINE))
    if "CPU part" in facts:
        return f"Arm implementer {facts.get('CPU implementer')} part {facts['CPU part']}"
    if "model name" in facts:
        is_efficient = cores_of([cpu], root)[0].kind[0] < 0
        return str(facts["model name"]) + (" (efficiency cores)" if is_efficient else "")
    if sys.platform == "darwin":
        return commands.output(["sysctl", "-n", "machdep.cpu.brand_string"])
    return platform.processor() or platform.machine()


@dataclass(frozen=True)
class Activity:
    """Counters whose growth between two moments shows what disturbed the host."""

    total: float
    steal: float
    throttled: int
    load: float

    @classmethod
    def now(cls, root: Path = ROOT) -> "Activity":
        times = psutil.cpu_times()
        stats = (counters(group / "cpu.stat") for group in groups("cpu", root))
        stalls = (stat.get("nr_throttled", 0) for stat in stats)
        return cls(sum(times), getattr(times, "steal", 0.0), sum(stalls), os.getloadavg()[0])


def noise_sources(before: Activity, after: Activity, root: Path = ROOT) -> list[str]:
    """A line per source: its state, and what to do if it adds noise."""
    cpu = root / "sys/devices/system/cpu"
    governors = {read(file) for file in cpu.glob("cpu*/cpufreq/scaling_governor")}
    no_turbo, boost = read(cpu / "intel_pstate/no_turbo"), read(cpu / "cpufreq/boost")
    turbo = {"0": "on", "1": "off"}.get(no_turbo) or {"1": "on", "0": "off"}.get(boost)
    smt = {"1": "on", "0": "off"}.get(read(cpu / "smt/active"))
    steal = (after.steal - before.steal) / max(after.total - before.total, 1e-9)
    stalls, quota = after.throttled - before.throttled, cpu_quota(root)
    cpus = os.cpu_count() or 1
    throttling = f"{stalls} stalls under a quota of {quota:g} cores" if quota else "no quota"
    sources = [
        ("governor", ", ".join(sorted(governors)), bool(governors - {"performance"}),
         "clocks follow the load; use the performance governor"),
        ("turbo", turbo, turbo == "on", "clocks follow the temperature; turn it off"),
        ("SMT", smt, smt == "on", "other jobs can run on the slots' idle siblings"),
        ("load", f"{before.load:.1f} on {cpus} CPUs at the start", before.load > cpus / 4,
         "other jobs share caches and memory; stop them"),
        ("cgroup throttling", throttling, stalls > 0, "raise the quota, or lower --cpu-workers"),
        ("steal time", f"{steal:.1%}", steal > 0.005, "the hypervisor is busy; use another host"),
    ]  # fmt: skip
    return [
        f"{name}: {state or 'unknown'}{f' (adds noise: {advice})' if noisy else ''}"
        for name, state, noisy, advice in sources
    ]
