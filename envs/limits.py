"""What this process's control groups allow it, in either cgroup version."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path("/")


def read(path: Path) -> str:
    """A kernel file's text, or nothing where it does not exist."""
    with suppress(OSError):
        return path.read_text().strip()
    return ""


def groups(controller: str, root: Path = ROOT) -> Iterator[Path]:
    """This process's group and its ancestors, whose limits apply too."""
    for line in read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, own = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def cpu_quota(root: Path = ROOT) -> float | None:
    """How many cores' worth of time may be used before every thread is stalled."""
    quotas = []
    for group in groups("cpu", root):
        version_1 = [read(group / "cpu.cfs_quota_us"), read(group / "cpu.cfs_period_us")]
        quota, period = read(group / "cpu.max").split() or version_1
        if quota.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def usable_cpus(root: Path = ROOT) -> int:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return max(1, int(min(len(allowed) or os.cpu_count() or 1, cpu_quota(root) or math.inf)))


def counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, read(path).splitlines())}


def free_memory(root: Path = ROOT) -> int:
    free = [psutil.virtual_memory().available]
    for group in groups("memory", root):
        limit = read(group / "memory.max") or read(group / "memory.limit_in_bytes")
        if limit.isdigit():
            used = read(group / "memory.current") or read(group / "memory.usage_in_bytes") or 0
            stat = counters(group / "memory.stat")
            reclaimable = stat.get("inactive_file", 0) + stat.get("active_file", 0)
            free.append(int(limit) - int(used) + reclaimable)
    return min(free)
