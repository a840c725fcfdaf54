"""The source whose cases are the figures that someone else's benchmark command prints."""

import shutil
from collections.abc import Collection, Sequence
from operator import attrgetter

from runner.analysis.errors import UserError
from runner.analysis.external.readers.formats import check_name
from runner.analysis.runs.cases import DEVICES, Case
from runner.envs.build import requirements
from runner.explain.evidence import write_commands
from runner.hosts.interface import Hosts
from runner.machine.slots import Demand
from runner.settings import Resources, Settings
from runner.sides.launch import Launch
from runner.sides.preparing import watching
from runner.sides.same_code import foreign_program
from runner.sources.command.pairs import CommandPairs
from runner.sources.source import Measuring, Source, Warn


class BenchmarkCommand(Source):
    """One execution measures every case, so there is nothing for the scheduler to deal out."""

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        check_name(self.asked.result_format)

    def runs_on(self) -> Collection[str]:
        return DEVICES

    def look_into(self, hosts: Hosts, warn: Warn) -> None:
        asked, resources = self.asked, self.resources
        self._launches: Sequence[Launch] = hosts.inspect(attrgetter("launches"))
        for launch in self._launches:
            _check_program(asked.command[0], launch, warn)
        on_gpu, [threads] = "cuda" in asked.devices, asked.threads
        count = (resources.num_gpus if on_gpu else resources.cpu_workers) or 1
        if count > 1 and asked.collect:
            warn(f"one slot instead of {count}, as all would write {asked.collect[0]}")
            count = 1
        self.bare_slots = Demand(
            int(not on_gpu), int(on_gpu), threads, cpu_workers=count, num_gpus=count
        )

    def cases(self, devices: Sequence[str], warn: Warn) -> list[Case]:
        """They are known only once the command has run."""
        return []

    def measure(self, measuring: Measuring) -> bool:
        measuring.messages.stage("running the command")
        booking = measuring.booking
        launches = list(map(watching, self._launches, (booking.ref, booking.new)))
        in_time = CommandPairs(self.settings, launches, measuring).run()
        write_commands(measuring.writer)
        return in_time


def _check_program(program: str, launch: Launch, warn: Warn) -> None:
    advice = "; --require installs one" if requirements.is_built(launch.environment) else ""
    if not shutil.which(program, path=launch.variables(1, None)["PATH"]):
        raise UserError(f"{launch.side} ({launch.environment}) has no program {program}{advice}")
    if found := foreign_program(program, launch):
        warn(f"{found} is not part of {launch.environment}, so it may not use that build{advice}")
