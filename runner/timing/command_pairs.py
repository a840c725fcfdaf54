"""Measures by running a whole command on each side, and reading what it printed and wrote."""

import itertools
import os
import random
import shlex
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from analysis.errors import CannotMeasure
from analysis.external.compare import Key, grouped, repeats_of
from analysis.external.readers.entry import SECONDS, Better, Entry, Status
from analysis.external.readers.files import read_all
from analysis.runs.cases import Argument, Case
from analysis.runs.records import Failure, Measurement, Stage, Timings
from analysis.runs.run_folder import RunWriter
from runner.machine import cores
from runner.machine.slots import Slot
from runner.timing.launch import Launch
from runner.timing.measure import IN_TURN
from runner.timing.policy import open_tasks
from runner.worker.main import die_with


@dataclass(frozen=True)
class _Output:
    """What one run of the command measured, and how it ended."""

    entries: dict[Key, list[Entry]]
    ending: str

    def failure(self, key: Key) -> str | None:
        if key not in self.entries:
            return f"no result: {self.ending}"
        return next((e.reason or "" for e in self.entries[key] if e.status is not Status.OK), None)


@dataclass(frozen=True)
class BenchmarkCommand:
    """`collect` are files that it writes, to be kept and read. `only` forces their format."""

    arguments: Sequence[str]
    collect: Sequence[Path] = ()
    only: str | None = None
    most_pairs: int = 24


@dataclass(frozen=True)
class CommandPairs:
    writer: RunWriter
    command: BenchmarkCommand
    launches: Sequence[Launch]
    slot: Slot
    threads: int
    timeout: float
    deadline: float

    def run(self, say: Callable[[str], None]) -> bool:
        """Until no case is open. False if time ran out."""
        by_side = {each.side: each for each in self.launches}
        letters = (each for _ in itertools.count() for each in random.sample(IN_TURN, 2))
        for number, letter in zip(range(1, self.command.most_pairs + 1), letters, strict=False):
            stages = {each.case.id: each.stage for each in open_tasks(self.writer.run)}
            if number > 1 and not stages:
                break
            say(f"pair {number}" + f", {len(stages)} open" * (number > 1))
            outputs = {}
            for side in letter.sides:
                outputs[side] = self._output(by_side[side], number)
                if time.monotonic() >= self.deadline:
                    return False
                by_side[side].check_unchanged()
            self._record(outputs["ref"], outputs["new"], stages, str(number), letter.value)
        return True

    def _output(self, launch: Launch, number: int) -> _Output:
        kept = self.writer.run.folder / "outputs" / f"{number:02}-{launch.side}"
        kept.mkdir(parents=True)
        before = {file: _stamp(file) for file in self.command.collect}
        ending = self._execute(launch, kept / "output.log")
        for index, file in enumerate(self.command.collect, start=1):
            if _stamp(file) not in (None, before[file]):  # An old file is the other side's.
                shutil.copyfile(file, kept / f"{index}-{file.name}")
            else:
                ending += f", without writing {file}"
        reading = read_all([str(kept)], self.command.only)
        problems = [each for each in reading.errors if "output.log" not in each] or reading.errors
        ending = "; ".join([ending, *problems[:1]])
        return _Output(grouped(reading.entries), f"{ending} (see {kept})")

    def _execute(self, launch: Launch, log: Path) -> str:
        gpu, cpus = self.slot.gpu, self.slot.timing_cpus(self.threads)
        with log.open("wb") as file:
            process = subprocess.Popen(
                self.command.arguments,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=launch.variables(self.threads, gpu.uuid if gpu else None)
                | {"PYTHONUNBUFFERED": "1"},
                start_new_session=True,
                preexec_fn=partial(_confine, os.getpid(), cpus),
            )
        try:
            status = process.wait(min(self.timeout, self.deadline - time.monotonic()))
            return f"the command exited with {status}"
        except subprocess.TimeoutExpired:
            return f"timeout: the command took over {self.timeout:g} s (--timeout)"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _record(
        self, ref: _Output, new: _Output, stages: dict[str, Stage], pair: str, letter: str
    ) -> None:
        writer, run, stmt = self.writer, self.writer.run, shlex.join(self.command.arguments)
        if not (ref.entries or new.entries):
            raise CannotMeasure(f"{stmt} gave no readable result: {ref.ending}")
        for key in ref.entries | new.entries:
            entries = [*ref.entries.get(key, ()), *new.entries.get(key, ())]
            failing = {"ref": ref.failure(key), "new": new.failure(key)}
            reasons = {side: reason for side, reason in failing.items() if reason is not None}
            for name, unit in _timed_metrics(entries).items() or (
                [("result", "")] if reasons else []
            ):
                args: dict[str, Argument] = {"metric": name, "unit": unit}
                case = Case(
                    entries[0].label, stmt, (), args, device=self.slot.device, threads=self.threads
                )
                if case.id not in run.cases:
                    writer.append(case)
                if case.id in run.failures:
                    continue
                if reasons:
                    side = "both" if len(reasons) > 1 else next(iter(reasons))
                    writer.append(Failure(case.id, side, failing["new"] or failing["ref"] or ""))
                elif all(costs := [_cost(each.entries[key], name, unit) for each in (ref, new)]):
                    earlier = run.measurements[case.id]
                    stage = stages.get(case.id) or (earlier[-1].stage if earlier else Stage.SCREEN)
                    was, now = (Timings(1, (each,)) for each in costs)
                    taken = Measurement(case.id, stage, letter, was, now, pair, slot=self.slot.name)
                    writer.append(taken)


def _timed_metrics(entries: Sequence[Entry]) -> dict[str, str]:
    """Times and rates, with their units."""
    metrics = (named for each in reversed(entries) for named in each.metrics.items())
    return {
        name: m.unit
        for name, m in metrics
        if m.better is Better.HIGHER or (m.better and m.unit in SECONDS)
    }


def _cost(entries: Sequence[Entry], name: str, unit: str) -> float:
    """In seconds for a time, and the reciprocal of a rate. 0 if there is none."""
    value = statistics.median(repeats_of(entries, name, unit) or [0])
    return 0 if value <= 0 else value * SECONDS[unit] if unit in SECONDS else 1 / value


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None


def _confine(parent: int, cpus: Sequence[int]) -> None:
    die_with(parent)
    cores.pin(os.getpid(), cpus)
