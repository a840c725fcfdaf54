"""What every kind of comparison does around its measuring: the folder, the notes, the reports."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runner.analysis.errors import CannotMeasure, Exit, UserError
from runner.analysis.findings.build_warnings import build_warnings
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import save_reports
from runner.analysis.runs import run_folder
from runner.analysis.runs.manifest import Manifest
from runner.analysis.runs.records import End, SlotsChanged, Stopped
from runner.analysis.runs.run_folder import RunWriter
from runner.comparison import earlier_runs
from runner.comparison.display import Display
from runner.hosts.interface import Booking
from runner.settings import Settings

RUNS = Path("runs")


@dataclass(frozen=True)
class Outcome:
    """A run that began. `stopped_by` is what ended it early."""

    summary: Summary
    stopped_by: UserError | KeyboardInterrupt | None = None

    def status(self, exit_zero: bool) -> Exit:
        if isinstance(self.stopped_by, KeyboardInterrupt):
            return Exit.INTERRUPTED
        status = self.summary.gate.status(exit_zero)
        if self.stopped_by and status is not Exit.REGRESSION:
            return self.stopped_by.status
        return status


class Recording(ExitStack):
    """Holds whatever a comparison takes, until it ends. Its warnings become the run's notes.

    The folder is checked at once, and made only when measuring can start.
    """

    def __init__(self, out: Path | None, display: Display, resume: bool = False) -> None:
        super().__init__()
        self._out, self._display, self._notes = out, display, list[str]()
        self.resumed = self.enter_context(run_folder.resume_run(out)) if out and resume else None
        if out and not resume:
            run_folder.check_unused(out)

    def say(self, text: str) -> None:
        self._display.say(text)

    def stage(self, name: str) -> None:
        self._display.stage(name)

    def warn(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)
            self._display.warn(text)

    def record(
        self, settings: Settings, booking: Booking, measure: Callable[[RunWriter], End]
    ) -> Outcome:
        """Measure into the run folder, and leave the reports there however that ends."""
        writer = self._open(settings, booking)
        stopped_by: UserError | KeyboardInterrupt | None = None
        try:
            for note in self._notes:
                writer.note(note)
            writer.append(measure(writer))
        except (UserError, KeyboardInterrupt) as error:
            stopped_by = error
            with suppress(CannotMeasure):  # What stopped the run may be a full disk.
                writer.append(Stopped(str(error) or "it was interrupted"))
        self.stage("reporting")
        summary = Summary(writer.run)
        try:
            save_reports(summary)
        except CannotMeasure as error:
            stopped_by = stopped_by or error
        return Outcome(summary, stopped_by)

    def _open(self, settings: Settings, booking: Booking) -> RunWriter:
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = Manifest(started, settings.stored(), booking.ref, booking.new, booking.host)
        if self.resumed:
            earlier_runs.check_same_builds(manifest, self.resumed.run.manifest)
            if booking.host.slots != self.resumed.run.manifest.host.slots:
                self.resumed.append(SlotsChanged(booking.host.slots))
        for warning in build_warnings(manifest):
            self._display.warn(warning)
        return self.resumed or self.enter_context(
            run_folder.create_run(self._out or unused_folder(), manifest)
        )


def unused_folder() -> Path:
    """Made here, so that two runs that start in the same second get one each."""
    now = datetime.now()
    for attempt in itertools.count(1):
        path = RUNS / f"{now:%Y-%m-%d-%H%M%S}{f'-{attempt}' if attempt > 1 else ''}"
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path
