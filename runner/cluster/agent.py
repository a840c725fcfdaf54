"""A host's process for one run. It holds the host's locks and slots, and ends with the run."""

import os
import pickle
import queue
import signal
import tempfile
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import analysis
import envs
import runner
from analysis.errors import CannotMeasure, UserError
from envs import fingerprint
from runner.comparison.hosts import Booking, Work
from runner.comparison.local_host import LocalHost, LocalReservation
from runner.machine.devices import WantedDevices
from runner.schedule.slot_process import Retired, SlotProcess
from runner.settings import Resources, Settings
from runner.suites.catalogue.choice import Catalogues
from runner.timing.worker_process import kill_workers, log_tail

# A run that has been silent for this long was killed, or cut off.
SILENCE = 30


@dataclass(frozen=True)
class Message:
    """`about` is `call`, `answer`, `say`, `warn`, `stage` or `end`, or the name of a slot."""

    about: str
    body: Any = None


def own_version() -> str:
    return fingerprint.digest(str(Path(e.__file__ or "").parent) for e in (analysis, envs, runner))


@dataclass(frozen=True)
class _Relay:
    send: Callable[[str, Any], None]

    def say(self, text: str) -> None:
        self.send("say", text)

    def warn(self, text: str) -> None:
        self.send("warn", text)

    def stage(self, name: str) -> None:
        self.send("stage", name)


class Agent:
    """The run calls its public methods, in the order in which they stand here."""

    _host: LocalHost
    _reserved: LocalReservation

    def __init__(self, send: Callable[[str, Any], None], stack: ExitStack) -> None:
        self._send, self._stack = send, stack
        self._logs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.slots: dict[str, SlotProcess] = {}

    def version(self) -> str:
        return own_version()

    def begin(self, settings: Settings, resources: Resources, prefix: str, sharers: int) -> None:
        relay = _Relay(self._send)
        self._host = LocalHost(settings, resources, relay, self._stack, prefix, sharers)

    def shared_library(self, candidates: Sequence[str]) -> str:
        return self._host.shared_library(candidates)

    def catalogues(self, library: str, patterns: Sequence[str]) -> Catalogues:
        return self._host.catalogues(library, patterns)

    def usable_devices(self, wanted: WantedDevices) -> list[str]:
        return self._host.usable_devices(wanted)

    def reserve(self, work: Work) -> Booking:
        self._reserved = self._host.reserve(work)
        return self._reserved.booking

    def start(self) -> None:
        self.slots = {each.slot.name: each for each in self._reserved.start(self._logs)}
        for each in self.slots.values():
            threading.Thread(target=self._forward, args=[each], daemon=True).start()

    def check_builds(self) -> None:
        self._reserved.check_builds()

    def stop(self) -> dict[str, str]:
        """Ends the slots, and returns the ends of their workers' logs."""
        for each in self.slots.values():
            each.stop()
        return {each.name: log_tail(each) for each in self._logs.iterdir()}

    def noise(self) -> list[str]:
        return self._reserved.noise()

    def _forward(self, process: SlotProcess) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._send(process.slot.name, process.connection.recv())
        self._send(process.slot.name, Retired("its process died"))


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection, sending = Connection(descriptor), threading.Lock()
    calls: queue.Queue[Any] = queue.Queue()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def send(about: str, body: Any) -> None:
        with sending, suppress(OSError):
            connection.send(Message(about, body))

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.callback(kill_workers)
        agent = Agent(send, stack)
        threading.Thread(target=_listen, args=[connection, agent, calls], daemon=True).start()
        while True:
            send("answer", _answer(agent, *calls.get()))


def _answer(agent: Agent, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return method(agent, *arguments)
    except UserError as error:
        return error
    except Exception:
        return CannotMeasure(traceback.format_exc())


def _listen(connection: Connection, agent: Agent, calls: queue.Queue[Any]) -> None:
    with suppress(EOFError, OSError):
        while connection.poll(SILENCE):
            if not (data := connection.recv_bytes()):
                continue
            message = pickle.loads(data)
            if message.about == "end":
                break
            if message.about == "call":
                calls.put(message.body)
            else:
                with suppress(OSError):  # A dead slot is reported by its own thread.
                    agent.slots[message.about].connection.send(message.body)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
