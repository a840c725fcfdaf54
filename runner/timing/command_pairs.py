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
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.external.compare import grouped, repeats_of
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers.entry import SECONDS, Better, Entry, Key, Status
from runner.analysis.external.readers.files import read_all
from runner.analysis.runs.cases import Argument, Case
from runner.analysis.runs.manifest import Package
from runner.analysis.runs.records import Failure, Imported, Measurement, Stage, Timings
from runner.analysis.runs.run_folder import RunWriter
from runner.machine import cores
from runner.machine.slots import Slot
from runner.timing.command_imports import ImportWatch
from runner.timing.launch import Launch
from runner.timing.measure import IN_TURN
from runner.timing.policy import open_tasks
from runner.timing.same_code import check_not_same_code
from runner.worker.main import die_with


@dataclass(frozen=True)
class _Output:
    """What one run of the command measured, and how it ended."""

    entries: dict[Key, list[Entry]]
    ending: str
    problems: Sequence[str]

    def failure(self, key: Key, side: str) -> str | None:
        if key not in self.entries:
            return f"no result on {side}: {self.ending}"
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
    slots: Sequence[Slot]
    threads: int
    timeout: float
    deadline: float

    def run(self, say: Callable[[str], None]) -> bool:
        """Until no case is open, with a pair on each slot at once. False if time ran out."""
        by_side = {each.side: each for each in self.launches}
        letters = (each for _ in itertools.count() for each in random.sample(IN_TURN, 2))
        done = 0
        while done < self.command.most_pairs:
            stages = {each.case.id: each.stage for each in open_tasks(self.writer.run)}
            if done and not stages:
                break
            # The first pair runs alone, and shows what the command imports.
            count = min(len(self.slots), self.command.most_pairs - done) if done else 1
            orders = {done + 1 + n: next(letters) for n in range(count)}
            watches = {} if done else {e: ImportWatch(by_side[e].scratch / "site") for e in by_side}
            say(f"pair {', '.join(map(str, orders))}" + f", {len(stages)} open" * bool(done))
            outputs: dict[tuple[int, str], _Output] = {}
            for turn in range(2):
                launches = {number: by_side[each.sides[turn]] for number, each in orders.items()}
                outputs |= self._outputs(launches, watches)
                if time.monotonic() >= self.deadline:
                    return False
                for each in launches.values():
                    each.check_unchanged()
            if watches:
                self._record_imports(watches["ref"].packages(), watches["new"].packages())
            for slot, (number, letter) in zip(self.slots, orders.items(), strict=False):
                ref, new = outputs[number, "ref"], outputs[number, "new"]
                self._record(ref, new, stages, str(number), letter.value, slot)
            done += count
        return True

    def _outputs(
        self, launches: Mapping[int, Launch], watches: Mapping[str, ImportWatch]
    ) -> dict[tuple[int, str], _Output]:
        """By the number of its pair and its side."""
        before = {file: _stamp(file) for file in self.command.collect}
        limit, started = min(self.deadline, time.monotonic() + self.timeout), {}
        with ExitStack() as running:
            for slot, (number, launch) in zip(self.slots, launches.items(), strict=False):
                kept = self.writer.run.folder / "outputs" / f"{number:02}-{launch.side}"
                process = self._start(launch, slot, kept, watches.get(launch.side))
                running.callback(_end, process)
                started[number, launch.side] = kept, process
            endings = {key: self._ending(process, limit) for key, (_, process) in started.items()}
        return {key: self._read(kept, endings[key], before) for key, (kept, _) in started.items()}

    def _start(
        self, launch: Launch, slot: Slot, kept: Path, watch: ImportWatch | None
    ) -> subprocess.Popen[bytes]:
        variables = launch.variables(self.threads, slot.gpu.uuid if slot.gpu else None)
        variables |= {"PYTHONUNBUFFERED": "1"}
        kept.mkdir(parents=True)
        with (kept / "output.log").open("wb") as file:
            return subprocess.Popen(
                self.command.arguments,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=watch.added_to(variables) if watch else variables,
                start_new_session=True,
                preexec_fn=partial(_confine, os.getpid(), slot.timing_cpus(self.threads)),
            )

    def _ending(self, process: subprocess.Popen[bytes], limit: float) -> str:
        try:
            return f"the command exited with {process.wait(limit - time.monotonic())}"
        except subprocess.TimeoutExpired:
            return f"timeout: the command took over {self.timeout:g} s (--timeout)"

    def _read(self, kept: Path, ending: str, before: Mapping[Path, object]) -> _Output:
        for index, file in enumerate(self.command.collect, start=1):
            if _stamp(file) not in (None, before[file]):  # An old file is the other side's.
                shutil.copyfile(file, kept / f"{index}-{file.name}")
            else:
                ending += f", without writing {file}"
        reading = read_all([str(kept)], self.command.only)
        problems = [each for each in reading.errors if "output.log" not in each] or reading.errors
        # The names of the kept files are runner's own, and tell nothing.
        entries = [
            replace(e, configuration=e.configuration | {"file": None}) for e in reading.entries
        ]
        return _Output(grouped(separated(entries)[0][0]), f"{ending} (see {kept})", problems[:1])

    def _record_imports(self, ref: dict[str, Package], new: dict[str, Package]) -> None:
        self.writer.append(Imported(ref, new))
        try:
            check_not_same_code(self.launches, [ref, new])
        except CannotMeasure as error:
            self.writer.note(str(error))
            raise
        for launch, packages in zip(self.launches, (ref, new), strict=True):
            if launch.modules and packages.keys().isdisjoint(launch.modules):
                modules = " or ".join(launch.modules)
                self.writer.note(f"the command was not seen to import {modules} on {launch.side}")

    def _record(
        self,
        ref: _Output,
        new: _Output,
        stages: dict[str, Stage],
        pair: str,
        letter: str,
        slot: Slot,
    ) -> None:
        writer, run, stmt = self.writer, self.writer.run, shlex.join(self.command.arguments)
        if not (ref.entries or new.entries):
            why = "; ".join([ref.ending, *ref.problems])
            raise CannotMeasure(f"{stmt} gave no readable result: {why}")
        for key in ref.entries | new.entries:
            entries = [*ref.entries.get(key, ()), *new.entries.get(key, ())]
            failing = {"ref": ref.failure(key, "ref"), "new": new.failure(key, "new")}
            reasons = {side: reason for side, reason in failing.items() if reason is not None}
            for name, unit in _timed_metrics(entries).items() or (
                [("result", "")] if reasons else []
            ):
                args: dict[str, Argument] = {"metric": name, "unit": unit}
                case = Case(
                    entries[0].label, stmt, (), args, device=slot.device, threads=self.threads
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
                    writer.append(
                        Measurement(case.id, stage, letter, was, now, pair, slot=slot.name)
                    )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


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
