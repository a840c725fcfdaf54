"""Brings the new side up to date, and clears out the builds of earlier nights."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.history.nights import Memory
from runner.analysis.text import secrets
from runner.envs.build import requirements
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.revision import Repository
from runner.envs.build.whole_build import Say
from runner.envs.environment import home, portable
from runner.envs.tools import commands, uv
from runner.machine.gpus import cards
from runner.nightly.config import Config


def refresh(config: Config, seconds: float, say: Say) -> tuple[str, str]:
    """The two sides, as `runner e2e` takes them."""
    new, ref = config.new, portable(config.ref.environment)
    with _limit(seconds):
        if new.environment:
            if new.command:
                log = uv.log_for(f"nightly-{config.name}")
                say(f"running {new.command[0]}; the log is {log}")
                log.unlink(missing_ok=True)
                commands.logged(new.command, log)
            spec = portable(new.environment)
            requirements.resolve([ref, spec], say)
            return ref, spec
        [reference] = requirements.resolve([ref], say)
        kept = _kept_builds(config, new.python or requirements.python_version(reference), say)
        if new.git:
            repository = Repository(new.git)
            options = BuildOptions(new.requirements, new.build_variables, cards())
            built = kept.commit(repository, repository.fetch(new.branch), options)
        else:
            wanted = requirements.parse(new.requirement or "")
            built = kept.newest(wanted, new.pre, new.index)
        return ref, str(built.prefix)


def prune(config: Config, memory: Memory, say: Say) -> None:
    reference = Path(config.ref.environment).expanduser()
    spared = [reference, reference.parent.parent]  # It may be a prefix, or an interpreter.
    spared += [Path(regression.environment) for regression in memory.open]
    _kept_builds(config, "", say).prune(config.new.keep, spared)


def earlier_build(environment: str, config: Config) -> str | None:
    """The build that a regression alerted on, if it is still what it was then."""
    try:
        environment = secrets.restored(environment)
    except UserError:
        return None
    is_ours = not config.new.environment and Path(environment, "bin", "python").exists()
    return environment if is_ours or requirements.is_requirement(environment) else None


def _kept_builds(config: Config, python: str, say: Say) -> KeptBuilds:
    chosen = config.new.folder
    folder = Path(chosen).expanduser().absolute() if chosen else home() / "nightly"
    history = Path(config.history).expanduser().resolve()
    return KeptBuilds(folder, f"{config.name} on {config.host} into {history}", python, say)


@contextmanager
def _limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise CannotMeasure("the deadline passed while the new side was being refreshed")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
