"""Deals open cases to the slots, and alone writes what comes back."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Self

from analysis.errors import CannotMeasure, UserError
from analysis.runs.cases import Origin
from analysis.runs.run_folder import RunWriter
from runner.machine.slots import Slot
from runner.schedule.passes import Pass
from runner.schedule.progress import Forecast, Progress
from runner.schedule.slot_process import Retired, SlotLink, stop_all
from runner.timing.policy import Task, open_tasks


class Scheduler:
    def __init__(
        self,
        slots: Sequence[SlotLink],
        check_builds: Callable[[], None],
        writer: RunWriter,
        show: Callable[[Progress], None],
    ) -> None:
        self._links, self._check_builds = slots, check_builds
        self._writer, self._show = writer, show
        self._owed: dict[SlotLink, dict[str, Task]] = {each: {} for each in slots}
        self._homes: dict[str, str] = {}
        self._passes: dict[str, Pass] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop_all(self._links)

    def measure(
        self, deadline: float, origin: Origin = Origin.DRAWN, pause: float = math.inf
    ) -> bool:
        """Measure the run's cases of this origin until none is open. False if time ran out.

        No pass begins after `pause`, and a later call goes on from there.
        """
        forecast = Forecast(deadline)
        devices = {each.slot.device for each in self._owed}
        stranded: set[str] = set()
        while True:
            if between_passes := {each for each in devices if self._is_between_passes(each)}:
                tasks = open_tasks(self._writer.run, origin) if time.monotonic() < pause else []
                for device in between_passes:
                    own = [each for each in tasks if each.case.device == device]
                    forecast.begin_pass(device, own)
                    if own and self._slots(device):
                        self._passes[device] = Pass(own, self._slots(device), self._homes)
                    else:
                        devices.remove(device)
                        stranded |= {device} if own else set()
            if not devices:
                break
            if time.monotonic() >= deadline:
                self._check_builds()
                return False
            self._deal()
            self._collect(min(60, deadline - time.monotonic()), forecast)
        self._check_builds()
        if stranded:
            raise CannotMeasure(
                f"no {' or '.join(stranded)} slot is left; add --resume to go on later"
            )
        return True

    def _slots(self, device: str) -> list[Slot]:
        return [each.slot for each in self._owed if each.slot.device == device]

    def _is_between_passes(self, device: str) -> bool:
        if any(owed for each, owed in self._owed.items() if each.slot.device == device):
            return False
        return not (self._passes.get(device) and self._slots(device))

    def _deal(self) -> None:
        for process, owed in self._owed.items():
            if not owed and (current := self._passes.get(process.slot.device)):
                batch = current.take(process.slot)
                owed.update((task.case.id, task) for task in batch.tasks)
                with suppress(OSError):  # A dead slot is noticed when its answer is due.
                    process.connection.send(batch)

    def _collect(self, timeout: float, forecast: Forecast) -> None:
        busy = [each for each, owed in self._owed.items() if owed]
        ready = wait([each.connection for each in busy], timeout)
        for process in (each for each in busy if each.connection in ready):
            try:
                message = process.connection.recv()
            except (EOFError, OSError):
                message = Retired("its process died")
            if isinstance(message, UserError):
                raise message
            if isinstance(message, Retired):
                self._retire(process, message.reason)
            else:
                self._writer.append(message)
                self._homes[message.case] = process.slot.name
                self._show(forecast.finish(self._owed[process].pop(message.case)))

    def _retire(self, process: SlotLink, reason: str) -> None:
        slot = process.slot
        self._passes[slot.device].give_back(slot, self._owed.pop(process).values())
        heirs = "; the other slots took its work" if self._slots(slot.device) else ""
        self._writer.note(f"slot {slot} was given up: {reason}{heirs}")
