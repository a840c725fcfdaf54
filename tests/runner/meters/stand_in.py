"""Stand-ins for a pair's workers and for the clock. All that drives them is the real code."""

import inspect
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.analysis.runs.run import Run
from runner.analysis.verdicts.results import results_of
from runner.machine.slots import Slot
from runner.meters.tasks import open_tasks
from runner.schedule.orders import Batch, Renew
from runner.schedule.pair_pool import SlotConfig
from runner.schedule.passes import slots_to_renew
from runner.schedule.slot_loop import SlotLoop
from runner.settings import Settings
from runner.sides.launch import Launch
from runner.sides.pair import Pair
from runner.sides.worker_process import WorkerError
from runner.worker.wire.messages import (
    CallProfile,
    CodeSamples,
    FirstCall,
    FreshCost,
    PythonSamples,
    Reading,
    Threads,
)
from tests.analysis.made_up import manifest

SLOT = Slot("cpu0", (0,))


@dataclass(frozen=True)
class Behaviour:
    """What a statement does on one side.

    first   seconds more for the first call after each load
    fresh   seconds more for a call on a fresh input, which takes `set_up` seconds to make
    shared  how many times longer a call takes while the other side runs on its core
    cold    likewise for the first two calls after the other side's turn
    rare    every so many calls, one takes so many seconds more
    luck    how many times longer calls take after a case's first load, its second, and so on
    only    the cases of so many elements that differ from ref's, if not all do
    by_size seconds in place of the usual, for cases of so many elements
    error   is raised by every worker, or by the first `failing` ones
    """

    seconds: float
    first: float = 0.0
    fresh: float = 0.0
    set_up: float = 0.0
    threads: int = 1
    shared: float = 1.0
    cold: float = 1.0
    rare: tuple[int, float] = (1, 0.0)
    luck: tuple[float, ...] = (1.0,)
    only: int | None = None
    by_size: dict = field(default_factory=dict)
    waits: bool = False
    mutates: bool = False
    error: WorkerError | None = None
    failing: int = 1000
    copies_code: bool = True


@dataclass
class Machine:
    """Its clock moves only by what its workers do. `calls` are counted by side."""

    ref: Behaviour
    new: Behaviour
    noise: float = 0.003
    now: float = 0.0
    workers: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    calls: Counter = field(default_factory=Counter)
    loads: Counter = field(default_factory=Counter)
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def start_worker(self, launch, slot, threads):
        self.workers.append(StandInWorker(self, launch))
        return self.workers[-1]

    def slot_loop(self, monkeypatch, **settings):
        monkeypatch.setattr(Pair, "start_worker", self.start_worker)
        monkeypatch.setattr(Pair, "now", lambda: self.now)
        random.seed(0)
        launches = tuple(Launch(side, side, Path(), {}, Path(), Path()) for side in ("ref", "new"))
        return SlotLoop(SLOT, SlotConfig(launches, Settings.of(**settings).method))

    def run(self, monkeypatch, cases, **settings):
        """The results of a whole adaptive run, on one slot."""
        run, loop = Run(Path(), manifest(**settings)), self.slot_loop(monkeypatch, **settings)
        for case in cases:
            run.add(case)
        seen = set()
        for _ in range(100):
            if not (tasks := open_tasks(run)):
                break
            renew = [Renew(1) for _ in slots_to_renew(tasks, {SLOT: seen})]
            seen = {each.case.id for each in tasks} | (set() if renew else seen)
            for order in (*renew, Batch(tuple(tasks), len(tasks))):
                for record in loop.answers(order):
                    run.add(record)
        self.notes = run.notes
        return results_of(run)


class StandInWorker:
    """Has the commands of `Worker`, and the means of `WorkerProcess` to send them."""

    def __init__(self, machine, launch):
        self.machine, self.launch = machine, launch
        self.behaviour = getattr(machine, launch.side)
        self.busy, self.overlapped, self.closed = False, False, False
        self.calls = 0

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

    def sample(self):
        return CodeSamples({})

    def sample_python(self):
        return PythonSamples()

    def profile(self):
        return CallProfile({}, {})

    def close(self):
        self.closed = True

    def ignore(self, *_):
        pass

    write = pin = pause = ignore

    def start(self, **_):
        self.machine.now += 1

    def allocate(self, inputs, **_):
        self.owed, self.case = self.behaviour.first, (self.launch.side, inputs[0].count)
        self.machine.loads[self.case] += 1

    def outputs(self, **_):
        return []

    call_again = outputs

    def load(self, fresh=False, **_):
        self.is_fresh = fresh

    def fresh_cost(self, **_):
        self.machine.now += self.behaviour.set_up
        self.machine.calls["looks"] += 1
        return FreshCost(is_far_more=bool(self.behaviour.fresh))

    def count_threads(self):
        return Threads(self.behaviour.threads)

    def first_call(self, **_):
        self.owed += 0 if self.is_fresh else self.behaviour.fresh
        return FirstCall(self._time(1), self.behaviour.mutates, self.behaviour.copies_code)

    def block(self, calls, lead_in, slices, restore, cold):
        assert restore or not self.behaviour.mutates
        before = self._time(lead_in, warm=0).seconds if lead_in else 0
        readings = [
            self._time(calls, -calls if cold else lead_in + n * calls) for n in range(slices)
        ]
        readings.sort(key=lambda each: each.seconds)
        return replace(
            readings[slices // 2], lead_in=before, mean=Reading.average(readings).seconds
        )

    def _time(self, calls, warm=2):
        """`warm` calls went before."""
        machine, own, side = self.machine, self.behaviour, self.launch.side
        if own.only not in (None, self.case[1]):
            own = machine.ref
        if own.error and machine.workers.index(self) < 2 * own.failing:
            raise own.error
        period, extra = own.rare
        rare = (self.calls + calls) // period - self.calls // period
        seconds = own.by_size.get(self.case[1], own.seconds)
        total = seconds * (calls + (own.cold - 1) * min(calls, max(0, 2 - warm)))
        total += calls * own.fresh if self.is_fresh else 0
        total *= own.luck[min(machine.loads[self.case], len(own.luck)) - 1]
        total = total * machine.rng.lognormvariate(0, machine.noise) + self.owed + rare * extra
        total *= own.shared if self.overlapped else 1
        self.owed, self.calls = 0, self.calls + calls
        machine.now += total + 1e-4
        machine.calls[side] += calls
        return Reading(total / calls * (1 + self.overlapped), None if own.waits else total / calls)
