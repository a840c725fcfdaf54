"""Which GPUs this process may use, and whether they are idle."""

import os
import re
import time
from dataclasses import dataclass, replace
from typing import Any

import pynvml

from runner.analysis.errors import UserError
from runner.envs.build.preflight import CardModel
from runner.machine import nvml
from runner.machine.nvml import GpuLost, ask

_BUSY_PERCENT = 10
# Utilisation is averaged over up to a second, so it outlives the process that caused it.
_UTILISATION_LAG = 1.1


@dataclass(frozen=True)
class Gpu:
    """A card, or a MIG instance of the card `card_uuid`. `fault` is why it cannot be used.

    `memory` was free, and `graphics` processes were there, when it was discovered.
    """

    index: int
    uuid: str = ""
    card_uuid: str = ""
    name: str = "unknown"
    near_cpus: frozenset[int] = frozenset()
    exclusive: bool = False
    fault: str | None = None
    mig_path: str = ""
    capability: tuple[int, int] | None = None
    memory: int | None = None
    graphics: int = 0

    @property
    def label(self) -> str:
        return f"GPU {self.index} ({self.name}{', ' if self.uuid else ''}{self.uuid[:12]})"

    def answers_to(self, uuid: str) -> bool:
        """torch gives UUIDs without their prefix, and a MIG instance may give its card's."""
        return any(own.endswith(uuid) for own in (self.uuid, self.card_uuid))


@dataclass(frozen=True)
class Inventory:
    gpus: tuple[Gpu, ...] = ()
    remark: str = ""

    def __str__(self) -> str:
        labels = (f"{gpu.label}: {gpu.fault}" if gpu.fault else gpu.label for gpu in self.gpus)
        return "; ".join(filter(None, (", ".join(labels) or "no GPU", self.remark)))


def discover() -> Inventory:
    """The devices that CUDA_VISIBLE_DEVICES leaves, by CUDA's own rules. NVML ignores the mask."""
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    if reason := nvml.unavailable():
        return Inventory(remark=reason)
    found = [_card(index) for index in range(ask(pynvml.nvmlDeviceGetCount) or 0)]
    if mask is None:
        return Inventory(tuple(device for card in found for device in card))
    remark = f"CUDA_VISIBLE_DEVICES is {mask!r}"
    chosen: list[Gpu] = []
    for entry in mask.split(","):
        devices = _named(entry.strip(), found)
        if not devices:  # An invalid entry ends the list.
            break
        if set(devices) & set(chosen):
            return Inventory(remark=f"{remark}, which repeats a device")
        chosen += devices
    return Inventory(tuple(chosen), remark)


def cards() -> list[CardModel]:
    """The models that a build for this host must support."""
    known = (CardModel(gpu.name, gpu.capability) for gpu in discover().gpus if gpu.capability)
    return list(dict.fromkeys(known))


def _named(entry: str, cards: list[list[Gpu]]) -> list[Gpu]:
    if entry.isdigit():
        _check_order_is_known(cards)
        return cards[int(entry)] if int(entry) < len(cards) else []
    if re.match("MIG-.", entry):
        migs = [gpu for card in cards for gpu in card if gpu.mig_path]
        matches = [[mig] for mig in migs if mig.uuid.startswith(entry) or mig.mig_path == entry]
    elif entry.startswith("GPU-"):
        matches = [card for card in cards if card[0].card_uuid.startswith(entry)]
    else:
        return []
    return matches[0] if len(matches) == 1 else []


def _check_order_is_known(cards: list[list[Gpu]]) -> None:
    """CUDA numbers the fastest card first and NVML goes by bus, which agree for equal cards."""
    models = {card[0].name.partition(" MIG")[0] for card in cards if card[0].uuid}
    if len(models) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        raise UserError(
            "CUDA_VISIBLE_DEVICES holds indices, which are ambiguous among different cards "
            f"({', '.join(sorted(models))}); give UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
        )


def _card(index: int) -> list[Gpu]:
    """The card, or its MIG instances."""
    try:
        card = ask(pynvml.nvmlDeviceGetHandleByIndex, index)
        uuid = card and ask(pynvml.nvmlDeviceGetUUID, card)
        if not uuid:
            return [Gpu(index, fault="the driver gives no access to it")]
        mode = ask(pynvml.nvmlDeviceGetComputeMode, card)
        words = ask(pynvml.nvmlDeviceGetCpuAffinity, card, (os.cpu_count() or 1) // 64 + 1) or []
        gpu = Gpu(
            index,
            uuid,
            card_uuid=uuid,
            name=ask(pynvml.nvmlDeviceGetName, card) or "unknown",
            near_cpus=frozenset(n for n in range(64 * len(words)) if words[n // 64] >> n % 64 & 1),
            exclusive=mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
            fault="compute is prohibited" if mode == pynvml.NVML_COMPUTEMODE_PROHIBITED else None,
            capability=ask(pynvml.nvmlDeviceGetCudaComputeCapability, card),
            memory=nvml.free_memory(card),
            graphics=present.graphics if (present := nvml.processes(card)) else 0,
        )
        if not (ask(pynvml.nvmlDeviceGetMigMode, card) or [0])[0]:
            return [gpu]
        return _instances(gpu, card) or [replace(gpu, fault="MIG is on, with no instance")]
    except GpuLost as error:
        return [Gpu(index, fault=f"lost ({error})")]


def _instances(gpu: Gpu, card: Any) -> list[Gpu]:
    instances = []
    for index in range(ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0):
        instance = ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, index)
        if uuid := instance and ask(pynvml.nvmlDeviceGetUUID, instance):
            outer = ask(pynvml.nvmlDeviceGetGpuInstanceId, instance)
            inner = ask(pynvml.nvmlDeviceGetComputeInstanceId, instance)
            name = ask(pynvml.nvmlDeviceGetName, instance) or gpu.name
            path = f"MIG-{gpu.uuid}/{outer}/{inner}"
            memory = nvml.free_memory(instance)
            instances.append(replace(gpu, uuid=uuid, name=name, mig_path=path, memory=memory))
    return instances


def why_busy(gpu: Gpu) -> str | None:
    """Asked before any worker starts. In a container, only utilisation may give others away.

    A desktop never leaves, so it makes a card busy only while it uses it.
    """
    try:
        device = nvml.handle(gpu.uuid)
        if (found := nvml.processes(device)) and found.compute:
            noun = "processes" if found.compute > 1 else "process"
            return f"busy with {found.compute} other {noun}"
        if _utilisation(device) > _BUSY_PERCENT:
            time.sleep(_UTILISATION_LAG)
            if (percent := _utilisation(device)) > _BUSY_PERCENT:
                return f"busy ({percent}% utilised)"
    except GpuLost as error:
        return f"lost ({error})"
    return None


def _utilisation(device: Any) -> int:
    rates = ask(pynvml.nvmlDeviceGetUtilizationRates, device)
    return int(rates.gpu) if rates else 0
