"""Measures by running a whole command on each side, and reading what it printed and wrote."""

import itertools
import os
import random
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.external.compare import grouped
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers.files import read_all
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Printed
from runner.analysis.runs.records import IN_TURN, Imported, Measurement, Stage, Timings
from runner.analysis.runs.run_folder import RunWriter
from runner.envs.tools import keeper
from runner.machine import cores
from runner.machine.slots import Slot
from runner.meters.tasks import open_tasks
from runner.sides.launch import Launch
from runner.sides.same_code import check_not_same_code
from runner.sources.command.imports import ImportWatch
from runner.sources.command.results import CommandResults, Execution

# A measurement of memory must have timings too.
_UNTIMED = Timings(1, (1.0,))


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
        stmt, device = shlex.join(self.command.arguments), self.slots[0].device
        blank = Case("", stmt, (), {}, device=device, threads=self.threads, load=Printed())
        results = CommandResults(self.writer, blank)
        with _left_as_found(self.command.collect, self._outputs / "before"):
            in_time = self._run_pairs(results, say)
        results.finish()
        return in_time

    @property
    def _outputs(self) -> Path:
        return self.writer.run.folder / "outputs"

    def _run_pairs(self, results: CommandResults, say: Callable[[str], None]) -> bool:
        by_side = {launch.side: launch for launch in self.launches}
        shuffled = (order for _ in itertools.count() for order in random.sample(IN_TURN, 2))
        done, imports_known = 0, False
        while done < self.command.most_pairs:
            stages = {task.case.id: task.stage for task in open_tasks(self.writer.run)}
            if done and not (stages or results.needs_another_try):
                break
            # A pair runs alone until one has shown what the command imports.
            count = min(len(self.slots), self.command.most_pairs - done) if imports_known else 1
            orders = {done + 1 + n: next(shuffled) for n in range(count)}
            watched = () if imports_known else self.launches
            watches = {w.side: ImportWatch(w.scratch / f"site-{done}") for w in watched}
            say(f"pair {', '.join(map(str, orders))}" + (f", {len(stages)} open" if stages else ""))
            executions: dict[tuple[int, str], Execution] = {}
            for turn in range(2):
                launches = {number: by_side[order.sides[turn]] for number, order in orders.items()}
                executions |= self._execute(launches, watches)
                if time.monotonic() >= self.deadline:
                    return False
                for launch in launches.values():
                    launch.check_unchanged()
            for slot, (number, order) in zip(self.slots, orders.items(), strict=False):
                ref, new = executions[number, "ref"], executions[number, "new"]
                if watches:
                    imports_known = bool(ref.entries and new.entries)
                    self._record_imports(watches, imports_known)
                if results.is_empty and not (ref.entries or new.entries):
                    why = "; ".join([ref.ending, *ref.problems])
                    stmt = shlex.join(self.command.arguments)
                    raise CannotMeasure(f"{stmt} gave no readable result: {why}")
                how = Measurement(
                    "", Stage.SCREEN, order.value, _UNTIMED, _UNTIMED, str(number), slot=slot.name
                )
                results.add(ref, new, stages, how)
            done += count
        return True

    def _execute(
        self, launches: Mapping[int, Launch], watches: Mapping[str, ImportWatch]
    ) -> dict[tuple[int, str], Execution]:
        """By the number of its pair and its side."""
        limit, started = min(self.deadline, time.monotonic() + self.timeout), {}
        with ExitStack() as running:
            for slot, (number, launch) in zip(self.slots, launches.items(), strict=False):
                kept = self._outputs / f"{number:02}-{launch.side}"
                command = self._running(launch, slot, kept, watches.get(launch.side))
                started[number, launch.side] = kept, running.enter_context(command)
            statuses = {key: _status(process, limit) for key, (_, process) in started.items()}
        return {key: self._read(kept, statuses[key]) for key, (kept, _) in started.items()}

    @contextmanager
    def _running(
        self, launch: Launch, slot: Slot, kept: Path, watch: ImportWatch | None
    ) -> Iterator[subprocess.Popen[bytes]]:
        variables = launch.variables(self.threads, slot.gpu.uuid if slot.gpu else None)
        variables |= {"PYTHONUNBUFFERED": "1"}
        variables = watch.added_to(variables) if watch else variables
        confine = partial(_confine, slot.timing_cpus(self.threads))
        kept.mkdir(parents=True)
        with (
            (kept / "output.log").open("wb") as log,
            keeper.running(self.command.arguments, variables, log, confine=confine) as process,
        ):
            yield process

    def _read(self, kept: Path, status: int | None) -> Execution:
        ending = f"the command exited with {status}"
        if status is None:
            ending = f"timeout: the command took over {self.timeout:g} s (--timeout)"
        for index, file in enumerate(self.command.collect, start=1):
            if file.is_file():
                shutil.move(file, kept / f"{index}-{file.name}")
            else:
                ending += f", without writing {file}"
        reading = read_all([str(kept)], self.command.only)
        problems = [
            error for error in reading.errors if "output.log" not in error
        ] or reading.errors
        # The names of the kept files are runner's own, and tell nothing.
        entries = [
            replace(entry, configuration=entry.configuration | {"file": None})
            for entry in reading.entries
        ]
        by_key = grouped(separated(entries)[0][0])
        return Execution(by_key, status, f"{ending} (see {kept})", problems[:1])

    def _record_imports(self, watches: Mapping[str, ImportWatch], both_ran: bool) -> None:
        imported = [watches[launch.side].packages() for launch in self.launches]
        self.writer.append(Imported(*imported))
        try:
            check_not_same_code(self.launches, imported, self.command.arguments[0])
        except CannotMeasure as error:
            self.writer.note(str(error))
            raise
        for launch, packages in zip(self.launches, imported, strict=True):
            if both_ran and launch.modules and packages.keys().isdisjoint(launch.modules):
                modules = " or ".join(launch.modules)
                self.writer.note(f"the command was not seen to import {modules} on {launch.side}")


@contextmanager
def _left_as_found(files: Sequence[Path], aside: Path) -> Iterator[None]:
    """An old file would pass for a result, and a new one for an edit of the working tree."""
    moved = {file: aside / f"{n}-{file.name}" for n, file in enumerate(files, 1) if file.is_file()}
    for file, place in moved.items():
        aside.mkdir(parents=True, exist_ok=True)
        shutil.move(file, place)
    try:
        yield
    finally:
        for file in filter(Path.is_file, files):
            file.unlink()
        for file, place in moved.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(place, file)
        with suppress(OSError):
            aside.rmdir()


def _status(process: subprocess.Popen[bytes], limit: float) -> int | None:
    try:
        return process.wait(limit - time.monotonic())
    except subprocess.TimeoutExpired:
        return None


def _confine(cpus: Sequence[int]) -> None:
    """If memory runs out, the kernel is to end the command, and not runner."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    cores.pin(os.getpid(), cpus)
