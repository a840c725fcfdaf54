"""One night, from its lock to its notification."""

import os
import random
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.findings.subject import label
from runner.analysis.findings.summary import Summary
from runner.analysis.history import reports as history_reports
from runner.analysis.history.nights import Completion, Memory, Night, nights_of, write_night
from runner.analysis.history.run_ratios import ratios_of
from runner.analysis.history.thinning import thin
from runner.analysis.history.timeline import History
from runner.analysis.history.tracker import ResultsById, Tracker
from runner.analysis.reports.rows import counts_line
from runner.analysis.runs.cases import DEVICES, Case
from runner.analysis.runs.run_folder import HISTORY_PAGE, MANIFEST
from runner.analysis.text.files import write_file
from runner.analysis.text.secrets import hidden
from runner.cluster.hosts import hosts_for
from runner.comparison.comparison import compare, resume
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.comparison.recording import Outcome
from runner.hosts.interface import OpenHosts
from runner.nightly import notify, refresh
from runner.nightly.config import Config
from runner.settings import ADJUSTABLE, Resources, Settings, resources_of
from runner.sources.selection import select

# A killed night that is older has been overtaken by newer builds.
_RESUMABLE = timedelta(hours=12)
# Of the time that is left. The rest is for confirming.
_FIRST_RUN = 0.7


def run_night(config: Config, given: Mapping[str, Any], display: Display) -> tuple[Path, Night]:
    """`given` settings outrank the configuration's. Its paths start from the working directory."""
    os.environ.update(config.variables)
    given = {**config.given(), **given}
    select(Settings.of(**given).for_new_run())
    history = Path(config.history).expanduser().absolute()
    with _alone(history, config):
        return _Night(config, given, history, display).run()


def _alone(history: Path, config: Config) -> AbstractContextManager[object]:
    try:
        return FileLock(history / f".{config.host}-{config.name}.lock").acquire(blocking=False)
    except Timeout:
        raise CannotMeasure(f"the last night of {config.name} is still running") from None
    except OSError as error:
        raise CannotMeasure(f"cannot write to {history}: {error.strerror}") from None


class _Night:
    def __init__(
        self, config: Config, given: Mapping[str, Any], history: Path, display: Display
    ) -> None:
        self._settings, self._resources = Settings.of(**given), resources_of(given)
        self._config, self._history, self._display = config, history, display
        self._deadline = time.monotonic() + config.seconds
        self._problems: list[str] = []
        self._owed: list[tuple[Path, Night]] = []

    def run(self) -> tuple[Path, Night]:
        memory, killed = self._look_back()
        outcome = self._resumed(*killed) if killed else None
        self._folder, night = killed if killed and outcome else self._begin()
        try:
            night = self._judged(night, memory, outcome or self._measured(memory))
        except (UserError, OSError) as error:
            self._problems.append(str(error))
        except Exception:  # A bug must be as loud as any other failure.
            self._problems.append(f"a bug in runner: {traceback.format_exc()}")
        night = self._close(self._folder, night, self._problems)
        notify.send_unsent(self._config.notify, self._owed, self._display.warn)
        try:
            refresh.prune(self._config, night.memory or memory, self._display.say)
        except OSError as error:
            self._display.warn(f"cannot remove an old build: {error}")
        if keep := self._config.keep_timings:
            # Damaged nights were named on looking back.
            nights = nights_of(self._history, night.name, night.host, lambda _: None)
            thin(list(nights), keep, self._display.warn)
        self._write_page()
        return self._folder, night

    def _write_page(self) -> None:
        """Each night's own page links to it."""
        with suppress(UserError):  # No night has measured anything, or the disk is full.
            page = history_reports.render(History.read(self._history), "html", self._history)
            write_file(self._history / HISTORY_PAGE, page)

    @property
    def _left(self) -> float:
        return max(0.001, self._deadline - time.monotonic())

    def _look_back(self) -> tuple[Memory, tuple[Path, Night] | None]:
        """The last memory, and the last night if it was killed."""
        config, memory, killed = self._config, Memory(), None
        for folder, night in nights_of(self._history, config.name, config.host, self._display.warn):
            if killed:
                self._close(*killed, ["it was killed"])
            killed = (folder, night) if night.progress is Completion.RUNNING else None
            memory = night.memory or memory
            self._owed += [(folder, night)] if night.unsent else []
        return memory, killed

    def _resumed(self, folder: Path, night: Night) -> Outcome | None:
        is_recent = datetime.now(UTC) - datetime.fromisoformat(night.started) < _RESUMABLE
        reason = "it was killed"
        is_unchanged = night.configuration == self._config.digest
        if is_recent and is_unchanged and (folder / MANIFEST).exists():
            self._display.say(f"resuming {folder}")
            try:
                adjusted = {name: self._settings.flat()[name] for name in ADJUSTABLE}
                return self._run(partial(resume, adjusted), folder, _FIRST_RUN)
            except UserError as error:
                reason += f", and {error}"
        self._close(folder, night, [reason])
        self._display.warn(f"{folder} is incomplete: {reason}")
        return None

    def _begin(self) -> tuple[Path, Night]:
        config = self._config
        while True:
            now = datetime.now(UTC)  # Folders sort in order through changes of the clock.
            folder = self._history / f"{now:%Y-%m-%d-%H%M%S}-{config.host}-{config.name}"
            with suppress(FileExistsError):
                folder.mkdir()
                break
            time.sleep(0.2)
        started = now.astimezone().isoformat(timespec="seconds")
        night = Night(config.name, config.host, started, config.digest)
        write_night(folder, night)
        return folder, night

    def _measured(self, memory: Memory) -> Outcome:
        ref, new = refresh.refresh(self._config, self._left, self._display.say)
        seed = random.randrange(10**9)
        settings = self._settings.updated(ref=ref, new=new, fresh_seed=seed, carried=memory.carried)
        # As if all were given: a source's defaults may follow the time that is left.
        settings = settings.updated(**settings.flat())
        return self._run(partial(compare, settings), self._folder, _FIRST_RUN)

    def _run(
        self, run: Callable[[Resources, Display, OpenHosts], Outcome], out: Path, share: float
    ) -> Outcome:
        resources = replace(self._resources, out=out, budget=share * self._left)
        outcome = run(resources, self._display, hosts_for)
        if isinstance(outcome.stopped_by, KeyboardInterrupt):
            raise outcome.stopped_by
        if outcome.stopped_by and not outcome.summary.run.stopped:
            self._problems.append(str(outcome.stopped_by))
        return outcome

    def _judged(self, night: Night, before: Memory, outcome: Outcome) -> Night:
        summary = outcome.summary
        self._ids = set(summary.run.cases)
        ratios_of(self._folder)
        self._problems += self._gaps(summary, before)
        return replace(
            night,
            builds=f"{label(summary.manifest, 'new')} against {label(summary.manifest, 'ref')}",
            counts=counts_line(summary.results),
            memory=Tracker(before, summary, self._remeasure).memory(),
        )

    def _gaps(self, summary: Summary, before: Memory) -> Iterator[str]:
        yield from _unknowns(summary)
        measured = {result.case.device for result in summary.results}
        wanted = self._settings.cases.devices or DEVICES
        for device in set(before.devices) - measured:
            if device in wanted and self._resources.num_gpus != 0:
                yield f"nothing ran on {device}, unlike before; set `devices` if that is meant"

    def _remeasure(self, cases: Sequence[Case], against: str | None) -> ResultsById:
        ref = refresh.earlier_build(against, self._config) if against else None
        ids = list({case.id for case in cases} & self._ids)
        settings = settings_again(self._folder, ids, ref, None)
        if against:
            if not ref:
                return {}
            settings = settings.updated(ref_vars=settings.sides.new_vars, accepted=())
        self._display.say(f"measuring again, against {ref or 'the reference'}")
        number = 1 + len(list(self._folder.glob("confirm-*")))
        try:
            outcome = self._run(partial(compare, settings), self._folder / f"confirm-{number}", 0.8)
        except UserError as error:
            self._problems.append(f"suspects could not be confirmed: {error}")
            return {}
        self._problems += [f"in the second run, {reason}" for reason in _unknowns(outcome.summary)]
        return {result.case.id: result for result in outcome.summary.results}

    def _close(self, folder: Path, night: Night, problems: Sequence[str]) -> Night:
        night = self._ended(night, problems)
        try:
            write_night(folder, night)
        except CannotMeasure as error:  # A full disk is what a notification is most needed for.
            night = self._ended(night, [*problems, str(error)])
        self._owed.append((folder, night))
        return night

    def _ended(self, night: Night, problems: Sequence[str]) -> Night:
        progress = Completion.INCOMPLETE if problems else Completion.COMPLETE
        night = replace(night, progress=progress, problems=tuple(map(hidden, problems)))
        return replace(night, unsent=notify.channels(self._config.notify, night))


def _unknowns(summary: Summary) -> list[str]:
    """A regression may be an old one, which does not alert. So beside one, these still count."""
    return [*summary.gate.mishaps, *summary.gate.doubts]
