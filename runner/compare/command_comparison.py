"""Runs someone else's benchmark command in two environments, in pairs, into a run folder."""

import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from analysis.errors import UserError
from analysis.external.readers.formats import check_name
from analysis.runs import run_folder
from analysis.runs.manifest import Build, Manifest, Settings, Side
from analysis.runs.records import End
from envs.build.requirements import python_version
from envs.environment import Environment
from runner.compare import sides
from runner.compare.comparison import Outcome, concluded, unused_folder
from runner.compare.options import Display, Options
from runner.compare.probe import installed_libraries, probe
from runner.machine.claim import claim
from runner.machine.devices import choose_devices
from runner.machine.host import describe_host
from runner.machine.locks import Locks
from runner.machine.slots import Demand, Slot
from runner.timing.command_pairs import BenchmarkCommand, CommandPairs
from runner.timing.launch import Launch


def compare_command(
    settings: Settings, command: BenchmarkCommand, options: Options, display: Display
) -> Outcome:
    if options.out:
        run_folder.check_unused(options.out)
    check_name(command.only)
    settings = replace(settings, command=tuple(command.arguments))
    environments = sides.resolve_environments(settings, display.say)
    started = time.monotonic()
    deadline, [threads] = started + (options.budget or math.inf), settings.threads
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="runner-")))
        launches = sides.launches_for(settings, environments, scratch)
        warnings = [
            each for launch in launches for each in _check_program(command.arguments[0], launch)
        ]
        devices = choose_devices(settings.devices, settings.devices, None, None, display.warn)
        on_gpu = devices.needs_gpu
        demand = Demand(int(not on_gpu), int(on_gpu), threads, cpu_workers=1, num_gpus=1)
        locks = stack.enter_context(Locks())
        taken = claim(demand, devices.inventory, on_gpu, locks, deadline, display.say)
        [slot] = taken.slots
        ref, new = map(_described, launches, environments)
        now = datetime.now().astimezone()
        manifest = Manifest(
            now.isoformat(timespec="seconds"), settings, ref, new, describe_host([slot])
        )
        writer = stack.enter_context(
            run_folder.create_run(options.out or unused_folder(now), manifest)
        )
        watched = list(map(sides.watching, launches, (ref, new)))
        pairs = CommandPairs(writer, command, watched, slot, threads, options.timeout, deadline)

        def measure() -> None:
            for warning in (*warnings, *taken.warnings):
                writer.note(warning)
            in_time = pairs.run(display.say)
            writer.append(End(time.monotonic() - started, not in_time))

        return concluded(writer, measure, display)


def _check_program(program: str, launch: Launch) -> Iterator[str]:
    found = shutil.which(program, path=(launch.inherited | launch.own)["PATH"])
    if not found:
        raise UserError(f"{launch.side} ({launch.environment}) has no program {program}")
    with suppress(OSError), Path(found).open("rb") as file:
        first = file.readline(300)
        is_python = Path(found).name.startswith("python") or (
            first.startswith(b"#!") and b"python" in first and b"env " not in first
        )
        if is_python and Path(found).parent != launch.python.parent:
            yield f"{found} is not part of {launch.environment}, so it may not use that build"


def _described(launch: Launch, environment: Environment) -> Side:
    """By its torch or NumPy if it has one, though the command may use neither."""
    if installed := installed_libraries(launch):
        return probe([replace(launch, library=installed[0])], Slot("probe", ()))[0]
    version = python_version(environment)
    return Side(
        environment.name, str(environment.python), Build("python", version, "", version), launch.own
    )
