"""Questions to the NVIDIA driver. Nothing here changes a device's settings."""

from collections.abc import Callable
from functools import cache
from typing import Any

import pynvml

from analysis.runs.records import GpuReading

# Idleness, and clocks that an administrator has set, are not slowdowns.
_SLOWDOWNS = {
    0x4: "power cap",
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


def handle(uuid: str) -> Any:
    found = None if unavailable() else ask(pynvml.nvmlDeviceGetHandleByUUID, uuid)
    if found is None:
        raise GpuLost("the driver no longer knows it")
    return found


def process_count(device: Any) -> int | None:
    """Counted, never matched by id: in a container the ids may be the host's."""
    processes = ask(pynvml.nvmlDeviceGetComputeRunningProcesses, device)
    return None if processes is None else len(processes)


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
    answers = (ask(each, *arguments) for each in functions)
    return next((each for each in answers if each is not None), None)
