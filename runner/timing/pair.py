"""Workers that are started together and told the same things."""

import random
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from analysis.errors import CannotMeasure
from analysis.runs.cases import Case
from analysis.runs.records import Failure
from envs.tools.commands import last_lines
from runner.machine import cores
from runner.machine.slots import Slot
from runner.timing.input_bytes import InputBytes
from runner.timing.launch import Launch
from runner.timing.worker_process import WorkerError, WorkerProcess, log_tail

# Importing a library from a cold network disk, or compiling an extension in the set-up.
SETUP_TIMEOUT = 1800.0
# An install lays its heap out the same way in every process. Where a call's output then falls can
# be worth 7% in each, which would confirm a change. So each load shifts both sides' heaps alike.
_GAPS, _GAP_POWERS = 24, (9, 17)


class CaseFailed(Exception):
    def __init__(self, errors: dict[str, WorkerError]) -> None:
        self.errors = errors

    def record(self, case: Case) -> Failure:
        if len(self.errors) == 1:
            [(side, error)] = self.errors.items()
            return Failure(case.id, side, str(error))
        ref, new = self.errors["ref"], self.errors["new"]
        if ref.fatal != new.fatal:  # Refusing a case is in order, and crashing on it is not.
            return CaseFailed({"ref": ref} if ref.fatal else {"new": new}).record(case)
        reason = str(ref) if str(ref) == str(new) else f"ref: {ref}; new: {new}"
        return Failure(case.id, "both", reason, refused=not ref.fatal)


class Pair:
    """One worker per launch. A GPU that allows a single process gets one launch at a time."""

    def __init__(
        self, launches: Sequence[Launch], slot: Slot, threads: int, timeout: float
    ) -> None:
        """Begins the imports, and returns at once."""
        self.id = uuid.uuid4().hex[:8]
        self.slot, self.threads, self.timeout = slot, threads, timeout
        self.workers: dict[str, WorkerProcess] = {}
        self._imported = False
        with ExitStack() as on_error:
            on_error.callback(self.close)
            # Whoever starts first gets other memory, which can be worth several percent.
            for each in random.sample(launches, len(launches)):
                worker = self.workers[each.side] = WorkerProcess(each, slot, threads)
                worker.send("start", library=each.library, threads=each.threads(threads))
            on_error.pop_all()
        self.workers = {each.side: self.workers[each.side] for each in launches}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()

    def await_imports(self) -> None:
        for worker in () if self._imported else self.workers.values():
            launch = worker.launch
            threads = self.expect(worker, f"import {launch.library}")
            if threads not in (None, launch.threads(self.threads)):
                raise CannotMeasure(
                    f"{launch.environment} runs {threads} threads, not {self.threads}"
                )
        self._imported = True

    def open(self) -> None:
        """Make the workers ready for cases, on the cores and the GPU that they are timed on."""
        self.await_imports()
        if gpu := self.slot.gpu:
            for worker in self.workers.values():
                worker.send("open_gpu")
            for worker in self.workers.values():
                got = self.expect(worker, f"use {gpu.label}")["uuid"]
                if got and not gpu.answers_to(got):
                    raise CannotMeasure(f"a worker was given {gpu.uuid}, but opened {got}")
        for worker in self.workers.values():
            cores.pin(worker.pid, self.slot.timing_cpus(self.threads))

    @staticmethod
    def expect(worker: WorkerProcess, action: str) -> Any:
        """The answer to a command without which there is nothing to measure."""
        try:
            return worker.receive(SETUP_TIMEOUT)
        except WorkerError as error:
            worker.launch.check_unchanged()
            output = f"\n{last_lines(log_tail(worker.log))}".rstrip() if error.fatal else ""
            name = f"{worker.launch.side} ({worker.launch.environment})"
            raise CannotMeasure(f"{name} cannot {action}: {error}{output}") from None

    def load(
        self,
        case: Case,
        inputs: InputBytes,
        guard: bool,
        sides: Iterable[str] | None = None,
        elsewhere: bool = False,
    ) -> None:
        """Put the case in place of the last, or `elsewhere` in memory.

        With `guard`, changes to inputs can be undone.
        """

        gaps = [int(2 ** random.uniform(*_GAP_POWERS)) for _ in range(_GAPS)]

        def load_into(worker: WorkerProcess) -> None:
            launch = worker.launch
            worker.trim_log()
            worker.call(
                "allocate", self.timeout, inputs=inputs.specs, elsewhere=elsewhere, gaps=gaps
            )
            worker.call("fill", self.timeout, payload=inputs.buffers, inputs=inputs.specs)
            setups = [each for each in (case.setup, *launch.setups) if each]
            worker.call("set_up", SETUP_TIMEOUT, setups=setups, args=case.args, device=case.device)
            worker.call("load", self.timeout, stmt=launch.stmt or case.stmt, guard=guard)

        self.each(load_into, sides)

    def ask(
        self, command: str, sides: Iterable[str] | None = None, **arguments: Any
    ) -> dict[str, Any]:
        return self.each(lambda worker: worker.call(command, self.timeout, **arguments), sides)

    def ask_at_once(self, command: str, sides: Sequence[str], **arguments: Any) -> dict[str, Any]:
        """The kernel interleaves the workers on their core, so that both meet the same noise."""
        for side in sides:
            self.workers[side].send(command, **arguments)
        return self.each(lambda worker: worker.receive(2 * self.timeout), sides)

    def each(
        self, action: Callable[[WorkerProcess], Any], sides: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """Act on one side after the other. Both get their turn even if the first fails."""
        answers, errors = {}, {}
        for side in sides or self.workers:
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
        if self.threads > 1 and not self.slot.gpu:
            for name, worker in self.workers.items():
                worker.pause(name != side)
