"""One comparison of operators, from its settings to its run folder."""

import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from analysis.reports.summary import Summary
from analysis.runs.records import End
from analysis.runs.run_folder import RunWriter
from analysis.text import units
from runner.compare import earlier_runs
from runner.compare.display import Display
from runner.compare.hosts import OpenHosts, Work
from runner.compare.local_host import LocalHost
from runner.compare.recording import RUNS, Outcome, Recording
from runner.explain.diagnosis import undiagnosed, write_reproducers
from runner.explain.hunt import hunt
from runner.machine.devices import WantedDevices
from runner.schedule.scheduler import Scheduler
from runner.settings import Resources, Settings
from runner.suites.fuzzer import Fuzzer
from runner.suites.selection import select

WHOLE_SUITE_BUDGET = 600.0
_BEFORE_HUNTING, _BEFORE_CHECKING = 0.6, 0.7


def compare(
    settings: Settings, resources: Resources, display: Display, open_hosts: OpenHosts = LocalHost
) -> Outcome:
    with Recording(resources.out, display) as recording:
        return _compare(settings, resources, display, open_hosts, recording)


def resume(
    given: Mapping[str, Any], resources: Resources, display: Display, open_hosts: OpenHosts
) -> Outcome:
    """Finish the run in `resources.out`, or the latest. `given` are the settings given again."""
    out = resources.out or earlier_runs.latest_run(RUNS)
    settings = earlier_runs.settings_to_resume(out, given)
    with Recording(out, display, resume=True) as recording:
        return _compare(settings, resources, display, open_hosts, recording)


def _compare(
    settings: Settings,
    resources: Resources,
    display: Display,
    open_hosts: OpenHosts,
    recording: Recording,
) -> Outcome:
    """Cheap checks come first, so that no mistake shows only after a long build."""
    selection = select(settings)
    hosts = open_hosts(settings, resources, recording, recording)
    started = time.monotonic()
    budget = resources.budget or (WHOLE_SUITE_BUDGET if selection.is_whole_suite else math.inf)
    deadline = started + budget

    library = hosts.shared_library(selection.libraries)
    selection = selection.of_library(library)
    earlier = recording.resumed.run.cases.values() if recording.resumed else ()
    begun = sorted({each.device for each in earlier})
    wanted = WantedDevices(begun or selection.devices, begun or settings.cases.devices)
    cases = selection.cases(hosts.usable_devices(wanted), recording.warn)
    recipe_op = selection.recipe.op if selection.recipe else None
    reserved = hosts.reserve(Work(library, wanted, cases, recipe_op, deadline - time.monotonic()))
    slots = reserved.booking.slots
    devices = sorted({slot.device for slot in slots})
    cases = [each for each in cases if each.device in devices]
    earlier_runs.check_same_cases(cases, earlier)
    fuzzers = selection.fuzzers(devices) if settings.method.hunt else []

    def measure(writer: RunWriter) -> End:
        display.say(
            f"measuring {units.plural(len(cases), 'case')} on {units.plural(len(slots), 'slot')} "
            f"into {writer.run.folder}"
        )
        logs = writer.run.folder.absolute() / "logs"
        with Scheduler(reserved.start(logs), reserved.check_builds, writer, display.show) as each:
            for case in cases:
                if case.id not in writer.run.cases:
                    writer.append(case)
            in_time = _measure(each, writer, fuzzers, deadline)
        summary = Summary(writer.run)
        write_reproducers(writer, summary)
        for found in reserved.diagnose(undiagnosed(summary), logs, deadline - time.monotonic()):
            writer.append(found)
        return End(time.monotonic() - started, not in_time, tuple(reserved.noise()))

    return recording.record(settings, reserved.booking, measure)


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
