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
from analysis.runs.cases import Case
from analysis.runs.records import Failure, Measurement, Stage, Timings
from analysis.runs.run_folder import RunWriter
from runner.machine import cores
from runner.machine.slots import Slot
from runner.timing.launch import Launch
from runner.timing.measure import IN_TURN
from runner.timing.policy import open_tasks
from runner.worker.main import die_with

EntriesByKey = dict[Key, list[Entry]]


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
            results = {}
            for side in letter.sides:
                results[side] = self._results(by_side[side], number)
                if time.monotonic() >= self.deadline:
                    return False
                by_side[side].check_unchanged()
            self._record(results, stages, str(number), letter.value)
        return True

    def _results(self, launch: Launch, number: int) -> tuple[EntriesByKey, str]:
        """What the command measured, and how it ended."""
        kept = self.writer.run.folder / "outputs" / f"{number:02}-{launch.side}"
        kept.mkdir(parents=True)
        before = list(map(_stamp, self.command.collect))
        ending = self._execute(launch, kept / "output.log")
        for index, (file, stamp) in enumerate(
            zip(self.command.collect, before, strict=True), start=1
        ):
            if _stamp(file) not in (None, stamp):  # An old file is the other side's.
                shutil.copyfile(file, kept / f"{index}-{file.name}")
            else:
                ending += f", without writing {file}"
        reading = read_all([str(kept)], self.command.only)
        problems = [each for each in reading.errors if "output.log" not in each] or reading.errors
        return grouped(reading.entries), "; ".join([ending, *problems[:1]]) + f" (see {kept})"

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
        self,
        results: dict[str, tuple[EntriesByKey, str]],
        stages: dict[str, Stage],
        pair: str,
        letter: str,
    ) -> None:
        writer, run = self.writer, self.writer.run
        (ref, ref_ending), (new, _) = results["ref"], results["new"]
        if not (ref or new):
            raise CannotMeasure(
                f"{shlex.join(self.command.arguments)} gave no readable result: {ref_ending}"
            )
        for key in ref | new:
            entries = [*ref.get(key, ()), *new.get(key, ())]
            failing = {
                side: next((e.reason or "" for e in own[key] if e.status is not Status.OK), None)
                if key in own
                else f"no result: {ending}"
                for side, (own, ending) in sorted(results.items(), reverse=True)
            }
            reasons = {side: reason for side, reason in failing.items() if reason is not None}
            timed = _timed_metrics(entries)
            for name, unit in timed.items() or ([("result", "")] if reasons else []):
                case = Case(
                    entries[0].label,
                    shlex.join(self.command.arguments),
                    (),
                    {"metric": name, "unit": unit},
                    device=self.slot.device,
                    threads=self.threads,
                )
                if case.id not in run.cases:
                    writer.append(case)
                if case.id in run.failures:
                    continue
                if reasons:
                    side = "both" if len(reasons) > 1 else next(iter(reasons))
                    writer.append(
                        Failure(case.id, side, reasons.get("new") or reasons.get("ref", ""))
                    )
                elif all(costs := [_cost(own[key], name, unit) for own in (ref, new)]):
                    earlier = run.measurements[case.id]
                    stage = stages.get(case.id) or (earlier[-1].stage if earlier else Stage.SCREEN)
                    timings = (Timings(1, (each,)) for each in costs)
                    writer.append(
                        Measurement(
                            case.id,
                            stage,
                            letter,
                            next(timings),
                            next(timings),
                            pair,
                            slot=self.slot.name,
                        )
                    )


def _timed_metrics(entries: Sequence[Entry]) -> dict[str, str]:
    """Times and rates, with their units."""
    metrics = (
        (name, metric) for each in reversed(entries) for name, metric in each.metrics.items()
    )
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
