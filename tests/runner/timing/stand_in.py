"""Stand-ins for a pair's workers and for the clock. All that drives them is the real code."""

import inspect
import random
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from analysis.runs.run import Run
from analysis.verdicts.results import results_of
from runner.machine.slots import Slot
from runner.settings import Settings
from runner.timing.launch import Launch
from runner.timing.pair import Pair
from runner.timing.policy import open_tasks
from runner.timing.slot_timer import Batch, SlotConfig, SlotTimer
from runner.timing.worker_process import WorkerError
from runner.worker.messages import FirstCall, Reading
from tests.analysis.made_up import manifest


@dataclass(frozen=True)
class Behaviour:
    """What a statement does on one side.

    first   seconds more for the first call after each load
    shared  how many times longer a call takes while the other side runs on its core
    """

    seconds: float
    first: float = 0.0
    shared: float = 1.0
    waits: bool = False
    mutates: bool = False
    error: WorkerError | None = None


@dataclass
class Machine:
    """Its clock moves only by what its workers do. `calls` are counted by side."""

    ref: Behaviour
    new: Behaviour
    noise: float = 0.003
    now: float = 0.0
    workers: list = field(default_factory=list)
    calls: Counter = field(default_factory=Counter)
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def start_worker(self, launch, slot, threads):
        self.workers.append(StandInWorker(self, launch))
        return self.workers[-1]

    def run(self, monkeypatch, cases, **settings):
        """The results of a whole adaptive run, on one slot."""
        monkeypatch.setattr(Pair, "start_worker", self.start_worker)
        monkeypatch.setattr(Pair, "now", lambda: self.now)
        run = Run(Path(), manifest(**settings))
        launches = tuple(Launch(side, side, Path(), {}, Path(), Path()) for side in ("ref", "new"))
        timer = SlotTimer(Slot("cpu0", (0,)), SlotConfig(launches, Settings.of(**settings).method))
        for case in cases:
            run.add(case)
        for number in range(100):
            if not (tasks := open_tasks(run)):
                break
            for record in timer.measure(Batch(number, len(tasks), tuple(tasks))):
                run.add(record)
        return results_of(run)


class StandInWorker:
    """Has the commands of `Worker`, and the means of `WorkerProcess` to send them."""

    def __init__(self, machine, launch):
        self.machine, self.launch = machine, launch
        self.behaviour = getattr(machine, launch.side)
        self.busy, self.overlapped, self.closed, self.loads = False, False, False, 0

    def send(self, command, *positional, **keywords):
        assert not self.closed
        arguments = inspect.signature(command).bind(self, *positional, **keywords).arguments
        self.busy = True
        busy = [each for each in self.machine.workers if each.busy]
        for each in busy:
            each.overlapped = len(busy) > 1

        def answer(timeout):
            self.busy = False
            return getattr(type(self), command.__name__, lambda **_: None)(**arguments)

        return answer

    def close(self):
        self.closed = True

    def ignore(self, *_):
        pass

    write = pin = pause = trim_log = ignore

    def start(self, **_):
        self.machine.now += 1

    def load(self, **_):
        self.owed, self.loads = self.behaviour.first, self.loads + 1

    def outputs(self, **_):
        return []

    def first_call(self, **_):
        return FirstCall(self._time(1), self.behaviour.mutates)

    def block(self, calls, restore, flush, lead_in):
        assert restore or not self.behaviour.mutates
        if lead_in:
            self._time(1)
        return self._time(calls)

    def _time(self, calls):
        machine, own = self.machine, self.behaviour
        if own.error:
            raise own.error
        each = own.seconds * machine.rng.lognormvariate(0, machine.noise) + self.owed / calls
        each *= own.shared if self.overlapped else 1
        self.owed = 0
        machine.now += each * calls
        machine.calls[self.launch.side] += calls
        return Reading(each * (1 + self.overlapped), None if own.waits else each)
