"""Runs someone else's benchmark command in two environments, in pairs, into a run folder."""

import math
import shutil
import time
from collections.abc import Callable
from dataclasses import replace

from runner.analysis.errors import UserError
from runner.analysis.external.readers.formats import check_name
from runner.analysis.runs.calls import NO_LIBRARY
from runner.analysis.runs.manifest import Build, Side
from runner.analysis.runs.records import End
from runner.analysis.runs.run_folder import RunWriter
from runner.comparison.display import Display
from runner.comparison.recording import Outcome, Recording
from runner.envs.build import requirements
from runner.envs.environment import Environment
from runner.hosts.interface import Booking
from runner.hosts.local import LocalHost
from runner.machine.devices import WantedDevices
from runner.machine.host import describe_host
from runner.machine.slots import Demand, Slot
from runner.settings import Resources, Settings
from runner.sides import preparing
from runner.sides.launch import Launch
from runner.sides.probe import installed_libraries, probe
from runner.sides.same_code import foreign_program
from runner.sources.command.pairs import BenchmarkCommand, CommandPairs


def compare_command(
    settings: Settings, command: BenchmarkCommand, resources: Resources, display: Display
) -> Outcome:
    check_name(command.only)
    settings = settings.updated(command=tuple(command.arguments)).for_new_run()
    with Recording(resources.out, display) as recording:
        host = LocalHost(settings, resources, recording, recording)
        started, budget = time.monotonic(), resources.budget or math.inf
        for launch in host.launches:
            _check_program(command.arguments[0], launch, recording.warn)
        devices = host.devices(WantedDevices(settings.cases.devices, settings.cases.devices))
        on_gpu, [threads] = devices.needs_gpu, settings.cases.threads
        count = (resources.num_gpus if on_gpu else resources.cpu_workers) or 1
        if count > 1 and command.collect:
            recording.warn(f"one slot instead of {count}, as all would write {command.collect[0]}")
            count = 1
        demand = Demand(int(not on_gpu), int(on_gpu), threads, cpu_workers=count, num_gpus=count)
        slots = host.claim(demand, devices, budget)
        described = map(_described, host.launches, host.environments)
        ref, new = map(preparing.built_as, described, host.environments)
        watched = list(map(preparing.watching, host.launches, (ref, new)))

        def measure(writer: RunWriter) -> End:
            display.stage("running the command")
            timeout, deadline = settings.method.timeout, started + budget
            pairs = CommandPairs(writer, command, watched, slots, threads, timeout, deadline)
            in_time = pairs.run(display.say)
            return End(time.monotonic() - started, not in_time)

        return recording.record(settings, Booking(slots, ref, new, describe_host(slots)), measure)


def _check_program(program: str, launch: Launch, warn: Callable[[str], None]) -> None:
    advice = "; --require installs one" if requirements.is_built(launch.environment) else ""
    if not shutil.which(program, path=launch.variables(1, None)["PATH"]):
        raise UserError(f"{launch.side} ({launch.environment}) has no program {program}{advice}")
    if found := foreign_program(program, launch):
        warn(f"{found} is not part of {launch.environment}, so it may not use that build{advice}")


def _described(launch: Launch, environment: Environment) -> Side:
    """By its torch or NumPy if it has one, though the command may use neither."""
    if installed := installed_libraries(launch):
        return probe([replace(launch, library=installed[0])], Slot("probe", ()))[0]
    version = requirements.python_version(environment)
    return Side(
        environment.name,
        str(environment.python),
        Build(NO_LIBRARY, version, "", version),
        dict(launch.own),
    )
