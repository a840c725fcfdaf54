"""One comparison, from its settings to its run folder."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from analysis.errors import CannotMeasure, Exit, UserError
from analysis.findings.builds import build_warnings
from analysis.reports import save_reports
from analysis.reports.summary import Summary
from analysis.runs import run_folder
from analysis.runs.cases import Case
from analysis.runs.manifest import Manifest, Settings
from analysis.runs.records import End
from analysis.runs.run_folder import RunWriter
from analysis.text import units
from runner.cluster.hosts import Cluster
from runner.compare import resume, sides
from runner.compare.local_host import Hosts, LocalHost, Reservation
from runner.compare.options import Display, Options
from runner.explain.diagnosis import undiagnosed, write_reproducers
from runner.explain.hunt import hunt
from runner.schedule.scheduler import Scheduler
from runner.suites.fuzzer import Fuzzer
from runner.suites.selection import select

RUNS = Path("runs")
WHOLE_SUITE_BUDGET = 600.0
_BEFORE_HUNTING, _BEFORE_CHECKING = 0.6, 0.7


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
    stored = run_folder.read_manifest(run).settings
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
            out = options.out or resume.latest_run(RUNS)
            settings = resume.resumed_settings(settings, run_folder.read_manifest(out).settings)
            resumed = self._stack.enter_context(run_folder.resume_run(out))
        elif options.out:
            run_folder.check_unused(options.out)
        selection = select(settings)
        hosts = self._hosts(settings)
        hosts.prepare()

        started = time.monotonic()
        budget = options.budget or (WHOLE_SUITE_BUDGET if selection.is_whole_suite else math.inf)
        deadline = started + budget
        selection = selection.of_library(hosts.choose_library(selection.libraries))
        begun = sorted({each.device for each in resumed.run.cases.values()}) if resumed else []
        devices = hosts.choose_devices(begun or selection.devices, begun or settings.devices)
        cases = selection.cases(devices, self._note)
        recipe_op = selection.recipe.op if selection.recipe else None
        taken = hosts.take(cases, recipe_op, deadline - time.monotonic())
        devices = sorted({slot.device for slot in taken.slots})
        cases = [each for each in cases if each.device in devices]
        writer = self._open_run(settings, taken, cases, resumed)
        fuzzers = selection.fuzzers(devices) if options.hunt else []

        def measure() -> None:
            slots = hosts.start(writer.run.folder.absolute() / "logs")
            with Scheduler(slots, hosts.check_builds, writer, self._display.show) as scheduler:
                for case in cases:
                    if case.id not in writer.run.cases:
                        writer.append(case)
                for note in self._notes:
                    writer.note(note)
                in_time = _measure(scheduler, writer, fuzzers, deadline)
            summary = Summary(writer.run)
            write_reproducers(writer, summary)
            for each in hosts.diagnose(undiagnosed(summary), deadline - time.monotonic()):
                writer.append(each)
            writer.append(End(time.monotonic() - started, not in_time, tuple(hosts.noise())))

        return concluded(writer, measure, self._display)

    def _hosts(self, settings: Settings) -> Hosts:
        common = (settings, self._options, self._display.say, self._note, self._stack)
        return Cluster(self._options.dask, *common) if self._options.dask else LocalHost(*common)

    def _open_run(
        self,
        settings: Settings,
        taken: Reservation,
        cases: Sequence[Case],
        resumed: RunWriter | None,
    ) -> RunWriter:
        now, slots = datetime.now().astimezone(), taken.slots
        manifest = Manifest(
            now.isoformat(timespec="seconds"), settings, taken.ref, taken.new, taken.host
        )
        if resumed:
            resume.check_same_builds(manifest, resumed.run.manifest)
            resume.check_same_cases(cases, resumed.run)
        writer = resumed or self._stack.enter_context(
            run_folder.create_run(self._options.out or unused_folder(now), manifest)
        )
        for warning in build_warnings(manifest):
            self._display.warn(warning)
        self._display.say(
            f"measuring {units.plural(len(cases), 'case')} on {units.plural(len(slots), 'slot')} "
            f"into {writer.run.folder}"
        )
        return writer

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
    late = now + _BEFORE_CHECKING * (deadline - now)
    if not hunt(writer, fuzzers, partial(scheduler.measure, deadline), late):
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
