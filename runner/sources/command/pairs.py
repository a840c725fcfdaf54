"""Measures by running a whole command on each side, and reading what it printed and wrote."""

import itertools
import os
import random
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from glob import glob
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.external.compare import grouped
from runner.analysis.external.configurations import separated
from runner.analysis.external.readers.files import read_all
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Printed
from runner.analysis.runs.records import IN_TURN, Imported, Measurement, Stage, Timings
from runner.envs.tools import keeper
from runner.machine import cores
from runner.machine.slots import Slot
from runner.meters.tasks import open_tasks
from runner.settings import Settings
from runner.sides.launch import Launch
from runner.sides.same_code import check_not_same_code
from runner.sources.command.imports import ImportWatch
from runner.sources.command.results import CommandResults, Execution
from runner.sources.source import Measuring

# A measurement of memory must have timings too.
_UNTIMED = Timings(1, (1.0,))


class CommandPairs:
    def __init__(
        self, settings: Settings, launches: Sequence[Launch], measuring: Measuring
    ) -> None:
        self._asked, self._timeout = settings.cases, settings.method.timeout
        self._launches, self._slots = launches, measuring.booking.slots
        self._writer, self._deadline = measuring.writer, measuring.deadline
        self._say = measuring.messages.say
        self._command, [self._threads] = self._asked.command, self._asked.threads
        self._collect = self._asked.collect
        self._outputs = self._writer.run.folder / "outputs"

    def run(self) -> bool:
        """Until no case is open, with a pair on each slot at once. False if time ran out."""
        stmt, device = shlex.join(self._command), self._slots[0].device
        blank = Case("", stmt, (), device=device, threads=self._threads, load=Printed())
        results = CommandResults(self._writer, blank, self._asked.case_ids)
        with _left_as_found(self._collect, self._outputs / "before"):
            in_time = self._run_pairs(results)
        results.finish()
        return in_time

    def _run_pairs(self, results: CommandResults) -> bool:
        by_side = {launch.side: launch for launch in self._launches}
        shuffled = (order for _ in itertools.count() for order in random.sample(IN_TURN, 2))
        done, imports_known = 0, False
        while done < self._asked.most_pairs:
            stages = {task.case.id: task.stage for task in open_tasks(self._writer.run)}
            if done and not (stages or results.needs_another_try):
                break
            # A pair runs alone until one has shown what the command imports.
            count = min(len(self._slots), self._asked.most_pairs - done) if imports_known else 1
            orders = {done + 1 + n: next(shuffled) for n in range(count)}
            watched = () if imports_known else self._launches
            watches = {
                launch.side: ImportWatch(launch.scratch / f"site-{done}") for launch in watched
            }
            still_open = f", {len(stages)} open" if stages else ""
            self._say(f"pair {', '.join(map(str, orders))}{still_open}")
            executions: dict[tuple[int, str], Execution] = {}
            for turn in range(2):
                launches = {number: by_side[order.sides[turn]] for number, order in orders.items()}
                executions |= self._execute(launches, watches)
                if time.monotonic() >= self._deadline:
                    return False
                for launch in launches.values():
                    launch.check_unchanged()
            for slot, (number, order) in zip(self._slots, orders.items(), strict=False):
                ref, new = executions[number, "ref"], executions[number, "new"]
                if watches:
                    imports_known = bool(ref.entries and new.entries)
                    self._record_imports(watches, imports_known)
                if results.is_empty and not (ref.entries or new.entries):
                    why = "; ".join([ref.ending, *ref.problems])
                    stmt = shlex.join(self._command)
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
        limit, started = min(self._deadline, time.monotonic() + self._timeout), {}
        with ExitStack() as running:
            for slot, (number, launch) in zip(self._slots, launches.items(), strict=False):
                kept = self._outputs / f"{number:02}-{launch.side}"
                command = self._running(launch, slot, kept, watches.get(launch.side))
                started[number, launch.side] = kept, running.enter_context(command)
            statuses = {key: _status(process, limit) for key, (_, process) in started.items()}
        return {key: self._read(kept, statuses[key]) for key, (kept, _) in started.items()}

    @contextmanager
    def _running(
        self, launch: Launch, slot: Slot, kept: Path, watch: ImportWatch | None
    ) -> Iterator[subprocess.Popen[bytes]]:
        variables = launch.variables(self._threads, slot.gpu.uuid if slot.gpu else None)
        variables |= {"PYTHONUNBUFFERED": "1"}
        variables = watch.added_to(variables) if watch else variables
        confine = partial(_confine, slot.timing_cpus(self._threads))
        kept.mkdir(parents=True)
        with (
            (kept / "output.log").open("wb") as log,
            keeper.running(self._command, variables, log, confine=confine) as process,
        ):
            yield process

    def _read(self, kept: Path, status: int | None) -> Execution:
        ending = f"the command exited with {status}"
        if status is None:
            ending = f"timeout: the command took over {self._timeout:g} s (--timeout)"
        for pattern in self._collect:
            ending += "" if _files([pattern]) else f", without writing {pattern}"
        for index, file in enumerate(_files(self._collect), start=1):
            shutil.move(file, kept / f"{index}-{file.name}")
        reading = read_all([str(kept)], self._asked.result_format)
        of_files = [error for error in reading.errors if "output.log" not in error]
        # The names of the kept files are runner's own, and tell nothing.
        entries = [
            replace(entry, configuration=entry.configuration | {"file": None})
            for entry in reading.entries
        ]
        by_key = grouped(separated(entries)[0][0])
        return Execution(by_key, status, f"{ending} (see {kept})", (of_files or reading.errors)[:1])

    def _record_imports(self, watches: Mapping[str, ImportWatch], both_ran: bool) -> None:
        imported = [watches[launch.side].packages() for launch in self._launches]
        self._writer.append(Imported(*imported))
        try:
            check_not_same_code(self._launches, imported, self._command[0])
        except CannotMeasure as error:
            self._writer.note(str(error))
            raise
        for launch, packages in zip(self._launches, imported, strict=True):
            if both_ran and launch.modules and packages.keys().isdisjoint(launch.modules):
                modules = " or ".join(launch.modules)
                self._writer.note(f"the command was not seen to import {modules} on {launch.side}")


def _files(patterns: Sequence[str]) -> list[Path]:
    """Each is a name, or else a glob."""
    found = (
        [own] if Path(own).is_file() else sorted(glob(own, recursive=True))  # noqa: PTH207
        for own in patterns
    )
    return list(filter(Path.is_file, dict.fromkeys(Path(name) for own in found for name in own)))


@contextmanager
def _left_as_found(patterns: Sequence[str], store: Path) -> Iterator[None]:
    """An old file would pass for a result, and a new one for an edit of the working tree."""
    moved = {file: store / f"{n}-{file.name}" for n, file in enumerate(_files(patterns), 1)}
    for file, place in moved.items():
        store.mkdir(parents=True, exist_ok=True)
        shutil.move(file, place)
    try:
        yield
    finally:
        for file in _files(patterns):
            file.unlink()
        for file, place in moved.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(place, file)
        with suppress(OSError):
            store.rmdir()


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
