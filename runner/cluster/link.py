"""The run's end of the line to one host's agent."""

import multiprocessing
import pickle
import queue
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from analysis.errors import CannotMeasure
from runner.cluster import on_worker
from runner.cluster.agent import SILENCE, Message
from runner.comparison.display import Messages
from runner.machine.slots import Slot
from runner.schedule.slot_process import Retired

# How long the scheduler gets to answer a slot, before the next exchange leaves without its batch.
_TURNAROUND = 0.02


class HostLost(CannotMeasure):
    pass


class RemoteSlot:
    """To the scheduler, it is what a slot's own process is."""

    def __init__(self, slot: Slot, connection: Connection, stop: Callable[[], None]) -> None:
        self.slot, self.connection, self._stop = slot, connection, stop

    def stop(self) -> None:
        self.connection.close()  # First, so that the link is never stuck on a full pipe.

    def join(self) -> None:
        self._stop()


class Link:
    """A thread carries every message once and in order. Any failure ends the link for good, so
    that work which has moved to another host cannot come back from this one."""

    def __init__(self, client: Any, address: str, name: str, messages: Messages) -> None:
        self.name = name
        self.lost: HostLost | None = None
        self._client, self._address = client, address
        self._tell = {"say": messages.say, "warn": messages.warn, "stage": messages.stage}
        self._run = uuid.uuid4().hex
        self._outbox: queue.Queue[Message] = queue.Queue()
        self._answers: queue.Queue[Any] = queue.Queue()
        self._slots: dict[Connection, str] = {}
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def ask(self, method: Callable[..., object], *arguments: Any) -> None:
        """Have the agent call a method of its own."""
        self._outbox.put(Message("call", (method, arguments)))

    def answer(self) -> Any:
        """To the oldest call. An error is returned, not raised."""
        answer = self._answers.get()
        if isinstance(answer, HostLost):
            self._answers.put(answer)
        return answer

    def attach(self, slot: Slot, stop: Callable[[], None]) -> RemoteSlot:
        theirs, ours = multiprocessing.Pipe()
        self._slots = {**self._slots, ours: slot.name}
        if self.lost:
            ours.send(Retired(str(self.lost)))
        return RemoteSlot(slot, theirs, stop)

    def end(self) -> None:
        self._outbox.put(Message("end"))
        self._thread.join(5)

    def _carry(self) -> None:
        try:
            self._on_worker(on_worker.launch)
            while True:
                sent = list(map(pickle.dumps, self._outgoing()))
                for data in self._on_worker(on_worker.exchange, sent):
                    self._deliver(pickle.loads(data))
        except Exception as error:  # Dask reports a lost worker in many ways.
            lacks = isinstance(error, ModuleNotFoundError)
            self.lost = HostLost(
                f"runner is not installed beside its Dask worker ({error})"
                if lacks
                else f"its host was lost ({type(error).__name__})"
            )
        self._answers.put(self.lost)
        for name in self._slots.values():
            self._deliver(Message(name, Retired(str(self.lost))))

    def _on_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        options = {"workers": [self._address], "callback_timeout": SILENCE}
        return self._client.run(function, self._run, *arguments, **options)[self._address]

    def _outgoing(self) -> list[Message]:
        ready = wait(list(self._slots), _TURNAROUND)
        messages = [self._outbox.get() for _ in range(self._outbox.qsize())]
        for connection, name in self._slots.items():
            try:
                if connection in ready:
                    messages.append(Message(name, connection.recv()))
            except (EOFError, OSError):
                self._slots = {k: v for k, v in self._slots.items() if k is not connection}
        return messages

    def _deliver(self, message: Message) -> None:
        if message.about == "answer":
            self._answers.put(message.body)
        elif message.about in self._tell:
            self._tell[message.about](f"{self.name}: {message.body}")
        for connection, name in self._slots.items():
            if name == message.about:
                with suppress(OSError):
                    connection.send(message.body)
