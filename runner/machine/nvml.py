"""Questions to the NVIDIA driver. Nothing here changes a device's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pynvml

from runner.analysis.runs.records import GpuReading

# Idleness, and clocks that an administrator has set, are not slowdowns.
POWER_CAP = "power cap"
_SLOWDOWNS = {
    0x4: POWER_CAP,
    0x8: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "thermal slowdown",
    0x80: "power brake",
}
_LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)


class GpuLost(Exception):
    pass


@cache
def unavailable() -> str | None:
    """Start NVML, or say why it cannot be."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return f"no usable NVIDIA driver ({error})"
    return None


def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """The answer, or None if the driver has none."""
    try:
        return function(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LOST:
            raise GpuLost(str(error)) from None
        return None
    except pynvml.NVMLLibraryMismatchError:  # The driver is older than the function.
        return None


def handle(uuid: str) -> Any:
    found = None if unavailable() else ask(pynvml.nvmlDeviceGetHandleByUUID, uuid)
    if found is None:
        raise GpuLost("the driver no longer knows it")
    return found


@dataclass(frozen=True)
class Processes:
    """Counted, never matched with ours by id: in a container the ids may be the host's.

    `compute` has the clients of an MPS server, and not the server, which is idle without them.
    `graphics` are those of a desktop, which may compute too.
    """

    compute: int
    graphics: int

    @property
    def total(self) -> int:
        return self.compute + self.graphics


def processes(device: Any) -> Processes | None:
    compute, graphics, clients = (
        _first([f"Get{kind}RunningProcesses{version}" for version in ("", "_v2")], device)
        for kind in ("Compute", "Graphics", "MPSCompute")
    )
    if compute is None:
        return None
    drawing = [process.pid for process in graphics or ()]
    computing = (process.pid for process in compute)
    own = [pid for pid in computing if pid not in drawing and not _is_mps(pid)]
    served = [client for client in clients or () if client.pid not in own]
    return Processes(len(own) + len(served), len(drawing))


def _is_mps(pid: int) -> bool:
    return str(ask(pynvml.nvmlSystemGetProcessName, pid)).endswith("nvidia-cuda-mps-server")


def free_memory(device: Any) -> int | None:
    memory = ask(pynvml.nvmlDeviceGetMemoryInfo, device)
    return int(memory.free) if memory else None


def reading(card: Any, foreign_processes: int | None) -> GpuReading:
    reasons = _first(["GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons"], card)
    names = {name for bit, name in _SLOWDOWNS.items() if bit & (reasons or 0)}
    return GpuReading(
        clock_mhz=ask(pynvml.nvmlDeviceGetClockInfo, card, pynvml.NVML_CLOCK_SM),
        celsius=_first(["GetTemperatureV", "GetTemperature"], card, pynvml.NVML_TEMPERATURE_GPU),
        slowdowns=None if reasons is None else tuple(sorted(names)),
        foreign_processes=foreign_processes,
    )


def _first(names: list[str], *arguments: Any) -> Any:
    """Old drivers lack a function's new name, and CUDA 14 drops the old one."""
    functions = filter(None, (getattr(pynvml, f"nvmlDevice{name}", None) for name in names))
    answers = (ask(function, *arguments) for function in functions)
    return next((answer for answer in answers if answer is not None), None)
