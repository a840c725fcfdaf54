"""What a slot does with the scheduler's orders: keeps a pair, and measures cases with it."""

import platform
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Step
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Checked, Diagnosis, Failure, Measurement, Note
from runner.answers.check import check_only
from runner.answers.step import check_step
from runner.explain.profiles import profile
from runner.explain.scripts import Trial, Tried, try_script
from runner.machine.gpu_watch import GpuWatch
from runner.machine.nvml import GpuLost
from runner.machine.slots import Slot
from runner.meters.first_call import measure_first_call
from runner.meters.peak import measure_peaks
from runner.meters.time.exclusive_gpu import measure_in_turns
from runner.meters.time.fresh import FreshSearch
from runner.meters.time.measure import measure
from runner.meters.time.policy import Plan, Planner, Task
from runner.meters.time.step_traces import start_alike, trace
from runner.settings import Method
from runner.sides.crowding import crowded_side
from runner.sides.input_bytes import InputCache
from runner.sides.launch import Launch
from runner.sides.pair import CaseFailed, Pair, WorkerDied
from runner.sides.probe import SetUpCrashed, describe
from runner.worker.main import Worker

# Seconds to start a pair.
_SLOW_START = 1.0


@dataclass(frozen=True)
class SlotConfig:
    """What all the slots of a run have in common. As an order, it replaces a slot's last one.

    `most_cores` are those that the host could give to one slot.
    """

    launches: tuple[Launch, ...]
    method: Method
    most_cores: int = 1

    def logging_to(self, logs: Path) -> Self:
        return replace(self, launches=tuple(replace(each, logs=logs) for each in self.launches))

    def check_builds(self) -> None:
        for launch in self.launches:
            launch.check_unchanged()


@dataclass(frozen=True)
class Renew:
    """Start a fresh pair. It has no answer."""

    threads: int


@dataclass(frozen=True)
class Describe:
    """Answered by `Imported`, and by the sides as they are after the set-up of these cases."""

    cases: Sequence[Case]


class Imported:
    pass


@dataclass(frozen=True)
class Batch:
    """Tasks of one kind, each answered by a record.

    `share` is about how many tasks the slot can expect in this pass.
    """

    tasks: tuple[Task, ...]
    share: int


@dataclass(frozen=True)
class Diagnose:
    """Answered by a `Diagnosis`, or by None if the case cannot be profiled."""

    case: Case

    @property
    def device(self) -> str:
        return self.case.device


Attempt = Measurement | Checked | Failure
SlotOrder = SlotConfig | Renew | Describe | Batch | Trial | Diagnose


class SlotTimer:
    def __init__(self, slot: Slot, config: SlotConfig) -> None:
        self._slot, self._config = slot, config
        self._is_exclusive = bool(slot.gpu and slot.gpu.exclusive)
        self._inputs = InputCache(slot.cache)
        self._watch = GpuWatch(slot.gpu)
        self._pair: Pair | None = None
        # What the pair has measured. Memory leaves it unfit for timing, and timing stirs its heap.
        self._metric: Metric | None = None
        self._spare: list[Pair] = []
        self._planner, self._fresh = self._new_planner(), FreshSearch()
        self._start_up = 0.0
        # The cases for which both sides do not fit on the GPU at once.
        self._too_large: set[str] = set()

    def answers(self, order: SlotOrder) -> Iterator[object]:
        match order:
            case SlotConfig():
                self._config = order
                if self._pair:
                    self._pair.adopt(order.launches)
            case Renew():
                self._inputs.next_pass()
                self._retire_pair()
                if not self._is_exclusive:
                    self._pair_for(order.threads)
            case Describe():
                pair = self._pair or self._pair_for(1)
                yield Imported()
                try:
                    yield describe(pair, order.cases)
                except (SetUpCrashed, WorkerDied):
                    self._retire_pair()
                    yield describe(self._pair_for(pair.threads), order.cases)
            case Batch():
                yield from map(self._signed, self._records(order))
            case Trial():
                yield self._tried(order)
            case Diagnose():
                yield self._diagnosis(order.case)

    def _records(self, batch: Batch) -> Iterator[Attempt | Note]:
        """A crash, a hang or a lack of memory counts only if a fresh pair repeats it."""
        for task, record in zip(batch.tasks, self._attempts(batch), strict=True):
            if isinstance(record, Failure) and record.fatal:
                self._config.check_builds()  # It may be a rebuild's doing, and not the case's.
                is_crowded = self._slot.gpu and "out of memory" in record.reason.lower()
                self._too_large |= {task.case.id} if is_crowded else set()
                [second] = self._attempts(replace(batch, tasks=(task,)))
                if is_crowded and not isinstance(second, Failure):
                    yield Note("the sides took turns where both did not fit in the GPU's memory")
                elif not isinstance(second, Failure):
                    yield Note(
                        f"a worker of {record.side} failed once ({record.reason}); a fresh pair "
                        "did not repeat that, so it does not count"
                    )
                record = second
            if isinstance(record, Measurement) and record.crowded:
                yield Note(
                    f"{record.crowded} runs more threads than this host has free cores for, so it "
                    "gets no verdict where it is the slower side"
                )
            yield record

    def _attempts(self, batch: Batch) -> Iterator[Attempt]:
        if not self._is_exclusive or batch.tasks[0].case.metric is Metric.FIRST_CALL:
            return (self._attempt(task, batch) for task in batch.tasks)
        return self._in_turns(batch)

    def _in_turns(self, batch: Batch) -> Iterator[Attempt]:
        start = partial(self._open_side, threads=batch.tasks[0].case.threads)
        plan_for = partial(self._plan, batch=batch)
        turns = measure_in_turns(
            batch.tasks, start, self._inputs, self._watch, plan_for, self._config.launches
        )
        return iter(list(turns))  # Whole, so that the device is free for a second attempt.

    def _attempt(self, task: Task, batch: Batch) -> Attempt:
        if task.case.id in self._too_large and task.case.metric is not Metric.FIRST_CALL:
            self._retire_pair()
            return next(self._in_turns(replace(batch, tasks=(task,))))
        try:
            return self._measured(task, batch)
        except CaseFailed as failed:
            failure = failed.record(task.case)
        except MemoryError:
            failure = Failure(task.case.id, "both", "out of memory: the inputs do not fit")
        except (UserError, GpuLost):
            raise
        except Exception as error:  # A statement can do anything, even to the line to its worker.
            reason = f"its slot raised {''.join(traceback.format_exception_only(error)).strip()}"
            failure = Failure(task.case.id, "both", reason, fatal=True, internal=True)
        if failure.fatal:
            self._retire_pair()
        self._watch.check_present()
        return failure

    def _measured(self, task: Task, batch: Batch) -> Measurement | Checked:
        case, method = task.case, self._config.method
        if case.metric is Metric.FIRST_CALL:
            if self._slot.gpu:
                self._retire_pair()
            launches, inputs = self._config.launches, self._inputs.get(case)
            return measure_first_call(launches, self._slot, method.timeout, task, inputs)
        pair = self._pair_for(case.threads, case.metric.base)
        if isinstance(case.load, Step) and case.metric is Metric.TIME:
            return self._step(pair, task, batch)
        plan, inputs = self._plan(task, batch), self._inputs.get(case)
        if case.metric is Metric.MEMORY:
            return measure_peaks(pair, task, inputs)
        if method.check_only:
            return check_only(pair, case, inputs, method)
        began = Pair.now()
        timed = self._timed(pair, task, plan)
        self._planner.note(task, timed)
        if pair.is_closed:
            self._retire_pair()
            return timed
        costs_more_fresh = self._fresh.finds(pair, task, timed, Pair.now() - began)
        return replace(timed, costs_more_fresh=costs_more_fresh)

    def _timed(self, pair: Pair, task: Task, plan: Plan) -> Measurement:
        inputs = self._inputs.get(task.case)
        timed, readings = self._watch.around(lambda: measure(pair, task, inputs, plan))
        if self._slot.gpu or pair.is_closed:
            return replace(timed, gpu=readings)
        return replace(timed, crowded=crowded_side(pair, self._config.most_cores))

    def _step(self, pair: Pair, task: Task, batch: Batch) -> Measurement:
        began = Pair.now()
        start_alike(pair, task.case)
        checked = None if task.pairs else check_step(pair, task.case, self._config.method)
        plan = self._planner.plan(task, self._start_up + Pair.now() - began, batch.share)
        timed = self._timed(pair, task, plan)
        traces = trace(pair, task, max(timed.ref.median, timed.new.median))
        return replace(timed, outputs=checked, traces=(traces["ref"], traces["new"]))

    def _plan(self, task: Task, batch: Batch) -> Plan:
        return self._planner.plan(task, self._start_up, batch.share)

    def _signed(self, record: Attempt | Note) -> Attempt | Note:
        if isinstance(record, Measurement):
            return replace(record, host=platform.node(), slot=self._slot.name)
        return record

    def _tried(self, trial: Trial) -> Tried | None:
        """It is a help, and never a reason to fail the run."""
        try:
            return try_script(self._pair_to_fork(trial), trial)
        except (CannotMeasure, CaseFailed):
            self._retire_pair()
            while self._spare:
                self._spare.pop().close()
            return None

    def _pair_to_fork(self, trial: Trial) -> Pair:
        """One that has only imported is the closest to a new process, and stays fit to be opened.

        Where importing is slow, the pair that has been measuring will do if it is safe to fork.
        """
        pair, threads = self._pair, trial.threads
        saves_time = self._start_up > _SLOW_START and not self._slot.gpu
        is_fit = trial.metric.base is Metric.TIME and self._metric is not Metric.MEMORY
        if saves_time and is_fit and pair and pair.threads == threads and _can_fork(pair):
            return pair
        self._retire_pair()
        pair = self._waiting(self._config.launches, threads)[0]
        pair.await_imports()
        pair.pin()
        return pair

    def _diagnosis(self, case: Case) -> Diagnosis | None:
        """It is a help, and never a reason to fail the run."""
        profiles = {}
        with suppress(CannotMeasure):
            try:
                for side in ("ref", "new"):
                    if self._is_exclusive:
                        self._retire_pair()
                        self._pair = self._open_side(side, case.threads)
                    pair = self._pair_for(case.threads, case.metric.base)
                    profiles[side] = profile(pair, side, case, self._inputs.get(case))
                return Diagnosis(case.id, **profiles)
            except CaseFailed:
                self._retire_pair()
        return None

    def _pair_for(self, threads: int, metric: Metric | None = None) -> Pair:
        is_unfit = metric and self._metric not in (None, metric)
        if self._pair is None or self._pair.threads != threads or is_unfit:
            self._retire_pair()
            self._pair = self._open(self._config.launches, threads)
        self._metric = metric or self._metric
        return self._pair

    def _open_side(self, side: str, threads: int) -> Pair:
        return self._open([each for each in self._config.launches if each.side == side], threads)

    def _open(self, launches: Sequence[Launch], threads: int) -> Pair:
        """A worker that dies while it starts gets a second chance."""
        started = Pair.now()
        try:
            pair = self._ready(launches, threads)
        except WorkerDied:
            pair = self._ready(launches, threads)
        self._config.check_builds()
        self._start_up = Pair.now() - started
        return pair

    def _waiting(self, launches: Sequence[Launch], threads: int) -> list[Pair]:
        """A GPU slot has cores to spare, and imports for several pairs at a time on them.

        Waiting pairs are idle and have not touched the device.
        """
        wanted = (threads, [each.side for each in launches])
        pairs = [each for each in self._spare if (each.threads, list(each.workers)) == wanted]
        if not pairs:
            count = max(1, len(self._slot.cpus) // 2) if self._slot.gpu else 1
            timeout = self._config.method.timeout
            pairs = [Pair(launches, self._slot, threads, timeout) for _ in range(count)]
            self._spare += pairs
        return pairs

    def _ready(self, launches: Sequence[Launch], threads: int) -> Pair:
        pairs = self._waiting(launches, threads)
        try:
            for pair in pairs:
                pair.await_imports()
            pair = pairs[0]
            with self._watch.opening():
                pair.open()
        except WorkerDied:
            pair.close()
            raise
        finally:
            self._spare.remove(pair)
        return pair

    def _retire_pair(self) -> None:
        if self._pair:
            self._pair.close()
        self._pair, self._metric, self._planner = None, None, self._new_planner()

    def _new_planner(self) -> Planner:
        return Planner(self._config.method, self._config.launches[0].least_cores)


def _can_fork(pair: Pair) -> bool:
    return all(pair.ask(None, Worker.can_fork).values())
