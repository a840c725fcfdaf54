"""One comparison of operators, from its settings to its run folder."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from runner.analysis.findings.summary import Summary
from runner.analysis.runs.records import End
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.text import units
from runner.comparison import catalogues, earlier_runs, funnel
from runner.comparison.display import Display
from runner.comparison.recording import RUNS, Outcome, Recording
from runner.explain.evidence import diagnose, undiagnosed, write_reproducers
from runner.explain.step import account_for_step
from runner.hosts.interface import OpenHosts, Work
from runner.hosts.local import LocalHost
from runner.machine.devices import WantedDevices, one_device
from runner.schedule.scheduler import Scheduler
from runner.settings import Resources, Settings
from runner.sides import tricks
from runner.sides.crowding import MoreCoresNeeded
from runner.sources.selection import select

WHOLE_SUITE_BUDGET = 600.0


def compare(
    settings: Settings, resources: Resources, display: Display, open_hosts: OpenHosts = LocalHost
) -> Outcome:
    return _with_enough_cores(settings.for_new_run(), resources, display, open_hosts, resume=False)


def begin(
    given: Mapping[str, Any], resources: Resources, display: Display, open_hosts: OpenHosts
) -> Outcome:
    """A run with the `given` settings. Those of a sweep that are not given follow its budget."""
    settings = Settings.of(**{**funnel.sweep_defaults(given), **given})
    return compare(settings, resources, display, open_hosts)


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
    selection = select(settings)
    if off := tricks.switched_off():
        recording.warn(f"{tricks.SWITCH} switched off: {', '.join(sorted(off))}")
    hosts = open_hosts(settings, resources, recording, recording)
    selection = catalogues.completed(selection, hosts, recording.warn)
    [library] = selection.libraries
    started = start()
    budget = WHOLE_SUITE_BUDGET if selection.is_whole_suite else math.inf
    budget, steps = (
        (funnel.SWEEP_BUDGET, funnel.SWEEP) if settings.cases.all else (budget, funnel.USUAL)
    )
    deadline = started + (resources.budget or budget)

    earlier = recording.resumed.run.cases.values() if recording.resumed else ()
    begun = sorted({each.device for each in earlier})
    wanted = WantedDevices(begun or selection.devices, begun or settings.cases.devices)
    wanted = one_device(wanted, resources.num_gpus) if selection.is_step else wanted
    usable = hosts.usable_devices(wanted)
    stored = earlier_runs.drawn_cases(recording.resumed.run) if recording.resumed else []
    cases = stored or selection.cases(usable, recording.warn)
    recipe_op = selection.recipe.op if selection.recipe else None
    patience = deadline - time.monotonic()
    reserved = hosts.reserve(Work(library, wanted, cases, recipe_op, patience, least_cores))
    slots = reserved.booking.slots
    devices = sorted({slot.device for slot in slots})
    cases = [each for each in cases if each.device in devices]
    fuzzers = selection.fuzzers(devices) if settings.method.hunt else []
    # A hunt takes a hundred measurements or more, which first calls make too dear.
    fuzzers = [fuzzer for fuzzer in fuzzers if not fuzzer.metric.needs_new_process]
    fuzzers = earlier_runs.unchanged(fuzzers, stored, recording.warn)

    def measure(writer: RunWriter) -> End:
        display.say(
            f"measuring {units.plural(len(cases), 'case')} on {units.plural(len(slots), 'slot')} "
            f"into {writer.run.folder}"
        )
        if settings.cases.all and not writer.run.coverage:
            writer.append(selection.coverage(cases))
        for case in cases:
            if case.id not in writer.run.cases:
                writer.append(case)
        links = reserved.start(writer.run.folder.absolute() / "logs")
        with Scheduler(links, reserved.check_builds, writer, display, deadline) as scheduler:
            if selection.is_step:
                display.stage("running the first steps")
                in_time = scheduler.measure()
                in_time &= not settings.method.hunt or account_for_step(scheduler, writer)
            else:
                in_time = funnel.measure_all(scheduler, writer, fuzzers, deadline, steps)
                summary = Summary(writer.run)
                write_reproducers(scheduler, writer, summary)
                diagnose(scheduler, writer, undiagnosed(summary))
        return End(time.monotonic() - started, not in_time, tuple(reserved.noise()))

    return recording.record(settings, reserved.booking, measure)
