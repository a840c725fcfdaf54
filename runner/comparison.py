"""One comparison, from its settings to its run folder."""

import itertools
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Protocol

from analysis import folder, units
from analysis.builds import build_warnings
from analysis.cases import Case
from analysis.errors import CannotMeasure, Exit, UserError
from analysis.folder import RunWriter
from analysis.manifest import Manifest, Settings, Side
from analysis.records import End
from analysis.reports import save_reports
from analysis.summary import Summary
from runner import resuming, sides
from runner.devices import CURRENT_BUILDS, Devices, choose_devices
from runner.explaining import diagnose, write_reproducers
from runner.host import Activity, describe_host, noise_sources
from runner.hunting import hunt
from runner.probe import GpuUnusable, probe
from runner.schedule.claim import claim, release_all_but
from runner.schedule.locks import Locks
from runner.schedule.progress import Progress
from runner.schedule.scheduler import Scheduler
from runner.schedule.slots import Demand, Slot
from runner.selection import Selection, select
from runner.suites.fuzzer import Fuzzer
from runner.timing.bench import Setup
from runner.timing.launch import Launch

RUNS = Path("runs")
WHOLE_SUITE_BUDGET = 600.0
_BEFORE_HUNTING = 0.6


@dataclass(frozen=True)
class Options:
    """How to carry a comparison out. Unlike its settings, these may change when it is resumed."""

    out: Path | None = None
    resume: bool = False
    budget: float | None = None
    timeout: float = 120.0
    cpu_workers: int | None = None
    num_gpus: int | None = None
    hunt: bool = True


class Display(Protocol):
    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def show(self, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Outcome:
    """A run that began. `stopped_by` is what ended it early."""

    summary: Summary
    stopped_by: UserError | KeyboardInterrupt | None = None

    def status(self, exit_zero: bool) -> Exit:
        if isinstance(self.stopped_by, KeyboardInterrupt):
            return Exit.INTERRUPTED
        if self.summary.status is Exit.REGRESSION:
            return Exit.OK if exit_zero else Exit.REGRESSION
        return self.stopped_by.status if self.stopped_by else self.summary.status


def compare(settings: Settings, options: Options, display: Display) -> Outcome:
    with ExitStack() as stack:
        return _Comparison(options, display, stack).run(settings)


def concluded(writer: RunWriter, measure: Callable[[], None], display: Display) -> Outcome:
    """Measure, and leave the reports however that ends."""
    stopped_by: UserError | KeyboardInterrupt | None = None
    try:
        measure()
    except (UserError, KeyboardInterrupt) as error:
        stopped_by = error
    summary = Summary(writer.run)
    try:
        save_reports(summary, display.warn)
    except CannotMeasure as error:
        stopped_by = stopped_by or error
    return Outcome(summary, stopped_by)


def again(run: Path, ids: Sequence[str], ref: str | None, new: str | None) -> Settings:
    """The settings that measure some cases of a run afresh, on its own sides or on others."""
    stored = folder.read_manifest(run).settings
    own_ref, own_new = sides.environment_specs(stored)
    kept = (
        "threshold",
        "flush_l2",
        "check_outputs",
        "setup",
        "ref_setup",
        "new_setup",
        "new_stmt",
        "ref_vars",
        "new_vars",
    )
    return Settings(
        ref=sides.portable(ref) or own_ref,
        new=sides.portable(new) or own_new,
        cases_from=str(run.absolute()),
        case_ids=tuple(ids),
        **{name: getattr(stored, name) for name in kept},
    )


class _Comparison:
    def __init__(self, options: Options, display: Display, stack: ExitStack) -> None:
        self._options, self._display, self._stack = options, display, stack
        self._notes: list[str] = []

    def run(self, settings: Settings) -> Outcome:
        """Cheap checks come first, and the run folder is made only when measuring can start."""
        options, resumed = self._options, None
        if options.resume:
            out = options.out or resuming.latest_run(RUNS)
            settings = resuming.resumed_settings(settings, folder.read_manifest(out).settings)
            resumed = self._stack.enter_context(folder.resume_run(out))
        elif options.out:
            folder.check_unused(options.out)
        selection = select(settings)
        environments = sides.resolve_environments(settings, self._display.say)

        started, activity = time.monotonic(), Activity.now()
        budget = options.budget or (WHOLE_SUITE_BUDGET if selection.is_whole_suite else math.inf)
        deadline = started + budget
        scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-")))
        launches = sides.launches_for(settings, environments, scratch)
        library = sides.choose_library(selection.libraries, launches)
        selection = selection.of_library(library)
        launches = [replace(each, library=library) for each in launches]

        begun = sorted({each.device for each in resumed.run.cases.values()}) if resumed else []
        devices = choose_devices(
            begun or selection.devices,
            begun or settings.devices,
            options.num_gpus,
            options.cpu_workers,
            self._note,
        )
        cases = selection.cases(devices.names, self._note)
        slots, found = self._take_slots(cases, devices, selection, launches, deadline)
        cases = [each for each in cases if each.device in {slot.device for slot in slots}]
        ref, new = (
            replace(side, setup=launch.setups[-1], provenance=environment.provenance)
            for side, launch, environment in zip(found, launches, environments, strict=True)
        )
        writer = self._open_run(settings, ref, new, slots, cases, resumed)
        logs = writer.run.folder.absolute() / "logs"
        watched = (
            sides.watching(replace(launch, logs=logs), side)
            for launch, side in zip(launches, found, strict=True)
        )
        setup = Setup(tuple(watched), options.timeout, settings.flush_l2, settings.check_outputs)
        fuzzers = selection.fuzzers(sorted({slot.device for slot in slots})) if options.hunt else []

        def measure() -> None:
            with Scheduler(slots, setup, writer, self._display.show) as scheduler:
                for case in cases:
                    if case.id not in writer.run.cases:
                        writer.append(case)
                for note in self._notes:
                    writer.note(note)
                in_time = _measure(scheduler, writer, fuzzers, deadline)
            summary = Summary(writer.run)
            write_reproducers(writer, summary)
            diagnose(writer, summary, slots, setup, deadline)
            noise = noise_sources(activity, Activity.now())
            writer.append(End(time.monotonic() - started, not in_time, tuple(noise)))

        return concluded(writer, measure, self._display)

    def _open_run(
        self,
        settings: Settings,
        ref: Side,
        new: Side,
        slots: Sequence[Slot],
        cases: Sequence[Case],
        resumed: RunWriter | None,
    ) -> RunWriter:
        now = datetime.now().astimezone()
        manifest = Manifest(
            now.isoformat(timespec="seconds"), settings, ref, new, describe_host(slots)
        )
        if resumed:
            resuming.check_same_builds(manifest, resumed.run.manifest)
            resuming.check_same_cases(cases, resumed.run)
        writer = resumed or self._stack.enter_context(
            folder.create_run(self._options.out or unused_folder(now), manifest)
        )
        for warning in build_warnings(manifest):
            self._display.warn(warning)
        self._display.say(
            f"measuring {units.plural(len(cases), 'case')} on {units.plural(len(slots), 'slot')} "
            f"into {writer.run.folder}"
        )
        return writer

    def _take_slots(
        self,
        cases: Sequence[Case],
        devices: Devices,
        selection: Selection,
        launches: Sequence[Launch],
        deadline: float,
    ) -> tuple[list[Slot], list[Side]]:
        """Slots that both sides can use, and the sides as they showed themselves there."""
        locks = self._stack.enter_context(Locks())
        demand = Demand.of(cases, self._options.cpu_workers, self._options.num_gpus)
        taken = claim(
            demand, devices.inventory, devices.needs_gpu, locks, deadline, self._display.say
        )
        for warning in taken.warnings:
            self._note(warning)
        slots = taken.slots
        models = {slot.gpu.name: slot for slot in slots if slot.gpu}
        if demand.gpu_cases and not models:
            self._note("the GPU part did not run: no GPU was idle")
        try:
            probed = [probe(launches, slot, cases) for slot in models.values() or slots[:1]]
            return slots, probed[0]
        except GpuUnusable as error:
            advice = (
                f". {CURRENT_BUILDS.format(op=selection.recipe.op)}" if selection.recipe else ""
            )
            if devices.needs_gpu:
                raise CannotMeasure(f"{error}{advice}") from None
            self._note(f"the GPU part did not run: {error}{advice}")
        slots = [slot for slot in slots if not slot.gpu]
        release_all_but(slots, locks)
        return slots, probe(launches, slots[0], [each for each in cases if each.device == "cpu"])

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)
            self._display.warn(text)


def _measure(
    scheduler: Scheduler, writer: RunWriter, fuzzers: Sequence[Fuzzer], deadline: float
) -> bool:
    """The run's cases, with a hunt before borderline ones can use up the whole budget."""
    now = time.monotonic()
    if not scheduler.measure(deadline, pause=now + _BEFORE_HUNTING * (deadline - now)):
        return False
    if not hunt(writer, fuzzers, partial(scheduler.measure, deadline)):
        writer.note("the budget cut the hunt short, so some rules are untested")
        return False
    return scheduler.measure(deadline)


def unused_folder(now: datetime) -> Path:
    """Made here, so that two runs that start in the same second get one each."""
    for attempt in itertools.count(1):
        path = RUNS / f"{now:%Y-%m-%d-%H%M%S}{f'-{attempt}' if attempt > 1 else ''}"
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path
