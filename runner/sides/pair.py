"""Workers that are started together and told the same things."""

import random
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Concatenate, Self

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Benchmark, Step
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.records import Failure
from runner.envs.tools.commands import last_lines
from runner.machine.slots import Slot
from runner.sides.input_bytes import InputBytes
from runner.sides.launch import Launch
from runner.sides.tricks import Trick
from runner.sides.worker_process import P, R, WorkerError, WorkerProcess, log_tail
from runner.worker.main import Worker
from runner.worker.suites.open_suite import OpenSuite

SIDES = ("ref", "new")
# Importing a library from a cold network disk, or compiling an extension in the set-up.
SETUP_TIMEOUT = 1800.0
# An install lays its heap out the same way in every process. Where a call's output then falls can
# be worth 7% in each, which would confirm a change. So each load shifts both sides' heaps alike.
_GAPS, _GAP_POWERS = 24, (9, 17)


class WorkerDied(CannotMeasure):
    """Before it was ready for any case."""


class CaseFailed(Exception):
    def __init__(self, errors: dict[str, WorkerError]) -> None:
        self.errors = errors

    @property
    def fatal(self) -> bool:
        return any(error.fatal for error in self.errors.values())

    def record(self, case: Case) -> Failure:
        if len(self.errors) == 1:
            [(side, error)] = self.errors.items()
            return Failure(case.id, side, str(error), fatal=error.fatal)
        ref, new = self.errors["ref"], self.errors["new"]
        if ref.fatal != new.fatal:  # Refusing a case is in order, and crashing on it is not.
            return CaseFailed({"ref": ref} if ref.fatal else {"new": new}).record(case)
        between = "\n" if "\n" in str(ref) else "; "
        reason = str(ref) if str(ref) == str(new) else f"ref: {ref}{between}new: {new}"
        # A benchmark is written to run. Its suite says so where it does not apply.
        refused = str(ref).startswith("Skip") if case.benchmark else not ref.fatal
        return Failure(case.id, "both", reason, refused=refused, fatal=ref.fatal)


class Pair:
    """One worker per launch. A GPU that allows a single process gets one launch at a time."""

    # Tests put stand-ins here, so that measuring needs no process and no time.
    start_worker: Callable[[Launch, Slot, int], WorkerProcess] = WorkerProcess
    now: Callable[[], float] = time.monotonic

    def __init__(
        self, launches: Sequence[Launch], slot: Slot, threads: int, timeout: float
    ) -> None:
        """Begins the imports, and returns at once."""
        self.id = uuid.uuid4().hex[:8]
        self.slot, self.threads, self.timeout = slot, threads, timeout
        self.workers: dict[str, WorkerProcess] = {}
        self._importing = {}
        self._usual_timeout = timeout
        # The sides that have opened the run's suite, and those on which a benchmark is set up.
        self._with_suite, self._set_up = set[str](), set[str]()
        self._has_pools = not slot.gpu and any(launch.cores(threads) > 1 for launch in launches)
        self.is_closed = self.was_profiled = False
        self.start_up = 0.0  # The seconds that it took to get ready, once whoever opens it knows.
        # The order of a set of strings must not differ between sides, even if they take turns.
        hashing = {"PYTHONHASHSEED": str(int(self.id, 16) if len(launches) > 1 else 1)}
        launches = [replace(launch, inherited=hashing | launch.inherited) for launch in launches]
        withheld = [name for launch in launches for name in launch.modules]
        with ExitStack() as on_error:
            on_error.callback(self.close)
            # Whoever starts first gets other memory, which can be worth several percent.
            for launch in random.sample(launches, len(launches)):
                worker = self.workers[launch.side] = type(self).start_worker(launch, slot, threads)
                self._importing[worker] = worker.send(
                    Worker.start,
                    launch.library,
                    launch.threads(threads),
                    str(launch.bytecode),
                    Trick.COPY_CODE.is_on,
                    launch.folder,
                    withheld,
                    launch.sheltered,
                )
            on_error.pop_all()
        self.workers = {launch.side: self.workers[launch.side] for launch in launches}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            for worker in self.workers.values():
                worker.close()

    @property
    def has_one_side(self) -> bool:
        return len(self.workers) == 1

    def is_of(self, threads: int, sides: Sequence[str]) -> bool:
        return not self.is_closed and (self.threads, list(self.workers)) == (threads, list(sides))

    def await_imports(self) -> None:
        for worker in filter(self._importing.__contains__, self.workers.values()):
            launch = worker.launch
            threads = expect(worker, self._importing.pop(worker), f"import {launch.library}")
            if threads not in (None, launch.threads(self.threads)):
                raise CannotMeasure(
                    f"{launch.environment} runs {threads} threads, not {self.threads}"
                )

    def open(self) -> None:
        """Make the workers ready for cases, on the cores and the GPU that they are timed on."""
        self.await_imports()
        if gpu := self.slot.gpu:
            opening = {worker: worker.send(Worker.open_gpu) for worker in self.workers.values()}
            for worker, answer in opening.items():
                got = expect(worker, answer, f"use {gpu.label}")
                if got and not gpu.answers_to(got):
                    raise CannotMeasure(f"a worker was given {gpu.uuid}, but opened {got}")
        self.pin()

    def pin(self) -> None:
        for worker in self.workers.values():
            worker.pin(self.slot.timing_cpus(worker.launch.cores(self.threads)))

    def adopt(self, launches: Sequence[Launch]) -> None:
        """Go on under launches that differ in where they log, and in what they watch."""
        for launch in launches:
            self._give_turn(launch.side)
            with suppress(WorkerError):  # A worker that has died is noticed at its next case.
                self.workers[launch.side].adopt(launch)

    def load(
        self,
        case: Case,
        inputs: InputBytes,
        guard: bool,
        sides: Iterable[str] | None = None,
        first_step: bool = True,
        stirs: bool = True,
        moves: bool = False,
    ) -> None:
        """Put the case in place of the last, or elsewhere in memory if it `moves`.

        With `guard`, changes to inputs can be undone. A model takes its `first_step` here.
        """
        self.build(case, sides)
        if isinstance(case.load, Step):
            self.each(
                lambda worker: worker.send(Worker.load_step, first_step)(SETUP_TIMEOUT), sides
            )
            return
        count = _GAPS if stirs and Trick.STIR_HEAP.is_on else 0
        gaps = [int(2 ** random.uniform(*_GAP_POWERS)) for _ in range(count)]

        def load_into(worker: WorkerProcess) -> None:
            worker.send(Worker.allocate, inputs.layouts, gaps, moves)(self.timeout)
            stmt, setups, forward_pass, unshared = worker.launch.code_of(case)
            code, is_fresh = (stmt, setups, case.args, case.device), case.metric is Metric.FRESH
            loaded = worker.send(Worker.load, *code, guard, forward_pass, is_fresh, unshared)
            worker.write(inputs.buffers)
            loaded(self.timeout if unshared == len(setups) > 0 else SETUP_TIMEOUT)

        if case.benchmark:
            self._load_benchmark(case, case.benchmark, guard, gaps, sides)
        else:
            self.each(load_into, sides)

    def _load_benchmark(
        self, case: Case, own: Benchmark, guard: bool, gaps: list[int], sides: Iterable[str] | None
    ) -> None:
        def load_into(worker: WorkerProcess) -> None:
            launch, is_fresh = worker.launch, case.metric is Metric.FRESH
            if launch.side not in self._with_suite:
                suite = launch.place_of(own.suite), case.setups(*launch.setups), case.device
                worker.send(Worker.open_suite, *suite)(SETUP_TIMEOUT)
                self._with_suite.add(launch.side)
            worker.send(Worker.allocate, [], gaps, False)(self.timeout)
            loaded = worker.send(OpenSuite.load, own.file, own.key, own.values, guard, is_fresh)
            loaded(self.timeout + self._usual_timeout)  # Its file may have to be imported first.
            self._set_up.add(launch.side)

        try:
            self.finish(check=False)
        except CaseFailed as failed:  # It is the last case's.
            if failed.fatal:
                raise
        self.timeout = own.timeout or self._usual_timeout
        self.each(load_into, sides)

    def finish(self, check: bool) -> None:
        """Tears down any benchmark that is set up. With `check`, a test runs its assertions."""
        if (
            sides := [side for side in self.workers if side in self._set_up]
        ) and not self.is_closed:
            self._set_up.clear()
            self.ask(sides, OpenSuite.finish, check)

    def build(self, case: Case, sides: Iterable[str] | None = None) -> None:
        """The case's model, if it has one. The side's set-up runs as a part of that."""

        def build_in(worker: WorkerProcess) -> None:
            assert case.model
            file, folder, setups = case.model.path, case.model.folder, list(worker.launch.setups)
            modules = worker.launch.modules
            worker.send(Worker.build, file, folder, setups, case.device, modules)(SETUP_TIMEOUT)

        if case.model:
            self.each(build_in, sides)

    def ask(
        self,
        sides: Iterable[str] | None,
        command: Callable[Concatenate[Any, P], R],
        *positional: P.args,
        **keywords: P.kwargs,
    ) -> dict[str, R]:
        return self.each(
            lambda worker: worker.send(command, *positional, **keywords)(self.timeout), sides
        )

    def ask_at_once(
        self,
        sides: Sequence[str],
        command: Callable[Concatenate[Any, P], R],
        *positional: P.args,
        **keywords: P.kwargs,
    ) -> dict[str, R]:
        """The kernel interleaves the workers on their core, so that both meet the same noise."""
        answers = {
            side: self.workers[side].send(command, *positional, **keywords) for side in sides
        }
        return self.each(lambda worker: answers[worker.launch.side](2 * self.timeout), sides)

    def each(
        self, action: Callable[[WorkerProcess], R], sides: Iterable[str] | None = None
    ) -> dict[str, R]:
        """Act on those of the sides that are here, in turn, even if the first fails."""
        answers, errors = {}, {}
        for side in filter(self.workers.__contains__, sides or self.workers):
            self._give_turn(side)
            try:
                answers[side] = action(self.workers[side])
            except WorkerError as error:
                errors[side] = error
        if errors:
            raise CaseFailed(errors)
        return answers

    def _give_turn(self, side: str) -> None:
        """Thread pools spin for a while after their work, on cores that the other side needs."""
        if self._has_pools:
            for name, worker in self.workers.items():
                worker.pause(name != side)


def for_both(answers: Mapping[str, R]) -> dict[str, R]:
    """Ref's and new's, in that order. A side that is alone answers for the other too."""
    return {side: answers.get(side, next(iter(answers.values()))) for side in SIDES}


def expect(worker: WorkerProcess, answer: Callable[[float], R], action: str) -> R:
    """The answer to a command without which there is nothing to measure."""
    try:
        return answer(SETUP_TIMEOUT)
    except WorkerError as error:
        worker.launch.check_unchanged()
        output = f"\n{last_lines(log_tail(worker.log))}".rstrip() if error.fatal else ""
        name = f"{worker.launch.side} ({worker.launch.environment})"
        raise (WorkerDied if error.fatal else CannotMeasure)(
            f"{name} cannot {action}: {error}{output}"
        ) from None
