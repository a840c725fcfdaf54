"""A host's part in one run: a Dask actor that holds the host's locks and slots."""

import asyncio
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.envs import fingerprint
from runner.envs.tools.janitor import scratch_folder
from runner.hosts.interface import Booking, Work
from runner.hosts.local import LocalHost, LocalReservation
from runner.schedule.orders import SlotOrder
from runner.schedule.slot_process import Retired, SlotProcess
from runner.settings import Resources, Settings
from runner.sides.worker_process import log_tail

# Taken on import, as a Dask worker keeps the code that it first imported.
_SOURCE = sorted(Path(__file__).parents[1].glob("[a-z]*"))
VERSION = fingerprint.digest(map(str, _SOURCE))
_agents: dict[str, "Agent"] = {}


@dataclass(frozen=True)
class Reply:
    """Dask carries it as one object, so that no list or tuple in it changes its type."""

    value: Any
    warnings: Sequence[str] = ()


class _Relay:
    """Progress goes out at once, as Dask's events. Warnings must not come late, and so wait for
    the answer that they belong to."""

    def __init__(self, topic: str) -> None:
        from distributed import get_worker

        self._worker, self._topic = get_worker(), topic
        self.warnings: list[str] = []

    def say(self, text: str) -> None:
        self._worker.log_event(self._topic, ["say", text])

    def stage(self, name: str) -> None:
        self._worker.log_event(self._topic, ["stage", name])

    def warn(self, text: str) -> None:
        self.warnings.append(text)


class Agent:
    """A run has `call` carry out the plain methods, in the order in which they stand here."""

    _host: LocalHost
    _reserved: LocalReservation
    _logs: Path

    def __init__(self, name: str) -> None:
        # The nanny starts its worker as a daemon, which multiprocessing allows no children.
        multiprocessing.current_process().daemon = False
        self._relay, self._stack = _Relay(name), ExitStack()
        # Dask has one thread for all actors, and another run's may be waiting for these cores.
        self._thread = ThreadPoolExecutor(1)
        self._slots: dict[str, SlotProcess] = {}
        _agents[name] = self

    async def call(self, method: Callable[..., Any], *arguments: Any) -> Reply:
        value = await asyncio.wrap_future(self._thread.submit(method, self, *arguments))
        warnings, self._relay.warnings = self._relay.warnings, []
        return Reply(value, warnings)

    async def order(self, slot: str, order: SlotOrder) -> None:
        with suppress(OSError):  # `answers` reports a dead slot.
            await asyncio.to_thread(self._slots[slot].connection.send, order)

    async def answers(self, slot: str) -> Reply:
        """All that the slot has to say, once it has anything."""
        connection, loop = self._slots[slot].connection, asyncio.get_running_loop()
        ready, messages = asyncio.Event(), []
        try:
            loop.add_reader(descriptor := os.dup(connection.fileno()), ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(descriptor)
                os.close(descriptor)
            while connection.poll():
                messages.append(connection.recv())
        except (EOFError, OSError):
            messages.append(Retired("its process died"))
        return Reply(messages)

    def version(self) -> str:
        return VERSION

    def begin(self, settings: Settings, resources: Resources, prefix: str, sharers: int) -> None:
        self._logs = self._stack.enter_context(scratch_folder())
        self._host = LocalHost(
            settings, resources, self._relay, self._stack, prefix, sharers, _set_by_nanny()
        )

    def on_host(self, method: Callable[..., object], *arguments: Any) -> object:
        return method(self._host, *arguments)

    def reserve(self, work: Work) -> Booking:
        self._reserved = self._host.reserve(work)
        return self._reserved.booking

    def start(self) -> None:
        self._slots = {process.slot.name: process for process in self._reserved.start(self._logs)}

    def check_builds(self) -> None:
        self._reserved.check_builds()

    def noise(self) -> list[str]:
        return self._reserved.noise()

    def stop(self) -> dict[str, str]:
        """Ends the slots, and returns the ends of their workers' logs."""
        for process in self._slots.values():
            process.stop()
        return {log.name: log_tail(log) for log in self._logs.iterdir()}

    def release(self) -> None:
        self._stack.close()

    def end(self) -> None:
        self._thread.submit(self.release)
        self._thread.shutdown()


def attend(name: str, lease: Any) -> None:
    """A task that lasts for as long as the run holds its lease, which lapses if the run is killed.

    To Dask it is work in progress. So the cluster is not idle, and `adapt` leaves this host alone.
    """
    from distributed import secede

    secede()
    try:
        with lease:
            pass
    finally:
        _agents.pop(name).end()


def _set_by_nanny() -> list[str]:
    """`MALLOC_TRIM_THRESHOLD_` among them makes a call that allocates many times slower."""
    import dask

    given = {"PYTHONHASHSEED": 6640, **dask.config.get("distributed.nanny.pre-spawn-environ")}
    return [name for name, value in given.items() if os.environ.get(name) == str(value)]
