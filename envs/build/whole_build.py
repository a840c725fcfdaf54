"""Builds an environment so that it is either whole or visibly not."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from runner.analysis.errors import UserError
from runner.envs.environment import RECORD, Environment, home, unfinished_marker
from runner.envs.tools import conda, uv

Say = Callable[[str], None]


@dataclass(frozen=True)
class Blueprint:
    """An environment that is made from nothing: by the conda `tool`, if one is given, and then
    with the `toolchain` from conda-forge."""

    record: Mapping[str, str]
    python: str
    install: uv.Installer
    toolchain: Sequence[str] = ()

    def build(
        self, prefix: Path, say: Say, force: bool = False, tool: Path | None = None
    ) -> Environment:
        def fill() -> None:
            log = uv.log_for(prefix.name)
            if tool:
                conda.create(tool, prefix, self.python, log, self.toolchain)
            else:
                uv.create(prefix, self.python, log)
            self.install(Environment.at(prefix), log)

        return build(prefix, self.record, fill, say, force)


def is_ready(prefix: Path, record: Mapping[str, str]) -> bool:
    environment = Environment.at(prefix)
    whole = environment.python.exists() and not unfinished_marker(prefix).exists()
    return whole and environment.record == record


def check_replaceable(prefix: Path, record: Mapping[str, str], force: bool) -> None:
    """Only what an unfinished build of ours left behind is replaced unasked."""
    ours = unfinished_marker(prefix).exists() or Environment.at(prefix).record == record
    if prefix.exists() and not (force or ours):
        holds = Environment.at(prefix).record.get("holds")
        state = f"holds {holds}" if holds else "was not built by runner"
        raise UserError(f"{prefix} exists and {state}; add --force to replace it")


def build(
    prefix: Path, record: Mapping[str, str], fill: Callable[[], None], say: Say, force: bool = False
) -> Environment:
    """Have `fill` make the environment, unless one with this `record` is there already.

    Conda environments cannot be moved, so it is built in place, under a marker that outlives a
    killed build. `record["holds"]` says in words what is in it.
    """
    with only_builder(prefix, say):
        if force or not is_ready(prefix, record):
            check_replaceable(prefix, record, force)
            say(f"building {prefix} with {record['holds']}")
            prefix.parent.mkdir(parents=True, exist_ok=True)
            unfinished_marker(prefix).touch()
            if prefix.exists():
                shutil.rmtree(prefix)
            try:
                fill()
                (prefix / RECORD).write_text(json.dumps(record, indent=2) + "\n")
            except BaseException:
                shutil.rmtree(prefix, ignore_errors=True)
                if not prefix.exists():
                    unfinished_marker(prefix).unlink()
                raise
            unfinished_marker(prefix).unlink()
    return Environment.at(prefix)


def only_builder(prefix: Path, say: Say) -> AbstractContextManager[object]:
    lock = FileLock(home() / "locks" / prefix.name)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        say(f"waiting for another runner that is building {prefix.name}")
        return lock.acquire()
