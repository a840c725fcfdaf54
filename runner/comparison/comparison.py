"""One comparison, from its settings to its run folder."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from runner.analysis.runs.cases import Case, Origin
from runner.analysis.runs.records import End
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.text import units
from runner.comparison import earlier_runs
from runner.comparison.display import Display
from runner.comparison.recording import RUNS, Outcome, Recording
from runner.hosts.interface import OpenHosts, Work
from runner.hosts.local import LocalHost
from runner.machine.devices import WantedDevices
from runner.machine.slots import Slot
from runner.schedule.scheduler import Scheduler
from runner.settings import Resources, Settings
from runner.sides import tricks
from runner.sides.crowding import MoreCoresNeeded
from runner.sources.imports import import_cases
from runner.sources.selection import select, with_own_cases
from runner.sources.source import Measuring


def compare(
    settings: Settings, resources: Resources, display: Display, open_hosts: OpenHosts = LocalHost
) -> Outcome:
    settings = with_own_cases(settings.for_new_run(), display.say)
    return _with_enough_cores(settings, resources, display, open_hosts, resume=False)


def resume(
    given: Mapping[str, Any], resources: Resources, display: Display, open_hosts: OpenHosts
) -> Outcome:
    """Finish the run in `resources.out`, or the latest. `given` are the settings given again."""
    out = resources.out or earlier_runs.latest_run(RUNS)
    settings = earlier_runs.settings_to_resume(out, given)
    resources = replace(resources, out=out)
    return _with_enough_cores(settings, resources, display, open_hosts, resume=True)


def _with_enough_cores(
    settings: Settings, resources: Resources, display: Display, open_hosts: OpenHosts, resume: bool
) -> Outcome:
    """A run in which a side turns out to need more cores is resumed in larger slots."""
    cores, start = 1, cache(time.monotonic)  # The budget runs from the first attempt's start.
    while True:
        with Recording(resources.out, display, resume) as recording:
            if cores > 1:
                recording.warn(str(MoreCoresNeeded(cores)))
            outcome = _compare(settings, resources, display, open_hosts, recording, cores, start)
        if not isinstance(outcome.stopped_by, MoreCoresNeeded):
            return outcome
        resume, cores = True, outcome.stopped_by.cores
        resources = replace(resources, out=outcome.summary.run.folder)


def _compare(
    settings: Settings,
    resources: Resources,
    display: Display,
    open_hosts: OpenHosts,
    recording: Recording,
    least_cores: int,
    start: Callable[[], float],
) -> Outcome:
    """Cheap checks come first, so that no mistake shows only after a long build."""
    source = select(settings, resources)
    if off := tricks.switched_off():
        recording.warn(f"{tricks.SWITCH} switched off: {', '.join(sorted(off))}")
    hosts = open_hosts(source.settings, resources, recording, recording)
    source.look_into(hosts, recording.warn)
    started = start()
    deadline = started + source.budget

    earlier = recording.resumed.run if recording.resumed else None
    begun = sorted({case.device for case in earlier.cases.values()}) if earlier else []
    wanted = WantedDevices(begun, begun) if begun else source.devices()
    usable = hosts.usable_devices(wanted)
    stored = earlier_runs.drawn_cases(earlier) if earlier else []
    cases = stored or source.cases(usable, recording.warn)
    if source.times_imports and "cpu" in usable and not stored:
        cases += import_cases(source.library, hosts)
    cases = stored or _with_carried(cases, settings.cases.carried)
    patience = deadline - time.monotonic()
    needs = source.gpu_advice, source.bare_slots, source.compares_code
    sizing = [case for case in cases if case.threads == 1 or not source.pools_cores]
    reserved = hosts.reserve(Work(source.library, wanted, sizing, patience, least_cores, *needs))
    slots = reserved.booking.slots
    devices = sorted({slot.device for slot in slots})
    cases = [case for case in cases if case.device in devices]
    if source.pools_cores and (team := _largest_team(slots)) > 1:
        threaded = source.on_several_threads(team)
        cases = list({case.id: case for case in cases + ([] if stored else threaded)}.values())
    supplies = source.supplies(devices) if source.settings.method.hunt else []
    # A hunt takes a hundred measurements or more, which new processes make too dear.
    supplies = [supply for supply in supplies if not supply.track.metric.needs_new_process]
    supplies = earlier_runs.unchanged(supplies, stored, recording.warn)

    def measure(writer: RunWriter) -> End:
        what = f" {units.plural(len(cases), 'case')}" if cases else ""
        where = units.plural(len(slots), "slot")
        display.say(f"measuring{what} on {where} into {writer.run.folder}")
        writer.add_cases(cases)
        links = reserved.start(writer.run.folder.absolute() / "logs")
        with Scheduler(links, reserved.check_builds, writer, display, deadline) as scheduler:
            in_time = source.measure(
                Measuring(writer, reserved.booking, scheduler, supplies, deadline, display)
            )
        return End(time.monotonic() - started, not in_time, tuple(reserved.noise()))

    return recording.record(source.settings, reserved.booking, measure)


def _largest_team(slots: Sequence[Slot]) -> int:
    return max((len(slot.team) for slot in slots if not slot.gpu), default=1)


def _with_carried(cases: list[Case], carried: Sequence[Case]) -> list[Case]:
    drawn = {case.id for case in cases}
    return cases + [
        replace(case, origin=Origin.CARRIED) for case in carried if case.id not in drawn
    ]
