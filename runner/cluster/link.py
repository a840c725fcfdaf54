"""The run's hold on one host's agent."""

import asyncio
import multiprocessing
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from runner.analysis.errors import CannotMeasure, UserError
from runner.cluster.agent import Agent, attend
from runner.cluster.connection import DaskWorker
from runner.hosts.interface import Messages
from runner.machine.slots import Slot
from runner.schedule.slot_process import Retired

# For an agent to give its host back, before the run leaves that to its lease.
_RELEASING = 10


class HostLost(CannotMeasure):
    pass


class RemoteSlot:
    """To the scheduler, it is what a slot's own process is."""

    def __init__(self, slot: Slot, connection: Connection, stop: Callable[[], None]) -> None:
        self.slot, self.connection, self._stop = slot, connection, stop

    def stop(self) -> None:
        self.connection.close()

    def join(self) -> None:
        self._stop()


class Link:
    """Any failure ends it for good, so that work which has moved to another host cannot come back
    from this one."""

    def __init__(self, client: Any, worker: DaskWorker, lease: Any, messages: Messages) -> None:
        self.name, self.sharers = worker.name, worker.sharers
        self._client, self._messages = client, messages
        self._lost: Future[HostLost] = Future()
        name, there = f"runner-{uuid.uuid4().hex}", {"workers": [worker.address], "pure": False}
        client.subscribe_topic(name, self._tell)
        client.subscribe_topic(worker.address, self._watch)
        made = client.submit(Agent, name, actor=True, **there)
        self._agent = self._result(self._later(asyncio.to_thread(made.result)))
        if not self._lost.done():
            self._attending = client.submit(attend, name, lease, **there)
        self._made = made  # Dask drops an actor whose future is gone.

    def ask(self, method: Callable[..., object], *arguments: Any) -> Callable[[], Any]:
        """Gives a function that waits for the answer. An error is returned, not raised."""
        asked = self._send("call", method, *arguments)

        def answer() -> Any:
            if isinstance(reply := self._result(asked), UserError):
                return reply
            for warning in reply.warnings:
                self._messages.warn(f"{self.name}: {warning}")
            return reply.value

        return answer

    def attach(self, slot: Slot, stop: Callable[[], None]) -> RemoteSlot:
        theirs, ours = multiprocessing.Pipe()
        for carry in (self._carry_orders, self._carry_answers):
            threading.Thread(target=carry, args=[slot.name, ours], daemon=True).start()
        return RemoteSlot(slot, theirs, stop)

    def end(self) -> None:
        wait([self._send("call", Agent.release), self._lost], _RELEASING, FIRST_COMPLETED)

    def _carry_orders(self, slot: str, connection: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._result(self._send("order", slot, connection.recv()))

    def _carry_answers(self, slot: str, connection: Connection) -> None:
        message = None
        with suppress(OSError):
            while not isinstance(message, Retired):
                reply = self._result(self._send("answers", slot))
                for message in [Retired(str(reply))] if self._lost.done() else reply.value:
                    connection.send(message)

    def _send(self, method: str, *arguments: Any) -> "Future[Any]":
        async def call() -> Any:
            return await getattr(self._agent, method)(*arguments)

        return self._lost if self._lost.done() else self._later(call())

    def _later(self, coroutine: Any) -> "Future[Any]":
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _result(self, future: "Future[Any]") -> Any:
        wait([future, self._lost], return_when=FIRST_COMPLETED)
        if not self._lost.done():
            try:
                return future.result()
            except UserError as error:
                return error
            except Exception as error:  # Dask reports a lost worker in many ways.
                self._lose(f"its host was lost ({type(error).__name__}: {error})")
        return self._lost.result()

    def _lose(self, reason: str) -> None:
        with suppress(InvalidStateError):
            self._lost.set_result(HostLost(reason))

    def _tell(self, event: tuple[float, list[str]]) -> None:
        kind, text = event[1]
        (self._messages.say if kind == "say" else self._messages.stage)(f"{self.name}: {text}")

    def _watch(self, event: tuple[float, dict[str, Any]]) -> None:
        if event[1].get("action") == "remove-worker":
            self._lose("its host was lost (Dask removed its worker)")
