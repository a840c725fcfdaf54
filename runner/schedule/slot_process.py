"""A slot's own process. It pins itself, and carries out the orders that it is sent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import NoReturn, Protocol

from runner.analysis.errors import UserError
from runner.machine import cores
from runner.machine.nvml import GpuLost
from runner.machine.slots import Slot
from runner.schedule.pair_pool import SlotConfig
from runner.schedule.slot_loop import SlotLoop
from runner.sides.worker_process import kill_workers


@dataclass(frozen=True)
class Retired:
    """The slot can measure no more, but the others can."""

    reason: str


class SlotLink(Protocol):
    """`connection` takes a SlotOrder, and gives its answers, a Retired or a UserError."""

    slot: Slot
    connection: Connection

    def stop(self) -> None: ...

    def join(self) -> None: ...


def stop_all(links: Sequence[SlotLink]) -> None:
    for link in links:
        link.stop()
    for link in links:
        link.join()


class SlotProcess:
    def __init__(self, slot: Slot, config: SlotConfig) -> None:
        self.slot = slot
        # Never fork: the child would inherit the locks, and NVML does not survive it.
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(slot, config, theirs), daemon=True)
        # Until it has its handlers, Ctrl-C would make the slot print a traceback.
        resource_tracker.ensure_running()  # It changes the mask when it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        self._process.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()

    def stop(self) -> None:
        self._process.terminate()

    def join(self) -> None:
        self._process.join(5)
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(slot: Slot, config: SlotConfig, connection: Connection) -> None:
    # The terminal signals the whole group, but what to do about that is the scheduler's business.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGTERM, _leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    threading.Thread(target=_leave_with_scheduler, daemon=True).start()
    cores.pin(os.getpid(), slot.cpus)
    loop = SlotLoop(slot, config)
    try:
        with suppress(EOFError, ConnectionError):
            try:
                while True:
                    for record in loop.answers(connection.recv()):
                        connection.send(record)
            except GpuLost as error:
                connection.send(Retired(f"it dropped out ({error})"))
            except UserError as error:
                connection.send(error)
    finally:
        kill_workers()


def _leave_with_scheduler() -> None:
    """Even `kill -9` closes the scheduler's end of this pipe."""
    scheduler = multiprocessing.parent_process()
    assert scheduler
    wait([scheduler.sentinel])
    _leave()


def _leave(*_: object) -> NoReturn:
    kill_workers()
    os._exit(0)
