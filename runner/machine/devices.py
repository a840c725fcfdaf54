"""Which of the devices that a run could use it will use, and what it then says of the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.text import units
from runner.machine.gpus import Inventory, discover


@dataclass(frozen=True)
class WantedDevices:
    """Those that the cases could run on, and those of them that the user asked for by name."""

    possible: Sequence[str]
    asked: Sequence[str] = ()


@dataclass(frozen=True)
class Devices:
    """With `needs_gpu`, a run that cannot use one fails, instead of measuring the CPU alone.

    `lacks_gpu` if cases were left out because the host has none, which matters only to a build
    that could use one.
    """

    names: list[str]
    inventory: Inventory
    needs_gpu: bool
    lacks_gpu: bool = False


def one_device(wanted: WantedDevices, num_gpus: int | None) -> WantedDevices:
    """For a model: the one that was asked for, or else a GPU if the host has one."""
    if len(wanted.possible) == 1:
        return wanted
    has_gpu = num_gpus != 0 and (num_gpus or not all(gpu.fault for gpu in discover().gpus))
    return WantedDevices(["cuda" if has_gpu else "cpu"])


def choose_devices(
    wanted: WantedDevices,
    num_gpus: int | None,
    cpu_workers: int | None,
    note: Callable[[str], None],
) -> Devices:
    names, asked = list(wanted.possible), wanted.asked
    limits = (("cuda", num_gpus, "--num-gpus"), ("cpu", cpu_workers, "--cpu-workers"))
    for device, count, flag in limits:
        if count == 0 and device in names:
            names.remove(device)
            if device in asked or not names:
                raise UserError(f"{flag} 0 leaves no slot for the {device} cases; see --device")
            note(f"the {'GPU' if device == 'cuda' else 'CPU'} part did not run: {flag} is 0")
    if "cuda" not in names:
        if num_gpus:
            raise UserError(f"--num-gpus {num_gpus} was given, but no case runs on a GPU")
        return Devices(names, Inventory(), False)
    inventory = discover()
    needs_gpu = bool(num_gpus) or "cuda" in asked or names == ["cuda"]
    if num_gpus and num_gpus > len(inventory.gpus):
        raise CannotMeasure(f"{units.plural(num_gpus, 'GPU')} asked for, but found: {inventory}")
    if all(gpu.fault for gpu in inventory.gpus):
        if needs_gpu:
            raise CannotMeasure(
                f"these cases need a GPU, but found: {inventory}. --device cpu runs them on the CPU"
            )
        if inventory.gpus:
            note(f"the GPU part did not run: found {inventory}")
        names.remove("cuda")
    return Devices(names, inventory, needs_gpu, lacks_gpu=not inventory.gpus)
