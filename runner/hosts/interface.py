"""What a comparison needs of the hosts that it measures on: this one, or a cluster's."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from runner.analysis.runs.cases import Case
from runner.analysis.runs.manifest import Host, Side
from runner.envs.environment import Environment
from runner.machine.devices import WantedDevices
from runner.machine.slots import Demand, Slot
from runner.schedule.slot_process import SlotLink
from runner.settings import Resources, Settings
from runner.sides.launch import Launch

T = TypeVar("T")


class Messages(Protocol):
    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def stage(self, name: str) -> None:
        """Names what the run is doing from now on."""


@dataclass(frozen=True)
class Site:
    """The two sides on one host. `jobs` are the processes to use there, if the user has said."""

    launches: Sequence[Launch]
    environments: Sequence[Environment]
    jobs: int | None
    messages: Messages


@dataclass(frozen=True)
class Work:
    """What slots are wanted for. A busy host is waited for, for up to `patience` seconds.

    With `bare_slots`, those are reserved, and no worker is started in them. If it
    `compares_code`, the slots learn which of it only new has.
    """

    library: str
    devices: WantedDevices
    cases: Sequence[Case]
    patience: float
    least_cores: int = 1
    gpu_advice: str = ""
    bare_slots: Demand | None = None
    compares_code: bool = False


@dataclass(frozen=True)
class Booking:
    """Slots that both sides can use, and the sides as they showed themselves there."""

    slots: list[Slot]
    ref: Side
    new: Side
    host: Host


class Reservation(Protocol):
    """Slots that are this run's until it ends."""

    @property
    def booking(self) -> Booking: ...

    def start(self, logs: Path) -> Sequence[SlotLink]: ...

    def check_builds(self) -> None:
        """Raises if a side's code is no longer what the booking describes."""

    def noise(self) -> list[str]: ...


class Hosts(Protocol):
    """Hosts that have both environments. Only `reserve` changes anything."""

    def shared_library(self, candidates: Sequence[str]) -> str: ...

    def inspect(self, look: Callable[[Site], T]) -> T:
        """What `look` finds in the sides. It may be pickled, to run on another host."""

    def usable_devices(self, wanted: WantedDevices) -> list[str]: ...

    def reserve(self, work: Work) -> Reservation: ...


# The stack releases what the hosts hold.
OpenHosts = Callable[[Settings, Resources, Messages, ExitStack], Hosts]
